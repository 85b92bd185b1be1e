/* Reading a report, which stays the block of bytes that the agent sent. */
#include "api/wire.h"
#include "model/metric.h"

#include <math.h>
#include <stdlib.h>

struct gpuwhy_report {
    gw_wire_report head;
};

static const void *at(const void *start, gw_offset place)
{
    return place ? (const char *)start + place : NULL;
}

static const void *item(const void *start, gw_wire_list list, size_t position)
{
    const gw_offset *places = at(start, list.items);
    return position < list.count ? at(start, places[position]) : NULL;
}

#define START_OF(part) ((const char *)(part) - (part)->place)

const char *gpuwhy_version(void)
{
    return GPUWHY_VERSION;
}

void gpuwhy_report_free(gpuwhy_report *report)
{
    free(report);
}

const char *gpuwhy_report_verdict(const gpuwhy_report *report)
{
    return at(report, report->head.verdict);
}

const char *gpuwhy_report_text(const gpuwhy_report *report)
{
    return at(report, report->head.text);
}

const char *gpuwhy_report_json(const gpuwhy_report *report)
{
    return at(report, report->head.json);
}

const char *gpuwhy_report_markdown(const gpuwhy_report *report)
{
    return at(report, report->head.markdown);
}

const char *gpuwhy_report_html(const gpuwhy_report *report)
{
    return at(report, report->head.html);
}

const gpuwhy_gpu *gpuwhy_report_my_gpu(const gpuwhy_report *report, size_t position)
{
    return item(report, report->head.my_gpus, position);
}

const gpuwhy_gpu *gpuwhy_report_gpu(const gpuwhy_report *report, size_t position)
{
    return item(report, report->head.gpus, position);
}

const gpuwhy_finding *gpuwhy_report_finding(const gpuwhy_report *report, size_t position)
{
    return item(report, report->head.findings, position);
}

int gpuwhy_report_order_guessed(const gpuwhy_report *report)
{
    return (int)report->head.order_guessed;
}

/* A program built with a later header may ask for what this version does not know. */
const char *gpuwhy_gpu_name(const gpuwhy_gpu *gpu, gpuwhy_name name)
{
    return (size_t)name < GW_API_NAMES ? at(START_OF(gpu), gpu->names[name]) : NULL;
}

int gpuwhy_gpu_number(const gpuwhy_gpu *gpu, gpuwhy_numbering numbering)
{
    return (size_t)numbering < GW_API_NUMBERINGS ? gpu->numbers[numbering] : -1;
}

int gpuwhy_gpu_allotted(const gpuwhy_gpu *gpu)
{
    return gpu->allotted;
}

static gw_wire_reading reading_of(const gpuwhy_gpu *gpu, gpuwhy_metric metric)
{
    return (size_t)metric < GW_API_METRICS ? gpu->readings[metric]
                                           : (gw_wire_reading){NAN, NAN, GPUWHY_NOT_READ};
}

gpuwhy_reason gpuwhy_gpu_reading(const gpuwhy_gpu *gpu, gpuwhy_metric metric, double *value)
{
    gw_wire_reading reading = reading_of(gpu, metric);
    *value = reading.mean;
    return (gpuwhy_reason)reading.reason;
}

gpuwhy_reason gpuwhy_gpu_peak(const gpuwhy_gpu *gpu, gpuwhy_metric metric, double *value)
{
    gw_wire_reading reading = reading_of(gpu, metric);
    *value = reading.peak;
    return (gpuwhy_reason)reading.reason;
}

_Static_assert(GPUWHY_NOT_READ - 1 == GW_NOT_READ && GPUWHY_FAILED - 1 == GW_REASON_COUNT - 1,
               "the public reasons are the model's, plus one");

const char *gpuwhy_reason_text(gpuwhy_reason reason)
{
    if (reason == GPUWHY_KNOWN)
        return "known";
    return gw_reason_text((size_t)reason <= GPUWHY_FAILED ? (gw_reason)(reason - 1) : GW_NOT_READ);
}

const char *gpuwhy_finding_id(const gpuwhy_finding *finding)
{
    return at(START_OF(finding), finding->id);
}

gpuwhy_severity gpuwhy_finding_severity(const gpuwhy_finding *finding)
{
    return (gpuwhy_severity)finding->severity;
}

const char *gpuwhy_finding_summary(const gpuwhy_finding *finding)
{
    return at(START_OF(finding), finding->summary);
}

const char *gpuwhy_finding_fix(const gpuwhy_finding *finding)
{
    return at(START_OF(finding), finding->fix);
}

double gpuwhy_finding_lost_gpu_s(const gpuwhy_finding *finding)
{
    return finding->lost_gpu_s;
}

const char *gpuwhy_finding_evidence(const gpuwhy_finding *finding, size_t position)
{
    return item(START_OF(finding), finding->evidence, position);
}

const gpuwhy_gpu *gpuwhy_finding_gpu(const gpuwhy_finding *finding, size_t position)
{
    return item(START_OF(finding), finding->gpus, position);
}
