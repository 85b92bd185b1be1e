#include "post.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static const useconds_t RETRY_US = 1000;

static struct sockaddr_un address = {.sun_family = AF_UNIX};
static socklen_t address_size;
static atomic_bool closed;

bool post_init(void)
{
    const char *name = getenv(GW_TRACE_VARIABLE);
    if (!name || !name[0] || strlen(name) >= sizeof address.sun_path)
        return false;
    memcpy(address.sun_path + 1, name, strlen(name));
    address_size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name));
    return true;
}

bool post_message(gw_wire_message *message, size_t size, double deadline_s)
{
    int fd = closed ? -1 : socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return false;
    /* Some sandboxes name the sender only if its own socket asks for that too. */
    setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));
    message->version = GW_WIRE_VERSION;
    bool sent;
    while (!(sent = sendto(fd, message, offsetof(gw_wire_message, text) + size, MSG_NOSIGNAL,
                           (struct sockaddr *)&address, address_size) >= 0) &&
           errno == EAGAIN && gw_now_s() < deadline_s)
        usleep(RETRY_US);
    if (!sent && errno == ECONNREFUSED)
        closed = true;
    close(fd);
    return sent;
}

bool post_text(gw_wire_kind kind, const char *text, double deadline_s)
{
    gw_wire_message *message = calloc(1, sizeof *message);
    if (!message)
        return false;
    message->kind = kind;
    snprintf(message->text, sizeof message->text, "%s", text);
    bool sent = post_message(message, strlen(message->text) + 1, deadline_s);
    free(message);
    return sent;
}

bool post_is_closed(void)
{
    return closed;
}
