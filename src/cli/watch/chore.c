#include "cli/watch/chore.h"

#include "base/message.h"

#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static const unsigned LONGEST_CHORE_S = 60;

static void close_all_but(int kept)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fd != kept)
            close(fd);
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fd != kept && fd != dirfd(folder))
            close(fd);
    }
    closedir(folder);
}

static _Noreturn void carry_out(gw_chore_work *work, const void *context, int fd)
{
    sigset_t others;
    sigfillset(&others);
    sigdelset(&others, SIGALRM);
    sigprocmask(SIG_SETMASK, &others, NULL);
    signal(SIGALRM, SIG_DFL);
    alarm(LONGEST_CHORE_S);
    close_all_but(fd);
    int result = work(context);
    _exit(gw_message_send(fd, &result, sizeof result) ? EXIT_SUCCESS : EXIT_FAILURE);
}

gw_helper gw_chore_start(gw_chore_work *work, const void *context)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return (gw_helper){.fd = -1};
    gw_helper chore = {fork(), ends[0]};
    if (chore.pid == 0) {
        close(ends[0]);
        carry_out(work, context, ends[1]);
    }
    close(ends[1]);
    if (chore.pid < 0)
        gw_helper_abandon(&chore);
    return chore;
}

int gw_chore_await(gw_helper chore, double deadline_s)
{
    int result;
    gw_arrival arrival = chore.fd < 0
                             ? GW_MESSAGE_NEVER
                             : gw_message_await(chore.fd, &result, sizeof result, deadline_s);
    if (arrival == GW_MESSAGE_LATE) {
        gw_helper_close(&chore);
        return GW_CHORE_LATE;
    }
    gw_helper_abandon(&chore);
    return arrival == GW_MESSAGE_CAME ? result : GW_CHORE_UNDONE;
}
