/* A job's processes, with what each takes of the host. */
#include "node/jobs.h"

#include <stdlib.h>

/* Counters step by 10 ms, so shorter spans give rates that are mostly noise. */
static const double SHORTEST_SPAN_S = 0.15;
/* A process that has just started may yet execute its real program. */
static const double YOUNG_S = 3;

static void update_rates(gw_member *member, const gw_proc_stat *stat, bool is_new)
{
    double now_s = gw_now_s(), span_s = now_s - member->at_s;
    if (!is_new && span_s < SHORTEST_SPAN_S)
        return;
    gw_proc_io io;
    bool has_io = gw_proc_read_io(member->tenant.pid, 0, &io);
    bool io_rates = !is_new && has_io && member->has_io;
    member->cores = is_new ? -1 : (stat->own_cpu_s - member->cpu_s) / span_s;
    member->read_mib_s = io_rates ? (io.read_mib - member->io.read_mib) / span_s : -1;
    member->written_mib_s = io_rates ? (io.written_mib - member->io.written_mib) / span_s : -1;
    member->at_s = now_s;
    member->cpu_s = stat->own_cpu_s;
    member->io = io;
    member->has_io = has_io;
}

/* Moves it out of the old list if it is there. */
static bool take_over(gw_job *job, int pid, const gw_proc_stat *stat, gw_member *member)
{
    for (size_t i = 0; i < job->member_count; i++) {
        gw_tenant *old = &job->members[i].tenant;
        if (old->pid == pid && old->start_ticks == stat->start_ticks) {
            *member = job->members[i];
            *old = (gw_tenant){0};
            return true;
        }
    }
    return false;
}

void gw_job_read_members(gw_job *job)
{
    const gw_pids *pids = &job->tree.members;
    gw_member *members = calloc(GW_MIN(pids->count, GW_MAX_MEMBERS) + 1, sizeof *members);
    size_t count = 0;
    for (size_t i = 0; members && i < pids->count && count < GW_MAX_MEMBERS; i++) {
        gw_proc_stat stat;
        int pid = pids->items[i];
        if (!gw_proc_read_stat(pid, &stat))
            continue;
        gw_member *member = &members[count++];
        bool is_new = !take_over(job, pid, &stat, member);
        if (is_new || gw_tenant_age_s(&member->tenant) < YOUNG_S) {
            gw_tenant_free(&member->tenant);
            gw_tenant_read(&member->tenant, pid);
        }
        member->parent_pid = stat.parent_pid;
        update_rates(member, &stat, is_new);
    }
    gw_job_free_members(job);
    job->members = members;
    job->member_count = count;
}

void gw_job_free_members(gw_job *job)
{
    for (size_t i = 0; i < job->member_count; i++)
        gw_tenant_free(&job->members[i].tenant);
    free(job->members);
}
