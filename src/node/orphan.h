/* Memory that no job will give back. Pure. */
#ifndef GW_ORPHAN_H
#define GW_ORPHAN_H

#include "node/survey.h"

/* Is more of a GPU's memory unlisted than the driver takes for itself? */
bool gw_has_unlisted_memory(const gw_node *node, size_t position);

/* Does the rule need a survey? Otherwise an empty one will do. */
bool gw_orphan_needs_survey(const gw_node *node);

/* Answers as a rule does: see diagnose/rule.h. */
const char *gw_rule_orphan(const gw_node *node, const gw_survey *survey,
                           const gw_diagnosis *diagnosis, gw_finding *finding);

#endif
