/* JSON has shares to three places. A form that rounded those again would show 41.46% as 42%. */
#ifndef GW_SHARES_H
#define GW_SHARES_H

#include "diagnose/compare.h"

/* Puts the exact shares into the JSON report of a diagnosis, or of `comparison` if there is one. */
void gw_report_exact_shares(const gw_diagnosis *diagnosis, const gw_comparison *comparison,
                            json_t *report);

#endif
