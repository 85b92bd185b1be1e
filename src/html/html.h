/* Reports as one self-contained page. */
#ifndef GW_HTML_H
#define GW_HTML_H

#include "diagnose/compare.h"

#include <stdio.h>

/* `report` is the same report as JSON, with the keys that its command adds. `comparison` may be
 * NULL. False without memory. */
bool gw_html_report(const gw_diagnosis *diagnosis, const gw_comparison *comparison,
                    const json_t *report, FILE *out);

#endif
