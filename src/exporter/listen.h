/* The listening socket. */
#ifndef GW_LISTEN_H
#define GW_LISTEN_H

#include "base/text.h"

/* Takes HOST:PORT, [IPV6]:PORT, :PORT for every IPv4 address, or PORT for loopback. Returns a
 * non-blocking socket, or -1. */
int gw_listen(const char *address, gw_error *error);

/* The address that it got, as in a URL. */
gw_phrase gw_listening_on(int fd);

#endif
