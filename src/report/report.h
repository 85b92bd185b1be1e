/* A diagnosis as text for people and as JSON for programs. */
#ifndef GW_REPORT_H
#define GW_REPORT_H

#include "diagnose/compare.h"
#include "report/page.h"

void gw_report_text(const gw_diagnosis *diagnosis, gw_page *page);

/* In these two, `only` picks the GPUs to show; NULL shows all. */
void gw_report_which(const gw_diagnosis *diagnosis, const gw_positions *only, gw_page *page);
/* A new reference, or NULL without memory. docs/json.md describes it. */
json_t *gw_report_json(const gw_diagnosis *diagnosis, const gw_positions *only);

/* The parts that text reports share. `in_full` adds the names that a run's report leaves out. */
void gw_report_verdict(const gw_diagnosis *diagnosis, gw_page *page);
void gw_report_names(const gw_diagnosis *diagnosis, size_t position, bool in_full, gw_page *page);
void gw_report_findings(const gw_diagnosis *diagnosis, gw_page *page);

void gw_report_comparison(const gw_comparison *comparison, gw_page *page);
/* The later run's report, with the comparison and the earlier run's. */
json_t *gw_report_comparison_json(const gw_comparison *comparison);

/* A merged job with too many GPUs to list gets a summary, and only these few are shown in full. */
bool gw_report_is_large(const gw_diagnosis *diagnosis);
void gw_report_team(const gw_diagnosis *diagnosis, gw_page *page);
void gw_report_pick_gpus(const gw_diagnosis *diagnosis, gw_positions *shown);

/* The rank of the task that works on a GPU, or that a process is of; or GW_NO_RANK. */
int gw_rank_of_gpu(const gw_diagnosis *diagnosis, size_t position);
int gw_rank_of_process(const gw_timeline *timeline, const gw_process *process);

/* Add the keys about tasks to a report, and to one of its findings. */
void gw_report_team_json(const gw_diagnosis *diagnosis, json_t *report);
void gw_report_places_json(const gw_diagnosis *diagnosis, const gw_finding *finding, json_t *entry);

void gw_report_host(const gw_diagnosis *diagnosis, gw_page *page);
void gw_report_stacks(const gw_diagnosis *diagnosis, gw_page *page);
json_t *gw_report_host_json(const gw_host *host);
json_t *gw_report_stacks_json(const gw_stacks *stacks);

/* To three decimals; null unless `known`. */
json_t *gw_json_number(bool known, double value);

/* What a trace says of one GPU: lines under its figures, and keys of its JSON entry. */
void gw_report_trace(const gw_diagnosis *diagnosis, size_t position, gw_page *page);
void gw_report_trace_json(const gw_diagnosis *diagnosis, size_t position, json_t *entry);

/* What a reader should know beside the findings. Calls `take` with each sentence. */
void gw_report_notes(const gw_diagnosis *diagnosis, void (*take)(void *, const char *),
                     void *context);

#endif
