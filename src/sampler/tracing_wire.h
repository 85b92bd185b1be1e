/* The datagrams that the trace library sends to gpuwhy. Both come from one build, so these are
 * plain structs. Each holds what is new since the last, so a process can die at any point. */
#ifndef GW_TRACING_WIRE_H
#define GW_TRACING_WIRE_H

#include "model/trace_sweep.h"

#define GW_TRACE_LIBRARY "libgpuwhy-trace.so"
/* The name of gpuwhy's socket, in the abstract namespace. */
#define GW_TRACE_VARIABLE "GPUWHY_TRACE_SOCKET"

enum {
    GW_WIRE_VERSION = 2,
    GW_WIRE_SPELLS = 512,
    GW_WIRE_TEXT_BYTES = 32 << 10,
    GW_WIRE_GRAIN_NS = 1000000, /* how finely two processes' kernels are laid over each other */
};

typedef enum {
    GW_WIRE_STARTED, /* text: the libcupti in use */
    GW_WIRE_ASIDE,   /* text: why this process is not traced from here on */
    GW_WIRE_ENDED,
    GW_WIRE_SUMS,
    GW_WIRE_KERNELS, /* text: a gw_kernel_totals and a name with its NUL, again and again */
} gw_wire_kind;

/* Kernels ran for `busy_ns` of this stretch. */
typedef struct {
    int64_t from_ns, to_ns, busy_ns;
} gw_spell;

/* Times are on CLOCK_MONOTONIC. */
typedef struct {
    int64_t from_ns, to_ns;
    uint64_t dropped_records;
    gw_trace_sums sums;
    gw_spell spells[GW_WIRE_SPELLS]; /* sent only as far as they are filled */
} gw_wire_sums;

typedef struct {
    uint32_t version, kind;
    int32_t ordinal, sm_count; /* these and the UUID are for sums and kernels */
    uint8_t uuid[16];
    union {
        gw_wire_sums work;
        char text[GW_WIRE_TEXT_BYTES];
    };
} gw_wire_message;

#endif
