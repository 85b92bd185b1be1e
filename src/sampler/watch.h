/* Watches the caller's future children: starts the helpers, and feeds what the sampler sends to a
 * timeline and a recording. No failure here is fatal; it shows in the timeline. It installs no
 * signal handler and never waits on the driver or a file system without a deadline. */
#ifndef GW_WATCH_H
#define GW_WATCH_H

#include "base/spawn.h"
#include "proc/proc.h"
#include "redact/redact.h"
#include "sampler/tracing.h"
#include "sched/inquiry.h"
#include "store/stream.h"

typedef struct {
    const char *helper_program; /* an executable that dispatches to sampler/helpers.h */
    const char *command;
    const char *recording_path; /* or NULL */
    gw_helper recorder;   /* from gw_recorder_start(), for that path; the watch takes it over */
    const char *expected; /* names of GPUs, with commas between; or NULL */
    int interval_ms;      /* 0 for the default */
    bool trace, stacks;
    const gw_redaction *redaction; /* to apply to the recording; or NULL */
    /* To watch processes that run already, with their descendants, in place of future children. */
    const gw_pids *roots;
    bool whole_job; /* and those that their scheduler's job starts later */
} gw_watch_options;

typedef struct {
    gw_timeline *timeline;
    gw_helper sampler, recorder;
    bool recorder_late;  /* its file system did not answer */
    gw_tracing *tracing; /* NULL unless asked for */
    const char *recording_path;
    const gw_redaction *redaction;
    double start_s;
    gw_stream stream;
    gw_bytes input, unrecorded;
    gw_inquiry inquiry;
    const char *expected;
    double wall_start_s, wall_offset_s;

    /* For starting the sampler again. */
    const char *helper_program;
    gw_pids sampler_arguments;
    int restarts;
    gw_error last_crash;
    double restart_s; /* when that is next due; 0 for never */
} gw_watch;

/* Call just before the job is started. Children that the caller has by then are not the job's. */
void gw_watch_start(gw_watch *watch, gw_timeline *timeline, gw_watch_options *options);
void gw_watch_job_started(gw_watch *watch);

/* Ends the helpers, to make room for a job that cannot start beside them. Call it before
 * gw_watch_job_started(). */
void gw_watch_make_room(gw_watch *watch, const char *why);

/* Call before each wait: it starts a sampler in place of one that died, a few times at most.
 * Returns poll()'s timeout until it is next needed, or -1. */
int gw_watch_tend(gw_watch *watch);

/* Is there a sampler, or will there be one? */
bool gw_watch_goes_on(const gw_watch *watch);

/* Call when `sampler.fd` is readable. */
void gw_watch_pump(gw_watch *watch);

/* Call when gw_tracing_fd() is readable. */
void gw_watch_pump_trace(gw_watch *watch);

/* Tell it of every child that the caller reaps: it may be a helper. */
void gw_watch_reaped(gw_watch *watch, pid_t pid, int status);

/* Takes a last sample, completes the recording and frees the watch. */
void gw_watch_finish(gw_watch *watch, gw_ending ending);

/* The same for a watch with `roots`. */
void gw_watch_detach(gw_watch *watch, bool unfinished);

/* One look at the GPUs, and at the timeline's `subject_pid` and its descendants. */
void gw_watch_once(gw_timeline *timeline, const char *helper_program, int sampler_flags);

#endif
