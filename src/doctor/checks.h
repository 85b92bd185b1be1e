/* What a check of `doctor` is. A new one is a function and a row in judge.c. All are pure. */
#ifndef GW_DOCTOR_CHECKS_H
#define GW_DOCTOR_CHECKS_H

#include "diagnose/rule.h"
#include "doctor/doctor.h"

/* Says yes by writing the finding's summary. The finding starts with its row's severity. */
typedef void gw_check(const gw_node_facts *facts, const gw_timeline *timeline, gw_finding *finding);

/* Why the driver does not work. */
gw_check gw_check_stub, gw_check_versions, gw_check_device_files, gw_check_module, gw_check_library,
    gw_check_cuda_library, gw_check_cuda_start;

/* Whether it suits the environment, and will go on working. */
gw_check gw_check_cuda_needs, gw_check_next_module, gw_check_next_kernel, gw_check_persistence,
    gw_check_holds;

void gw_advise(gw_finding *finding, const char *format, ...) GW_PRINTF(2, 3);

/* The command that installs a kernel's headers and builds the module for it. */
void gw_advise_building(const gw_node_facts *facts, const char *release, gw_finding *finding);

/* Does it need a newer driver than there is? From CUDA 11 on, only the major version counts. */
bool gw_is_too_new(const gw_node_facts *facts, const gw_cuda_need *need);

#endif
