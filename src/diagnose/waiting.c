/* What the job waited for while its GPU stood idle. */
#include "diagnose/rule.h"

#include <string.h>

/* "PID" becomes the number. */
static const char *const ADVICE[GW_WAIT_KIND_COUNT] = {
    [GW_WAIT_CPU] = "Check that the model and its data are on the GPU. If they are, this is CPU "
                    "work (preprocessing, or a loop that keeps skipping bad records): do it before "
                    "taking the GPU, or in parallel workers.",
    [GW_WAIT_SLEEP] = "Find the sleep or retry loop (`py-spy dump --pid PID` shows a Python "
                      "stack), and release the GPU while there is nothing to do.",
    [GW_WAIT_PIPE] = "Look at the other end of the pipe. A loader that is stuck on bad records, or "
                     "has nothing to send, looks like this.",
    [GW_WAIT_LOCK] = "Find who should release the lock or fill the queue. An input pipeline that "
                     "is stuck on bad records looks like this; `py-spy dump --pid PID` shows every "
                     "Python thread.",
    [GW_WAIT_SOCKET] = "Check the other end of the socket: a rank that never joined, a data "
                       "server, or a server that gets no requests.",
    [GW_WAIT_FILE_SYSTEM] = "Check that file system, or copy the data to a local disk first.",
    [GW_WAIT_TERMINAL] = "It waits for typing: answer the prompt, or remove the input() call or "
                         "breakpoint.",
    [GW_WAIT_STOPPED] = "Continue it (`fg`, or `kill -CONT PID`) or end it. A stopped process "
                        "keeps its GPU memory.",
    [GW_WAIT_CHILD] = "Run that child before taking the GPU, or after releasing it.",
    [GW_WAIT_EVENT] = "Find what should wake it; `py-spy dump --pid PID` shows a Python stack.",
};

/* The waits that are looked through, and when. */
typedef struct {
    const gw_team_task *task; /* NULL unless the timeline is a merged one */
    const gw_wait *first, *end;
    double from_s, to_s;
} scope;

static double seconds_within(const gw_finding *finding, const gw_wait *wait, const scope *in)
{
    double overlap_s = GW_MIN(wait->to_s, in->to_s) - GW_MAX(wait->from_s, in->from_s);
    for (size_t i = 0; overlap_s > 0 && i < finding->pid_count; i++)
        if (finding->pids[i] == wait->pid)
            return wait->length_s * overlap_s / (wait->to_s - wait->from_s);
    return 0;
}

static const gw_wait *describe(const gw_timeline *timeline, gw_finding *finding, gw_wait_kind kind,
                               double share, const scope *in)
{
    const gw_wait *longest = NULL;
    double longest_s = 0;
    for (const gw_wait *wait = in->first; wait < in->end; wait++) {
        double seconds = seconds_within(finding, wait, in);
        if (wait->kind == kind && seconds > longest_s) {
            longest = wait;
            longest_s = seconds;
        }
    }
    if (!longest)
        return NULL;
    const gw_process *process = gw_task_process(timeline, in->task, longest->pid);
    gw_evidence(finding, "In %.0f%% of the idle samples, PID %d (%s%s%s) %s.", 100 * share,
                longest->pid, process ? process->name : "gone", in->task ? ", of " : "",
                in->task ? gw_task_label(in->task).text : "", longest->text);
    return longest;
}

static double add_up(const gw_finding *finding, const scope *in, double *by_kind_s)
{
    double total_s = 0;
    for (const gw_wait *wait = in->first; wait < in->end; wait++) {
        double seconds = seconds_within(finding, wait, in);
        by_kind_s[wait->kind] += seconds;
        total_s += seconds;
    }
    return total_s;
}

/* PIDs repeat between nodes, so of a merged job one task speaks: the one that waited most. */
static void choose_task(const gw_timeline *timeline, const gw_finding *finding, scope *in)
{
    scope own = *in;
    double most_s = 0, by_kind_s[GW_WAIT_KIND_COUNT] = {0};
    in->end = in->first;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        if (!finding->gpus[i])
            continue;
        own.task = gw_task_of_gpu(timeline, i);
        own.first = timeline->waits + own.task->first_wait;
        own.end = own.first + own.task->wait_count;
        double total_s = add_up(finding, &own, by_kind_s);
        if (total_s > most_s) {
            most_s = total_s;
            *in = own;
        }
    }
}

void gw_explain_wait(const gw_diagnosis *diagnosis, gw_finding *finding, double from_s, double to_s)
{
    const gw_timeline *timeline = diagnosis->timeline;
    if (!timeline->wait_count)
        return;
    scope in = {NULL, timeline->waits, timeline->waits + timeline->wait_count, from_s, to_s};
    if (timeline->team.count)
        choose_task(timeline, finding, &in);
    double by_kind_s[GW_WAIT_KIND_COUNT] = {0}, total_s = add_up(finding, &in, by_kind_s);
    if (total_s <= 0)
        return;
    gw_wait_kind first = GW_WAIT_UNKNOWN;
    for (gw_wait_kind kind = 0; kind < GW_WAIT_KIND_COUNT; kind++)
        if (by_kind_s[kind] > by_kind_s[first])
            first = kind;
    finding->wait = describe(timeline, finding, first, by_kind_s[first] / total_s, &in);
    for (gw_wait_kind kind = 0; kind < GW_WAIT_KIND_COUNT; kind++)
        if (kind != first && by_kind_s[kind] >= total_s / 4)
            describe(timeline, finding, kind, by_kind_s[kind] / total_s, &in);
}

bool gw_advise_on_wait(gw_finding *finding)
{
    const char *advice = finding->wait ? ADVICE[finding->wait->kind] : NULL;
    if (!advice)
        return false;
    const char *pid = strstr(advice, "PID");
    GW_APPENDF(finding->fix, "%s%.*s", finding->fix[0] ? " " : "",
               (int)(pid ? (size_t)(pid - advice) : strlen(advice)), advice);
    if (pid)
        GW_APPENDF(finding->fix, "%d%s", finding->wait->pid, pid + strlen("PID"));
    return true;
}
