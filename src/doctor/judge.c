/* From a node's facts to findings. */
#include "doctor/checks.h"

#include <stdarg.h>
#include <string.h>

/* Of the causes only the first that fits is reported: the later ones would be its symptoms. */
static const struct {
    const char *id;
    gw_severity severity;
    bool is_cause;
    gw_check *check;
} CHECKS[] = {
    {"driver-missing", GW_ERROR, true, gw_check_stub},
    {"driver-mismatch", GW_ERROR, true, gw_check_versions},
    {"driver-missing", GW_ERROR, true, gw_check_module},
    {"driver-missing", GW_ERROR, true, gw_check_cuda_library},
    {"device-denied", GW_ERROR, true, gw_check_device_files},
    {"driver-missing", GW_ERROR, true, gw_check_library},
    {"gpu-error", GW_ERROR, true, gw_check_cuda_start},
    {"driver-too-old", GW_ERROR, false, gw_check_cuda_needs},
    {"driver-mismatch", GW_WARNING, false, gw_check_next_module},
    {"driver-unbuilt", GW_WARNING, false, gw_check_next_kernel},
    {"persistence-off", GW_INFO, false, gw_check_persistence},
    {"driver-unheld", GW_INFO, false, gw_check_holds},
};

void gw_advise(gw_finding *finding, const char *format, ...)
{
    char text[sizeof finding->fix];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    GW_APPENDF(finding->fix, "%s%s", finding->fix[0] ? " " : "", text);
}

gw_phrase gw_cuda_version_text(int version)
{
    return gw_phrasef("%d.%d", version / 1000, version % 1000 / 10);
}

int gw_runnable_cuda(const gw_node_facts *facts)
{
    bool started = facts->cuda.state == GW_PROBE_ANSWERED && !facts->cuda.status;
    int version = started && facts->cuda.cuda_version > 0 ? facts->cuda.cuda_version
                                                          : facts->nvml.cuda_version;
    return GW_MAX(version, 0);
}

/* One look also judges this shell's variables, which are not the node's health. And what it says of
 * the driver as a whole gives way to a cause. */
static void keep_node_findings(gw_diagnosis *diagnosis, bool has_cause)
{
    const gw_timeline *timeline = diagnosis->timeline;
    size_t kept = 0;
    for (size_t i = 0; i < diagnosis->finding_count; i++) {
        const char *id = diagnosis->findings[i].id;
        bool failing = strcmp(id, "gpu-error") == 0;
        bool of_driver = failing || gw_starts_with(id, "driver-") || !strcmp(id, "device-denied") ||
                         (!timeline->gpu_count && strcmp(id, "no-gpu-visible") == 0);
        if ((of_driver && !has_cause) || (failing && timeline->gpu_count))
            diagnosis->findings[kept++] = diagnosis->findings[i];
    }
    diagnosis->finding_count = kept;
    diagnosis->unchecked_count = 0;
}

static bool has_id(const gw_diagnosis *diagnosis, const char *id)
{
    for (size_t i = 0; i < diagnosis->finding_count; i++)
        if (strcmp(diagnosis->findings[i].id, id) == 0)
            return true;
    return false;
}

static bool apply(size_t row, const gw_node_facts *facts, const gw_timeline *timeline,
                  gw_finding *finding)
{
    *finding = (gw_finding){.id = CHECKS[row].id, .headline = "", .severity = CHECKS[row].severity};
    CHECKS[row].check(facts, timeline, finding);
    return finding->summary[0];
}

static void leave_unchecked(gw_diagnosis *diagnosis, const char *id, const char *reason)
{
    gw_unchecked *entry = &diagnosis->unchecked[diagnosis->unchecked_count++];
    *entry = (gw_unchecked){.id = id};
    GW_COPY(entry->reason, reason);
}

static void note_doubts(const gw_node_facts *facts, gw_timeline *timeline, gw_diagnosis *diagnosis)
{
    int runnable = gw_runnable_cuda(facts);
    if (facts->need_count && !runnable)
        leave_unchecked(diagnosis, "driver-too-old", "the driver does not say which CUDA it runs");
    if (!facts->packages.count && (facts->kernel.is_loaded || timeline->gpu_count))
        leave_unchecked(diagnosis, "driver-unheld",
                        facts->devices.container ? "a container does not show the host's packages"
                                                 : "the driver is not from apt or dnf");
    for (const gw_cuda_need *need = facts->needs; need < facts->needs + facts->need_count; need++)
        if (runnable && need->cuda_version > runnable && !gw_is_too_new(facts, need))
            gw_timeline_remark(timeline,
                               "CUDA %s, for %s, is newer than the driver's %s. That works, except "
                               "for kernels that come as PTX alone.",
                               gw_cuda_version_text(need->cuda_version).text, need->what,
                               gw_cuda_version_text(runnable).text);
    if (facts->stubs_on_path[0] && !facts->nvml.in_stubs && !facts->cuda.in_stubs)
        gw_timeline_remark(timeline,
                           "LD_LIBRARY_PATH has %.200s. A program that loads libcuda.so or "
                           "libnvidia-ml.so without the .1 may get a stub from there.",
                           facts->stubs_on_path);
}

static void word_verdict(gw_diagnosis *diagnosis)
{
    const gw_timeline *timeline = diagnosis->timeline;
    const gw_finding *first = diagnosis->findings;
    int count = timeline->driver.gpu_count;
    if (diagnosis->finding_count && first->severity > GW_INFO)
        snprintf(diagnosis->verdict, sizeof diagnosis->verdict, "%s.", first->summary);
    else
        snprintf(diagnosis->verdict, sizeof diagnosis->verdict, "driver %s works, with %d GPU%s.%s",
                 timeline->driver.version, count, gw_plural(count),
                 diagnosis->finding_count ? "" : " No problem found.");
}

gw_diagnosis *gw_doctor_diagnose(const gw_node_facts *facts, gw_timeline *timeline)
{
    gw_diagnosis *diagnosis = gw_diagnose(timeline);
    if (!diagnosis)
        return NULL;
    gw_finding finding;
    bool has_cause = false;
    for (size_t row = 0; CHECKS[row].is_cause && !has_cause; row++)
        has_cause = apply(row, facts, timeline, &finding);
    keep_node_findings(diagnosis, has_cause);
    if (has_cause && !has_id(diagnosis, finding.id))
        gw_add_finding(diagnosis, &finding);
    for (size_t row = 0; row < GW_COUNT(CHECKS); row++)
        if (!CHECKS[row].is_cause && !has_id(diagnosis, CHECKS[row].id) &&
            apply(row, facts, timeline, &finding))
            gw_add_finding(diagnosis, &finding);
    note_doubts(facts, timeline, diagnosis);
    word_verdict(diagnosis);
    return diagnosis;
}
