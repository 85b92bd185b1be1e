#include "diagnose/rule.h"

bool gw_decide_from_log(const gw_diagnosis *diagnosis, gw_finding *finding, const char **reason)
{
    (void)diagnosis, (void)finding, (void)reason;
    return false;
}
