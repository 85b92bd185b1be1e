/* apt's pins, where they keep a package at its version as surely as a hold. */
#include "doctor/facts.h"
#include "doctor/files.h"

#include <fnmatch.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>

/* From apt_preferences(5): what is installed has the first, and a target release the second. */
static const long INSTALLED_PRIORITY = 100, TARGET_PRIORITY = 990;

/* A pattern is a glob, or a regular expression between slashes. */
static bool matches(const char *pattern, const char *text)
{
    size_t length = strlen(pattern);
    if (length < 3 || *pattern != '/' || pattern[length - 1] != '/')
        return fnmatch(pattern, text, 0) == 0;
    regex_t compiled;
    if (regcomp(&compiled, gw_pathf("%.*s", (int)length - 2, pattern + 1).text,
                REG_EXTENDED | REG_NOSUB) != 0)
        return false;
    bool found = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

static bool names(gw_path patterns, const gw_package *package)
{
    /* A lone star is apt's general form, which pins archives and not versions. */
    char *rest = strcmp(patterns.text, "*") == 0 ? NULL : patterns.text;
    for (const char *pattern; (pattern = strsep(&rest, " \t"));)
        if (matches(pattern, package->name))
            return true;
    return false;
}

/* "version 550.*" lets 550.54.15 become 550.90.07, which breaks running jobs just as well. */
static bool freezes(const char *pin, long priority, const gw_package *package)
{
    if (strcmp(pin, "release *") == 0 || strcmp(pin, "origin *") == 0)
        return priority < INSTALLED_PRIORITY;
    if (!gw_starts_with(pin, "version ") || priority <= TARGET_PRIORITY)
        return false;
    const char *pattern = pin + strlen("version ");
    return fnmatch(pattern, package->version, 0) == 0 &&
           strcspn(pattern, "*?[") >= strcspn(package->version, "-");
}

void gw_read_apt_pins(const char *root, gw_package_facts *packages)
{
    /* The first pin that names a package can outrank the later ones. */
    bool decided[GW_MAX_PACKAGES] = {0};
    glob_t found = gw_glob(root, "/etc/apt/{preferences,preferences.d/*}");
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *name = basename(found.gl_pathv[i]), *extension = strrchr(name, '.');
        bool read = extension ? strcmp(extension, ".pref") == 0 : !strchr(name, '~');
        char *text = read ? gw_slurp(found.gl_pathv[i], "") : NULL;
        for (char *rest = text, *stanza; (stanza = gw_next_stanza(&rest));) {
            gw_path priority = gw_stanza_field(stanza, "Pin-Priority");
            for (size_t at = 0; priority.text[0] && at < packages->count; at++) {
                gw_package *package = &packages->items[at];
                if (decided[at] || !names(gw_stanza_field(stanza, "Package"), package))
                    continue;
                decided[at] = true;
                package->held |= freezes(gw_stanza_field(stanza, "Pin").text,
                                         strtol(priority.text, NULL, 10), package);
            }
        }
        free(text);
    }
    globfree(&found);
}
