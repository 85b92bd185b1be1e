#include "sampler/watch.h"

#include "base/text.h"
#include "proc/proc.h"
#include "sampler/helpers.h"
#include "sampler/recorder_link.h"
#include "sched/task.h"
#include "store/notes.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static const double SAMPLER_END_WAIT_S = 1.5;
/* Each pause is three times the last: 1 s to 81 s. A driver that crashes us is not hammered. */
static const double FIRST_RESTART_PAUSE_S = 1, RESTART_BACK_OFF = 3;
static const int MAX_RESTARTS = 5;
/* More than the two clocks can seem to differ because we were descheduled between reading them. */
static const double CLOCK_STEP_S = 5;

/* A new sampler numbers the GPUs afresh, and one GPU's figures must not go on as another's. */
static bool renumbers_gpus(const gw_watch *watch, const gw_record *record)
{
    if (!watch->restarts || record->type != GW_RECORD_NOTE)
        return false;
    json_t *note = json_loadb((const char *)record->body, record->body_size, 0, NULL);
    bool renumbers = gw_note_replaces_gpu(note, watch->timeline);
    json_decref(note);
    return renumbers;
}

/* Returns false if the bytes are not a record stream that goes on with ours. */
static bool consume(gw_watch *watch, gw_bytes *input)
{
    size_t at = 0;
    gw_record record;
    gw_record_status status = GW_RECORD_PARTIAL;
    for (; at < input->size; at += record.size) {
        status = gw_record_next(input->data + at, input->size - at, &record);
        if (status == GW_RECORD_WHOLE && renumbers_gpus(watch, &record))
            status = GW_RECORD_DAMAGED;
        if (status != GW_RECORD_WHOLE)
            break;
        gw_stream_read(&watch->stream, &record, watch->timeline);
    }
    gw_recorder_pass(watch, input->data, at);
    gw_bytes_drop_front(input, at);
    return status != GW_RECORD_DAMAGED && !input->failed;
}

static void add_notes(gw_watch *watch, gw_bytes *notes)
{
    consume(watch, notes);
    gw_bytes_free(notes);
}

static void add_note(gw_watch *watch, json_t *note)
{
    gw_bytes notes = {0};
    gw_stream_write_note(&notes, note);
    add_notes(watch, &notes);
}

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
    add_note(watch, gw_note_run(host, options->command, env, interval_s));
    add_note(watch, gw_note_placement(watch->inquiry.site, options->expected));
    if (options->roots)
        add_note(watch, gw_note_attached());
    json_decref(env);
}

static void hear_ads(gw_watch *watch, double deadline_s)
{
    if (gw_inquiry_hear(&watch->inquiry, deadline_s))
        add_note(watch, gw_note_placement(watch->inquiry.site, watch->expected));
}

static void notice_clock_step(gw_watch *watch)
{
    double at_s = gw_now_s() - watch->start_s;
    double offset_s = gw_wall_clock_s() - watch->wall_start_s - at_s;
    if (watch->wall_start_s == 0 || fabs(offset_s - watch->wall_offset_s) < CLOCK_STEP_S)
        return;
    watch->wall_offset_s = offset_s;
    add_note(watch, gw_note_clock(at_s, offset_s));
}

static void lose_sampler(gw_watch *watch, const char *problem, bool crashed)
{
    add_note(watch, gw_note_sampler_problem(problem, crashed));
    if (watch->restarts < MAX_RESTARTS && watch->helper_program)
        watch->restart_s =
            gw_now_s() + FIRST_RESTART_PAUSE_S * pow(RESTART_BACK_OFF, watch->restarts);
}

static void start_sampler(gw_watch *watch, const char *program, const gw_pids *numbers)
{
    gw_error failure, *error = &failure;
    gw_phrase *words = calloc(numbers->count, sizeof *words);
    char **argv = calloc(numbers->count + 2, sizeof *argv);
    bool started = gw_fail(error, "out of memory");
    if (words && argv) {
        argv[0] = GW_SAMPLER_NAME;
        for (size_t i = 0; i < numbers->count; i++) {
            words[i] = gw_phrasef("%d", numbers->items[i]);
            argv[i + 1] = words[i].text;
        }
        started = gw_helper_start(&watch->sampler, program, argv, true, error);
    }
    free(argv);
    free(words);
    if (!started)
        lose_sampler(watch, error->text, false);
}

static gw_pids sampler_arguments(const gw_timeline *timeline, const gw_watch_options *options)
{
    const char *order = gw_env(timeline->env, "CUDA_DEVICE_ORDER");
    bool ask_cuda = !order || strcmp(order, "PCI_BUS_ID") != 0;
    gw_pids numbers = {0}, strangers = {0};
    gw_pids_add(&numbers, options->roots ? 0 : getpid());
    gw_pids_add(&numbers, options->interval_ms);
    gw_pids_add(&numbers, (ask_cuda ? GW_ASK_CUDA : 0) | (options->stacks ? GW_STACKS : 0) |
                              (options->whole_job ? GW_WHOLE_JOB : 0));
    for (size_t i = 0; options->roots && i < options->roots->count; i++)
        gw_pids_add(&numbers, options->roots->items[i]);
    if (options->roots)
        gw_pids_add(&strangers, getpid());
    gw_proc_add_children(getpid(), &strangers);
    for (size_t i = 0; i < strangers.count; i++)
        gw_pids_add(&numbers, -strangers.items[i]);
    gw_pids_free(&strangers);
    return numbers;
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
    watch->sampler_arguments = sampler_arguments(timeline, options);
    start_sampler(watch, watch->helper_program, &watch->sampler_arguments);
    watch->start_s = gw_now_s();
    watch->wall_start_s = gw_wall_clock_s();
    if (options->trace) {
        gw_bytes notes = {0};
        watch->tracing = gw_tracing_start(watch->start_s, &notes);
        add_notes(watch, &notes);
    }
}

void gw_watch_make_room(gw_watch *watch, const char *why)
{
    gw_helper_abandon(&watch->sampler);
    gw_helper_abandon(&watch->inquiry.reader);
    watch->restart_s = 0;
    add_note(watch, gw_note_sampler_problem(why, false));
    if (watch->recorder.fd >= 0)
        gw_timeline_remark(watch->timeline, "There is no recording: %s.", why);
    gw_helper_abandon(&watch->recorder);
}

void gw_watch_job_started(gw_watch *watch)
{
    if (watch->sampler.fd >= 0)
        send(watch->sampler.fd, &watch->start_s, sizeof watch->start_s, MSG_NOSIGNAL);
}

static void restart_sampler(gw_watch *watch)
{
    watch->restart_s = 0;
    watch->restarts++;
    start_sampler(watch, watch->helper_program, &watch->sampler_arguments);
    if (!watch->sampler.pid)
        return;
    gw_bytes records = {0};
    gw_stream_write_restart(&(gw_stream){0}, &records);
    gw_stream_write_note(&records, gw_note_resumed());
    add_notes(watch, &records);
    gw_watch_job_started(watch);
}

int gw_watch_tend(gw_watch *watch)
{
    if (watch->restart_s > 0 && gw_now_s() >= watch->restart_s)
        restart_sampler(watch);
    return watch->restart_s > 0 ? gw_timeout_ms(watch->restart_s) : -1;
}

bool gw_watch_goes_on(const gw_watch *watch)
{
    return watch->sampler.pid || watch->restart_s > 0;
}

void gw_watch_pump(gw_watch *watch)
{
    uint8_t chunk[1 << 14];
    ssize_t size = read(watch->sampler.fd, chunk, sizeof chunk);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    hear_ads(watch, 0);
    notice_clock_step(watch);
    if (size <= 0) {
        gw_helper_close(&watch->sampler);
        return;
    }
    gw_bytes_append(&watch->input, chunk, (size_t)size);
    if (consume(watch, &watch->input))
        return;
    gw_helper_abandon(&watch->sampler);
    add_note(watch, gw_note_sampler_problem(
                        watch->restarts ? "the sampler died, and the next one found other GPUs"
                                        : "what the sampler sent could not be read",
                        watch->timeline->sampler_crashed));
}

void gw_watch_pump_trace(gw_watch *watch)
{
    gw_bytes notes = {0};
    gw_tracing_pump(watch->tracing, &notes);
    add_notes(watch, &notes);
}

static void pump_to_end(gw_watch *watch, double deadline_s)
{
    while (watch->sampler.fd >= 0 &&
           poll(&(struct pollfd){watch->sampler.fd, POLLIN, 0}, 1, gw_timeout_ms(deadline_s)) > 0)
        gw_watch_pump(watch);
}

void gw_watch_reaped(gw_watch *watch, pid_t pid, int status)
{
    if (pid == watch->recorder.pid)
        watch->recorder.pid = 0;
    if (pid == watch->inquiry.reader.pid)
        watch->inquiry.reader.pid = 0;
    if (pid != watch->sampler.pid)
        return;
    watch->sampler.pid = 0;
    pump_to_end(watch, 0);
    gw_helper_close(&watch->sampler);
    watch->input.size = 0; /* half a record */
    bool crashed = WIFSIGNALED(status) && WTERMSIG(status) != SIGKILL;
    gw_phrase problem =
        gw_phrasef("the sampler %s after %s (%s)", crashed ? "crashed" : "ended",
                   gw_seconds(gw_now_s() - watch->start_s).text,
                   WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it could not go on");
    lose_sampler(watch, problem.text, crashed);
}

static void finish_sampler(gw_watch *watch)
{
    if (watch->sampler.fd >= 0)
        shutdown(watch->sampler.fd, SHUT_WR);
    pump_to_end(watch,
                GW_MAX(gw_now_s(), watch->start_s + GW_DRIVER_START_WAIT_S) + SAMPLER_END_WAIT_S);
    gw_helper_abandon(&watch->sampler);
}

static void finish(gw_watch *watch, json_t *last_note)
{
    add_note(watch, last_note);
    finish_sampler(watch);
    hear_ads(watch, gw_now_s() + GW_AD_WAIT_S);
    if (watch->inquiry.pending)
        add_note(watch, gw_note_ads_unread());
    if (watch->tracing) {
        gw_bytes notes = {0};
        gw_tracing_finish(watch->tracing, &notes);
        add_notes(watch, &notes);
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

void gw_watch_once(gw_timeline *timeline, const char *helper_program, int sampler_flags)
{
    gw_watch watch = {
        .timeline = timeline, .sampler.fd = -1, .recorder.fd = -1, .start_s = gw_now_s()};
    gw_pids numbers = {0};
    gw_pids_add(&numbers, 0);
    gw_pids_add(&numbers, GW_ONCE);
    gw_pids_add(&numbers, sampler_flags);
    gw_pids_add(&numbers, -getpid());
    if (timeline->subject_pid)
        gw_pids_add(&numbers, timeline->subject_pid);
    start_sampler(&watch, helper_program, &numbers);
    gw_pids_free(&numbers);
    pump_to_end(&watch, watch.start_s + GW_ONCE_DRIVER_WAIT_S + GW_BLOCKED_AFTER_S +
                            GW_ONCE_CUDA_WAIT_S + SAMPLER_END_WAIT_S);
    /* A sampler that closed its socket without a word has crashed, or given up on the driver. */
    int status;
    double deadline_s = gw_now_s() + SAMPLER_END_WAIT_S;
    while (timeline->driver.state == GW_DRIVER_SILENT && watch.sampler.pid &&
           gw_now_s() < deadline_s) {
        if (waitpid(watch.sampler.pid, &status, WNOHANG) <= 0)
            usleep(1000);
        else if (WIFSIGNALED(status))
            gw_watch_reaped(&watch, watch.sampler.pid, status);
        else
            watch.sampler.pid = 0;
    }
    gw_helper_abandon(&watch.sampler);
    gw_stream_free(&watch.stream);
    gw_bytes_free(&watch.input);
}
