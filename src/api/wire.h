/* What libgpuwhy and its agent, a child process that is the gpuwhy command, say to each other.
 *
 * The agent's arguments are GW_AGENT_PROTOCOL, the host's PID, a task (look, watch or explain), its
 * options, "--" and its PID or files. Each message on GW_HELPER_FD is a header and `size` bytes. */
#ifndef GW_API_WIRE_H
#define GW_API_WIRE_H

#include "gpuwhy.h"

#include <stdint.h>

/* An upgrade can replace the command under a running host. Raise this with any change below. The
 * header and a GW_SAYS_FAILED keep their layout for good, so that the agent can refuse. */
#define GW_AGENT_PROTOCOL "1"

typedef enum {
    GW_SAYS_FAILED, /* a gpuwhy_error */
    GW_SAYS_REPORT,
    GW_SAYS_STARTED,
    GW_SAYS_ENDED,  /* unasked, when there is no more to watch */
    GW_ASKS_REPORT, /* these two carry the host's environment, with a NUL after each variable */
    GW_ASKS_STOP,
} gw_saying;

typedef struct {
    uint32_t saying, size;
} gw_wire_header;

enum {
    GW_API_NAMES = GPUWHY_HOST + 1,
    GW_API_NUMBERINGS = GPUWHY_RANK + 1,
    GW_API_METRICS = GPUWHY_MEMORY_CLOCK_MHZ + 1,
};

/* A report is one block: a gw_wire_report, and then what its places point to.
 * A place counts bytes from the report's start; 0 is nothing. */
typedef uint32_t gw_offset;

typedef struct {
    gw_offset items; /* of places */
    uint32_t count;
} gw_wire_list;

typedef struct {
    gw_offset verdict, text, json, markdown, html;
    gw_wire_list gpus, my_gpus, findings;
    uint32_t order_guessed;
} gw_wire_report;

typedef struct {
    double mean, peak;
    uint64_t reason;
} gw_wire_reading;

/* With its own place, each finds the report's start. */
struct gpuwhy_gpu {
    gw_offset place, names[GW_API_NAMES];
    int32_t numbers[GW_API_NUMBERINGS], allotted;
    gw_wire_reading readings[GW_API_METRICS];
};

struct gpuwhy_finding {
    gw_offset place, id, summary, fix;
    gw_wire_list evidence, gpus;
    double lost_gpu_s;
    uint64_t severity;
};

#endif
