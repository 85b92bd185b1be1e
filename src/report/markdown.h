/* A report for an issue tracker. */
#ifndef GW_MARKDOWN_H
#define GW_MARKDOWN_H

#include "report/markup.h"

#include <jansson.h>

/* `report` is the JSON report, with the keys that its command adds. */
void gw_report_markdown(const json_t *report, FILE *out);

#endif
