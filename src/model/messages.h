/* What a job's own output says about its GPUs. */
#ifndef GW_MESSAGES_H
#define GW_MESSAGES_H

#include "model/gpu.h"

enum {
    GW_MAX_PLACEMENTS = 256
};

typedef enum {
    GW_SAYS_OUT_OF_MEMORY,
    GW_SAYS_ALLOCATION_FAILED, /* the allocator then tries a smaller size, and may succeed */
    GW_SAYS_SPARED_MEMORY,     /* a shortage that the framework itself calls no failure */
    GW_SAYS_DRIVER_MISMATCH,
    GW_SAYS_DRIVER_MISSING,
    GW_SAYS_GPU_LOST,
    GW_SAYS_NO_PEER_ACCESS,
    GW_MESSAGE_KIND_COUNT
} gw_message_kind;

/* The first line of a kind, and how many there were. */
typedef struct {
    uint64_t count, line;
    char file[96], text[360];
    gw_ordinal ordinal; /* as the process that wrote it counts */
    /* These are 0 if the line does not say. `cached` is reserved by the allocator, and unused. */
    double asked_mib, capacity_mib, free_mib, own_mib, cached_mib;
    double process_mib; /* PyTorch's and the rest of that process's */
    double allowed_mib; /* a cap that the program set itself */
} gw_message;

/* TensorFlow's line on the GPU behind one of its devices. */
typedef struct {
    int tensorflow, cuda;
    char name[96], pci_bus_id[32];
} gw_placement;

typedef struct {
    gw_message first[GW_MESSAGE_KIND_COUNT];
    gw_placement placements[GW_MAX_PLACEMENTS];
    size_t placement_count;
} gw_messages;

#endif
