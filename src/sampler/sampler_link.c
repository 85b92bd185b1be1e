#include "sampler/sampler_link.h"

#include "base/text.h"
#include "sampler/helpers.h"
#include "sampler/recorder_link.h"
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

/* A new sampler numbers the GPUs afresh, and one GPU's figures must not go on as another's. */
static gw_gpu_match match_gpu(const gw_watch *watch, const gw_record *record)
{
    if (!watch->restarts || record->type != GW_RECORD_NOTE)
        return GW_GPU_FITS;
    json_t *note = json_loadb((const char *)record->body, record->body_size, 0, NULL);
    gw_gpu_match match = gw_note_match_gpu(note, watch->timeline);
    json_decref(note);
    return match;
}

/* Returns false if the bytes are not a record stream that goes on with ours. */
static bool consume(gw_watch *watch, gw_bytes *input)
{
    size_t at = 0, passed = 0;
    gw_record record;
    gw_record_status status = GW_RECORD_PARTIAL;
    for (; at < input->size; at += record.size) {
        status = gw_record_next(input->data + at, input->size - at, &record);
        gw_gpu_match match = status == GW_RECORD_WHOLE ? match_gpu(watch, &record) : GW_GPU_FITS;
        if (match == GW_GPU_IS_ANOTHER)
            status = GW_RECORD_DAMAGED;
        if (status != GW_RECORD_WHOLE)
            break;
        if (match == GW_GPU_FITS) {
            gw_stream_read(&watch->stream, &record, watch->timeline);
        } else {
            /* A sick GPU keeps the names that it gave while it could. */
            gw_recorder_pass(watch, input->data + passed, at - passed);
            passed = at + record.size;
        }
    }
    if (at > passed)
        gw_recorder_pass(watch, input->data + passed, at - passed);
    gw_bytes_drop_front(input, at);
    return status != GW_RECORD_DAMAGED && !input->failed;
}

void gw_watch_add_notes(gw_watch *watch, gw_bytes *notes)
{
    consume(watch, notes);
    gw_bytes_free(notes);
}

void gw_watch_add_note(gw_watch *watch, json_t *note)
{
    gw_bytes notes = {0};
    gw_stream_write_note(&notes, note);
    gw_watch_add_notes(watch, &notes);
}

/* A crash stays a finding, whatever becomes of the samplers after it. */
static void note_problem(gw_watch *watch, const char *problem, bool crashed)
{
    gw_error both;
    if (crashed)
        gw_fail(&watch->last_crash, "%s", problem);
    else if (watch->last_crash.text[0])
        gw_fail(&both, "%s; later %s", watch->last_crash.text, problem);
    bool after_crash = !crashed && watch->last_crash.text[0];
    gw_watch_add_note(
        watch, gw_note_sampler_problem(after_crash ? both.text : problem, crashed || after_crash));
}

static void lose_sampler(gw_watch *watch, const char *problem, bool crashed)
{
    note_problem(watch, problem, crashed);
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

void gw_sampler_start(gw_watch *watch, const gw_watch_options *options)
{
    watch->sampler_arguments = sampler_arguments(watch->timeline, options);
    start_sampler(watch, watch->helper_program, &watch->sampler_arguments);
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
    gw_watch_add_notes(watch, &records);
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

void gw_sampler_pump(gw_watch *watch)
{
    uint8_t chunk[1 << 14];
    ssize_t size = read(watch->sampler.fd, chunk, sizeof chunk);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (size <= 0) {
        gw_helper_close(&watch->sampler);
        return;
    }
    gw_bytes_append(&watch->input, chunk, (size_t)size);
    if (consume(watch, &watch->input))
        return;
    gw_helper_abandon(&watch->sampler);
    note_problem(watch,
                 watch->restarts ? "the sampler died, and the next one found other GPUs"
                                 : "what the sampler sent could not be read",
                 false);
}

static void pump_to_end(gw_watch *watch, double deadline_s)
{
    while (watch->sampler.fd >= 0 &&
           poll(&(struct pollfd){watch->sampler.fd, POLLIN, 0}, 1, gw_timeout_ms(deadline_s)) > 0)
        gw_sampler_pump(watch);
}

void gw_sampler_reaped(gw_watch *watch, int status)
{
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

void gw_sampler_finish(gw_watch *watch)
{
    double end_s = gw_now_s() - watch->start_s;
    if (watch->sampler.fd >= 0)
        shutdown(watch->sampler.fd, SHUT_WR);
    pump_to_end(watch,
                GW_MAX(gw_now_s(), watch->start_s + GW_DRIVER_START_WAIT_S) + SAMPLER_END_WAIT_S);
    double last_s = watch->stream.seam.last_tick_s;
    if (watch->sampler.fd >= 0 && gw_is_standstill(watch->timeline, end_s - last_s))
        note_problem(watch,
                     gw_phrasef("the sampler stood still after %s", gw_seconds(last_s).text).text,
                     false);
    gw_helper_abandon(&watch->sampler);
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
            gw_sampler_reaped(&watch, status);
        else
            watch.sampler.pid = 0;
    }
    gw_helper_abandon(&watch.sampler);
    gw_stream_free(&watch.stream);
    gw_bytes_free(&watch.input);
}
