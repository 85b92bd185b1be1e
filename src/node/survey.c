#include "node/survey.h"

#include "proc/descriptor.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Every CUDA process maps a few MiB of the managed-memory device for itself. */
static const double OWN_MANAGED_MIB = 64;
static const int MAX_DEPTH = 256;

typedef struct {
    bool readable, has_cuda;
    double managed_mib;
} mappings;

static mappings read_mappings(int pid)
{
    mappings found = {0};
    FILE *file = fopen(gw_phrasef("/proc/%d/maps", pid).text, "re");
    if (!file)
        return found;
    char *line = NULL, *end;
    size_t capacity = 0;
    while (getline(&line, &capacity, file) > 0) {
        found.readable = true;
        found.has_cuda |= strstr(line, "/libcuda.so") != NULL;
        if (!strstr(line, "/dev/nvidia-uvm"))
            continue;
        unsigned long long from = strtoull(line, &end, 16);
        found.managed_mib += (double)(strtoull(end + 1, NULL, 16) - from) / (1 << 20);
    }
    free(line);
    fclose(file);
    return found;
}

static uint64_t open_minors(int pid)
{
    static const char DEVICE[] = "/dev/nvidia";
    gw_pids descriptors = {0};
    gw_proc_list(pid, "fd", &descriptors);
    uint64_t minors = 0;
    for (size_t i = 0; i < descriptors.count; i++) {
        char target[32];
        const char *number = target + strlen(DEVICE);
        if (gw_descriptor_target(pid, descriptors.items[i], target, sizeof target) &&
            gw_starts_with(target, DEVICE) && isdigit((unsigned char)*number))
            minors |= UINT64_C(1) << strtol(number, NULL, 10) % 64;
    }
    gw_pids_free(&descriptors);
    return minors;
}

/* Loaders inherit the libraries and files of the process that the driver lists, and so do our own
 * helpers have them. */
static bool is_accounted_for(const gw_node *node, int pid)
{
    gw_proc_stat stat;
    for (int depth = 0; depth < MAX_DEPTH && pid > 0 && gw_proc_read_stat(pid, &stat); depth++) {
        if (pid == getpid() || gw_node_resident(node, pid))
            return true;
        pid = stat.parent_pid;
    }
    return false;
}

static void consider(gw_survey *survey, const gw_node *node, int pid)
{
    gw_proc_stat stat;
    /* One that is stuck in the driver can hold the lock that its mappings are read under. */
    if (gw_presence_of(pid, &stat) != GW_PID_VISIBLE || stat.state == 'D')
        return;
    bool has_cuda = read_mappings(pid).has_cuda;
    uint64_t minors = has_cuda || stat.only_forked ? open_minors(pid) : 0;
    if ((!has_cuda && !minors) || is_accounted_for(node, pid))
        return;
    gw_tie tie = gw_tie_of(pid);
    /* The persistence daemon and monitors keep the device files open too. */
    if ((!has_cuda && tie <= GW_DETACHED_FORK) || gw_starts_with(stat.name, "nvidia-") ||
        gw_starts_with(stat.name, "nv-") ||
        !gw_reserve(&survey->suspects, &survey->suspect_capacity, survey->suspect_count + 1,
                    sizeof *survey->suspects))
        return;
    gw_suspect *suspect = &survey->suspects[survey->suspect_count++];
    *suspect = (gw_suspect){.pid = pid, .tie = tie, .minors = minors};
    GW_COPY(suspect->name, stat.name);
}

void gw_survey_take(gw_survey *survey, const gw_node *node)
{
    const char *scheduler = gw_env(node->timeline->site, "scheduler");
    *survey = (gw_survey){.sees_all_pids = gw_sees_all_pids(),
                          .in_container = scheduler && !gw_is_batch_system(scheduler)};
    for (size_t i = 0; i < node->resident_count; i++) {
        const gw_tenant *tenant = &node->residents[i].tenant;
        mappings found = read_mappings(tenant->pid);
        if (tenant->presence != GW_PID_ABSENT &&
            (!found.readable || found.managed_mib > OWN_MANAGED_MIB))
            gw_pids_add(&survey->may_have_more, tenant->pid);
    }
    gw_pids all = {0};
    gw_proc_list(0, NULL, &all);
    for (size_t i = 0; i < all.count; i++)
        consider(survey, node, all.items[i]);
    gw_pids_free(&all);
}

void gw_survey_free(gw_survey *survey)
{
    free(survey->suspects);
    gw_pids_free(&survey->may_have_more);
}
