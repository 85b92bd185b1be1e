/* The agent's start, and its tasks that give one answer. */
#include "cli/agent/agent.h"

#include "base/message.h"
#include "import/import.h"
#include "model/plots.h"
#include "sampler/agent.h"
#include "sampler/snapshot.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

bool gw_agent_say(gw_saying saying, const void *body, size_t size)
{
    gw_wire_header header = {saying, (uint32_t)size};
    return gw_message_send(GW_HELPER_FD, &header, sizeof header) &&
           gw_message_send(GW_HELPER_FD, body, size);
}

bool gw_agent_subject(const gw_agent *agent, int argc, char **argv, int *pid)
{
    if (argc - optind != 1) {
        gw_complain("\"%s\" is no option; they begin with two dashes.", argv[optind]);
        return false;
    }
    if (!gw_parse_integer("a PID", argv[optind], 0, INT_MAX, pid))
        return false;
    *pid = *pid ? *pid : agent->host_pid;
    return true;
}

static int refuse_driver(const gw_timeline *timeline)
{
    gw_diagnosis *diagnosis = gw_diagnose(timeline);
    if (!diagnosis)
        gw_complain("out of memory.");
    else if (diagnosis->finding_count)
        gw_complain("%s: %s. %s", diagnosis->findings[0].id, diagnosis->findings[0].summary,
                    diagnosis->findings[0].fix);
    else
        gw_complain("%s", diagnosis->verdict);
    free(diagnosis);
    return GW_EXIT_NO_DRIVER;
}

/* We have the host's cgroup, namespaces and present environment, so our view is its view. */
static int look(gw_agent *agent, int argc, char **argv)
{
    int pid;
    if (getopt(argc, argv, "") != -1 || !gw_agent_subject(agent, argc, argv, &pid))
        return GW_EXIT_USAGE;
    gw_timeline *timeline = agent->timeline;
    gw_snapshot_options options = {.helper_program = "/proc/self/exe",
                                   .pid = pid == agent->host_pid ? 0 : pid};
    gw_error error;
    gw_agent_keep_reasons(agent);
    if (!gw_snapshot(&options, timeline, &error))
        return gw_complain("%s.", error.text);
    gw_process *host = options.pid ? NULL : gw_timeline_find_process(timeline, pid);
    if (host) {
        host->owner = GW_OWNER_JOB;
        json_decref(host->env);
        host->env = json_incref(timeline->env);
    }
    return timeline->driver.state == GW_DRIVER_OK ? gw_agent_report(agent)
                                                  : refuse_driver(timeline);
}

typedef struct {
    gw_agent *agent;
    gw_import_options import;
} reading;

static bool take_explain_option(void *context, int id, const char *value)
{
    reading *asked = context;
    gw_import_options *import = &asked->import;
    const gw_option *option = gw_option_at(&gw_explain_command, 0);
    for (size_t i = 1; option->id != id; i++)
        option = gw_option_at(&gw_explain_command, i);
    const struct {
        const char *name, **value;
    } texts[] = {{"from", &import->from},
                 {"to", &import->to},
                 {"gpu", &import->gpus},
                 {"fields", &import->fields}};
    for (size_t i = 0; i < GW_COUNT(texts); i++)
        if (strcmp(option->name, texts[i].name) == 0)
            return (*texts[i].value = value) != NULL;
    if (strcmp(option->name, "interval") == 0)
        return gw_parse_integer("--interval", value, 1, INT_MAX, &import->interval_ms);
    if (strcmp(option->name, "gpu-count") == 0)
        return gw_parse_integer("--gpu-count", value, 1, GW_MAX_TURNS, &import->gpu_count);
    if (id == GW_OPTION_REDACT)
        return asked->agent->redact = true;
    gw_complain("--%s is an option of the command only.", option->name);
    return false;
}

/* A name for one of the host's descriptors would mean ours here. */
static const char *as_the_host_means(const char *path, int host_pid, gw_phrase *room)
{
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    const char *fd = strcmp(path, "-") == 0 || strcmp(path, "/dev/stdin") == 0 ? "0" : NULL;
    for (size_t i = 0; i < GW_COUNT(folders); i++)
        if (gw_starts_with(path, folders[i]))
            fd = path + strlen(folders[i]);
    if (fd)
        *room = gw_phrasef("/proc/%d/fd/%s", host_pid, fd);
    return fd ? room->text : path;
}

static int explain(gw_agent *agent, int argc, char **argv)
{
    reading asked = {.agent = agent};
    if (gw_parse_options(&gw_explain_command, argc, argv, take_explain_option, &asked) != GW_GO_ON)
        return GW_EXIT_USAGE;
    const char **paths = (const char **)argv + optind;
    size_t count = (size_t)(argc - optind);
    if (!count)
        return gw_complain("explain needs a recording, a log or a trace.");
    gw_phrase *rooms = calloc(count, sizeof *rooms);
    for (size_t i = 0; rooms && i < count; i++)
        paths[i] = as_the_host_means(paths[i], agent->host_pid, &rooms[i]);
    gw_error error = {"out of memory"};
    int status = rooms && gw_import_all(paths, count, &asked.import, agent->timeline, &error)
                     ? gw_agent_report(agent)
                     : gw_complain("%s.", error.text);
    free(rooms);
    return status;
}

static int do_task(gw_agent *agent, int argc, char **argv)
{
    if (strcmp(argv[1], GW_AGENT_PROTOCOL) != 0)
        return gw_complain("the command has been replaced by version " GPUWHY_VERSION
                           ", which does not fit the loaded libgpuwhy. Start this program again.");
    agent->timeline = gw_timeline_new();
    if (!agent->timeline || !gw_timeline_plot(agent->timeline))
        return gw_complain("out of memory.");
    if (strcmp(argv[3], "watch") == 0)
        return gw_agent_watch(agent, argc - 3, argv + 3);
    /* This follows the host's thread, which for a watch may end first. */
    prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
    return (strcmp(argv[3], "look") == 0 ? look : explain)(agent, argc - 3, argv + 3);
}

static void say_failure(int exit_status)
{
    static const char prefix[] = "gpuwhy: ";
    gpuwhy_error error = {.status = exit_status == GW_EXIT_NO_DRIVER ? GPUWHY_NO_DRIVER
                                    : exit_status == GW_EXIT_USAGE   ? GPUWHY_BAD_INPUT
                                                                     : GPUWHY_SYSTEM};
    ssize_t size = pread(STDERR_FILENO, error.text, sizeof error.text - 1, sizeof prefix - 1);
    if (size <= 0)
        GW_COPY(error.text, "the options were not understood");
    size_t length = strcspn(error.text, "\n");
    error.text[length - (length && error.text[length - 1] == '.')] = '\0';
    gw_agent_say(GW_SAYS_FAILED, &error, sizeof error);
}

int gw_agent_main(int argc, char **argv)
{
    if (argc < 5)
        return EXIT_FAILURE;
    /* Inherited as ignored, it would hide how the sampler ended. */
    signal(SIGCHLD, SIG_DFL);
    /* Text for a program is UTF-8 and is not wrapped. */
    setenv("LC_ALL", "C.UTF-8", 1);
    unsetenv("COLUMNS");
    /* A host that stops reading must not keep us for good. */
    fcntl(GW_HELPER_FD, F_SETFL, O_NONBLOCK);
    int complaints = memfd_create("complaints", MFD_CLOEXEC);
    dup2(complaints, STDERR_FILENO);

    static gw_agent agent;
    agent.host_pid = (int)strtol(argv[2], NULL, 10);
    int status = do_task(&agent, argc, argv);
    if (status != GW_EXIT_DONE)
        say_failure(status);
    gw_timeline_free(agent.timeline);
    return status;
}
