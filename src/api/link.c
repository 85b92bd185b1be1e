#include "api/link.h"

#include "base/message.h"
#include "sampler/agent.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* The agent never calls the driver, so it ends at once unless a file system holds it. */
static const double EXIT_WAIT_S = 2, REST_OF_MESSAGE_S = 30;
static const int LOOK_FOR_DEATH_MS = 1000;

static char own_folder[PATH_MAX];

/* At load time, because the loader's name for us may be relative to the working directory. */
__attribute__((constructor)) static void find_own_folder(void)
{
    Dl_info self;
    if (dladdr(own_folder, &self) && realpath(self.dli_fname, own_folder))
        *strrchr(own_folder, '/') = '\0';
}

bool gw_api_fail(gpuwhy_error *error, gpuwhy_status status, const char *format, ...)
{
    if (!error)
        return false;
    error->status = status;
    va_list args;
    va_start(args, format);
    vsnprintf(error->text, sizeof error->text, format, args);
    va_end(args);
    return false;
}

/* The build tree and the wheel have the command beside the library. */
static bool find_command(char *path, size_t size, gpuwhy_error *error)
{
    static const char *const places[] = {".", GW_BIN_FROM_LIB};
    for (size_t i = 0; i < GW_COUNT(places); i++) {
        snprintf(path, size, "%s/%s/gpuwhy", own_folder, places[i]);
        struct stat file;
        if (stat(path, &file) == 0 && S_ISREG(file.st_mode))
            return true;
    }
    return gw_api_fail(error, GPUWHY_SYSTEM,
                       "libgpuwhy needs the gpuwhy command in %s or %s/%s. Install them together",
                       own_folder, own_folder, GW_BIN_FROM_LIB);
}

static void add_words(gw_bytes *argv, const char *const *words)
{
    for (; words && *words; words++)
        gw_bytes_append(argv, words, sizeof *words);
}

/* Otherwise what a host without stdout prints would go to the agent. */
static void leave_stdio_alone(gw_helper *agent)
{
    int moved = agent->fd <= STDERR_FILENO ? fcntl(agent->fd, F_DUPFD_CLOEXEC, 3) : -1;
    if (moved >= 0) {
        close(agent->fd);
        agent->fd = moved;
    }
}

bool gw_link_start(gw_api_link *link, const char *task, const char *const *options,
                   const char *const *subjects, gpuwhy_error *error)
{
    *link = (gw_api_link){.agent.fd = -1, .host = getpid()};
    char command[PATH_MAX + 64], host[16];
    if (!find_command(command, sizeof command, error))
        return false;
    snprintf(host, sizeof host, "%d", link->host);
    gw_bytes argv = {0};
    add_words(&argv, (const char *[]){GW_AGENT_NAME, GW_AGENT_PROTOCOL, host, task, NULL});
    add_words(&argv, options);
    add_words(&argv, (const char *[]){"--", NULL});
    add_words(&argv, subjects);
    gw_bytes_append(&argv, &(char *){NULL}, sizeof(char *));
    gw_error failure = {"out of memory"};
    bool started =
        !argv.failed && gw_helper_start(&link->agent, command, (char **)argv.data, true, &failure);
    gw_bytes_free(&argv);
    if (!started)
        return gw_api_fail(error, GPUWHY_SYSTEM, "%s", failure.text);
    leave_stdio_alone(&link->agent);
    return true;
}

/* The host may have reaped the agent and have given its PID to another child since. The agent
 * leads a session, which tells them apart. */
static bool agent_runs(gw_api_link *link)
{
    pid_t pid = link->agent.pid;
    if (pid > 0 && (getsid(pid) != pid || waitpid(pid, NULL, WNOHANG) != 0))
        link->agent.pid = 0;
    return link->agent.pid > 0;
}

static void await_exit(gw_api_link *link)
{
    double deadline_s = gw_now_s() + EXIT_WAIT_S;
    while (agent_runs(link) && gw_now_s() < deadline_s)
        usleep(100);
}

void gw_link_close(gw_api_link *link)
{
    bool ours = link->host == getpid();
    /* Closing is not enough while a forked child has a copy. */
    if (ours && link->agent.fd >= 0)
        shutdown(link->agent.fd, SHUT_RDWR);
    gw_helper_close(&link->agent);
    link->ended = true;
    if (!ours)
        return;
    await_exit(link);
    if (agent_runs(link) && kill(link->agent.pid, SIGKILL) == 0)
        await_exit(link);
}

static bool is_usable(const gw_api_link *link, gpuwhy_error *error)
{
    if (link->host != getpid())
        return gw_api_fail(error, GPUWHY_BAD_INPUT, "the watch belongs to process %d, not its fork",
                           link->host);
    return link->agent.fd >= 0 ||
           gw_api_fail(error, GPUWHY_SYSTEM, "the process " GW_AGENT_NAME " was killed or crashed");
}

bool gw_link_ask(gw_api_link *link, gw_saying saying, gpuwhy_error *error)
{
    if (!is_usable(link, error))
        return false;
    gw_bytes variables = {0};
    for (char **variable = environ; variable && *variable; variable++)
        gw_bytes_append(&variables, *variable, strlen(*variable) + 1);
    gw_wire_header header = {saying, (uint32_t)variables.size};
    if (!gw_message_send(link->agent.fd, &header, sizeof header) ||
        !gw_message_send(link->agent.fd, variables.data, variables.size))
        gw_link_close(link);
    gw_bytes_free(&variables);
    return is_usable(link, error);
}

/* A fork in another thread can keep the agent's end open, so its death is also looked for. */
static gw_arrival await_speech(gw_api_link *link, double deadline_s)
{
    for (bool runs = true;; runs = agent_runs(link)) {
        int wait_ms = runs ? GW_MIN(gw_timeout_ms(deadline_s), LOOK_FOR_DEATH_MS) : 0;
        if (poll(&(struct pollfd){link->agent.fd, POLLIN, 0}, 1, wait_ms) > 0)
            return GW_MESSAGE_CAME;
        if (!runs)
            return GW_MESSAGE_NEVER;
        if (!wait_ms)
            return GW_MESSAGE_LATE;
    }
}

/* Returns the bytes of the next message, or NULL after closing the link. */
static void *hear(gw_api_link *link, gw_wire_header *header)
{
    double deadline_s = gw_now_s() + REST_OF_MESSAGE_S;
    int fd = link->agent.fd;
    void *body = NULL;
    if (gw_message_await(fd, header, sizeof *header, deadline_s) == GW_MESSAGE_CAME &&
        (body = malloc((size_t)header->size + 1)) &&
        gw_message_await(fd, body, header->size, deadline_s) == GW_MESSAGE_CAME) {
        link->ended |= header->saying == GW_SAYS_ENDED;
        return body;
    }
    free(body);
    gw_link_close(link);
    return NULL;
}

void *gw_link_await(gw_api_link *link, gw_saying wanted, double patience_s, gpuwhy_error *error)
{
    double deadline_s = gw_now_s() + patience_s;
    while (is_usable(link, error)) {
        gw_arrival arrival = await_speech(link, deadline_s);
        if (arrival != GW_MESSAGE_CAME)
            gw_link_close(link);
        if (arrival == GW_MESSAGE_LATE) {
            gw_api_fail(error, GPUWHY_SYSTEM, GW_AGENT_NAME " did not answer in %d s",
                        (int)patience_s);
            return NULL;
        }
        gw_wire_header header;
        void *body = arrival == GW_MESSAGE_CAME ? hear(link, &header) : NULL;
        if (!body)
            continue;
        if (header.saying == wanted)
            return body;
        if (header.saying == GW_SAYS_FAILED && error)
            memcpy(error, body, GW_MIN(header.size, sizeof *error));
        free(body);
        if (header.saying == GW_SAYS_FAILED)
            return NULL;
    }
    return NULL;
}

void gw_link_await_end(gw_api_link *link, double seconds)
{
    link->ended |= !is_usable(link, NULL);
    gw_arrival arrival = link->ended ? GW_MESSAGE_LATE : await_speech(link, gw_now_s() + seconds);
    if (arrival == GW_MESSAGE_CAME)
        free(hear(link, &(gw_wire_header){0}));
    else if (arrival == GW_MESSAGE_NEVER)
        gw_link_close(link);
}
