/* nvidia-smi's command line. Pure. */
#ifndef GW_SMI_REQUEST_H
#define GW_SMI_REQUEST_H

#include "smi/fields.h"

/* nvidia-smi's exit codes. Most other failures exit with NVML's own code. */
enum {
    GW_SMI_BAD_ARGUMENT = 2,
    GW_SMI_NO_DEVICE = 6,
    GW_SMI_NO_DRIVER = 9,
    GW_SMI_OTHER_ERROR = 255,
};

typedef enum {
    GW_SMI_TABLE,
    GW_SMI_LIST,
    GW_SMI_REPORT,
    GW_SMI_GPUS,
    GW_SMI_APPS,
    GW_SMI_CLOCKS,
    GW_SMI_LOCK,
    GW_SMI_RESET,
    GW_SMI_VERSION,
    GW_SMI_HELP, /* from here on no driver is needed */
    GW_SMI_HELP_GPUS,
    GW_SMI_HELP_APPS,
    GW_SMI_HELP_CLOCKS,
} gw_smi_action;

/* The parts of -q that -d picks. */
enum {
    GW_SMI_WHOLE = 1 << 0, /* without -d */
    GW_SMI_MEMORY = 1 << 1,
    GW_SMI_UTILIZATION = 1 << 2,
    GW_SMI_ECC = 1 << 3,
    GW_SMI_TEMPERATURE = 1 << 4,
    GW_SMI_POWER = 1 << 5,
    GW_SMI_CLOCK = 1 << 6,
    GW_SMI_COMPUTE = 1 << 7,
    GW_SMI_PIDS = 1 << 8,
    GW_SMI_PERFORMANCE = 1 << 9,
    GW_SMI_SUPPORTED_CLOCKS = 1 << 10,
    GW_SMI_PAGE_RETIREMENT = 1 << 11,
    GW_SMI_ROW_REMAPPER = 1 << 12,
    GW_SMI_ENCODER_STATS = 1 << 13,
};

enum {
    GW_SMI_MAX_COLUMNS = 512
};

/* Its strings point into the arguments. */
typedef struct gw_smi_request {
    gw_smi_action action;
    const gw_smi_field *columns[GW_SMI_MAX_COLUMNS];
    size_t column_count;
    bool no_header, no_units;
    unsigned parts;
    const char *ids, *path; /* NULL if not given */
    int loop_ms;            /* 0: once */
    unsigned min_mhz, max_mhz;
} gw_smi_request;

/* What to print for a bad command line. */
typedef struct {
    gw_error text;           /* for stdout, as nvidia-smi words it, with its line ends */
    const char *unsupported; /* the argument, if that was the trouble */
} gw_smi_refusal;

/* `arguments` ends with NULL, and has no program name. */
bool gw_smi_parse(char *const *arguments, gw_smi_request *request, gw_smi_refusal *refusal);

/* Moves past the next item of a list with commas. False at its end. */
bool gw_smi_next_item(const char **list, gw_phrase *item);

#endif
