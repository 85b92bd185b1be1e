/* What to tell a job's owner about a cause, where its id is all that the metrics hold. */
#ifndef GW_CAUSES_H
#define GW_CAUSES_H

#include "diagnose/diagnose.h"

enum {
    GW_FEWEST_TO_WARN = 10 /* scrapes: fewer can all fall on pauses */
};

typedef struct {
    const char *id;
    const char *headline, *fix; /* the fix fits a line */
    gw_severity at_most;
    bool is_symptom;
} gw_cause;

/* NULL for time that is no finding: working, start-up, shut-down and unexplained. An id of a later
 * version gets a row that says where to look it up. */
const gw_cause *gw_cause_of(const char *id);

/* How grave it is to lose that share of a job's time. False if it is not worth a finding. */
bool gw_cause_severity(const gw_cause *cause, double share, gw_severity *severity);

/* serve's name for time in which a GPU could not be judged: neither work nor waste. */
bool gw_is_unmeasured(const char *id);

#endif
