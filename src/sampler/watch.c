#include "sampler/watch.h"

#include "base/text.h"
#include "proc/proc.h"
#include "sampler/helpers.h"
#include "sched/site.h"
#include "sched/task.h"
#include "store/notes.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static const double SAMPLER_END_WAIT_S = 1.5;
static const double RECORDER_END_WAIT_S = 5;
static const size_t MAX_UNRECORDED_BYTES = 8 << 20;

static void recording_failed(gw_watch *watch, const char *why)
{
    gw_timeline_remark(watch->timeline, "The recording %s is incomplete: %s.",
                       watch->recording_path, why);
    gw_helper_close(&watch->recorder);
    gw_bytes_free(&watch->unrecorded);
}

static void await_recorder(gw_watch *watch, double deadline_s)
{
    char outcome[256] = "";
    if (poll(&(struct pollfd){watch->recorder.fd, POLLIN, 0}, 1, gw_timeout_ms(deadline_s)) <= 0)
        recording_failed(watch, "its file system does not answer");
    else if (read(watch->recorder.fd, outcome, sizeof outcome - 1) <= 0)
        recording_failed(watch, "the process that wrote it was killed");
    else if (outcome[0])
        recording_failed(watch, outcome);
    else
        gw_helper_abandon(&watch->recorder);
}

static void pass_to_recorder(gw_watch *watch, const uint8_t *data, size_t size)
{
    if (watch->recorder.fd < 0)
        return;
    gw_bytes_append(&watch->unrecorded, data, size);
    if (!gw_send_queued(watch->recorder.fd, &watch->unrecorded) || watch->unrecorded.failed ||
        watch->unrecorded.size > MAX_UNRECORDED_BYTES)
        await_recorder(watch, 0);
}

/* Returns false if the bytes are not a record stream. */
static bool consume(gw_watch *watch, gw_bytes *input)
{
    size_t at = 0;
    gw_record record;
    gw_record_status status = GW_RECORD_PARTIAL;
    for (; at < input->size; at += record.size) {
        status = gw_record_next(input->data + at, input->size - at, &record);
        if (status != GW_RECORD_WHOLE)
            break;
        gw_stream_read(&watch->stream, &record, watch->timeline);
    }
    pass_to_recorder(watch, input->data, at);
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
    json_t *site = gw_site_read(pid, env);
    if (!options->whole_job)
        gw_task_add(site, pid);
    double interval_s = options->interval_ms ? options->interval_ms / 1000.0 : GW_FIRST_INTERVAL_S;
    add_note(watch, gw_note_run(host, options->command, env, interval_s));
    add_note(watch, gw_note_placement(site, options->expected));
    if (options->roots)
        add_note(watch, gw_note_attached());
    json_decref(site);
    json_decref(env);
}

/* Frees `numbers`, which are its arguments. */
static void start_sampler(gw_watch *watch, const char *program, gw_pids numbers)
{
    gw_error failure, *error = &failure;
    gw_phrase *words = calloc(numbers.count, sizeof *words);
    char **argv = calloc(numbers.count + 2, sizeof *argv);
    bool started = gw_fail(error, "out of memory");
    if (words && argv) {
        argv[0] = GW_SAMPLER_NAME;
        for (size_t i = 0; i < numbers.count; i++) {
            words[i] = gw_phrasef("%d", numbers.items[i]);
            argv[i + 1] = words[i].text;
        }
        started = gw_helper_start(&watch->sampler, program, argv, true, error);
    }
    free(argv);
    free(words);
    gw_pids_free(&numbers);
    if (!started)
        add_note(watch, gw_note_sampler_problem(error->text, false));
}

void gw_watch_start(gw_watch *watch, gw_timeline *timeline, const gw_watch_options *options)
{
    *watch = (gw_watch){
        .timeline = timeline,
        .sampler.fd = -1,
        .recorder.fd = -1,
        .recording_path = options->recording_path,
    };
    gw_error error;
    char *argv[] = {GW_RECORDER_NAME, (char *)options->recording_path, NULL};
    if (options->recording_path &&
        !gw_helper_start(&watch->recorder, options->helper_program, argv, true, &error))
        recording_failed(watch, error.text);
    describe_run(watch, options);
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
    start_sampler(watch, options->helper_program, numbers);
    watch->start_s = gw_now_s();
    if (options->trace) {
        gw_bytes notes = {0};
        watch->tracing = gw_tracing_start(watch->start_s, &notes);
        add_notes(watch, &notes);
    }
}

void gw_watch_job_started(gw_watch *watch)
{
    if (watch->sampler.fd >= 0)
        send(watch->sampler.fd, &watch->start_s, sizeof watch->start_s, MSG_NOSIGNAL);
}

void gw_watch_pump(gw_watch *watch)
{
    uint8_t chunk[1 << 14];
    ssize_t size = read(watch->sampler.fd, chunk, sizeof chunk);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (size > 0)
        gw_bytes_append(&watch->input, chunk, (size_t)size);
    if (size <= 0 || !consume(watch, &watch->input))
        gw_helper_close(&watch->sampler);
}

void gw_watch_pump_trace(gw_watch *watch)
{
    gw_bytes notes = {0};
    gw_tracing_pump(watch->tracing, &notes);
    add_notes(watch, &notes);
}

void gw_watch_reaped(gw_watch *watch, pid_t pid, int status)
{
    if (pid == watch->recorder.pid)
        watch->recorder.pid = 0;
    if (pid != watch->sampler.pid)
        return;
    watch->sampler.pid = 0;
    bool crashed = WIFSIGNALED(status) && WTERMSIG(status) != SIGKILL;
    gw_phrase problem =
        gw_phrasef("the sampler %s after %s (%s)", crashed ? "crashed" : "ended",
                   gw_seconds(gw_now_s() - watch->start_s).text,
                   WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it could not go on");
    add_note(watch, gw_note_sampler_problem(problem.text, crashed));
}

static void pump_to_end(gw_watch *watch, double deadline_s)
{
    while (watch->sampler.fd >= 0 &&
           poll(&(struct pollfd){watch->sampler.fd, POLLIN, 0}, 1, gw_timeout_ms(deadline_s)) > 0)
        gw_watch_pump(watch);
}

static void finish_sampler(gw_watch *watch)
{
    if (watch->sampler.fd >= 0)
        shutdown(watch->sampler.fd, SHUT_WR);
    pump_to_end(watch,
                GW_MAX(gw_now_s(), watch->start_s + GW_DRIVER_START_WAIT_S) + SAMPLER_END_WAIT_S);
    gw_helper_abandon(&watch->sampler);
}

static void finish_recorder(gw_watch *watch)
{
    double deadline_s = gw_now_s() + RECORDER_END_WAIT_S;
    int fd = watch->recorder.fd;
    if (fd < 0)
        return;
    while (gw_send_queued(fd, &watch->unrecorded) && watch->unrecorded.size &&
           poll(&(struct pollfd){fd, POLLOUT, 0}, 1, gw_timeout_ms(deadline_s)) > 0)
        ;
    shutdown(fd, SHUT_WR);
    /* A recorder that is late is left to finish by itself. */
    await_recorder(watch, deadline_s);
}

static void finish(gw_watch *watch, json_t *last_note)
{
    add_note(watch, last_note);
    finish_sampler(watch);
    if (watch->tracing) {
        gw_bytes notes = {0};
        gw_tracing_finish(watch->tracing, &notes);
        add_notes(watch, &notes);
    }
    finish_recorder(watch);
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
    start_sampler(&watch, helper_program, numbers);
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
