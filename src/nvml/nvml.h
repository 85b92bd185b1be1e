/* NVML, opened at run time. Any call here can block for good or crash on a sick node, so it
 * belongs in a process that can be abandoned. */
#ifndef GW_NVML_H
#define GW_NVML_H

#include "model/timeline.h"
#include "nvml/abi.h"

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
} gw_nvml;

#define GW_NVML_CALL(nvml, symbol, ...)                                                            \
    ((nvml)->symbol ? (nvml)->symbol(__VA_ARGS__) : GW_NVML_ERROR_FUNCTION_NOT_FOUND)

/* Says in `driver` how it went. The library stays loaded until the process ends. */
void gw_nvml_open(gw_nvml *nvml, gw_driver *driver);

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

enum {
    GW_NVML_MAX_FINER = 128 /* the driver keeps 72 samples */
};

/* What is kept between the readings of a watch. */
typedef struct {
    bool begun;
    gw_nvml_event_set events; /* NULL without Xid events */
    gw_nvml_gpm_request *gpm; /* NULL without GPM */
    double gpm_s, read_s;
    bool has_gpm_sample, no_buffer;
    double util_pct, uneven_until_s, next_buffer_s;
    unsigned long long newest_sample_us;
    /* Utilisation since the reading before, in equal parts, oldest first. */
    double finer_pct[GW_NVML_MAX_FINER];
    size_t finer_count;
} gw_nvml_watch;

/* A GPU or MIG instance, with what is kept between readings. One thread at a time. */
typedef struct {
    gw_nvml_device handle;
    gw_gpu_names names;
    bool exported; /* also read what only an exporter has use for */
    gw_readings readings;
    gw_nvml_processes processes;
    unsigned long long last_sample_us;
    gw_bytes scratch;
    gw_nvml_watch watch;
} gw_nvml_gpu;

/* The GPU at an index, followed by its MIG instances. Returns how many; 0 without memory. */
size_t gw_nvml_discover(const gw_nvml *nvml, gw_smi_index index, gw_nvml_gpu **gpus);

/* Refreshes `readings` and `processes`. The graphics and MPS lists can take milliseconds under
 * a lock that the job needs, so they and the power limit are refreshed only if `thorough`. */
void gw_nvml_read(const gw_nvml *nvml, gw_nvml_gpu *gpu, bool thorough);
void gw_nvml_read_processes(const gw_nvml *nvml, gw_nvml_gpu *gpu, bool thorough);

/* Adds what only a series of readings has use for: true activity, energy, clock reasons, the link,
 * Xids and finer utilisation. Call it after gw_nvml_read(). */
void gw_nvml_read_activity(const gw_nvml *nvml, gw_nvml_gpu *gpu, bool thorough);

void gw_nvml_put(gw_nvml_gpu *gpu, gw_metric metric, int status, double value);

#endif
