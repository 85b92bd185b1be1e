/* Helpers without an exec. This is apart from spawn.c so that libgpuwhy cannot fork. */
#include "base/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static gw_helper_role forked_role;

static int fork_only(pid_t *pid, const int ends[2], char *const argv[], bool own_group)
{
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    *pid = fork();
    if (*pid != 0) {
        int cause = *pid < 0 ? errno : 0;
        sigprocmask(SIG_SETMASK, &before, NULL);
        return cause;
    }
    if (own_group)
        setsid();
    close(ends[0]);
    dup2(ends[1], GW_HELPER_FD);
    int null = open("/dev/null", O_RDWR), argc = 0;
    for (int fd = 0; fd < GW_HELPER_FD; fd++)
        if (dup2(null, fd) < 0)
            close(fd);
    gw_close_inherited(NULL);
    while (argv[argc])
        argc++;
    _exit(gw_helper_act(&forked_role, argc, (char **)argv));
}

void gw_helper_allow_fork(gw_helper_role role)
{
    forked_role = role;
    gw_helper_use_shortcut(role.name, fork_only);
}
