/* A process as the timeline remembers it. */
#ifndef GW_MODEL_PROCESS_H
#define GW_MODEL_PROCESS_H

#include "model/metric.h"
#include "model/series.h"

#include <jansson.h>

/* What a process has mapped or is. Recordings store these bits: never renumber them. */
enum {
    GW_TRAIT_MAPS_READ = 1 << 0, /* without it, a missing library proves nothing */
    GW_TRAIT_LIBCUDA = 1 << 1,
    GW_TRAIT_CUDA_RUNTIME = 1 << 2,
    GW_TRAIT_TORCH = 1 << 3,
    GW_TRAIT_TORCH_CUDA = 1 << 4,
    GW_TRAIT_TENSORFLOW = 1 << 5,
    GW_TRAIT_JAX = 1 << 6,
    GW_TRAIT_VLLM = 1 << 7,
    GW_TRAIT_DELEGATES = 1 << 8, /* docker, srun, ssh: the work runs outside the process tree */
    GW_TRAIT_PYTHON = 1 << 9,
    GW_TRAIT_FORKED = 1 << 10,  /* it has not executed a program of its own */
    GW_TRAIT_SIBLING = 1 << 11, /* not the job's, but of another task of the same launch */
    GW_TRAITS_OF_FRAMEWORKS = GW_TRAIT_TORCH | GW_TRAIT_TENSORFLOW | GW_TRAIT_JAX,
};

typedef struct {
    size_t gpu;
    gw_stat memory_mib, sm_pct;
    double from_s, to_s;
    bool is_service; /* a display or MPS server, which is nobody's job */
} gw_process_use;

typedef struct {
    int pid, parent_pid;
    int64_t start_ticks; /* tells apart two processes with one PID */
    gw_owner owner;
    unsigned traits;
    char name[32];
    char job[96];  /* the scheduler's id, or "" */
    char *command; /* may be NULL */
    json_t *env;   /* the variables that bear on GPUs; NULL if unread */
    gw_process_use *uses;
    size_t use_count, use_capacity;
    /* Totals while it was watched; negative where unknown, and valid only if `metered`. */
    bool metered;
    double cpu_s, thread_cpu_s, queued_s, read_mib, written_mib;
} gw_process;

/* Recordings store these by name. */
typedef enum {
    GW_WAIT_UNKNOWN,
    GW_WAIT_CPU,
    GW_WAIT_SLEEP,
    GW_WAIT_PIPE,
    GW_WAIT_LOCK,
    GW_WAIT_SOCKET,
    GW_WAIT_FILE_SYSTEM,
    GW_WAIT_TERMINAL,
    GW_WAIT_STOPPED,
    GW_WAIT_CHILD,
    GW_WAIT_EVENT,
    GW_WAIT_KIND_COUNT
} gw_wait_kind;

extern const char *const gw_wait_names[GW_WAIT_KIND_COUNT];

/* What a process that held an idle GPU was doing. */
typedef struct {
    int pid;
    gw_wait_kind kind;
    char text[320]; /* completes "PID 12 ...": "waits to read from a pipe" */
    double from_s, to_s, length_s;
} gw_wait;

/* A variable of an environment object, or NULL. */
const char *gw_env(const json_t *env, const char *name);

/* Adds "NAME=value" to `env` if it bears on GPUs. The rest of an environment is never kept. */
void gw_env_keep(json_t *env, const char *assignment);

/* The variables of this process that bear on GPUs. A new reference. */
json_t *gw_own_env(void);

#endif
