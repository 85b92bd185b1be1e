/* What the two halves of gw_amend_diagnosis() share. */
#ifndef GW_JOB_AMEND_H
#define GW_JOB_AMEND_H

#include "prometheus/job.h"

/* NULL if there is none. Adding or dropping a finding moves the others. */
gw_finding *gw_amend_find(gw_diagnosis *diagnosis, const char *id);
/* `finding` may be NULL. */
void gw_amend_drop(gw_diagnosis *diagnosis, gw_finding *finding);

/* A new finding with the headline and fix of an id that gw_cause_of() knows. */
gw_finding gw_amend_finding(const char *id);

/* The account's entry for a cause, added if need be. */
double *gw_amend_booked(gw_diagnosis *diagnosis, const char *cause);

/* The GPU time that the counters give a cause, or all causes for NULL. Adds the spans in which it
 * took time to `finding`, unless that is NULL. */
double gw_served_s(const gw_stored_job *job, const char *cause, gw_finding *finding);

/* The time for which serve saw the job on each of its GPUs, added up. */
double gw_watched_s(const gw_stored_job *job);

void gw_book_served(const gw_stored_job *job, gw_diagnosis *diagnosis, double served_s);
void gw_add_served_findings(const gw_stored_job *job, gw_diagnosis *diagnosis, bool booked_too);

#endif
