/* The metrics that we read, and what a series' labels say in each exporter's spelling. */
#ifndef GW_LABELS_H
#define GW_LABELS_H

#include "base/text.h"

#define GW_DCGM_UTIL "DCGM_FI_DEV_GPU_UTIL"
#define GW_DCGM_ENGINE "DCGM_FI_PROF_GR_ENGINE_ACTIVE"
#define GW_DCGM_MEMORY "DCGM_FI_DEV_FB_USED"
#define GW_DCGM_POWER "DCGM_FI_DEV_POWER_USAGE"
#define GW_DCGM_ENERGY "DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION"
#define GW_DCGM_SM "DCGM_FI_PROF_SM_ACTIVE"
#define GW_SERVE_SECONDS "gpuwhy_job_gpu_seconds_total"
#define GW_SERVE_JOULES "gpuwhy_job_energy_joules_total"
#define GW_SERVE_GPUS "gpuwhy_job_gpu_info"
#define GW_SERVE_FINDING "gpuwhy_finding"

/* Returned by value. Empty if the labels do not say. */
typedef struct {
    char text[400];
} gw_name;

/* "" if there is none. */
const char *gw_text_at(const json_t *labels, const char *name);

gw_name gw_host_of(const json_t *labels);

/* The scheduler's id, a pod as "namespace/pod", or else serve's container or command. */
gw_name gw_job_name_of(const json_t *labels);

/* nvidia-smi's number for the GPU, or "". */
const char *gw_index_of(const json_t *labels);

/* The same for all series of one GPU or MIG instance, whoever exports or scrapes it. With
 * `by_host`, one UUID on two hosts is two GPUs. */
gw_name gw_gpu_of(const json_t *labels, bool by_host);

/* The same for all series that one scrape brings. */
gw_name gw_target_of(const json_t *labels);

/* The part of a whole GPU that it is: under 1 for a MIG instance. */
double gw_share_of(const json_t *labels);

#endif
