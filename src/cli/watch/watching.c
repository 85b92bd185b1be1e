#include "cli/watch/watching.h"

#include "base/footprint.h"
#include "cli/watch/aside.h"
#include "cli/watch/chore.h"
#include "cli/watch/delivery.h"
#include "cli/watch/file_names.h"
#include "identity/lookup.h"
#include "sampler/recorder_link.h"
#include "sched/task.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const long SHORTEST_INTERVAL_MS = 10, LONGEST_INTERVAL_MS = 3600000;
/* For a look at a name, on a file system that may hang. */
static const double NAME_WAIT_S = 0.25, REMOVAL_WAIT_S = 2;

static bool check_expected(const char *list)
{
    gw_error error = {"the list of names is too long"};
    char names[sizeof((gw_timeline *)0)->expected], *rest = names;
    bool valid = strlen(list) < sizeof names;
    GW_COPY(names, list);
    for (const char *name; valid && (name = strsep(&rest, ","));)
        valid = gw_check_name(name, &error);
    if (!valid)
        gw_complain("--expect: %s.", error.text);
    return valid;
}

const gw_option gw_watching_options[] = {
    {"output", 'o', "FILE",
     "record to FILE, for `gpuwhy explain`. In any file name, %h is the host, %r the rank, %j the "
     "job and %p the PID",
     NULL},
    {"force", 'f', NULL, "replace FILE if it exists", NULL},
    {"interval", GW_OPTION_INTERVAL, "MS",
     "sample every MS milliseconds (default: 200 for the first minute, then 1000)", NULL},
    {"expect", GW_OPTION_EXPECT, "GPUS",
     "report wrong-gpu if the job works on any other; names as for `gpuwhy which`, with commas "
     "between",
     NULL},
    {"stacks", GW_OPTION_STACKS, NULL,
     "show the lines of Python at which the GPU waited; needs py-spy", NULL},
    {"every", GW_OPTION_EVERY, "DURATION",
     "print the findings so far on stderr, as in 90s, 10m or 1h", NULL},
    {0},
};

/* It would compare each file with the others, which gw_watching_claim() does with a deadline. */
static bool take_output_option(gw_output *output, int id, const char *value)
{
    gw_output before = *output;
    memset((void *)output->paths, 0, sizeof output->paths);
    bool taken = gw_output_option(output, id, value);
    for (gw_form form = 0; form < GW_FORM_COUNT; form++)
        if (!output->paths[form])
            output->paths[form] = before.paths[form];
    return taken;
}

bool gw_watching_option(gw_watching *watching, int id, const char *value)
{
    switch (id) {
    case 'o':
        watching->watch.recording_path = value;
        return true;
    case 'f':
        return watching->force = true;
    case GW_OPTION_STACKS:
        return watching->watch.stacks = true;
    case GW_OPTION_EXPECT:
        return check_expected(watching->watch.expected = value);
    case GW_OPTION_EVERY:
        return gw_parse_duration("--every", value, &watching->every_s);
    case GW_OPTION_INTERVAL:
        return gw_parse_integer("--interval", value, SHORTEST_INTERVAL_MS, LONGEST_INTERVAL_MS,
                                &watching->watch.interval_ms);
    default:
        return take_output_option(&watching->output, id, value);
    }
}

static const char **path_of(gw_watching *watching, size_t file)
{
    return file < GW_FORM_COUNT ? &watching->output.paths[file] : &watching->watch.recording_path;
}

static bool any_path_has(gw_watching *watching, const char *text)
{
    for (size_t i = 0; i < GW_COUNT(watching->names); i++)
        if (*path_of(watching, i) && strstr(*path_of(watching, i), text))
            return true;
    return false;
}

static gw_name_values name_values(gw_watching *watching)
{
    const gw_watch_options *options = &watching->watch;
    int pid = options->roots ? options->roots->items[0] : getpid();
    json_t *env = options->roots ? gw_proc_env(pid) : gw_own_env();
    gw_inquiry inquiry;
    gw_inquiry_start(&inquiry, options->helper_program, pid, env);
    if (any_path_has(watching, "%j"))
        gw_inquiry_hear(&inquiry, gw_now_s() + GW_AD_WAIT_S);
    if (!options->whole_job)
        gw_task_add(inquiry.site, pid);
    gw_name_values values = gw_name_values_of(inquiry.site, pid);
    gw_inquiry_end(&inquiry);
    json_decref(env);
    return values;
}

/* A folder that exists may have any name. */
static size_t length_to_keep(const char *path, double deadline_s)
{
    const char *mark = strchr(path, '%');
    if (!mark || !strchr(mark, '/'))
        return 0;
    int length = gw_chore_await(gw_chore_start(gw_typed_folder_length, path), deadline_s);
    return (size_t)GW_MAX(length, 0);
}

/* Without memory, that file is not written. */
static void expand_names(gw_watching *watching)
{
    if (!any_path_has(watching, "%"))
        return;
    gw_name_values values = name_values(watching);
    double deadline_s = gw_now_s() + NAME_WAIT_S;
    for (size_t i = 0; i < GW_COUNT(watching->names); i++) {
        const char **path = path_of(watching, i);
        if (*path)
            *path = watching->names[i] =
                gw_expand_name(*path, length_to_keep(*path, deadline_s), &values);
        gw_name_file(*path);
    }
}

void gw_watching_free(gw_watching *watching)
{
    if (watching->watch.recorder.pid)
        gw_helper_abandon(&watching->watch.recorder);
    for (size_t i = 0; i < GW_COUNT(watching->names); i++)
        free(watching->names[i]);
}

/* Besides a chore's own outcomes. */
enum {
    NO_CLASH,
    NAMES_CLASH,
    RECORDING_IS_OUTPUT
};

/* It complains, too. */
static bool names_clash(const gw_watching *watching)
{
    gw_output others = watching->output;
    if (watching->watch.recording_path &&
        !gw_output_spares(&others, watching->watch.recording_path))
        return true;
    for (gw_form form = 0; form < GW_FORM_COUNT; form++) {
        const char *path = others.paths[form];
        others.paths[form] = NULL;
        if (path && !gw_output_spares(&others, path))
            return true;
    }
    return false;
}

static int find_clash(const void *context)
{
    const gw_watching *watching = context;
    const char *recording = watching->watch.recording_path;
    if (names_clash(watching))
        return NAMES_CLASH;
    return recording && gw_stream_into(recording, getppid()) ? RECORDING_IS_OUTPUT : NO_CLASH;
}

/* Returns the outcome of find_clash(); NAMES_CLASH comes after a message. */
static int look_for_clash(gw_watching *watching)
{
    size_t count = 0;
    for (size_t i = 0; i < GW_COUNT(watching->names); i++)
        count += *path_of(watching, i) != NULL;
    if (count < 2 && !watching->watch.recording_path)
        return NO_CLASH;
    int outcome = gw_chore_await(gw_chore_start(find_clash, watching), gw_now_s() + NAME_WAIT_S);
    return outcome == NAMES_CLASH && !names_clash(watching) ? NO_CLASH : outcome;
}

/* A clash of names is bad usage, found before anything has run. Any other failure is ours, and
 * must not cost a job its turn. */
int gw_watching_claim(gw_watching *watching, bool must_go_on)
{
    gw_watch_options *options = &watching->watch;
    expand_names(watching);
    int clash = look_for_clash(watching);
    if (clash == NAMES_CLASH || !options->recording_path)
        return clash == NAMES_CLASH ? GW_EXIT_USAGE : GW_GO_ON;
    gw_recorder_news news = {.event = GW_RECORDER_UNCLAIMED};
    if (clash == RECORDING_IS_OUTPUT)
        gw_fail(&news.error, "cannot record to %s: stdout or stderr goes there",
                options->recording_path);
    else
        news = gw_recorder_start(&options->recorder, options->helper_program,
                                 options->recording_path, watching->force);
    watching->claimed = news.event == GW_RECORDER_CLAIMED;
    /* Two spellings of a name show as one only once the file exists. */
    if (watching->claimed && clash == NO_CLASH && gw_output_has_forms(&watching->output) &&
        look_for_clash(watching) == NAMES_CLASH)
        return GW_EXIT_USAGE;
    if (options->recorder.pid)
        return GW_GO_ON;
    gw_error told = gw_fit_to_print(&watching->output, news.error);
    if (news.event == GW_RECORDER_REFUSED || !must_go_on)
        return gw_complain("%s.", told.text);
    gw_mention("%s. The job runs without a recording.", told.text);
    watching->no_recording = news.error;
    options->recording_path = NULL;
    return GW_GO_ON;
}

static int remove_file(const void *path)
{
    return unlink(path) == 0;
}

void gw_watching_discard(const gw_watching *watching)
{
    if (watching->claimed)
        gw_chore_await(gw_chore_start(remove_file, watching->watch.recording_path),
                       gw_now_s() + REMOVAL_WAIT_S);
}

void gw_watching_start(gw_watching *watching, gw_watch *watch, gw_timeline *timeline)
{
    if (watching->no_recording.text[0])
        gw_timeline_remark(timeline, "There is no recording: %s.", watching->no_recording.text);
    static gw_redaction own;
    if (watching->output.redact) {
        own = gw_own_secrets();
        watching->watch.redaction = &own;
    }
    gw_watch_start(watch, timeline, &watching->watch);
}

static void report_so_far(const gw_watching *watching, gw_timeline *timeline)
{
    if (!gw_aside_is_done(0))
        return;
    bool unfinished = timeline->unfinished;
    timeline->unfinished = true;
    gw_diagnosis *diagnosis = gw_diagnose(timeline);
    if (diagnosis) {
        char verdict[sizeof diagnosis->verdict];
        GW_COPY(verdict, diagnosis->verdict);
        snprintf(diagnosis->verdict, sizeof verdict, "so far, %s", verdict);
        gw_delivery_print_aside(&watching->output, diagnosis);
    }
    timeline->unfinished = unfinished;
    free(diagnosis);
}

int gw_watching_tend(gw_watching *watching, gw_watch *watch)
{
    gw_shed_code_now_and_then();
    int timeout_ms = gw_watch_tend(watch);
    if (watching->every_s <= 0)
        return timeout_ms;
    if (gw_now_s() - watch->start_s >= watching->reported_s + watching->every_s) {
        watching->reported_s = gw_now_s() - watch->start_s;
        report_so_far(watching, watch->timeline);
    }
    int due_ms = gw_timeout_ms(watch->start_s + watching->reported_s + watching->every_s);
    return timeout_ms < 0 ? due_ms : GW_MIN(timeout_ms, due_ms);
}
