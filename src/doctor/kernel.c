/* The kernel's side: the module that is loaded, those on the disk, and what can keep one out. */
#include "doctor/facts.h"
#include "doctor/files.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <zlib.h>

static void read_loaded(const char *root, gw_kernel_facts *kernel)
{
    GW_COPY(kernel->loaded,
            gw_driver_version_at(gw_first_line(root, "/sys/module/nvidia/version").text).text);
    /* The open and the proprietary module put the version after different words. */
    char *text = gw_slurp(root, "/proc/driver/nvidia/version");
    for (const char *at = text; at && *at && *at != '\n' && !kernel->loaded[0]; at++)
        if (*at == ' ')
            GW_COPY(kernel->loaded, gw_driver_version_at(at + 1).text);
    kernel->is_loaded = text || gw_exists(root, "/sys/module/nvidia");
    free(text);
}

static bool is_main_module(const char *file)
{
    static const char *const patterns[] = {"nvidia.ko*", "nvidia-current.ko*",
                                           "nvidia-current-open.ko*", "nvidia-tesla.ko*",
                                           "nvidia-tesla-[0-9][0-9][0-9].ko*"};
    for (size_t i = 0; i < GW_COUNT(patterns); i++)
        if (fnmatch(patterns[i], file, 0) == 0)
            return true;
    return false;
}

/* The file that modprobe would load for the kernel in that folder, or "". */
static gw_path find_module(const char *folder)
{
    gw_path path = {""};
    char *index = gw_slurp(folder, "/modules.dep"), *rest = index;
    for (char *line; !path.text[0] && (line = strsep(&rest, "\n"));) {
        line[strcspn(line, ":")] = '\0';
        if (is_main_module(basename(line)))
            path = gw_pathf("%s/%s", folder, line);
    }
    free(index);
    if (path.text[0] && gw_exists(path.text, ""))
        return path;
    glob_t found = gw_glob(folder, "/{updates,updates/dkms,extra,kernel/drivers/video}/nvidia.ko*");
    path = gw_pathf("%s", found.gl_pathc ? found.gl_pathv[0] : "");
    globfree(&found);
    return path;
}

/* For a node without modinfo. It finds nothing in a module that xz or zstd has packed. */
static gw_phrase scan_for_version(const char *path)
{
    static const char key[] = "\0version=";
    enum {
        OVERLAP = 64
    };
    char block[(1 << 16) + 1] = "";
    gw_phrase version = {""};
    gzFile file = gzopen(path, "rbe");
    for (int got; file && !version.text[0] &&
                  (got = gzread(file, block + OVERLAP, sizeof block - 1 - OVERLAP)) > 0;) {
        char *end = block + OVERLAP + got, *at = block;
        *end = '\0';
        while (!version.text[0] && (at = memmem(at, (size_t)(end - at), key, sizeof key - 1))) {
            at += sizeof key - 1;
            if (at + strlen(at) < end || gzeof(file))
                version = gw_driver_version_at(at);
        }
        memmove(block, end - OVERLAP, OVERLAP);
    }
    if (file)
        gzclose(file);
    return version;
}

static void read_on_disk(const char *root, const char *folder, gw_kernel_facts *kernel)
{
    gw_path path = find_module(folder);
    /* modinfo also knows of distributions that keep their modules elsewhere. */
    char *said = path.text[0] || !*root
                     ? gw_output_of((char *[]){"modinfo", "-F", "version",
                                               path.text[0] ? path.text : "nvidia", NULL})
                     : NULL;
    GW_COPY(kernel->on_disk, gw_driver_version_at(said ? said : "").text);
    free(said);
    if (path.text[0] && !kernel->on_disk[0])
        GW_COPY(kernel->on_disk, scan_for_version(path.text).text);
    GW_COPY(kernel->disk_path, path.text[0] ? path.text + strlen(root) : "");
}

static void read_other_kernels(const char *root, gw_kernel_facts *kernel)
{
    char newest[sizeof kernel->release];
    GW_COPY(newest, kernel->release);
    glob_t found = gw_glob(root, "/lib/modules/*");
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *release = basename(found.gl_pathv[i]);
        if (strcmp(release, kernel->release) == 0)
            continue;
        bool built = find_module(found.gl_pathv[i]).text[0];
        if (built)
            GW_COPY(kernel->built_for, release);
        /* A removed kernel can leave its folder behind. */
        if (strverscmp(release, newest) > 0 &&
            gw_exists(root, gw_pathf("/boot/vmlinuz-%s", release).text)) {
            GW_COPY(newest, release);
            GW_COPY(kernel->unbuilt_next, built ? "" : release);
        }
    }
    globfree(&found);
    found = gw_glob(root, "/var/lib/dkms/nvidia*/[0-9]*");
    if (found.gl_pathc)
        GW_COPY(kernel->dkms,
                gw_driver_version_at(basename(found.gl_pathv[found.gl_pathc - 1])).text);
    globfree(&found);
}

static void read_pci(const char *root, gw_kernel_facts *kernel)
{
    glob_t found = gw_glob(root, "/sys/bus/pci/devices/*");
    kernel->pci_known = found.gl_pathc;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *device = found.gl_pathv[i];
        if (strcmp(gw_first_line(device, "/vendor").text, "0x10de") != 0 ||
            !gw_starts_with(gw_first_line(device, "/class").text, "0x03"))
            continue;
        kernel->pci_gpus++;
        char link[PATH_MAX] = "";
        if (readlink(gw_pathf("%s/driver", device).text, link, sizeof link - 1) < 0)
            continue;
        kernel->nouveau |= strcmp(basename(link), "nouveau") == 0;
        kernel->passed_through += strcmp(basename(link), "vfio-pci") == 0;
    }
    globfree(&found);
}

/* The variable has four bytes of attributes before its one of value. */
static bool has_secure_boot(const char *root)
{
    gw_path path = gw_pathf(
        "%s/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c", root);
    unsigned char bytes[5] = {0};
    FILE *file = fopen(path.text, "re");
    bool on = file && fread(bytes, 1, sizeof bytes, file) == sizeof bytes && bytes[4] == 1;
    if (file)
        fclose(file);
    return on;
}

void gw_read_kernel(const char *root, gw_kernel_facts *kernel)
{
    struct utsname own;
    GW_COPY(kernel->release, gw_first_line(root, "/proc/sys/kernel/osrelease").text);
    if (!kernel->release[0] && uname(&own) == 0)
        GW_COPY(kernel->release, own.release);
    gw_path folder = gw_pathf("%s/lib/modules/%s", root, kernel->release);
    kernel->modules_known = gw_exists(folder.text, "");
    kernel->has_headers = gw_exists(folder.text, "/build");
    read_loaded(root, kernel);
    read_on_disk(root, folder.text, kernel);
    read_other_kernels(root, kernel);
    char *modules = gw_slurp(root, "/proc/modules");
    kernel->nouveau =
        gw_exists(root, "/sys/module/nouveau") ||
        (modules && (gw_starts_with(modules, "nouveau ") || strstr(modules, "\nnouveau ")));
    free(modules);
    read_pci(root, kernel);
    kernel->secure_boot = has_secure_boot(root);
}
