#include "report/report.h"

void gw_report_trace(const gw_diagnosis *diagnosis, size_t position, gw_page *page)
{
    (void)diagnosis, (void)position, (void)page;
}
void gw_report_trace_json(const gw_diagnosis *diagnosis, size_t position, json_t *entry)
{
    (void)diagnosis, (void)position;
    json_object_set_new(entry, "kernels", json_null());
    json_object_set_new(entry, "kernel_busy_s", json_null());
}
