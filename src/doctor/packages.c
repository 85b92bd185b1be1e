/* Which packages are the driver, whatever manages them. */
#include "doctor/facts.h"
#include "doctor/files.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

static bool is_of_driver(const char *name, const char *version)
{
    static const char *const always[] = {
        "nvidia-driver*",      "nvidia-dkms*",           "nvidia-open*-[0-9][0-9][0-9]",
        "nvidia-kernel-[ds]*", "nvidia-kernel-*-[0-9]*", "nvidia-utils*",
        "nvidia-headless*",    "nvidia-fabricmanager*",  "libnvidia-*-[0-9][0-9][0-9]*",
        "cuda-drivers*",       "linux-modules-nvidia-*", "*kmod-nvidia*"};
    /* These share their names with the toolkits, whose versions do not look like 550.54.15. */
    static const char *const by_version[] = {"*nvidia*",    "libcuda1*",   "libcudadebugger*",
                                             "libnvcuvid*", "libnvoptix*", "libnvsdm*"};
    /* Tools and repositories that are named or numbered like the driver, and cannot change it. */
    static const char *const never[] = {"nvidia-driver-assistant*", "nvidia-driver-local-repo*",
                                        "nvidia-driver-pinning*",   "nvidia-detect*",
                                        "nvidia-settings*",         "nvidia-xconfig*"};
    for (size_t i = 0; i < GW_COUNT(never); i++)
        if (fnmatch(never[i], name, 0) == 0)
            return false;
    for (size_t i = 0; i < GW_COUNT(always); i++)
        if (fnmatch(always[i], name, 0) == 0)
            return true;
    const char *epoch_end = strchr(version, ':');
    for (size_t i = 0; i < GW_COUNT(by_version); i++)
        if (fnmatch(by_version[i], name, 0) == 0)
            return gw_driver_version_at(epoch_end ? epoch_end + 1 : version).text[0];
    return false;
}

void gw_add_driver_package(gw_package_facts *packages, const char *name, const char *version,
                           bool held)
{
    /* The name goes into a command that people paste. */
    const char *letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-._:";
    if (packages->count == GW_MAX_PACKAGES || strlen(name) >= sizeof packages->items->name ||
        name[strspn(name, letters)] || *name == '-' || !is_of_driver(name, version))
        return;
    gw_package *at = packages->items, *end = at + packages->count;
    while (at < end && strcmp(at->name, name) < 0)
        at++;
    if (at < end && strcmp(at->name, name) == 0)
        return;
    memmove(at + 1, at, (size_t)(end - at) * sizeof *at);
    packages->count++;
    GW_COPY(at->name, name);
    GW_COPY(at->version, version);
    at->held = held;
}

size_t gw_count_unheld(const gw_package_facts *packages)
{
    size_t count = 0;
    for (size_t i = 0; i < packages->count; i++)
        count += !packages->items[i].held;
    return count;
}

char *gw_hold_command(const gw_package_facts *packages)
{
    char *command = NULL;
    size_t size;
    FILE *out = gw_count_unheld(packages) ? open_memstream(&command, &size) : NULL;
    if (!out)
        return NULL;
    fputs(strcmp(packages->manager, "apt") == 0 ? "sudo apt-mark hold" : "sudo dnf versionlock add",
          out);
    for (size_t i = 0; i < packages->count; i++)
        if (!packages->items[i].held)
            fprintf(out, " %s", packages->items[i].name);
    fclose(out);
    return command;
}
