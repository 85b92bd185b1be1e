#include "base/message.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

static const int ROOM_WAIT_MS = 10000;

bool gw_message_send(int fd, const void *data, size_t size)
{
    for (const char *at = data; size;) {
        ssize_t sent = send(fd, at, size, MSG_NOSIGNAL);
        if (sent > 0)
            at += sent, size -= (size_t)sent;
        else if (errno != EINTR &&
                 (errno != EAGAIN || poll(&(struct pollfd){fd, POLLOUT, 0}, 1, ROOM_WAIT_MS) <= 0))
            return false;
    }
    return true;
}

gw_arrival gw_message_await(int fd, void *data, size_t size, double deadline_s)
{
    for (char *at = data; size;) {
        ssize_t got = recv(fd, at, size, MSG_DONTWAIT);
        if (got > 0)
            at += got, size -= (size_t)got;
        else if (got == 0 || (errno != EAGAIN && errno != EINTR))
            return GW_MESSAGE_NEVER;
        else if (gw_now_s() >= deadline_s)
            return GW_MESSAGE_LATE;
        else
            poll(&(struct pollfd){fd, POLLIN, 0}, 1, gw_timeout_ms(deadline_s));
    }
    return GW_MESSAGE_CAME;
}
