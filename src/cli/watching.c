#include "cli/watching.h"

#include "cli/file_names.h"
#include "identity/lookup.h"
#include "sched/site.h"
#include "sched/task.h"
#include "store/recording.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const long SHORTEST_INTERVAL_MS = 10, LONGEST_INTERVAL_MS = 3600000;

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
        return gw_output_option(&watching->output, id, value);
    }
}

static gw_name_values name_values(const gw_watch_options *options)
{
    int pid = options->roots ? options->roots->items[0] : getpid();
    json_t *env = options->roots ? gw_proc_env(pid) : gw_own_env();
    json_t *site = gw_site_read(pid, env);
    if (!options->whole_job)
        gw_task_add(site, pid);
    gw_name_values values = gw_name_values_of(site, pid);
    json_decref(site);
    json_decref(env);
    return values;
}

static bool expand_names(gw_watching *watching)
{
    gw_name_values values;
    bool known = false;
    for (size_t i = 0; i < GW_COUNT(watching->names); i++) {
        const char **path =
            i < GW_FORM_COUNT ? &watching->output.paths[i] : &watching->watch.recording_path;
        if (!*path || !strchr(*path, '%'))
            continue;
        if (!known)
            values = name_values(&watching->watch);
        known = true;
        if (!(*path = watching->names[i] = gw_expand_name(*path, &values)))
            return false;
    }
    return true;
}

void gw_watching_free(gw_watching *watching)
{
    for (size_t i = 0; i < GW_COUNT(watching->names); i++)
        free(watching->names[i]);
}

/* A clash of names is bad usage, found before anything has run. Any other failure is ours, and
 * must not cost a job its turn. */
int gw_watching_claim(gw_watching *watching, bool must_go_on)
{
    if (!expand_names(watching))
        return gw_complain("out of memory.");
    const char *path = watching->watch.recording_path;
    gw_error error;
    if (!path)
        return GW_GO_ON;
    if (!gw_output_spares(&watching->output, path))
        return GW_EXIT_USAGE;
    if (gw_recording_claim(path, watching->force, &error))
        return gw_output_spares(&watching->output, path) ? GW_GO_ON : GW_EXIT_USAGE;
    if (errno == EEXIST || !must_go_on)
        return gw_complain("%s.", error.text);
    gw_complain("%s. The job runs without a recording.", error.text);
    watching->watch.recording_path = NULL;
    return GW_GO_ON;
}

static void report_so_far(const gw_watching *watching, gw_timeline *timeline)
{
    /* A reader that has stalled must not keep us from passing signals on to the job. */
    if (poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, 0) <= 0)
        return;
    bool unfinished = timeline->unfinished;
    timeline->unfinished = true;
    gw_diagnosis *diagnosis = gw_diagnose(timeline);
    if (diagnosis) {
        char verdict[sizeof diagnosis->verdict];
        GW_COPY(verdict, diagnosis->verdict);
        snprintf(diagnosis->verdict, sizeof verdict, "so far, %s", verdict);
        gw_output_report(
            &(gw_output){.printed = watching->output.printed, .redact = watching->output.redact},
            diagnosis, stderr);
    }
    timeline->unfinished = unfinished;
    free(diagnosis);
}

int gw_watching_report_so_far(gw_watching *watching, const gw_watch *watch)
{
    if (watching->every_s <= 0)
        return -1;
    if (gw_now_s() - watch->start_s >= watching->reported_s + watching->every_s) {
        watching->reported_s = gw_now_s() - watch->start_s;
        report_so_far(watching, watch->timeline);
    }
    return gw_timeout_ms(watch->start_s + watching->reported_s + watching->every_s);
}
