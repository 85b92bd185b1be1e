/* A fleet's report for people. Each shows at most `most_rows` of the ranking. */
#ifndef GW_FLEET_FORMS_H
#define GW_FLEET_FORMS_H

#include "report/page.h"

#include <jansson.h>

void gw_fleet_text(const json_t *report, size_t most_rows, gw_page *page);
void gw_fleet_markdown(const json_t *report, size_t most_rows, FILE *out);
void gw_fleet_html(const json_t *report, size_t most_rows, FILE *out);

#endif
