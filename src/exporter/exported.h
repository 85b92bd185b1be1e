/* What is exported. */
#ifndef GW_EXPORTED_H
#define GW_EXPORTED_H

#include "exporter/ledger.h"

#define GW_BYTES_PER_MIB 1048576.0

typedef struct {
    const gw_exporter_options *options;
    const gw_cards *cards;
    const gw_ledger *ledger;
    const gw_causes *node_findings;
    const char *driver_version;
    bool current; /* the jobs are as of a recent tick */
} gw_exported;

void gw_expose_gpus(const gw_exported *state, gw_exposition *out);
void gw_expose_jobs(const gw_exported *state, gw_exposition *out);

/* Adds `gpu`, `UUID` and `GPU_I_ID`. */
void gw_label_gpu(gw_labels *labels, const gw_gpu_names *names);

#endif
