/* The agent's watch: it keeps the timeline while the host works, and reports when asked. */
#include "cli/agent/agent.h"

#include "base/message.h"
#include "cli/pid.h"
#include "cli/watch/watching.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

/* We are not the process's parent, so its end is looked for. */
static const int LOOK_FOR_END_MS = 250;
static const double REST_OF_REQUEST_S = 10;

typedef struct {
    gw_agent *agent;
    gw_watching watching;
    gw_watch watch;
    bool sampling;
    gw_process root;
    gw_pids roots;
} session;

static bool take_option(void *context, int id, const char *value)
{
    session *self = context;
    if (id == GW_OPTION_REDACT)
        return self->agent->redact = true;
    if (id != GW_OPTION_EVERY)
        return gw_watching_option(&self->watching, id, value);
    gw_complain("--every is an option of the command only.");
    return false;
}

static bool root_runs(const gw_process *root)
{
    gw_proc_stat stat;
    return gw_pid_is_alive(root->pid, &stat) && stat.start_ticks == root->start_ticks;
}

static int find_root(session *self, int pid)
{
    gw_proc_stat stat;
    if (!(self->root.pid = gw_pid_find(pid, &stat)))
        return GW_EXIT_USAGE;
    self->root.start_ticks = stat.start_ticks;
    gw_proc_inspect(&self->root);
    gw_pids_add(&self->roots, self->root.pid);
    return self->roots.count ? GW_GO_ON : gw_complain("out of memory.");
}

static int start(session *self, int argc, char **argv)
{
    static const gw_option own[] = {{"redact", GW_OPTION_REDACT, NULL, NULL, NULL}, {0}};
    static const gw_command task = {.name = "attach", .options = {gw_watching_options, own}};
    int pid;
    if (gw_parse_options(&task, argc, argv, take_option, self) != GW_GO_ON ||
        !gw_agent_subject(self->agent, argc, argv, &pid) || find_root(self, pid) != GW_GO_ON)
        return GW_EXIT_USAGE;
    gw_watch_options *options = &self->watching.watch;
    options->helper_program = "/proc/self/exe";
    options->command = self->root.command;
    options->roots = &self->roots;
    if (gw_watching_claim(&self->watching, false) != GW_GO_ON)
        return GW_EXIT_USAGE;
    gw_agent_keep_reasons(self->agent);
    gw_watching_start(&self->watching, &self->watch, self->agent->timeline);
    gw_watch_job_started(&self->watch);
    self->sampling = true;
    gw_agent_say(GW_SAYS_STARTED, NULL, 0);
    return GW_GO_ON;
}

static void stop_sampling(session *self)
{
    if (self->sampling)
        gw_watch_detach(&self->watch, root_runs(&self->root));
    self->sampling = false;
}

/* Returns once the host asks for something. False if it has ended; its forks may keep the socket.
 */
static bool sample_until_asked(session *self)
{
    while (getppid() == self->agent->host_pid) {
        if (self->sampling)
            gw_watch_tend(&self->watch);
        struct pollfd fds[] = {{GW_HELPER_FD, POLLIN, 0},
                               {self->sampling ? self->watch.sampler.fd : -1, POLLIN, 0}};
        poll(fds, GW_COUNT(fds), LOOK_FOR_END_MS);
        if (fds[1].revents)
            gw_watch_pump(&self->watch);
        int status;
        for (pid_t pid; self->sampling && (pid = waitpid(-1, &status, WNOHANG)) > 0;)
            gw_watch_reaped(&self->watch, pid, status);
        if (self->sampling)
            gw_watch_tend(&self->watch);
        if (self->sampling && !root_runs(&self->root)) {
            stop_sampling(self);
            gw_agent_say(GW_SAYS_ENDED, NULL, 0);
        }
        if (fds[0].revents)
            return true;
    }
    return false;
}

/* Returns the host's variables that bear on GPUs; NULL if it has hung up. */
static json_t *hear(gw_wire_header *header)
{
    double deadline_s = gw_now_s() + REST_OF_REQUEST_S;
    if (gw_message_await(GW_HELPER_FD, header, sizeof *header, deadline_s) != GW_MESSAGE_CAME)
        return NULL;
    char *variables = calloc(1, (size_t)header->size + 1);
    json_t *env = NULL;
    if (variables &&
        gw_message_await(GW_HELPER_FD, variables, header->size, deadline_s) == GW_MESSAGE_CAME)
        env = json_object();
    for (size_t at = 0; env && at < header->size; at += strlen(variables + at) + 1)
        gw_env_keep(env, variables + at);
    free(variables);
    return env;
}

/* /proc shows the host and its forks with the variables that it started with, not those it set. */
static void take_hosts_variables(const session *self, json_t *env)
{
    gw_timeline *timeline = self->agent->timeline;
    for (size_t i = 0; i < timeline->process_count; i++) {
        gw_process *process = &timeline->processes[i];
        bool inherited = process->env == timeline->env || json_equal(process->env, self->root.env);
        if (process->pid == self->root.pid || (process->traits & GW_TRAIT_FORKED && inherited)) {
            json_decref(process->env);
            process->env = json_incref(env);
        }
    }
    json_decref(timeline->env);
    timeline->env = json_incref(env);
}

static int answer(session *self, json_t *env)
{
    gw_timeline *timeline = self->agent->timeline;
    if (self->root.pid == self->agent->host_pid)
        take_hosts_variables(self, env);
    json_decref(env);
    timeline->unfinished |= self->sampling;
    int status = gw_agent_report(self->agent);
    timeline->unfinished &= !self->sampling;
    return status;
}

int gw_agent_watch(gw_agent *agent, int argc, char **argv)
{
    session self = {.agent = agent};
    int status = start(&self, argc, argv) == GW_GO_ON ? GW_EXIT_DONE : GW_EXIT_USAGE;
    gw_wire_header request = {0};
    for (json_t *env; status == GW_EXIT_DONE && request.saying != GW_ASKS_STOP &&
                      sample_until_asked(&self) && (env = hear(&request));) {
        if (request.saying == GW_ASKS_STOP)
            stop_sampling(&self);
        status = answer(&self, env);
    }
    stop_sampling(&self);
    free(self.root.command);
    json_decref(self.root.env);
    gw_pids_free(&self.roots);
    gw_watching_free(&self.watching);
    return status;
}
