/* dpkg's database and apt's settings, read as files: their programs can wait on a lock. */
#include "doctor/facts.h"
#include "doctor/files.h"

#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

typedef struct {
    const gw_package_facts *packages;
    bool installed, periodic, upgrades;
    bool spared[GW_MAX_PACKAGES];
} unattended;

static void read_stanza(const char *stanza, gw_package_facts *packages, unattended *settings)
{
    gw_path name = gw_stanza_field(stanza, "Package"), status = gw_stanza_field(stanza, "Status");
    if (!status.text[0] || strstr(status.text, "config-files") || strstr(status.text, "not-inst"))
        return;
    settings->installed |= strcmp(name.text, "unattended-upgrades") == 0;
    /* The driver's 32-bit libraries are the one foreign architecture that it comes in. */
    if (strcmp(gw_stanza_field(stanza, "Architecture").text, "i386") == 0)
        GW_APPENDF(name.text, ":i386");
    gw_add_driver_package(packages, name.text, gw_stanza_field(stanza, "Version").text,
                          gw_starts_with(status.text, "hold "));
}

/* For a database that is not where we look, as with DPKG_ADMINDIR or a wrapper around dpkg. A line
 * is "hi  nvidia-driver-550  550.54.15-0ubuntu1 ...": what is wanted of it, and what is so. */
static void ask_programs(gw_package_facts *packages)
{
    char *list = gw_output_of((char *[]){"dpkg", "-l", "*nvidia*", "*cuda*", "libnv*", NULL});
    char *rest = list, state[4], name[128], version[64];
    for (const char *line; (line = strsep(&rest, "\n"));) {
        if (sscanf(line, "%3s %127s %63s", state, name, version) != 3 || !strchr("ih", state[0]) ||
            strchr("nc", state[1]))
            continue;
        if (!strstr(name, ":i386"))
            name[strcspn(name, ":")] = '\0';
        gw_add_driver_package(packages, name, version, state[0] == 'h');
    }
    free(list);
    rest = list = packages->count ? gw_output_of((char *[]){"apt-mark", "showhold", NULL}) : NULL;
    for (const char *line; (line = strsep(&rest, "\n"));)
        for (size_t i = 0; i < packages->count; i++)
            packages->items[i].held |= strcmp(line, packages->items[i].name) == 0;
    free(list);
}

static void spare(unattended *settings, const char *expression)
{
    regex_t compiled;
    if (regcomp(&compiled, gw_pathf("^(%s)", expression).text, REG_EXTENDED | REG_NOSUB) != 0)
        return;
    for (size_t i = 0; i < settings->packages->count; i++) {
        const char *name = settings->packages->items[i].name;
        gw_phrase bare = gw_phrasef("%.*s", (int)strcspn(name, ":"), name);
        settings->spared[i] |= regexec(&compiled, bare.text, 0, NULL, 0) == 0;
    }
    regfree(&compiled);
}

static void take_setting(unattended *settings, const char *key, const char *value)
{
    bool on = strtol(value, NULL, 10) > 0 || strcmp(value, "always") == 0;
    if (strcasecmp(key, "APT::Periodic::Unattended-Upgrade") == 0)
        settings->upgrades = on;
    else if (strcasecmp(key, "APT::Periodic::Enable") == 0)
        settings->periodic = strcmp(value, "0") != 0;
    else if (strcasecmp(key, "Unattended-Upgrade::Package-Blacklist") == 0)
        spare(settings, value);
}

static const char *past(const char *at, const char *end)
{
    const char *found = strstr(at, end);
    return found ? found + strlen(end) : at + strlen(at);
}

/* `A::B "1";` and `A { B "1"; };` say the same. A list's items have no name of their own. */
static void parse_settings(const char *at, unattended *settings)
{
    char key[512] = "";
    size_t scopes[16] = {0}, depth = 0;
    while (*(at += strspn(at, " \t\r\n"))) {
        size_t length = strcspn(at, " \t\r\n{};\"");
        if (*at == '#' || gw_starts_with(at, "//")) {
            at = past(at, "\n");
        } else if (gw_starts_with(at, "/*")) {
            at = past(at, "*/");
        } else if (*at == '"') {
            take_setting(settings, key, gw_pathf("%.*s", (int)strcspn(at + 1, "\""), at + 1).text);
            at = past(at + 1, "\"");
        } else if (length) {
            size_t colons = length > 2 && strncmp(at + length - 2, "::", 2) == 0 ? 2 : 0;
            GW_APPENDF(key, "%s%.*s", key[0] ? "::" : "", (int)(length - colons), at);
            at += length;
        } else {
            if (*at == '{' && depth + 1 < GW_COUNT(scopes))
                scopes[++depth] = strlen(key);
            depth -= *at++ == '}' && depth;
            key[scopes[depth]] = '\0';
        }
    }
}

static bool is_masked(const char *root, const char *unit)
{
    char link[16] = "";
    return readlink(gw_pathf("%s/etc/systemd/system/%s", root, unit).text, link, sizeof link - 1) >
               0 &&
           strcmp(link, "/dev/null") == 0;
}

static gw_upgrades read_upgrades(const char *root, unattended *settings)
{
    glob_t found = gw_glob(root, "/etc/apt/{apt.conf.d/*,apt.conf}");
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *name = basename(found.gl_pathv[i]), *extension = strrchr(name, '.');
        bool read = extension ? strcmp(extension, ".conf") == 0 : !strchr(name, '~');
        char *text = read ? gw_slurp(found.gl_pathv[i], "") : NULL;
        if (text)
            parse_settings(text, settings);
        free(text);
    }
    globfree(&found);
    if (!(settings->installed || gw_exists(root, "/usr/bin/unattended-upgrade")) ||
        !settings->periodic || !settings->upgrades || is_masked(root, "apt-daily-upgrade.timer") ||
        is_masked(root, "apt-daily-upgrade.service"))
        return GW_UPGRADES_OFF;
    for (size_t i = 0; i < settings->packages->count; i++)
        if (!settings->packages->items[i].held && !settings->spared[i])
            return GW_UPGRADES_ON;
    return GW_UPGRADES_SPARE_DRIVER;
}

bool gw_read_apt(const char *root, gw_package_facts *packages)
{
    char *status = gw_slurp(root, "/var/lib/dpkg/status");
    unattended settings = {.packages = packages, .periodic = true};
    bool found = status && *status;
    for (char *rest = status, *stanza; (stanza = gw_next_stanza(&rest));)
        read_stanza(stanza, packages, &settings);
    free(status);
    if (!*root && !packages->count)
        ask_programs(packages);
    found |= packages->count > 0;
    if (found) {
        packages->manager = "apt";
        gw_read_apt_pins(root, packages);
        packages->upgrades = read_upgrades(root, &settings);
    }
    return found;
}
