/* A diagnosis as text for people and as JSON for programs. */
#ifndef GW_REPORT_H
#define GW_REPORT_H

#include "diagnose/diagnose.h"
#include "report/page.h"

void gw_report_text(const gw_diagnosis *diagnosis, gw_page *page);

/* A new reference, or NULL without memory. docs/json.md describes it. */
json_t *gw_report_json(const gw_diagnosis *diagnosis);

/* What a reader should know beside the findings. Calls `take` with each sentence. */
void gw_report_notes(const gw_diagnosis *diagnosis, void (*take)(void *, const char *),
                     void *context);

#endif
