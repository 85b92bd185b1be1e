/* What a rule is, and what rules share. A new rule is a function and a row in diagnose.c. */
#ifndef GW_RULE_H
#define GW_RULE_H

#include "diagnose/diagnose.h"

/* A rule answers yes by writing the finding's summary, no by returning NULL without one, and
 * "cannot tell" by returning the reason. */
typedef const char *gw_rule(const gw_diagnosis *diagnosis, gw_finding *finding);

gw_rule gw_rule_driver_missing, gw_rule_driver_mismatch, gw_rule_device_denied,
    gw_rule_no_gpu_visible, gw_rule_gpu_error;
gw_rule gw_rule_bad_visible_devices, gw_rule_order_mismatch, gw_rule_outside_allocation;
gw_rule gw_rule_wrong_gpu, gw_rule_stray_context, gw_rule_ranks_share_gpu, gw_rule_shared_gpu;
gw_rule gw_rule_never_used;
gw_rule gw_rule_idle_holding_memory, gw_rule_unused_gpus;
gw_rule gw_rule_stalls, gw_rule_low_utilization, gw_rule_slow_start, gw_rule_idle_tail;
gw_rule gw_rule_memory_growth, gw_rule_out_of_memory;

gw_rule gw_rule_checkpoint, gw_rule_too_few_cores, gw_rule_input_io, gw_rule_input_cpu,
    gw_rule_host_bound;
gw_rule gw_rule_small_kernels, gw_rule_small_batch, gw_rule_no_tensor_cores, gw_rule_oversized;
gw_rule gw_rule_hang, gw_rule_straggler, gw_rule_throttled, gw_rule_slow_link;
gw_rule gw_rule_transfer_bound, gw_rule_sync_bound, gw_rule_launch_bound;

/* These are asked about every id before its own rule is, in this order. One that has better
 * evidence than that rule answers as a rule does, with `reason` for its result, and returns true.
 */
typedef bool gw_witness(const gw_diagnosis *diagnosis, gw_finding *finding, const char **reason);
gw_witness gw_decide_from_log, gw_decide_from_tasks, gw_decide_from_trace;

/* What no finding has yet taken of that part of a working GPU's time. */
double gw_unbooked_s(const gw_diagnosis *diagnosis, size_t position, gw_part part);

/* Adds `seconds` of it to the finding's loss, or as much as is left. Returns what it added. */
double gw_book(const gw_diagnosis *diagnosis, gw_finding *finding, size_t position, gw_part part,
               double seconds);

/* If every other GPU spins while it waits for this one, books that, and returns its share; else 0.
 */
double gw_book_waiting_ranks(const gw_diagnosis *diagnosis, gw_finding *finding, size_t position);

/* Have findings taken a good part of it, so that what is left needs no name of its own? */
bool gw_is_taken(const gw_diagnosis *diagnosis, size_t position, gw_part part);

void gw_summarise(gw_finding *finding, const char *format, ...) GW_PRINTF(2, 3);
void gw_evidence(gw_finding *finding, const char *format, ...) GW_PRINTF(2, 3);
void gw_add_pid(gw_finding *finding, int pid);
void gw_add_span(gw_finding *finding, double from_s, double to_s);

/* Adds a GPU with the job's processes on it, and raises the severity to at least `severity`. */
void gw_involve(const gw_diagnosis *diagnosis, gw_finding *finding, size_t position,
                gw_severity severity, double lost_gpu_s);

/* The finding's GPUs as a subject: "the GPU", "GPU 2", "GPUs 1, 2 and 3". */
gw_phrase gw_subject(const gw_diagnosis *diagnosis, const gw_finding *finding);

/* The ranks of the tasks that work on them: "ranks 4-7". Empty where there are none to name. */
gw_phrase gw_rank_subject(const gw_diagnosis *diagnosis, const gw_finding *finding);

/* Why it is not known whether the job used any GPU, or NULL. */
const char *gw_why_unattributed(const gw_diagnosis *diagnosis);

/* Why rules about utilisation cannot judge one of the job's GPUs, or NULL. */
const char *gw_why_unmeasured(const gw_diagnosis *diagnosis);

/* The same for rules about a working GPU's pace or effort, or that need a reading of the host. */
const char *gw_why_no_pace(const gw_diagnosis *diagnosis);
const char *gw_why_no_effort(const gw_diagnosis *diagnosis);
const char *gw_why_no_host(const gw_diagnosis *diagnosis, gw_metric needed);

/* Work that is shorter than this has no pace to judge. */
#define GW_SHORTEST_PACE_S 4.0

bool gw_is_judged(const gw_use *use);
bool gw_any_works(const gw_diagnosis *diagnosis);

/* Did it read a flat 100%, with no sign of work, for long and to the end? */
bool gw_ends_in_spin(const gw_use *use);

/* The two symptoms of a working GPU, whatever their cause. */
bool gw_has_stalls(const gw_use *use);
bool gw_is_low(const gw_diagnosis *diagnosis, size_t position, gw_severity *severity);

/* Where a process does its work; NULL if it is on no GPU. */
const gw_process_use *gw_home_of(const gw_diagnosis *diagnosis, const gw_process *process);

/* Does the task's own recording show a finding that is `of_tasks`? */
bool gw_task_answers(const gw_team_task *task, const gw_finding *finding);

/* A scheduler gave it to the job, and nobody used it. */
bool gw_is_left_empty(const gw_diagnosis *diagnosis, size_t position);

/* Did it or the sampler fail for so much of a run that the job may have used it unseen? */
bool gw_may_hide_work(const gw_timeline *timeline, const gw_gpu *gpu);

/* The time lost on a GPU that the job held or was given without working on it; else 0. */
double gw_unused_s(const gw_diagnosis *diagnosis, size_t position);

/* Adds such a GPU to a finding that explains it. Its time is booked to the first that does. */
void gw_involve_idle(const gw_diagnosis *diagnosis, gw_finding *finding, size_t position);

/* "GPU 2 (cuda:0)" */
gw_phrase gw_in_cuda_terms(const gw_diagnosis *diagnosis, const gw_cuda_view *view,
                           size_t position);

/* The part of wrong-gpu that holds the job against the GPUs that the user named. */
gw_rule gw_check_expectation;

/* Has a finding already said why this GPU stood idle? */
bool gw_is_explained(const gw_diagnosis *diagnosis, size_t position);

/* Adds what the finding's processes waited for in a stretch, if that was seen. */
void gw_explain_wait(const gw_diagnosis *diagnosis, gw_finding *finding, double from_s,
                     double to_s);

/* Adds what to do about that wait to the fix. False if there is nothing to say. */
bool gw_advise_on_wait(gw_finding *finding);

/* A framework that takes its memory up front. */
typedef struct {
    const char *what, *fix;
} gw_reservation;

/* The one that the job's libraries and variables prove, or NULL. */
const gw_reservation *gw_reservation_of(const gw_diagnosis *diagnosis, const gw_use *use);

/* Adds what a large holding says about its owner, and how to shrink it to the fix. */
void gw_explain_reservation(const gw_diagnosis *diagnosis, gw_finding *finding, const gw_use *use);

/* The GPU's memory, or 0 if unknown. */
double gw_capacity_mib(const gw_use *use);

#endif
