/* Sending to gpuwhy. No descriptor is kept open, since the job may close or reuse any. */
#ifndef INJECT_POST_H
#define INJECT_POST_H

#include "sampler/tracing_wire.h"

/* False if this process is not under `gpuwhy run --trace`. */
bool post_init(void);

/* Sends the header and `size` bytes of the body. False if gpuwhy is gone, or had no room by the
 * deadline, which is by gw_now_s(). */
bool post_message(gw_wire_message *message, size_t size, double deadline_s);
bool post_text(gw_wire_kind kind, const char *text, double deadline_s);

/* gpuwhy has ended, or is out of reach. */
bool post_is_closed(void);

#endif
