/* gpuwhy's end of `run --trace`. It runs in the process that supervises the job, so it never
 * blocks. Each function appends whole note records to `notes`. */
#ifndef GW_TRACING_H
#define GW_TRACING_H

#include "base/base.h"

typedef struct gw_tracing gw_tracing;

/* `start_s` is the job's start by gw_now_s(). NULL, with a note that says why, if it steps aside.
 */
gw_tracing *gw_tracing_start(double start_s, gw_bytes *notes);

/* In the job's process, between fork and exec. */
void gw_tracing_enter_job(const gw_tracing *tracing);

/* Readable when there is something to pump; -1 for never. */
int gw_tracing_fd(const gw_tracing *tracing);
void gw_tracing_pump(gw_tracing *tracing, gw_bytes *notes);

/* Takes what is left, and frees `tracing`. */
void gw_tracing_finish(gw_tracing *tracing, gw_bytes *notes);

#endif
