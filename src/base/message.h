/* Whole messages between a command and a helper process. Both are one binary, so a message may
 * hold a struct. */
#ifndef GW_MESSAGE_H
#define GW_MESSAGE_H

#include "base/spawn.h"

typedef enum {
    GW_MESSAGE_CAME,
    GW_MESSAGE_LATE, /* the stream is then of no more use */
    GW_MESSAGE_NEVER /* the peer has ended */
} gw_arrival;

bool gw_message_send(int fd, const void *data, size_t size);

/* Fills exactly `size` bytes, by a gw_now_s() deadline. */
gw_arrival gw_message_await(int fd, void *data, size_t size, double deadline_s);

#endif
