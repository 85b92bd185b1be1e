/* What the rules that read a trace share. */
#ifndef GW_TRACE_RULES_H
#define GW_TRACE_RULES_H

#include "diagnose/rule.h"
#include "diagnose/trace_view.h"

/* Adds a GPU to a finding that explains `lost_s` of its idle time, out of `span_s`, and books that.
 * False, and nothing is added, if earlier causes have taken most of it. */
bool gw_charge_idle(const gw_diagnosis *diagnosis, gw_finding *finding, size_t position,
                    double lost_s, double span_s);

#endif
