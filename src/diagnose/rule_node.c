/* A driver or GPU that does not work. */
#include "diagnose/rule.h"

/* A reading can fail once on a healthy node. And ranks that all make or drop their contexts hold
 * the driver for seconds, so silence must last, or be long if it passes. */
static const double SHORTEST_FAILURE_S = 1, SHORTEST_SILENCE_S = 3, SHORTEST_PAST_SILENCE_S = 30;

static const char *driver_finding(const gw_diagnosis *diagnosis, gw_finding *finding,
                                  gw_driver_state state, const char *summary, const char *fix)
{
    const gw_timeline *timeline = diagnosis->timeline;
    if (timeline->source != GW_SOURCE_RUN || timeline->driver.state != state)
        return NULL;
    finding->severity = GW_ERROR;
    gw_summarise(finding, "%s", summary);
    if (timeline->driver.problem[0])
        gw_evidence(finding, "%s.", timeline->driver.problem);
    GW_COPY(finding->fix, fix);
    return NULL;
}

const char *gw_rule_driver_missing(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    return driver_finding(diagnosis, finding, GW_DRIVER_MISSING,
                          "no NVIDIA driver is available here",
                          "On a cluster, run on a GPU node, not a login node. In a container, pass "
                          "the GPUs in (docker run --gpus all, apptainer --nv). Otherwise install "
                          "the driver, or load it with `sudo modprobe nvidia`.");
}

const char *gw_rule_driver_mismatch(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    return driver_finding(diagnosis, finding, GW_DRIVER_MISMATCH,
                          "the driver's library and its loaded kernel module differ in version",
                          "This usually follows a driver upgrade: reboot. If it persists, compare "
                          "/proc/driver/nvidia/version with the installed libnvidia-ml.so.* and "
                          "repair the packages.");
}

const char *gw_rule_device_denied(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    return driver_finding(diagnosis, finding, GW_DRIVER_DENIED,
                          "this process may not use the NVIDIA driver",
                          "Ask the scheduler for a GPU (--gres=gpu:1, request_gpus = 1), or check "
                          "the permissions of /dev/nvidia*.");
}

static bool is_faulty(const gw_timeline *timeline, const gw_gpu *gpu)
{
    const gw_fault *fault = &gpu->worst_fault;
    double length_s = fault->to_s - fault->from_s;
    if (fault->reason == GW_NOT_READ || fault->reason == GW_LOST || timeline->snapshot)
        return fault->reason != GW_NOT_READ;
    if (fault->reason != GW_TIMED_OUT)
        return length_s >= SHORTEST_FAILURE_S;
    return length_s >= (fault->to_s < gpu->last_s ? SHORTEST_PAST_SILENCE_S : SHORTEST_SILENCE_S);
}

/* One failed reading is enough where the job that held the GPU has failed with it. */
static const gw_fault *fault_of(const gw_timeline *timeline, const gw_gpu *gpu)
{
    if (is_faulty(timeline, gpu))
        return &gpu->worst_fault;
    bool job_failed = timeline->ending.status || timeline->ending.signal;
    return job_failed && gpu->job_held && gpu->fault.reason == GW_FAILED ? &gpu->fault : NULL;
}

static void faulty_gpus(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const gw_timeline *timeline = diagnosis->timeline;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const gw_fault *fault = fault_of(timeline, timeline->gpus[i]);
        if (!fault)
            continue;
        double length_s = fault->to_s - fault->from_s;
        bool elsewhere = timeline->source == GW_SOURCE_RUN && !timeline->snapshot &&
                         diagnosis->view.count && !diagnosis->view.ordinals[i].known &&
                         !timeline->gpus[i]->job_held && timeline->gpus[i]->names.uuid[0];
        gw_involve(diagnosis, finding, i, elsewhere ? GW_INFO : GW_ERROR, 0);
        if (elsewhere)
            gw_evidence(finding, "This job does not use %s.", gw_gpu_label(timeline, i).text);
        if (timeline->snapshot)
            gw_evidence(finding, "%s: %s.", gw_gpu_label(timeline, i).text,
                        gw_reason_text(fault->reason));
        else if (length_s <= 0)
            gw_evidence(finding, "%s, at %s: %s.", gw_gpu_label(timeline, i).text,
                        gw_time(timeline, fault->from_s).text, gw_reason_text(fault->reason));
        else
            gw_evidence(finding, "%s, from %s on and for %s: %s.", gw_gpu_label(timeline, i).text,
                        gw_time(timeline, fault->from_s).text, gw_time(timeline, length_s).text,
                        gw_reason_text(fault->reason));
        gw_add_span(finding, fault->from_s, fault->to_s);
        gw_summarise(finding, "%s could not be read", gw_subject(diagnosis, finding).text);
    }
}

/* From NVIDIA's catalogue of Xid errors. The program's own are those that its device plugin for
 * Kubernetes does not count against a GPU. */
static const struct {
    int code;
    bool by_program;
    const char *meaning;
} XIDS[] = {
    {13, true, "an exception in a kernel, such as an access out of range"},
    {31, true, "a fault on a bad address"},
    {43, true, "a program was stopped after a fault"},
    {45, true, "work was cancelled, as when a program is killed"},
    {68, true, "an exception in the video decoder"},
    {109, true, "a context switch timed out"},
    {48, false, "a double-bit ECC error"},
    {63, false, "a row of memory was marked for remapping"},
    {64, false, "remapping a row of memory failed"},
    {74, false, "an NVLink error"},
    {79, false, "the GPU has fallen off the bus"},
    {92, false, "many single-bit ECC errors"},
    {94, false, "a contained ECC error"},
    {95, false, "an uncontained ECC error"},
    {119, false, "the GPU's system processor does not answer"},
    {120, false, "an error in the GPU's system processor"},
};

static const int CANCELLED_XID = 45;

/* Returns whether any was the hardware's. A program's fault on a shared GPU may be another's. */
static bool add_xids(const gw_diagnosis *diagnosis, gw_finding *finding, size_t position)
{
    const gw_timeline *timeline = diagnosis->timeline;
    const gw_gpu *gpu = timeline->gpus[position];
    bool ours = timeline->snapshot || diagnosis->uses[position].claim != GW_NOT_THE_JOBS ||
                diagnosis->view.ordinals[position].known;
    bool alone = diagnosis->uses[position].claim != GW_NOT_THE_JOBS && gpu->others_held_s == 0,
         by_hardware = false;
    for (size_t i = 0; i < gpu->effort.xid_count; i++) {
        const gw_xid *xid = &gpu->effort.xids[i];
        size_t row = 0;
        while (row < GW_COUNT(XIDS) && XIDS[row].code != xid->code)
            row++;
        bool known = row < GW_COUNT(XIDS), by_program = known && XIDS[row].by_program;
        if (xid->code == CANCELLED_XID ||
            (by_program && diagnosis->uses[position].claim == GW_NOT_THE_JOBS))
            continue;
        by_hardware |= !by_program;
        gw_involve(diagnosis, finding, position,
                   by_program ? (alone ? GW_WARNING : GW_INFO)
                   : ours     ? GW_ERROR
                              : GW_INFO,
                   0);
        gw_evidence(finding, "At %s the driver reported Xid %d on %s%s%s%s.",
                    gw_time(timeline, xid->first_s).text, xid->code,
                    gw_gpu_label(timeline, position).text, known ? ": " : "",
                    known ? XIDS[row].meaning : "",
                    xid->count > 1 ? gw_phrasef(" (%d times in all)", xid->count).text : "");
        gw_add_span(finding, xid->first_s, xid->first_s);
    }
    return by_hardware;
}

static void reported_errors(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    bool by_hardware = false;
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++)
        by_hardware |= add_xids(diagnosis, finding, i);
    if (finding->summary[0] || !finding->evidence_count)
        return;
    gw_summarise(finding, "the driver reported an error on %s",
                 gw_subject(diagnosis, finding).text);
    if (by_hardware)
        return;
    finding->headline = "A kernel faulted.";
    GW_COPY(finding->fix, "This is usually a bug in the program. Run it with "
                          "CUDA_LAUNCH_BLOCKING=1 or under compute-sanitizer to find the kernel.");
}

const char *gw_rule_gpu_error(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const gw_timeline *timeline = diagnosis->timeline;
    const char *fix = "Look for Xid lines in `dmesg`, and tell the node's administrator: the GPU "
                      "may need a reset or the node a reboot.";
    GW_COPY(finding->fix, fix);
    if (timeline->sampler_crashed) {
        finding->severity = GW_ERROR;
        gw_summarise(finding, "reading the GPUs crashed, most likely inside the driver");
        gw_evidence(finding, "It harmed no job, but %s.", timeline->sampler_problem);
        faulty_gpus(diagnosis, finding);
        reported_errors(diagnosis, finding);
    } else if (timeline->driver.state == GW_DRIVER_BROKEN) {
        driver_finding(diagnosis, finding, GW_DRIVER_BROKEN, "the NVIDIA driver does not start",
                       "If this is a container that had GPUs before, restart it. Otherwise look "
                       "for NVRM lines in `dmesg`, and tell the node's administrator.");
    } else if ((!diagnosis->too_short || timeline->snapshot) && !timeline->sampler_problem[0] &&
               !timeline->gpu_count) {
        driver_finding(diagnosis, finding, GW_DRIVER_SILENT, "the NVIDIA driver did not answer",
                       "Try `nvidia-smi`. If it hangs too, look for Xid lines in `dmesg`; if it is "
                       "only slow to start, the node needs persistence mode.");
        gw_evidence(finding, "nvmlInit had not returned by the end.");
    } else {
        faulty_gpus(diagnosis, finding);
        reported_errors(diagnosis, finding);
    }
    return NULL;
}
