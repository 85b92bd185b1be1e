/* Gathers what the job's processes send into notes, which thin out as the job ages. */
#ifndef GW_TRACING_LEDGER_H
#define GW_TRACING_LEDGER_H

#include "sampler/tracing_wire.h"

/* Start with all zeros, but for `start_s`. */
typedef struct {
    double start_s, next_notes_s;
    struct gw_ledger_lane *lanes;
    size_t lane_count, lane_capacity;
    struct gw_ledger_gpu *gpus;
    size_t gpu_count, gpu_capacity;
    uint64_t unnoted_starts, ended;
    char library[256];
    bool stepped_aside;
} gw_ledger;

/* `size` is that of the datagram, which may be anything. */
void gw_ledger_add(gw_ledger *ledger, int pid, const gw_wire_message *message, size_t size,
                   gw_bytes *notes);
void gw_ledger_write_due(gw_ledger *ledger, double now_s, gw_bytes *notes);

/* Writes the rest, and frees the ledger. */
void gw_ledger_close(gw_ledger *ledger, gw_bytes *notes);

#endif
