#include "diagnose/rule.h"

const char *gw_rule_transfer_bound(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    (void)diagnosis, (void)finding;
    return NULL;
}
const char *gw_rule_sync_bound(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    (void)diagnosis, (void)finding;
    return NULL;
}
const char *gw_rule_launch_bound(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    (void)diagnosis, (void)finding;
    return NULL;
}
bool gw_decide_from_trace(const gw_diagnosis *diagnosis, gw_finding *finding, const char **reason)
{
    (void)diagnosis, (void)finding, (void)reason;
    return false;
}
