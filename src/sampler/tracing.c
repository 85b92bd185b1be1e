#include "sampler/tracing.h"

#include "model/trace_note.h"
#include "sampler/tracing_ledger.h"
#include "store/stream.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static const char INJECTION_VARIABLE[] = "CUDA_INJECTION64_PATH";
/* A job that keeps sending must not keep us from its signals, nor from ending. */
static const int MESSAGES_PER_PUMP = 64, LAST_MESSAGES = 4096;

struct gw_tracing {
    int fd;
    char library[PATH_MAX + 64], socket_name[16];
    gw_ledger ledger;
    gw_wire_message message;
};

static bool find_library(gw_tracing *tracing, gw_error *error)
{
    static const char *const places[] = {"", "/../lib/gpuwhy"};
    char folder[PATH_MAX] = "";
    if (readlink("/proc/self/exe", folder, sizeof folder - 1) > 0 && strrchr(folder, '/'))
        *strrchr(folder, '/') = '\0';
    for (size_t i = 0; i < GW_COUNT(places); i++) {
        tracing->library[0] = '\0';
        GW_APPENDF(tracing->library, "%s%s/" GW_TRACE_LIBRARY, folder, places[i]);
        if (access(tracing->library, R_OK) == 0)
            return true;
    }
    return gw_fail(error,
                   GW_TRACE_LIBRARY " is not beside gpuwhy. Building it needs CUPTI's headers: "
                                    "`make trace` fetches them from conda-forge");
}

/* The kernel chooses a name in the abstract namespace, so there is no file to leave behind. */
static bool open_socket(gw_tracing *tracing, gw_error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof address;
    tracing->fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (tracing->fd < 0 ||
        setsockopt(tracing->fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) ||
        bind(tracing->fd, (struct sockaddr *)&address, sizeof address.sun_family) ||
        getsockname(tracing->fd, (struct sockaddr *)&address, &size)) {
        gw_fail(error, "there is no socket for the job to report on: %s", strerror(errno));
        if (tracing->fd >= 0)
            close(tracing->fd);
        return false;
    }
    GW_COPY(tracing->socket_name, address.sun_path + 1);
    return true;
}

gw_tracing *gw_tracing_start(double start_s, gw_bytes *notes)
{
    gw_error error = {"out of memory"};
    const char *taken = getenv(INJECTION_VARIABLE);
    gw_tracing *tracing = calloc(1, sizeof *tracing);
    if (taken && taken[0]) {
        gw_fail(&error, "%s is already set, to %s", INJECTION_VARIABLE, taken);
    } else if (tracing && find_library(tracing, &error) && open_socket(tracing, &error)) {
        tracing->ledger.start_s = start_s;
        gw_stream_write_note(notes, gw_note_trace_event("asked", 0, NULL));
        return tracing;
    }
    gw_stream_write_note(notes, gw_note_trace_event("aside", 0, error.text));
    free(tracing);
    return NULL;
}

void gw_tracing_enter_job(const gw_tracing *tracing)
{
    setenv(INJECTION_VARIABLE, tracing->library, 1);
    setenv(GW_TRACE_VARIABLE, tracing->socket_name, 1);
}

int gw_tracing_fd(const gw_tracing *tracing)
{
    return tracing->fd;
}

static bool take_message(gw_tracing *tracing, gw_bytes *notes)
{
    struct ucred sender;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof sender)];
    struct msghdr header = {
        .msg_iov = &(struct iovec){&tracing->message, sizeof tracing->message},
        .msg_iovlen = 1,
        .msg_control = control,
        .msg_controllen = sizeof control,
    };
    ssize_t size = recvmsg(tracing->fd, &header, MSG_CMSG_CLOEXEC);
    if (size < 0)
        return false;
    const struct cmsghdr *credentials = CMSG_FIRSTHDR(&header);
    if (!credentials || credentials->cmsg_type != SCM_CREDENTIALS)
        return true;
    /* Anyone on the node can reach the socket. Root's job may have become another user. */
    memcpy(&sender, CMSG_DATA(credentials), sizeof sender);
    if (sender.uid == getuid() || sender.uid == 0 || getuid() == 0)
        gw_ledger_add(&tracing->ledger, sender.pid, &tracing->message, (size_t)size, notes);
    return true;
}

void gw_tracing_pump(gw_tracing *tracing, gw_bytes *notes)
{
    for (int i = 0; i < MESSAGES_PER_PUMP && take_message(tracing, notes); i++)
        ;
    gw_ledger_write_due(&tracing->ledger, gw_now_s(), notes);
}

void gw_tracing_finish(gw_tracing *tracing, gw_bytes *notes)
{
    for (int i = 0; i < LAST_MESSAGES && take_message(tracing, notes); i++)
        ;
    gw_ledger_close(&tracing->ledger, notes);
    close(tracing->fd);
    free(tracing);
}
