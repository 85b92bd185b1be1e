/* What `doctor` learns of a node. An empty string or a zero version is unknown. */
#ifndef GW_DOCTOR_FACTS_H
#define GW_DOCTOR_FACTS_H

#include "model/timeline.h"

typedef struct {
    char release[128];
    char loaded[32];    /* the loaded module's version */
    bool is_loaded;     /* also without a version, as when loading it failed halfway */
    bool modules_known; /* /lib/modules describes this kernel, which in a container it does not */
    char disk_path[512], on_disk[32];
    char built_for[128];    /* another kernel that has the module */
    char unbuilt_next[128]; /* the newest kernel, if it is not this one and lacks the module */
    char dkms[32];          /* the version whose source DKMS has */
    bool has_headers, nouveau, secure_boot;
    bool pci_known;
    int pci_gpus, passed_through; /* the second are bound to vfio-pci */
} gw_kernel_facts;

/* Each is 0, or the errno for reading and writing the file. EPERM comes from a device cgroup. */
typedef struct {
    int control, uvm;
    int gpu_files, gpu_files_open, gpu_error;
    char group[64]; /* of the first file that is refused */
    bool container, wsl;
} gw_device_facts;

typedef enum {
    GW_PROBE_ABSENT, /* the loader does not find the library */
    GW_PROBE_BLOCKED,
    GW_PROBE_CRASHED,
    GW_PROBE_ANSWERED,
} gw_probe_state;

/* One of the driver's two libraries, as the loader finds it. */
typedef struct {
    gw_probe_state state;
    char path[512], version[32]; /* the version is the suffix of the real file's name */
    bool in_stubs;
    int cuda_version; /* the newest that the driver runs: 12040 is 12.4 */
    int status;       /* of cuInit */
    char status_name[64];
    bool not_persistent[GW_MAX_GPUS]; /* by index */
} gw_library_facts;

typedef struct {
    int cuda_version;
    bool in_use;     /* the environment names it, where others merely lie on the disk */
    bool is_default; /* the node's own toolkit, which says little about what a job runs */
    bool is_toolkit;
    char what[64], path[400];
} gw_cuda_need;

typedef struct {
    char name[128], version[64];
    bool held; /* or pinned, locked or excluded */
} gw_package;

typedef enum {
    GW_UPGRADES_OFF,
    GW_UPGRADES_SPARE_DRIVER,
    GW_UPGRADES_ON,
} gw_upgrades;

enum {
    GW_MAX_CUDA_NEEDS = 8,
    GW_MAX_PACKAGES = 128
};

typedef struct {
    const char *manager; /* "apt", "dnf", or NULL if there is no database that we can read */
    gw_package items[GW_MAX_PACKAGES]; /* the driver's, in order of name */
    size_t count;
    gw_upgrades upgrades;
} gw_package_facts;

typedef struct {
    gw_kernel_facts kernel;
    gw_device_facts devices;
    gw_library_facts nvml, cuda;
    char unfound_library[512]; /* a folder that has NVML, where the loader does not look */
    char stubs_on_path[512];   /* a folder of stubs in LD_LIBRARY_PATH */
    gw_cuda_need needs[GW_MAX_CUDA_NEEDS];
    size_t need_count;
    gw_package_facts packages;
} gw_node_facts;

/* These read the files under `root`, which is "" for this node's own. They change nothing. */
void gw_read_kernel(const char *root, gw_kernel_facts *kernel);
void gw_read_devices(const char *root, gw_device_facts *devices);
void gw_read_library_folders(const char *root, gw_node_facts *facts);
void gw_read_cuda_needs(const char *root, gw_node_facts *facts);
bool gw_read_apt(const char *root, gw_package_facts *packages);
void gw_read_apt_pins(const char *root, gw_package_facts *packages); /* marks those held */
bool gw_read_dnf(const char *root, gw_package_facts *packages);

/* Adds a package if it is a part of the driver, and not of the CUDA or container toolkits. */
void gw_add_driver_package(gw_package_facts *packages, const char *name, const char *version,
                           bool held);
size_t gw_count_unheld(const gw_package_facts *packages);

/* The command that holds those that are not held, or NULL. The caller frees it. */
char *gw_hold_command(const gw_package_facts *packages);

#endif
