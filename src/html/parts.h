/* The sections of a report's page. Each writes nothing where it has nothing to show. */
#ifndef GW_HTML_PARTS_H
#define GW_HTML_PARTS_H

#include "diagnose/compare.h"
#include "html/markup.h"

/* One report on a page. */
typedef struct {
    FILE *out;
    const gw_diagnosis *diagnosis;
    const json_t *report;
    const char *side; /* "before" or "after" in a comparison, else "" */
} gw_html_run;

static inline gw_phrase gw_html_id(const gw_html_run *run, const char *name)
{
    return gw_phrasef("%s%s%s", run->side, *run->side ? "-" : "", name);
}

static inline const char *gw_text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/* summary.c */
void gw_html_subject(const gw_html_run *run);
void gw_html_account(const gw_html_run *run);
/* The account as one bar, `width` of 1 wide. */
void gw_html_stack(const gw_html_run *run, double width);
gw_tone gw_html_tone(const gw_diagnosis *diagnosis, const char *cause);
gw_phrase gw_html_percent(double share);

/* findings.c. `at` is a position among the findings. */
gw_phrase gw_html_finding_id(const gw_html_run *run, size_t at);
void gw_html_finding_link(const gw_html_run *run, size_t at);
void gw_html_first_fix(const gw_html_run *run);
void gw_html_findings(const gw_html_run *run);
void gw_html_notes(const gw_html_run *run);
void gw_html_unchecked(const gw_html_run *run);

/* charts.c. One run, or two side by side on the same scales. False without memory. */
bool gw_html_timelines(const gw_html_run *runs, size_t count);
bool gw_html_has_timelines(const gw_diagnosis *diagnosis);

/* gpus.c */
void gw_html_gpus(const gw_html_run *run);
void gw_html_setting(const gw_html_run *run);

/* processes.c. False without memory. */
bool gw_html_processes(const gw_html_run *run);

/* profile.c */
void gw_html_kernels(const gw_html_run *run);
void gw_html_stacks(const gw_html_run *run);

/* compare.c */
bool gw_html_comparison(const gw_comparison *comparison, const json_t *report, FILE *out);

#endif
