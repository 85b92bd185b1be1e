#include "node/orphan.h"

#include "diagnose/rule.h"

#include <stdlib.h>
#include <string.h>

/* Before this driver, memory in use includes the driver's reserve: 912 MB on an A100, and more
 * where ECC or a hypervisor takes a share. */
static const long FIRST_DRIVER_WITHOUT_RESERVE = 510;
static const double OLD_RESERVE_MIB = 1536, OLD_RESERVE_SHARE = 0.1;
/* Later ones leave tens of MiB unlisted, and a bare context is rarely smaller than this. */
static const double OVERHEAD_MIB = 256;
/* With no process to point to, it must also be more than a desktop or an unreported reserve. */
static const double UNEXPLAINED_SHARE = 0.03;
/* Work this recent means that somebody is still using it. */
static const double QUIET_S = 30;

static const char *const TIES[] = {
    [GW_DETACHED_FORK] = "was forked by a process that has ended",
    [GW_LONE_FORK] = "was forked by a process that has ended",
    [GW_LONE_WORKER] = "is a worker whose launcher has ended",
    [GW_JOB_UNSEEN] = "is left over from a Slurm job that no longer runs here",
    [GW_JOB_ENDED] = "is left over from a Slurm job that has ended",
};

typedef struct {
    const gw_node *node;
    const gw_survey *survey;
    gw_finding *finding;
    double memory_mib;
    bool lacks_sizes, lacks_pids;
} inquiry;

static bool is_quiet(const gw_node *node, double busy_s)
{
    return busy_s < 0 || node->at_s > busy_s + QUIET_S;
}

static double total_mib(const gw_node_gpu *gpu)
{
    return gw_value_or(&gpu->now, GW_MEMORY_TOTAL_MIB, 0);
}

static bool exceeds_overhead(const gw_node *node, const gw_node_gpu *gpu)
{
    bool old = strtol(node->timeline->driver.version, NULL, 10) < FIRST_DRIVER_WITHOUT_RESERVE;
    return gpu->unlisted_mib >=
           (old ? GW_MAX(OLD_RESERVE_MIB, OLD_RESERVE_SHARE * total_mib(gpu)) : OVERHEAD_MIB);
}

bool gw_has_unlisted_memory(const gw_node *node, size_t position)
{
    const gw_node_gpu *gpu = gw_node_gpu_at(node, position);
    return exceeds_overhead(node, gpu) &&
           gpu->unlisted_mib >= GW_MAX(GW_DESKTOP_MIB, UNEXPLAINED_SHARE * total_mib(gpu));
}

bool gw_orphan_needs_survey(const gw_node *node)
{
    for (size_t i = 0; i < node->timeline->gpu_count; i++)
        if (exceeds_overhead(node, gw_node_gpu_at(node, i)))
            return true;
    return false;
}

/* Returns whether it is new. */
static bool add_pid(gw_finding *finding, int pid)
{
    for (size_t i = 0; i < finding->pid_count; i++)
        if (finding->pids[i] == pid)
            return false;
    if (finding->pid_count < GW_MAX_FINDING_PIDS)
        finding->pids[finding->pid_count++] = pid;
    return true;
}

static bool is_abandoned(const gw_node *node, const gw_resident *resident)
{
    if (resident->tie == GW_JOB_ENDED)
        return true;
    return is_quiet(node, resident->busy_s) &&
           resident->tie >= (resident->measured ? GW_LONE_FORK : GW_LONE_WORKER);
}

static void add_listed(inquiry *self, size_t position)
{
    const gw_node_gpu *gpu = gw_node_gpu_at(self->node, position);
    for (const gw_holder *holder = gpu->holders; holder < gpu->holders + gpu->holder_count;
         holder++) {
        const gw_resident *resident = gw_node_resident(self->node, holder->pid);
        if (!resident || gw_is_service(holder) || !is_abandoned(self->node, resident))
            continue;
        bool sized = gw_has(&holder->readings, GW_MEMORY_USED_MIB);
        double memory_mib = gw_value_or(&holder->readings, GW_MEMORY_USED_MIB, 0);
        self->memory_mib += memory_mib;
        self->lacks_sizes |= !sized;
        self->finding->gpus[position] = true;
        add_pid(self->finding, holder->pid);
        gw_evidence(self->finding, "PID %d (%s, of %s) holds %s on %s. It %s.", holder->pid,
                    resident->tenant.name, resident->tenant.user,
                    sized ? gw_mib(memory_mib).text : "a context",
                    gw_gpu_label(self->node->timeline, position).text, TIES[resident->tie]);
    }
}

static bool may_hold(const gw_suspect *suspect, gw_minor minor)
{
    return !suspect->minors || !minor.known || suspect->minors >> minor.value % 64 & 1;
}

/* Would the driver's list show a process that has made a context of its own? */
static bool list_is_complete(const inquiry *self, gw_minor minor)
{
    if (!self->survey->sees_all_pids)
        return false;
    for (size_t i = 0; i < self->node->resident_count; i++)
        if (self->node->residents[i].tenant.presence != GW_PID_ABSENT)
            return true;
    /* It names nobody that we know, while CUDA is in use here: it may name nobody at all. */
    for (size_t i = 0; i < self->survey->suspect_count; i++)
        if (self->survey->suspects[i].tie == GW_ATTENDED &&
            may_hold(&self->survey->suspects[i], minor))
            return false;
    return true;
}

/* What the holders of a GPU say of its unlisted memory. */
typedef struct {
    int absent_pid;
    bool has_mps, may_have_more;
} company;

static company company_of(const inquiry *self, const gw_node_gpu *gpu)
{
    company found = {0};
    for (size_t i = 0; i < gpu->holder_count; i++) {
        int pid = gpu->holders[i].pid;
        const gw_resident *resident = gw_node_resident(self->node, pid);
        if (resident && resident->tenant.presence == GW_PID_ABSENT && !found.absent_pid)
            found.absent_pid = pid;
        found.has_mps |= gw_owner_of(&gpu->holders[i]) == GW_OWNER_MPS_SERVER;
        found.may_have_more |= gw_pids_have(&self->survey->may_have_more, pid);
    }
    return found;
}

static bool is_keeper(const gw_suspect *suspect, gw_minor minor, bool complete)
{
    /* A daemon with a context of its own would be in a complete list. */
    return suspect->tie >= (complete ? GW_DETACHED_FORK : GW_LONE_FORK) && may_hold(suspect, minor);
}

static const char *why_not_unowned(const inquiry *self, size_t position, company with, bool idle)
{
    const gw_gpu_names *names = &self->node->timeline->gpus[position]->names;
    if (!self->survey->sees_all_pids || (with.absent_pid && self->survey->in_container))
        return "memory is held by no process that can be seen from this container; look from the "
               "host";
    if (!list_is_complete(self, names->minor))
        return "memory is in use, and the driver does not name the processes that have CUDA open";
    if (with.may_have_more)
        return "memory that the driver lists with no process may be a listed one's managed memory";
    if (strstr(names->name, "GH200") || strstr(names->name, "GB200") ||
        strstr(names->name, "GB300"))
        return "on this GPU the system's page cache counts as memory in use";
    return idle ? NULL : "memory is held by no listed process, but the GPU is not known to be idle";
}

static const char *add_unlisted(inquiry *self, size_t position)
{
    const gw_node_gpu *gpu = gw_node_gpu_at(self->node, position);
    gw_minor minor = self->node->timeline->gpus[position]->names.minor;
    company with = company_of(self, gpu);
    if (!exceeds_overhead(self->node, gpu) || with.has_mps)
        return NULL;
    const gw_suspect *suspects = self->survey->suspects;
    bool complete = list_is_complete(self, minor), kept = false;
    bool idle = gw_has(&gpu->now, GW_UTIL_PCT) && is_quiet(self->node, gpu->busy_s);
    /* Work with nobody listed to do it is the work of whoever holds the memory. */
    bool listed_work =
        complete && (gpu->holder_count > (with.absent_pid != 0) || !gw_has(&gpu->now, GW_UTIL_PCT));
    for (size_t i = 0; (idle || listed_work) && i < self->survey->suspect_count; i++)
        kept |= is_keeper(&suspects[i], minor, complete);
    if (!kept && !gw_has_unlisted_memory(self->node, position))
        return NULL;
    const char *doubt = kept ? NULL : why_not_unowned(self, position, with, idle);
    if (doubt)
        return doubt;

    self->finding->gpus[position] = true;
    self->memory_mib += gpu->unlisted_mib;
    self->lacks_pids |= !kept;
    gw_evidence(self->finding, "%s has %s in use that the driver lists with %s.",
                gw_gpu_label(self->node->timeline, position).text, gw_mib(gpu->unlisted_mib).text,
                with.absent_pid
                    ? gw_phrasef("PID %d, which does not exist here", with.absent_pid).text
                    : "no process");
    for (size_t i = 0; kept && i < self->survey->suspect_count; i++)
        if (is_keeper(&suspects[i], minor, complete) && add_pid(self->finding, suspects[i].pid))
            gw_evidence(self->finding, "PID %d (%s) still has CUDA open. It %s.", suspects[i].pid,
                        suspects[i].name, TIES[suspects[i].tie]);
    return NULL;
}

static void advise(const inquiry *self)
{
    gw_finding *finding = self->finding;
    if (finding->pid_count) {
        GW_COPY(finding->fix, "If nobody wants that work any more, end it: kill");
        for (size_t i = 0; i < finding->pid_count; i++)
            GW_APPENDF(finding->fix, " %d", finding->pids[i]);
    }
    if (self->lacks_pids)
        GW_APPENDF(finding->fix,
                   "%s`sudo fuser -v /dev/nvidia*` lists who keeps the GPU open. If nobody does, "
                   "the administrator must reset it.",
                   finding->pid_count ? " For the rest, " : "");
}

const char *gw_rule_orphan(const gw_node *node, const gw_survey *survey,
                           const gw_diagnosis *diagnosis, gw_finding *finding)
{
    inquiry self = {node, survey, finding, .memory_mib = 0};
    const char *doubt = NULL;
    for (size_t i = 0; i < node->timeline->gpu_count; i++) {
        add_listed(&self, i);
        const char *reason = add_unlisted(&self, i);
        doubt = doubt ? doubt : reason;
    }
    if (!finding->evidence_count)
        return doubt;
    finding->severity = GW_WARNING;
    gw_summarise(finding, "%s on %s is held by %s",
                 self.lacks_sizes ? "memory" : gw_mib(self.memory_mib).text,
                 gw_subject(diagnosis, finding).text,
                 finding->pid_count == 1 ? "a process whose job is gone"
                 : finding->pid_count    ? "processes whose job is gone"
                                         : "no process that the driver lists");
    advise(&self);
    return NULL;
}
