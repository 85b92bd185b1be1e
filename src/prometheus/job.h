/* One job's report from Prometheus: find the job, fill a timeline, and amend the diagnosis with
 * what a timeline cannot hold. */
#ifndef GW_PROMETHEUS_JOB_H
#define GW_PROMETHEUS_JOB_H

#include "prometheus/causes.h"
#include "prometheus/pace.h"

enum {
    GW_MAX_SPELLINGS = 4
};

typedef struct {
    gw_name name; /* as gw_job_name_of() gives it */
    /* The ways in which its series are labelled, each as `,hpc_job="7"`. */
    char matchers[GW_MAX_SPELLINGS][1024];
    size_t matcher_count;
    double from_s, to_s; /* from one interval before its first sample, to its last */
    double interval_s;   /* 0 if there is only one sample */
    double
        refresh_s; /* between new readings, if the exporter repeats them; set with the timeline */
    bool cut_at_start, cut_at_end;  /* by the user's choice, or by the present */
    double earlier_s;               /* when an earlier job with the same id ended; or 0 */
    gw_name namesake;               /* a pod of that name in another namespace */
    gw_name cluster, other_cluster; /* empty, unless chosen or two have a job of that id */
    size_t gpu_count;
    bool uuids_repeat;
    gw_choice hosts;

    gw_counters counters; /* serve's, if there are any */
    gw_sheet findings;
} gw_stored_job;

/* Finds the latest job of that id between two times. `job` starts as all zeros. */
bool gw_find_stored_job(gw_stored_job *job, gw_prometheus *prometheus, const char *id,
                        double from_s, double to_s);

bool gw_fill_job_timeline(gw_stored_job *job, gw_prometheus *prometheus, gw_timeline *timeline);

/* Scrapes see single moments. Call this before diagnosing, so that chance makes no stalls. */
void gw_blur_timeline(gw_timeline *timeline, double interval_s);

bool gw_read_job_causes(gw_stored_job *job, gw_prometheus *prometheus);

/* The GPUs were the job's throughout, which a log does not prove, and serve may know the causes.
 * The diagnosis then refers to `job`. */
void gw_amend_diagnosis(const gw_stored_job *job, gw_timeline *timeline, gw_diagnosis *diagnosis);

void gw_stored_job_free(gw_stored_job *job);

#endif
