/* A node as its file describes it. It holds no pointers, because processes share it. */
#ifndef SIM_NODE_H
#define SIM_NODE_H

#include "nvml/api.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    SIM_MAX_GPUS = 32,
    SIM_MAX_INSTANCES = 7,
    SIM_MAX_DEVICES = SIM_MAX_GPUS * (1 + SIM_MAX_INSTANCES),
    SIM_MAX_FAULTS = 8,
    SIM_MAX_XIDS = 16,
    SIM_MAX_RESIDENTS = 256,
    SIM_UUID_SIZE = 41,
};

#define SIM_MIB (UINT64_C(1) << 20)
#define SIM_NS_PER_S 1e9

enum sim_pids {
    SIM_PIDS_OWN,
    SIM_PIDS_HOST,
    SIM_PIDS_OMITTED,
    SIM_PIDS_MPS,
    SIM_PIDS_MPS_SERVER,
};

/* In the order of the detail list's `kind`. */
enum sim_kind {
    SIM_COMPUTE,
    SIM_GRAPHICS,
    SIM_MPS,
};

enum sim_action {
    SIM_BLOCK,
    SIM_CRASH,
    SIM_FAIL,
    SIM_GARBAGE,
};

struct sim_fault {
    bool calls[CALL_COUNT];
    unsigned action; /* enum sim_action */
    unsigned code;
    double after_s, for_s;
};

struct sim_faults {
    unsigned count;
    struct sim_fault list[SIM_MAX_FAULTS];
};

struct sim_throttle {
    unsigned reasons, sm_clock_mhz;
    double after_s, for_s;
};

struct sim_link {
    unsigned generation, width;
};

struct sim_xid {
    unsigned code;
    double after_s;
};

/* What a board and its MIG instances have in common. */
struct sim_gpu {
    unsigned pci_domain, pci_bus, pci_device, minor;
    unsigned cc_major, cc_minor;
    unsigned sm_clock_mhz, memory_clock_mhz, context_mib;
    double power_idle_w, power_context_w, power_limit_w;
    struct sim_throttle throttle;
    struct sim_link best_link, link; /* the second is what it reaches under load */
    unsigned pcie_replays, encoder_percent, decoder_percent;
    bool memory_sensor;
    unsigned xid_count;
    struct sim_xid xids[SIM_MAX_XIDS]; /* in order of time */
    bool accessible, persistent, mig_enabled, process_memory, garbage_samples;
    char device_file[256];
    double lost_after_s, lost_for_s;
    unsigned lost_code;
    bool unsupported[CALL_COUNT];
    struct sim_faults faults;
    unsigned device; /* the whole GPU, in sim_node.devices; its instances follow it */
    unsigned instance_count;
};

/* Something that has memory and runs kernels: a whole GPU or a MIG instance. */
struct sim_device {
    unsigned gpu;
    bool is_instance;
    char name[96], uuid[SIM_UUID_SIZE];
    unsigned memory_mib, reserved_mib, sms;
    unsigned gi, ci, slices;
};

/* A process that exists only in the node file, such as another user's job or a display server. */
struct sim_resident {
    unsigned device, pid, memory_mib, util_percent;
    unsigned kind; /* enum sim_kind */
};

struct sim_node {
    char driver[32];
    unsigned driver_branch, cuda_version;
    bool wide_v3_entries;
    unsigned window_ms, init_error;
    double init_s;
    double reload_after_s, reload_for_s;
    unsigned cost_us[CALL_COUNT]; /* spent under the driver's lock */
    bool has_costs;
    unsigned pids; /* enum sim_pids */
    unsigned pid_offset, mps_server_pid;
    bool missing[CALL_COUNT];
    struct sim_faults faults;
    unsigned gpu_count, device_count, resident_count;
    struct sim_gpu gpus[SIM_MAX_GPUS]; /* in PCI order */
    struct sim_device devices[SIM_MAX_DEVICES];
    struct sim_resident residents[SIM_MAX_RESIDENTS];
};

#endif
