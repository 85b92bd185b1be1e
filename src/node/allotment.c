#include "node/allotment.h"

#include "sched/site.h"

#include <stdlib.h>
#include <string.h>

static const double LOOK_EVERY_S = 2;

/* Slurm's numbers follow nvidia-smi's or the minors, as gres.conf has it. Where those name
 * different GPUs, only a job that sees the whole node shows which is meant. */
static bool numberings_agree(const gw_timeline *timeline, const bool *allotted)
{
    int balance[GW_MAX_GPUS] = {0};
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const gw_gpu_names *names = &timeline->gpus[i]->names;
        if (allotted[i] && names->minor.known) {
            balance[(unsigned)names->index.value % GW_MAX_GPUS]++;
            balance[(unsigned)names->minor.value % GW_MAX_GPUS]--;
        }
    }
    for (size_t i = 0; i < GW_MAX_GPUS; i++)
        if (balance[i])
            return false;
    return true;
}

/* Under MIG, Slurm names the instances only here. */
static void place_by_uuid(const gw_timeline *timeline, const char *list, gw_allocation *allocation)
{
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const char *uuid = timeline->gpus[i]->names.uuid;
        allocation->allotted[i] = uuid[0] && strstr(list, uuid);
    }
}

static void allocate(gw_timeline *view, const gw_tenant *tenant, gw_allocation *allocation)
{
    const char *visible = gw_env(tenant->env, "CUDA_VISIBLE_DEVICES");
    /* A confined job counts from 0 within its own GPUs. */
    if (tenant->confined)
        json_object_del(view->env, "CUDA_VISIBLE_DEVICES");
    gw_allocation_of(view, allocation);
    if (strcmp(tenant->scheduler, "Slurm") != 0)
        return;
    if (visible && (gw_starts_with(visible, "MIG-") || gw_starts_with(visible, "GPU-")))
        place_by_uuid(view, visible, allocation);
    else if (tenant->confined && !numberings_agree(view, allocation->allotted))
        memset(allocation->allotted, 0, sizeof allocation->allotted);
}

void gw_allotment_add(gw_allotment *allotment, const gw_node *node, const gw_tenant *tenant)
{
    /* A plain container's GPUs are kept from nobody. */
    if (!tenant->env || !tenant->scheduler[0] || strcmp(tenant->scheduler, "container") == 0)
        return;
    gw_timeline *view = malloc(sizeof *view);
    if (!view)
        return;
    /* The node's GPUs, under the process's variables. */
    *view = *node->timeline;
    view->process_count = 0;
    view->env = json_copy(tenant->env);
    view->site = gw_site_read(tenant->pid, tenant->env);
    gw_allocation allocation;
    allocate(view, tenant, &allocation);
    int named = 0, units = 0;
    for (size_t i = 0; i < view->gpu_count; i++) {
        allotment->gpus[i] |= allocation.allotted[i] && allocation.count;
        named += allotment->gpus[i];
        units += !view->gpus[i]->names.mig_enabled;
    }
    allotment->count = GW_MAX(GW_MAX(allotment->count, named), GW_MIN(allocation.count, units));
    json_decref(view->env);
    json_decref(view->site);
    free(view);
}

static int rising(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

/* False for one that needs another look: a supervisor's fork has yet to execute the job. */
static bool consider(int pid, gw_pids *started)
{
    gw_proc_stat stat, parent;
    if (!gw_proc_read_stat(pid, &stat) || !gw_proc_read_stat(stat.parent_pid, &parent) ||
        !gw_is_supervisor(parent.name))
        return true;
    if (gw_is_supervisor(stat.name) || gw_proc_read(pid, "environ", (char[2]){0}, 2) == 0)
        return false;
    gw_pids_add(started, pid);
    return true;
}

void gw_newcomers_find(gw_newcomers *newcomers, double at_s, gw_pids *started)
{
    if (at_s < newcomers->next_s)
        return;
    newcomers->next_s = at_s + LOOK_EVERY_S;
    gw_pids all = {0}, *seen = &newcomers->seen;
    gw_proc_list(0, NULL, &all);
    size_t kept = 0;
    for (size_t i = 0; i < all.count; i++) {
        int pid = all.items[i];
        if ((seen->count && bsearch(&pid, seen->items, seen->count, sizeof pid, rising)) ||
            consider(pid, started))
            all.items[kept++] = pid;
    }
    all.count = kept;
    gw_pids_free(seen);
    *seen = all;
}
