/* Ways to be stuck. Each really blocks the main thread, and ends by itself. */
#include "leftovers.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netinet/in.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define RETRY_S 0.1

static void wait_on_pipe(double seconds)
{
    int ends[2];
    char byte;
    must(pipe(ends), "pipe");
    pid_t child = fork_bound();
    if (child == 0) {
        close(ends[0]);
        sleep_for(seconds);
        _exit(0);
    }
    close(ends[1]);
    must((int)read(ends[0], &byte, 1), "read");
    waitpid(child, NULL, 0);
}

static void wait_on_lock(double seconds)
{
    const char *folder = getenv("TMPDIR");
    char path[PATH_MAX], byte;
    snprintf(path, sizeof path, "%s/gpuwhy-workload.XXXXXX", folder && *folder ? folder : "/tmp");
    int theirs = must(mkstemp(path), path), ours = open(path, O_RDWR), locked[2];
    unlink(path);
    must(ours, path);
    must(pipe(locked), "pipe");
    pid_t child = fork_bound();
    if (child == 0) {
        must(flock(theirs, LOCK_EX), "flock");
        close(locked[1]);
        sleep_for(seconds);
        _exit(0);
    }
    close(theirs);
    close(locked[1]);
    must((int)read(locked[0], &byte, 1), "read");
    close(locked[0]);
    must(flock(ours, LOCK_EX), "flock");
    waitpid(child, NULL, 0);
}

struct holder {
    pthread_mutex_t mutex;
    sem_t holding;
    double seconds;
};

static void *hold_mutex(void *argument)
{
    struct holder *holder = argument;
    pthread_mutex_lock(&holder->mutex);
    sem_post(&holder->holding);
    sleep_for(holder->seconds);
    pthread_mutex_unlock(&holder->mutex);
    return NULL;
}

static void wait_on_futex(double seconds)
{
    struct holder holder = {.mutex = PTHREAD_MUTEX_INITIALIZER, .seconds = seconds};
    pthread_t thread;
    sem_init(&holder.holding, 0, 0);
    int error = pthread_create(&thread, NULL, hold_mutex, &holder);
    if (error)
        die(EXIT_FAILURE, "pthread_create: %s", strerror(error));
    sem_wait(&holder.holding);
    pthread_mutex_lock(&holder.mutex);
    pthread_mutex_unlock(&holder.mutex);
    pthread_join(thread, NULL);
}

static void ignore(int signal_number)
{
    (void)signal_number;
}

/* A timer interrupts the read at the end. It repeats, in case it fires between two reads. */
static void read_for(int fd, double seconds, bool is_socket)
{
    double end_s = now_s() + seconds;
    struct itimerval timer = {.it_interval.tv_usec = (suseconds_t)(RETRY_S * 1e6),
                              .it_value.tv_sec = (time_t)seconds};
    timer.it_value.tv_usec = 1 + (suseconds_t)((seconds - (double)timer.it_value.tv_sec) * 999999);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    must(setitimer(ITIMER_REAL, &timer, NULL), "setitimer");
    for (char byte; now_s() < end_s;) {
        ssize_t count = is_socket ? recv(fd, &byte, 1, 0) : read(fd, &byte, 1);
        if (count == 0 || (count < 0 && errno != EINTR))
            sleep_for(RETRY_S);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

static void wait_on_socket(double seconds)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int server = must(socket(AF_INET, SOCK_STREAM, 0), "socket");
    int client = must(socket(AF_INET, SOCK_STREAM, 0), "socket");
    must(bind(server, (struct sockaddr *)&address, size), "bind");
    must(listen(server, 1), "listen");
    must(getsockname(server, (struct sockaddr *)&address, &size), "getsockname");
    must(connect(client, (struct sockaddr *)&address, size), "connect");
    read_for(client, seconds, true);
}

/* Reads stdin where that is the foreground terminal, and otherwise a terminal of its own. */
static void wait_on_terminal(double seconds)
{
    int terminal = STDIN_FILENO;
    if (tcgetpgrp(terminal) != getpgrp()) {
        char path[64];
        int master = must(posix_openpt(O_RDWR | O_NOCTTY), "posix_openpt");
        must(grantpt(master), "grantpt");
        must(unlockpt(master), "unlockpt");
        must(-ptsname_r(master, path, sizeof path), "ptsname");
        terminal = must(open(path, O_RDWR | O_NOCTTY), path);
    }
    read_for(terminal, seconds, false);
}

static void wait_stopped(double seconds)
{
    pid_t parent = getpid(), child = fork_bound();
    if (child == 0) {
        /* Again and again, in case the parent had not stopped yet. */
        for (sleep_for(seconds); kill(parent, SIGCONT) == 0;)
            sleep_for(RETRY_S);
        _exit(0);
    }
    raise(SIGSTOP);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

static void spin(double seconds)
{
    compute_on_cpu(seconds, 100);
}

const struct wait waits[] = {
    {"sleep", sleep_for},
    {"pipe", wait_on_pipe},
    {"lock", wait_on_lock},
    {"futex", wait_on_futex},
    {"socket", wait_on_socket},
    {"terminal", wait_on_terminal},
    {"stop", wait_stopped},
    {"spin", spin},
    {0},
};
