/* NVML, opened at run time. Any call here can block for good or crash on a sick node, so it
 * belongs in a process that can be abandoned. */
#ifndef GW_NVML_H
#define GW_NVML_H

#include "model/timeline.h"
#include "nvml/abi.h"
#include "nvml/pace.h"

typedef enum {
    GW_LIST_COMPUTE,
    GW_LIST_GRAPHICS,
    GW_LIST_MPS,
    GW_LIST_COUNT
} gw_nvml_list;

/* A missing function is NULL. Read-only once opened, so threads may share it. */
typedef struct {
// NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator
#define GW_MEMBER(symbol, parameters) int(*symbol) parameters;
    GW_NVML_FUNCTIONS(GW_MEMBER)
#undef GW_MEMBER
    struct {
        gw_nvml_list_fn call;
        size_t entry_bytes;
    } lists[GW_LIST_COUNT];
    unsigned device_count;
    void *library;
} gw_nvml;

#define GW_NVML_CALL(nvml, symbol, ...)                                                            \
    ((nvml)->symbol ? (nvml)->symbol(__VA_ARGS__) : GW_NVML_ERROR_FUNCTION_NOT_FOUND)

/* Says in `driver` how it went. */
void gw_nvml_open(gw_nvml *nvml, gw_driver *driver);

/* Only needed in order to open it again. No other thread may be in the driver. */
void gw_nvml_close(gw_nvml *nvml);

gw_reason gw_nvml_reason(int status);

typedef struct {
    int pid;
    gw_nvml_list list;
    gw_readings readings;
} gw_nvml_process;

typedef struct {
    gw_nvml_process *items;
    size_t count, capacity;
} gw_nvml_processes;

typedef enum {
    GW_READ_NOTHING,
    GW_READ_HOLDERS,  /* who is on it, with its memory and utilisation */
    GW_READ_STATE,    /* and its power, clocks and temperature */
    GW_READ_ACTIVITY, /* and what only a series of readings has use for */
} gw_nvml_depth;

/* What a reading is wanted for. */
typedef struct {
    gw_nvml_depth depth;
    double at_s, step_s; /* by gw_now_s(), and until the next reading */
    bool shares;         /* each process's utilisation has a use */
    bool contested;      /* and is needed all the time, to tell one job's work from another's */
    bool slow_lists;     /* the job may show only in the graphics or MPS list */
    bool live;           /* it is shown as it comes, so slow-moving values are read each time too */
    bool exported;       /* also GW_ENCODER_PCT and the metrics after it */
    bool last;
} gw_nvml_plan;

enum {
    GW_NVML_MAX_FINER = 72
};

/* Utilisation since the reading before, in equal parts, oldest first. */
typedef struct {
    double pct[GW_NVML_MAX_FINER];
    size_t count;
    /* The step that is under way. */
    double peek_s; /* when gw_nvml_peek() is due; 0 for never */
    double part_s;
    size_t parts, peeked;
    double util_pct, uneven_since_s, uneven_until_s;
    gw_pace trial;
} gw_nvml_finer;

/* What is kept between the readings of a watch. */
typedef struct {
    bool begun, was_loaded, has_max_clock;
    gw_nvml_event_set events; /* NULL without Xid events */
    gw_nvml_gpm_request *gpm; /* NULL without GPM */
    double begun_s, gpm_s;
    bool has_gpm_sample;
    gw_pace dram, energy, link;
} gw_nvml_watch;

/* A GPU or MIG instance, with what is kept between readings. One thread at a time. */
typedef struct {
    gw_nvml_device handle;
    gw_gpu_names names;
    gw_readings readings;
    gw_nvml_processes processes;
    gw_reason gone; /* its handle is void, because the driver was closed */
    bool failing; /* the last reading met only errors, such as a new start of the driver may end */
    bool garbled; /* the last reading had impossible values */
    unsigned long long last_sample_us;
    gw_bytes scratch;
    gw_pace lists, shares, slow_state;
    gw_nvml_finer finer;
    gw_nvml_watch watch;
} gw_nvml_gpu;

/* The GPU at an index, followed by its MIG instances. Returns how many; 0 without memory. */
size_t gw_nvml_discover(const gw_nvml *nvml, gw_smi_index index, gw_nvml_gpu **gpus);

/* Refreshes `readings`, `processes` and `finer`. */
void gw_nvml_read(const gw_nvml *nvml, gw_nvml_gpu *gpu, const gw_nvml_plan *plan);

/* A look at utilisation between two readings. Call it at `finer.peek_s`. */
void gw_nvml_peek(const gw_nvml *nvml, gw_nvml_gpu *gpu);

/* Gives back what the driver holds for this GPU, which is then `gone` until it has a new handle. */
void gw_nvml_release(const gw_nvml *nvml, gw_nvml_gpu *gpu);

/* The parts of gw_nvml_read(). Without `slow_lists`, the graphics and MPS processes of the last
 * reading stand. */
void gw_nvml_read_processes(const gw_nvml *nvml, gw_nvml_gpu *gpu, bool slow_lists);
void gw_nvml_read_holders(const gw_nvml *nvml, gw_nvml_gpu *gpu, const gw_nvml_plan *plan);
void gw_nvml_read_activity(const gw_nvml *nvml, gw_nvml_gpu *gpu, const gw_nvml_plan *plan);
void gw_nvml_divide_step(gw_nvml_gpu *gpu, const gw_nvml_plan *plan);

void gw_nvml_put(gw_nvml_gpu *gpu, gw_metric metric, int status, double value);

#endif
