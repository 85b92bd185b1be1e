#include "proc/cgroup.h"

#include "base/text.h"
#include "proc/mounts.h"
#include "proc/proc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Version 1 writes "no limit" as a number near 2^63. */
static const double NO_MEMORY_LIMIT_BYTES = 1e18;

typedef struct {
    char text[1024];
} contents;

static contents read_in(const char *folder, const char *file)
{
    contents read = {""};
    char path[GW_CGROUP_PATH + 32];
    snprintf(path, sizeof path, "%s/%s", folder, file);
    if (folder[0])
        gw_read_small_file(path, read.text, sizeof read.text);
    return read;
}

static bool lists(const char *list, size_t length, const char *word)
{
    return strstr(gw_phrasef(",%.*s,", (int)length, list).text, gw_phrasef(",%s,", word).text);
}

/* Where the group of `controller`, or with NULL that of version 2, lies in this hierarchy. */
static bool folder_of(const char *membership, gw_hierarchy hierarchy, const char *controller,
                      char folder[GW_CGROUP_PATH])
{
    for (const char *line = membership; (line = strchr(line, ':'));) {
        size_t length = strcspn(++line, ":\n");
        const char *path = line + length + (line[length] == ':');
        size_t path_length = strcspn(path, "\n");
        bool wanted = controller ? lists(line, length, controller) : length == 0;
        line = path + path_length;
        size_t root_length = strcmp(hierarchy.root, "/") == 0 ? 0 : strlen(hierarchy.root);
        if (!wanted || strncmp(path, hierarchy.root, root_length) != 0)
            continue;
        snprintf(folder, GW_CGROUP_PATH, "%s%.*s", hierarchy.point,
                 (int)(path_length - root_length), path + root_length);
        return true;
    }
    return false;
}

static bool go_up(char *folder, const gw_hierarchy *hierarchy)
{
    char *slash = strrchr(folder, '/');
    if (!slash || (size_t)(slash - folder) < strlen(hierarchy->point))
        return false;
    *slash = '\0';
    return true;
}

static void find_quota(gw_cgroup *cgroup, char *folder, const gw_hierarchy *hierarchy)
{
    do {
        char *rest;
        contents limit = read_in(folder, hierarchy->controllers ? "cpu.cfs_quota_us" : "cpu.max");
        double quota_us = strtod(limit.text, &rest);
        double period_us =
            strtod(hierarchy->controllers ? read_in(folder, "cpu.cfs_period_us").text : rest, NULL);
        if (quota_us > 0 && period_us > 0 &&
            (cgroup->quota_cores == 0 || quota_us / period_us < cgroup->quota_cores)) {
            cgroup->quota_cores = quota_us / period_us;
            GW_COPY(cgroup->quota_folder, folder);
        }
    } while (go_up(folder, hierarchy));
}

static void find_memory_limit(gw_cgroup *cgroup, char *folder, const gw_hierarchy *hierarchy)
{
    const char *file = hierarchy->controllers ? "memory.limit_in_bytes" : "memory.max";
    do {
        contents limit = read_in(folder, file);
        if (limit.text[0] && !cgroup->memory_folder[0])
            GW_COPY(cgroup->memory_folder, folder);
        double bytes = strtod(limit.text, NULL), mib = bytes / (1 << 20);
        if (bytes > 0 && bytes < NO_MEMORY_LIMIT_BYTES &&
            (cgroup->memory_limit_mib == 0 || mib < cgroup->memory_limit_mib))
            cgroup->memory_limit_mib = mib;
    } while (go_up(folder, hierarchy));
}

static bool folder_for(const char *membership, gw_hierarchy hierarchy, const char *controller,
                       char folder[GW_CGROUP_PATH])
{
    if (!hierarchy.controllers)
        return folder_of(membership, hierarchy, NULL, folder);
    return lists(hierarchy.controllers, strlen(hierarchy.controllers), controller) &&
           folder_of(membership, hierarchy, controller, folder);
}

void gw_cgroup_add(gw_cgroup *cgroup, const char *membership, gw_hierarchy hierarchy)
{
    char folder[GW_CGROUP_PATH];
    if (!hierarchy.controllers)
        folder_of(membership, hierarchy, NULL, cgroup->unified_folder);
    if (folder_for(membership, hierarchy, "cpu", folder))
        find_quota(cgroup, folder, &hierarchy);
    if (folder_for(membership, hierarchy, "memory", folder))
        find_memory_limit(cgroup, folder, &hierarchy);
}

typedef struct {
    gw_cgroup *cgroup;
    const char *membership;
} search;

static bool add_mount(const gw_mount *mount, void *context)
{
    const search *wanted = context;
    bool unified = strcmp(mount->type, "cgroup2") == 0;
    if (unified || strcmp(mount->type, "cgroup") == 0)
        gw_cgroup_add(wanted->cgroup, wanted->membership,
                      (gw_hierarchy){mount->root, mount->point, unified ? NULL : mount->options});
    return false;
}

void gw_cgroup_find(gw_cgroup *cgroup, const char *membership)
{
    *cgroup = (gw_cgroup){0};
    gw_visit_mounts(getpid(), add_mount, &(search){cgroup, membership});
}

void gw_cgroup_periods(const gw_cgroup *cgroup, double *all, double *throttled)
{
    contents stat = read_in(cgroup->quota_folder, "cpu.stat");
    *all = gw_number_after(stat.text, "nr_periods ");
    *throttled = gw_number_after(stat.text, "nr_throttled ");
}

double gw_cgroup_oom_kills(const gw_cgroup *cgroup)
{
    contents events = read_in(cgroup->memory_folder, "memory.events");
    if (!events.text[0])
        events = read_in(cgroup->memory_folder, "memory.oom_control");
    return gw_number_after(events.text, "\noom_kill ");
}

double gw_cgroup_stalled_s(const gw_cgroup *cgroup, const char *resource)
{
    contents pressure = read_in(cgroup->unified_folder, gw_phrasef("%s.pressure", resource).text);
    if (!pressure.text[0])
        pressure = read_in("/proc/pressure", resource);
    double stalled_us = gw_number_after(pressure.text, "total=");
    return stalled_us < 0 ? -1 : stalled_us / 1e6;
}
