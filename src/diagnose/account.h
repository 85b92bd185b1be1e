/* Books all of the job's GPU time to causes, and bounds what mending each could gain. */
#ifndef GW_ACCOUNT_H
#define GW_ACCOUNT_H

#include "diagnose/diagnose.h"

typedef struct {
    size_t gpus, nodes;
    size_t empty_gpus; /* allotted, and never touched */
    double length_s, busy_s, longest_s;
    double logger_only_s; /* the most that was left out of one GPU's length */
    double working_s;     /* the busy time that no finding took */
} gw_totals;

/* Call once the findings are complete. */
gw_totals gw_keep_account(gw_diagnosis *diagnosis);

#endif
