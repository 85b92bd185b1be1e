/* Is the driver healthy, and will it stay so? It works when NVML does not, and changes nothing. */
#ifndef GW_DOCTOR_H
#define GW_DOCTOR_H

#include "diagnose/diagnose.h"
#include "doctor/facts.h"
#include "report/page.h"

typedef struct {
    const char *helper_program;
    const char *root;       /* "" for this node's own files */
    double wait_s;          /* for the driver to start */
    void (*on_delay)(void); /* called once, if that takes long; may be NULL */
} gw_doctor_options;

/* Fills both, which start empty. A driver's failure is one of the facts. */
bool gw_doctor_examine(const gw_doctor_options *options, gw_node_facts *facts,
                       gw_timeline *timeline, gw_error *error);

/* Pure. The caller frees the result, which is NULL without memory. */
gw_diagnosis *gw_doctor_diagnose(const gw_node_facts *facts, gw_timeline *timeline);

/* For a gw_output whose context is the facts. */
void gw_doctor_write_text(const gw_diagnosis *diagnosis, gw_page *page, const void *context);
void gw_doctor_add_json(const gw_diagnosis *diagnosis, json_t *report, const void *context);

/* "12.4" of 12040. */
gw_phrase gw_cuda_version_text(int version);

/* The newest CUDA that runs here, or 0. libcuda's answer comes first: it may be a newer one that
 * is made for older drivers. */
int gw_runnable_cuda(const gw_node_facts *facts);

#endif
