/* rpm's packages, and what dnf locks, excludes and upgrades by itself. */
#include "doctor/facts.h"
#include "doctor/files.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

/* The value if the line is `key = value`, else NULL. */
static char *value_of(char *line, const char *key)
{
    line += strspn(line, " \t");
    if (!gw_starts_with(line, key))
        return NULL;
    line += strlen(key);
    line += strspn(line, " \t");
    return *line == '=' ? line + 1 + strspn(line + 1, " \t") : NULL;
}

static void hold_matching(gw_package_facts *packages, char *patterns)
{
    for (const char *pattern; (pattern = strsep(&patterns, " \t,\""));)
        for (size_t i = 0; i < packages->count; i++)
            packages->items[i].held |= fnmatch(pattern, packages->items[i].name, 0) == 0;
}

/* dnf 4 writes NAME-EPOCH:VERSION-RELEASE.*, and yum EPOCH:NAME-VERSION-RELEASE.*. */
static void hold_locked(gw_package_facts *packages, char *line)
{
    if (isdigit((unsigned char)*line) && strchr(line, ':'))
        line = strchr(line, ':') + 1;
    for (int part = 0; part < 2 && strrchr(line, '-'); part++)
        *strrchr(line, '-') = '\0';
    if (*line != '#' && *line != '!')
        hold_matching(packages, line);
}

static void read_holds(const char *root, gw_package_facts *packages)
{
    glob_t found = gw_glob(root, "/etc/{dnf/plugins/versionlock.list,dnf/versionlock.toml,"
                                 "yum/pluginconf.d/versionlock.list,dnf/dnf.conf,yum.conf}");
    for (size_t i = 0; i < found.gl_pathc; i++) {
        bool is_list = strstr(basename(found.gl_pathv[i]), ".list");
        char *text = gw_slurp(found.gl_pathv[i], ""), *rest = text;
        for (char *line, *value; (line = strsep(&rest, "\n"));) {
            if (is_list)
                hold_locked(packages, line);
            else if ((value = value_of(line, "name")) || (value = value_of(line, "exclude")) ||
                     (value = value_of(line, "excludepkgs")))
                hold_matching(packages, value);
        }
        free(text);
    }
    globfree(&found);
}

static bool has_timer(const char *root, const char *pattern)
{
    glob_t found =
        gw_glob(root, gw_pathf("/etc/systemd/system/timers.target.wants/%s*", pattern).text);
    bool enabled = found.gl_pathc;
    globfree(&found);
    return enabled;
}

static bool upgrades_by_itself(const char *root)
{
    char *text = gw_slurp(root, "/etc/dnf/automatic.conf"), *rest = text;
    bool applies = false;
    for (char *line, *value; (line = strsep(&rest, "\n"));)
        if ((value = value_of(line, "apply_updates")))
            applies = *value && strchr("yYtT1", *value);
    free(text);
    return has_timer(root, "dnf-automatic-install.timer") ||
           (applies && has_timer(root, "dnf*-automatic.timer"));
}

bool gw_read_dnf(const char *root, gw_package_facts *packages)
{
    /* rpm would make a database where there is none. */
    char whole[PATH_MAX];
    if (!(gw_exists(root, "/var/lib/rpm") || gw_exists(root, "/usr/lib/sysimage/rpm")) ||
        !realpath(*root ? root : "/", whole))
        return false;
    char *list = gw_output_of(
        (char *[]){"rpm", "--root", whole, "-qa", "--qf", "%{NAME} %{VERSION}\\n", NULL});
    if (!list)
        return false;
    char *rest = list;
    for (char *line; (line = strsep(&rest, "\n"));) {
        const char *name = strsep(&line, " ");
        if (line)
            gw_add_driver_package(packages, name, line, false);
    }
    free(list);
    packages->manager = "dnf";
    read_holds(root, packages);
    if (upgrades_by_itself(root))
        packages->upgrades = gw_count_unheld(packages) ? GW_UPGRADES_ON : GW_UPGRADES_SPARE_DRIVER;
    return true;
}
