#include "exporter/listen.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* Returns the port, or NULL. */
static const char *split(const char *address, char *host, size_t size)
{
    const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : address;
    int length = colon ? (int)(colon - address) : 0;
    bool bracketed = length > 2 && address[0] == '[' && colon[-1] == ']';
    if (length)
        snprintf(host, size, "%.*s", length - 2 * bracketed, address + bracketed);
    else
        gw_copy(host, size, colon ? "0.0.0.0" : "127.0.0.1");
    bool is_port =
        *port && !port[strspn(port, "0123456789")] && strtol(port, NULL, 10) <= UINT16_MAX;
    return is_port && (bracketed || !strchr(host, ':')) ? port : NULL;
}

static int bind_to(const struct addrinfo *place)
{
    int fd = socket(place->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), on = 1;
    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    /* Connections inherit this. Without it, the end of a page can wait 40 ms for an ACK. */
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (bind(fd, place->ai_addr, place->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    int reason = errno;
    close(fd);
    errno = reason;
    return -1;
}

int gw_listen(const char *address, gw_error *error)
{
    char host[256];
    const char *port = split(address, host, sizeof host);
    if (!port) {
        gw_fail(error,
                "--listen takes ADDRESS:PORT, such as 127.0.0.1:9400 or [::]:9400, not \"%.200s\"",
                address);
        return -1;
    }
    struct addrinfo *places, hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int status = getaddrinfo(host, port, &hints, &places);
    if (status != 0) {
        gw_fail(error, "cannot listen on %.200s: %s", address, gai_strerror(status));
        return -1;
    }
    /* A name's next address is tried only where this machine lacks the first. */
    int fd = -1, reason = EADDRNOTAVAIL;
    for (const struct addrinfo *place = places; place && fd < 0 && reason != EADDRINUSE;
         place = place->ai_next) {
        fd = bind_to(place);
        reason = errno;
    }
    freeaddrinfo(places);
    if (fd < 0)
        gw_fail(error, "cannot listen on %.200s: %s%s", address, strerror(reason),
                reason == EADDRINUSE ? ". If dcgm-exporter or another gpuwhy has the port, stop "
                                       "that or choose another with --listen"
                                     : "");
    return fd;
}

gw_phrase gw_listening_on(int fd)
{
    struct sockaddr_storage own;
    socklen_t size = sizeof own;
    char host[64] = "", port[8] = "";
    if (getsockname(fd, (struct sockaddr *)&own, &size) == 0)
        getnameinfo((struct sockaddr *)&own, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV);
    return gw_phrasef(strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
}
