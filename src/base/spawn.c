#include "base/spawn.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A killed process normally goes within a millisecond. */
static const double REAP_WAIT_S = 0.05;

static const char *shortcut_name;
static gw_helper_shortcut *shortcut;

void gw_helper_use_shortcut(const char *name, gw_helper_shortcut *start)
{
    shortcut_name = name;
    shortcut = start;
}

int gw_helper_act(const gw_helper_role *role, int argc, char **argv)
{
    prctl(PR_SET_NAME, role->name, 0, 0, 0);
    return role->main(argc, argv);
}

void gw_close_inherited(posix_spawn_file_actions_t *actions)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd <= GW_HELPER_FD || fd == dirfd(folder))
            continue;
        if (actions)
            posix_spawn_file_actions_addclose(actions, fd);
        else
            close(fd);
    }
    closedir(folder);
}

/* Returns an errno. */
static int execute(pid_t *pid, int end, const char *program, char *const argv[], bool own_group)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, end, GW_HELPER_FD);
    for (int fd = 0; fd < GW_HELPER_FD; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    gw_close_inherited(&actions);

    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSIGMASK | (own_group ? POSIX_SPAWN_SETSID : 0));

    int status = posix_spawn(pid, program, &actions, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return status;
}

bool gw_helper_start(gw_helper *helper, const char *program, char *const argv[], bool own_group,
                     gw_error *error)
{
    *helper = (gw_helper){.fd = -1};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return gw_fail(error, "cannot make a socket for a helper: %s", strerror(errno));
    bool takes_shortcut = shortcut_name && strcmp(argv[0], shortcut_name) == 0;
    if (takes_shortcut)
        shortcut_name = NULL;
    int status = takes_shortcut ? shortcut(&helper->pid, ends, argv, own_group)
                                : execute(&helper->pid, ends[1], program, argv, own_group);
    close(ends[1]);
    if (status != 0) {
        helper->pid = 0;
        close(ends[0]);
        return gw_fail(error, "cannot start %s: %s", program, strerror(status));
    }
    helper->fd = ends[0];
    fcntl(helper->fd, F_SETFL, O_NONBLOCK);
    return true;
}

void gw_helper_close(gw_helper *helper)
{
    if (helper->fd >= 0)
        close(helper->fd);
    helper->fd = -1;
}

void gw_helper_abandon(gw_helper *helper)
{
    gw_helper_close(helper);
    if (helper->pid <= 0)
        return;
    kill(helper->pid, SIGKILL);
    double deadline_s = gw_now_s() + REAP_WAIT_S;
    while (waitpid(helper->pid, NULL, WNOHANG) == 0 && gw_now_s() < deadline_s)
        usleep(50);
    helper->pid = 0;
}

bool gw_send_queued(int fd, gw_bytes *queue)
{
    while (queue->size) {
        ssize_t sent = send(fd, queue->data, queue->size, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent < 0)
            return errno == EAGAIN || errno == EINTR;
        gw_bytes_drop_front(queue, (size_t)sent);
    }
    return true;
}
