#include "sampler/spy.h"

#include "base/spawn.h"
#include "base/text.h"
#include "store/notes.h"
#include "store/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static const double SHORTEST_PERIOD_S = 1, LONGEST_PERIOD_S = 30, CORE_SHARE = 0.017;
/* The driver's utilisation is this old on average. */
static const double UTILISATION_LAG_S = 0.1;
static const double GIVE_UP_S = 10;
static const int MAX_OUTPUT_BYTES = 1 << 20;

static bool is_library(const char *file)
{
    return strstr(file, "/site-packages/") || strstr(file, "/dist-packages/") ||
           strstr(file, "/lib/python") || strstr(file, "/lib64/python") ||
           gw_starts_with(file, "<frozen");
}

static const char *text_of(const json_t *frame, const char *key)
{
    const char *text = json_string_value(json_object_get(frame, key));
    return text ? text : "";
}

/* py-spy gives no class names, so the module's stands in. */
static void name_call(const json_t *frame, gw_place *place)
{
    const char *file = text_of(frame, "filename"), *module = basename(file);
    if (strstr(file, "/torch/utils/data/dataloader.py"))
        module = "DataLoader";
    if (gw_starts_with(file, "<frozen importlib"))
        GW_COPY(place->function, "an import");
    else
        GW_APPENDF(place->function, "%.*s.%s", (int)strcspn(module, "."), module,
                   text_of(frame, "name"));
}

static bool only_joins(const json_t *frames)
{
    for (size_t i = 0;
         i < json_array_size(frames) && is_library(text_of(json_array_get(frames, i), "filename"));
         i++) {
        const json_t *frame = json_array_get(frames, i);
        const char *name = text_of(frame, "name");
        if (strcmp(basename(text_of(frame, "filename")), "threading.py") == 0 &&
            (strcmp(name, "join") == 0 || strcmp(name, "_shutdown") == 0))
            return true;
    }
    return false;
}

static size_t first_own(const json_t *frames)
{
    size_t own = 0;
    while (own < json_array_size(frames) &&
           is_library(text_of(json_array_get(frames, own), "filename")))
        own++;
    return own;
}

/* The main thread's, which is the last where py-spy cannot give its id. If that only waits for the
 * others, the oldest that runs the program's own code. */
static const json_t *telling_frames(const json_t *threads, int pid)
{
    const json_t *main = NULL, *worker = NULL;
    for (size_t i = 0; i < json_array_size(threads); i++) {
        const json_t *thread = json_array_get(threads, i),
                     *frames = json_object_get(thread, "frames");
        bool is_last = i + 1 == json_array_size(threads);
        if (json_integer_value(json_object_get(thread, "os_thread_id")) == pid ||
            (is_last && !main))
            main = frames;
        else if (first_own(frames) < json_array_size(frames))
            worker = frames;
    }
    return worker && only_joins(main) ? worker : main;
}

bool gw_spy_place(const json_t *threads, int pid, gw_place *place)
{
    const json_t *frames = telling_frames(threads, pid);
    size_t count = json_array_size(frames), own = first_own(frames);
    own = own < count ? own : 0;
    const json_t *frame = json_array_get(frames, own);
    *place = (gw_place){.line = (int)json_integer_value(json_object_get(frame, "line"))};
    const char *file = text_of(frame, "filename");
    size_t length = strlen(file);
    GW_COPY(place->file,
            length < sizeof place->file ? file : file + length + 1 - sizeof place->file);
    if (own)
        name_call(json_array_get(frames, own - 1), place);
    else
        GW_COPY(place->function, text_of(frame, "name"));
    return count > 0;
}

/* The processes that hold GPUs, by turns; before there are any, the likeliest to. */
static int next_subject(gw_spy *spy, const gw_tree *tree)
{
    gw_pids feeders = {0};
    gw_tree_add_feeders(tree, &feeders);
    int pid = 0;
    for (size_t i = 0; !pid && i < feeders.count; i++) {
        int feeder = feeders.items[spy->turn++ % feeders.count];
        /* Where we may not see what it is, py-spy says why. */
        unsigned traits = gw_tree_traits(tree, feeder);
        pid = traits & GW_TRAIT_PYTHON || !(traits & GW_TRAIT_MAPS_READ) ? feeder : 0;
    }
    gw_pids_free(&feeders);
    for (int choosy = 1; !pid && choosy >= 0; choosy--) {
        for (size_t i = 0; !pid && i < tree->members.count; i++) {
            unsigned traits = gw_tree_traits(tree, tree->members.items[i]);
            if (traits & GW_TRAIT_PYTHON && !(traits & GW_TRAIT_FORKED) &&
                (!choosy || traits & GW_TRAITS_OF_FRAMEWORKS))
                pid = tree->members.items[i];
        }
    }
    return pid;
}

/* Returns 0 or an errno. */
static int start(gw_spy *spy)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    fcntl(ends[0], F_SETPIPE_SZ, MAX_OUTPUT_BYTES);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    posix_spawn_file_actions_addclose(&actions, GW_HELPER_FD);
    gw_phrase pid = gw_phrasef("%d", spy->subject_pid);
    char *argv[] = {"py-spy", "dump", "--nonblocking", "--json", "--pid", pid.text, NULL};
    int cause = posix_spawnp(&spy->pid, argv[0], &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    spy->fd = ends[0];
    if (cause) {
        spy->pid = 0;
        close(ends[0]);
    }
    return cause;
}

void gw_spy_dump(gw_spy *spy, const gw_tree *tree, double at_s)
{
    if (!spy->wanted || at_s < spy->due_s)
        return;
    if (spy->due_s == 0)
        gw_stream_write_note(
            tree->out, gw_note_stacks_problem("no process of the job ran Python for long enough"));
    /* At a fixed period, every dump could hit the same part of a loop. */
    spy->due_s = at_s + GW_MAX(spy->period_s, SHORTEST_PERIOD_S) * (0.5 + erand48(spy->seed));
    if (spy->pid || !(spy->subject_pid = next_subject(spy, tree)))
        return;
    spy->dumped_s = at_s;
    spy->output.size = 0;
    spy->paired = false;
    int cause = start(spy);
    if (cause == ENOENT)
        gw_stream_write_note(
            tree->out,
            gw_note_stacks_problem("py-spy is not on the PATH. Install it with `pip install "
                                   "py-spy` or `conda install -c conda-forge py-spy`"));
    else if (cause)
        gw_stream_write_note(
            tree->out, gw_note_stacks_problem(
                           gw_phrasef("py-spy could not be started: %s", strerror(cause)).text));
    spy->wanted = cause != ENOENT && cause != EACCES;
}

bool gw_spy_is_ripe(const gw_spy *spy, double at_s)
{
    return spy->pid && at_s >= spy->dumped_s + UTILISATION_LAG_S;
}

static void note_failure(gw_spy *spy, gw_bytes *out)
{
    gw_bytes_append(&spy->output, "", 1);
    const char *said = spy->output.failed ? "" : (const char *)spy->output.data;
    char problem[sizeof((gw_stacks){0}.problem)] = "";
    if (strcasestr(said, "permission denied") || strcasestr(said, "not permitted"))
        GW_APPENDF(
            problem,
            "py-spy may not read PID %d. Run gpuwhy as the job's user. Where "
            "kernel.yama.ptrace_scope is 1, put `gpuwhy run` directly before python, or have "
            "root set it to 0. A container may need --cap-add SYS_PTRACE",
            spy->subject_pid);
    else
        GW_APPENDF(problem, "py-spy failed on PID %d: %.*s", spy->subject_pid,
                   (int)GW_MIN(strcspn(said, "\n"), 200), *said ? said : "it did not finish");
    gw_stream_write_note(out, gw_note_stacks_problem(problem));
    spy->period_s = GW_MIN(1.5 * GW_MAX(spy->period_s, SHORTEST_PERIOD_S), LONGEST_PERIOD_S);
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

void gw_spy_collect(gw_spy *spy, double at_s, double util_pct, gw_bytes *out)
{
    if (!spy->paired)
        spy->util_pct = util_pct;
    spy->paired = true;
    if (at_s > spy->dumped_s + GIVE_UP_S)
        kill(spy->pid, SIGKILL);
    struct rusage usage = {0};
    bool ended = wait4(spy->pid, NULL, WNOHANG, &usage) != 0;
    char chunk[1 << 14];
    for (ssize_t size; spy->output.size < (size_t)MAX_OUTPUT_BYTES &&
                       (size = read(spy->fd, chunk, sizeof chunk)) > 0;)
        gw_bytes_append(&spy->output, chunk, (size_t)size);
    if (!ended)
        return;
    close(spy->fd);
    spy->pid = 0;

    json_t *threads = spy->output.size ? json_loadb((const char *)spy->output.data,
                                                    spy->output.size, JSON_DISABLE_EOF_CHECK, NULL)
                                       : NULL;
    gw_place place;
    if (!threads) {
        note_failure(spy, out);
    } else {
        double cpu_s = seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime);
        spy->period_s = GW_MIN(cpu_s / CORE_SHARE, LONGEST_PERIOD_S);
        if (gw_spy_place(threads, spy->subject_pid, &place) && spy->util_pct >= 0)
            gw_stream_write_note(out, gw_note_stack(&place, spy->dumped_s, spy->util_pct));
    }
    json_decref(threads);
}

void gw_spy_stop(gw_spy *spy)
{
    if (spy->pid)
        gw_helper_abandon(&(gw_helper){spy->pid, spy->fd});
    spy->pid = 0;
    gw_bytes_free(&spy->output);
}
