#include "sampler/watch.h"

#include "base/text.h"
#include "proc/proc.h"
#include "sampler/helpers.h"
#include "sampler/recorder_link.h"
#include "sampler/sampler_link.h"
#include "sched/task.h"
#include "store/notes.h"

#include <math.h>
#include <unistd.h>

/* More than the two clocks can seem to differ because we were descheduled between reading them. */
static const double CLOCK_STEP_S = 5;

static void describe_run(gw_watch *watch, const gw_watch_options *options)
{
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    int pid = options->roots ? options->roots->items[0] : getpid();
    json_t *env = options->roots ? gw_proc_env(pid) : gw_own_env();
    env = env ? env : json_object();
    gw_inquiry_start(&watch->inquiry, options->helper_program, pid, env);
    if (!options->whole_job)
        gw_task_add(watch->inquiry.site, pid);
    double interval_s = options->interval_ms ? options->interval_ms / 1000.0 : GW_FIRST_INTERVAL_S;
    gw_watch_add_note(watch, gw_note_run(host, options->command, env, interval_s));
    gw_watch_add_note(watch, gw_note_placement(watch->inquiry.site, options->expected));
    if (options->roots)
        gw_watch_add_note(watch, gw_note_attached());
    json_decref(env);
}

static void hear_ads(gw_watch *watch, double deadline_s)
{
    if (gw_inquiry_hear(&watch->inquiry, deadline_s))
        gw_watch_add_note(watch, gw_note_placement(watch->inquiry.site, watch->expected));
}

static void notice_clock_step(gw_watch *watch)
{
    double at_s = gw_now_s() - watch->start_s;
    double offset_s = gw_wall_clock_s() - watch->wall_start_s - at_s;
    if (watch->wall_start_s == 0 || fabs(offset_s - watch->wall_offset_s) < CLOCK_STEP_S)
        return;
    watch->wall_offset_s = offset_s;
    gw_watch_add_note(watch, gw_note_clock(at_s, offset_s));
}

void gw_watch_start(gw_watch *watch, gw_timeline *timeline, gw_watch_options *options)
{
    *watch = (gw_watch){
        .timeline = timeline,
        .sampler.fd = -1,
        .recorder = options->recording_path ? options->recorder : (gw_helper){.fd = -1},
        .recording_path = options->recording_path,
        .redaction = options->redaction,
        .expected = options->expected,
        .helper_program = options->helper_program,
    };
    if (options->recording_path && !options->recorder.pid) {
        gw_recorder_news news = gw_recorder_start(&watch->recorder, options->helper_program,
                                                  options->recording_path, false);
        if (!watch->recorder.pid)
            gw_timeline_remark(timeline, "There is no recording: %s.", news.error.text);
    }
    options->recorder = (gw_helper){.fd = -1};
    describe_run(watch, options);
    gw_sampler_start(watch, options);
    watch->start_s = gw_now_s();
    watch->wall_start_s = gw_wall_clock_s();
    if (options->trace) {
        gw_bytes notes = {0};
        watch->tracing = gw_tracing_start(watch->start_s, &notes);
        gw_watch_add_notes(watch, &notes);
    }
}

void gw_watch_make_room(gw_watch *watch, const char *why)
{
    gw_helper_abandon(&watch->sampler);
    gw_helper_abandon(&watch->inquiry.reader);
    watch->restart_s = 0;
    gw_watch_add_note(watch, gw_note_sampler_problem(why, false));
    if (watch->recorder.fd >= 0)
        gw_timeline_remark(watch->timeline, "There is no recording: %s.", why);
    gw_helper_abandon(&watch->recorder);
}

void gw_watch_pump(gw_watch *watch)
{
    hear_ads(watch, 0);
    notice_clock_step(watch);
    gw_sampler_pump(watch);
}

void gw_watch_reaped(gw_watch *watch, pid_t pid, int status)
{
    if (pid == watch->recorder.pid)
        watch->recorder.pid = 0;
    if (pid == watch->inquiry.reader.pid)
        watch->inquiry.reader.pid = 0;
    if (pid == watch->sampler.pid)
        gw_sampler_reaped(watch, status);
}

void gw_watch_pump_trace(gw_watch *watch)
{
    gw_bytes notes = {0};
    gw_tracing_pump(watch->tracing, &notes);
    gw_watch_add_notes(watch, &notes);
}

static void finish(gw_watch *watch, json_t *last_note)
{
    gw_watch_add_note(watch, last_note);
    gw_sampler_finish(watch);
    notice_clock_step(watch);
    hear_ads(watch, gw_now_s() + GW_AD_WAIT_S);
    if (watch->inquiry.pending)
        gw_watch_add_note(watch, gw_note_ads_unread());
    if (watch->tracing) {
        gw_bytes notes = {0};
        gw_tracing_finish(watch->tracing, &notes);
        gw_watch_add_notes(watch, &notes);
    }
    gw_recorder_finish(watch);
    gw_inquiry_end(&watch->inquiry);
    gw_pids_free(&watch->sampler_arguments);
    gw_stream_free(&watch->stream);
    gw_bytes_free(&watch->input);
    gw_bytes_free(&watch->unrecorded);
}

void gw_watch_finish(gw_watch *watch, gw_ending ending)
{
    finish(watch, gw_note_end(gw_now_s() - watch->start_s, ending));
}

void gw_watch_detach(gw_watch *watch, bool unfinished)
{
    finish(watch, gw_note_detached(gw_now_s() - watch->start_s, unfinished));
}
