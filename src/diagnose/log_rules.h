/* The rules for evidence that only logs have. rule_log.c says when each is asked. */
#ifndef GW_LOG_RULES_H
#define GW_LOG_RULES_H

#include "diagnose/rule.h"

/* From the job's own output. */
gw_rule gw_log_out_of_memory, gw_log_driver_mismatch, gw_log_driver_missing, gw_log_gpu_lost,
    gw_log_order_mismatch;

/* From one look, or a few. */
gw_rule gw_log_idle_holding_memory, gw_log_unused_gpus, gw_log_throttled, gw_log_slow_link;

/* From where a log shows processes. */
gw_rule gw_log_stray_context, gw_log_ranks_share_gpu;

/* In these few readings, the GPU had work. */
bool gw_looks_busy(const gw_gpu *gpu);
bool gw_looks_empty(const gw_gpu *gpu);

#endif
