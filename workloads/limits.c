/* The limits that a scheduler or a container would set. A cgroup is made inside the process's own,
 * so it only ever tightens what applies already. */
#include "leftovers.h"
#include "train.h"

#include <limits.h>
#include <sched.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define QUOTA_PERIOD_US 100000 /* the kernel's default */

static cpu_set_t allowed_set(void)
{
    cpu_set_t set;
    must(sched_getaffinity(0, sizeof set, &set), "sched_getaffinity");
    return set;
}

int allowed_cores(void)
{
    cpu_set_t set = allowed_set();
    return CPU_COUNT(&set);
}

void limit_cores(int count)
{
    cpu_set_t set = allowed_set();
    for (int cpu = 0; cpu < CPU_SETSIZE && CPU_COUNT(&set) > count; cpu++)
        CPU_CLR(cpu, &set);
    must(sched_setaffinity(0, sizeof set, &set), "sched_setaffinity");
}

struct cgroup {
    char folder[PATH_MAX];
    bool is_v2;
};

static bool lists(const char *controllers, const char *controller)
{
    char padded[256], wanted[32];
    snprintf(padded, sizeof padded, ",%s,", controllers);
    snprintf(wanted, sizeof wanted, ",%s,", controller);
    return strstr(padded, wanted) != NULL;
}

/* `controller` is its name in cgroup v1. The kernel lists v2 last, so v1 wins where both exist. */
static bool make_cgroup(const char *controller, struct cgroup *cgroup)
{
    FILE *file = fopen("/proc/self/cgroup", "r");
    char line[PATH_MAX];
    bool found = false;
    while (file && !found && fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        char *controllers = strchr(line, ':'),
             *path = controllers ? strchr(++controllers, ':') : NULL;
        if (!path)
            continue;
        *path++ = '\0';
        cgroup->is_v2 = !*controllers;
        found = cgroup->is_v2 || lists(controllers, controller);
        snprintf(cgroup->folder, sizeof cgroup->folder, "/sys/fs/cgroup/%s%s/gpuwhy-workload.%d",
                 controllers, path, (int)getpid());
    }
    if (file)
        fclose(file);
    /* In v2 the second limit finds the process in the cgroup of the first. */
    char *own = found ? strstr(cgroup->folder, "/gpuwhy-workload.") : NULL;
    if (own && cgroup->is_v2 && strchr(own + 1, '/')) {
        *strrchr(cgroup->folder, '/') = '\0';
        return true;
    }
    if (!found || mkdir(cgroup->folder, S_IRWXU | S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH) != 0)
        return false;
    remove_cgroup_later(cgroup->folder);
    return true;
}

__attribute__((format(printf, 3, 4))) static bool set(const struct cgroup *cgroup, const char *name,
                                                      const char *format, ...)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", cgroup->folder, name);
    FILE *file = fopen(path, "r+");
    if (!file)
        return false;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(file, format, arguments);
    va_end(arguments);
    return fclose(file) == 0;
}

bool limit_cpu_time(double percent_of_core)
{
    struct cgroup cgroup;
    long quota_us = (long)(QUOTA_PERIOD_US * percent_of_core / 100);
    return make_cgroup("cpu", &cgroup) &&
           set(&cgroup, cgroup.is_v2 ? "cpu.max" : "cpu.cfs_quota_us", "%ld", quota_us) &&
           set(&cgroup, "cgroup.procs", "0");
}

/* Limits go on a whole disk, not on a partition. */
static void name_disk(dev_t device, char name[32])
{
    char path[PATH_MAX];
    snprintf(name, 32, "%u:%u", major(device), minor(device));
    snprintf(path, sizeof path, "/sys/dev/block/%s/../dev", name);
    FILE *file = fopen(path, "r");
    char parent[32];
    if (file && fscanf(file, "%31s", parent) == 1)
        memcpy(name, parent, sizeof parent);
    if (file)
        fclose(file);
}

bool limit_disk(dev_t device, int reads_per_s, double write_bytes_per_s)
{
    struct cgroup cgroup;
    char disk[32];
    name_disk(device, disk);
    if (!make_cgroup("blkio", &cgroup))
        return false;
    bool is_set =
        cgroup.is_v2
            ? set(&cgroup, "io.max", "%s riops=%d wbps=%.0f", disk, reads_per_s, write_bytes_per_s)
            : set(&cgroup, "blkio.throttle.read_iops_device", "%s %d", disk, reads_per_s) &&
                  set(&cgroup, "blkio.throttle.write_bps_device", "%s %.0f", disk,
                      write_bytes_per_s);
    return is_set && set(&cgroup, "cgroup.procs", "0");
}
