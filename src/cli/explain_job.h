/* gpuwhy explain --prometheus URL --job ID */
#ifndef GW_EXPLAIN_JOB_H
#define GW_EXPLAIN_JOB_H

#include "cli/server.h"
#include "import/import.h"
#include "prometheus/job.h"

typedef struct {
    gw_server_choice server;
    const char *id;
    gw_stored_job job;
    bool partial; /* the server warned of its answers */
} gw_job_request;

/* Fills the timeline, and returns its diagnosis, which the caller frees before the request's job.
 * NULL, after a message. It has `output` add the job's keys to the JSON. */
gw_diagnosis *gw_explain_job(gw_job_request *asked, const gw_import_options *options,
                             gw_output *output, gw_timeline *timeline);

#endif
