#include "html/html.h"

#include <errno.h>

bool gw_html_report(const gw_diagnosis *diagnosis, const gw_comparison *comparison,
                    const json_t *report, FILE *out)
{
    (void)diagnosis, (void)comparison, (void)report, (void)out;
    errno = ENOSYS;
    return false;
}
