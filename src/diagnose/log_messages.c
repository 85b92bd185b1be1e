/* What the job's own output proves. */
#include "diagnose/log_rules.h"

#include <inttypes.h>
#include <math.h>

/* Others hold this share of the GPU before they are worth a word: a context alone takes 1 GiB. */
static const double OTHERS_SHARE = 0.2, OTHERS_LEAST_MIB = 2048;

static const gw_message *quote(const gw_diagnosis *diagnosis, gw_finding *finding,
                               gw_message_kind kind)
{
    const gw_message *message = &diagnosis->timeline->messages.first[kind];
    if (!message->count)
        return NULL;
    finding->severity = GW_ERROR;
    gw_evidence(finding, "%s, line %" PRIu64 "%s: %s", message->file, message->line,
                message->count > 1 ? gw_phrasef(" (the first of %" PRIu64 ")", message->count).text
                                   : "",
                message->text);
    return message;
}

/* A message's "GPU 0" is the process's own ordinal, and never nvidia-smi's index. */
static void blame_gpu(const gw_diagnosis *diagnosis, gw_finding *finding, const gw_message *message)
{
    const gw_timeline *timeline = diagnosis->timeline;
    size_t found = 0, count = 0;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        gw_ordinal own = diagnosis->view.ordinals[i];
        double capacity_mib = gw_capacity_mib(&diagnosis->uses[i]);
        bool fits =
            own.known && message->ordinal.known
                ? own.value == message->ordinal.value
                : timeline->gpu_count == 1 && !timeline->narrowed && !message->ordinal.value;
        if (!fits || (capacity_mib > 0 && message->capacity_mib > 0 &&
                      fabs(capacity_mib - message->capacity_mib) > 0.1 * capacity_mib))
            continue;
        found = i;
        count++;
    }
    if (count == 1)
        gw_involve(diagnosis, finding, found, finding->severity, 0);
    else if (message->ordinal.known && timeline->gpu_count > 1)
        gw_evidence(finding, "That was the process's cuda:%d, which need not be nvidia-smi's %d.",
                    message->ordinal.value, message->ordinal.value);
}

static void advise_on_sizes(gw_finding *finding, const gw_message *message)
{
    if (message->capacity_mib <= 0 || message->asked_mib <= 0)
        return;
    gw_evidence(finding, "Of the GPU's %s, %s was free, and this process's PyTorch held %s.",
                gw_mib(message->capacity_mib).text, gw_mib(message->free_mib).text,
                gw_mib(message->own_mib).text);
    double others_mib = message->capacity_mib - message->free_mib - message->own_mib;
    double much_mib = GW_MAX(OTHERS_LEAST_MIB, OTHERS_SHARE * message->capacity_mib);
    if (message->asked_mib > message->capacity_mib)
        GW_COPY(finding->fix, "That one tensor is larger than the whole GPU: check its shape, or "
                              "work on it in pieces.");
    else if (message->allowed_mib > 0 && message->free_mib > message->asked_mib)
        GW_APPENDF(finding->fix,
                   "The program limits itself to %s: raise its set_per_process_memory_fraction(). ",
                   gw_mib(message->allowed_mib).text);
    else if (message->process_mib - message->own_mib >= much_mib)
        GW_APPENDF(finding->fix,
                   "This process held %s more outside PyTorch: look for another framework or "
                   "library in it. ",
                   gw_mib(message->process_mib - message->own_mib).text);
    else if (others_mib >= much_mib)
        GW_APPENDF(finding->fix,
                   "Something else held about %s of it: look for other processes on "
                   "that GPU (`gpuwhy which`), or another framework in this one. ",
                   gw_mib(others_mib).text);
    else if (message->cached_mib > message->asked_mib &&
             message->cached_mib > OTHERS_SHARE * message->own_mib)
        GW_APPENDF(finding->fix,
                   "%s was reserved but in pieces too small: set "
                   "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True. ",
                   gw_mib(message->cached_mib).text);
}

const char *gw_log_out_of_memory(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const gw_message *message = quote(diagnosis, finding, GW_SAYS_OUT_OF_MEMORY);
    bool fatal = message != NULL;
    if (!fatal && !(message = quote(diagnosis, finding, GW_SAYS_ALLOCATION_FAILED)))
        return NULL;
    gw_ending ending = diagnosis->timeline->ending;
    bool survived = ending.known && !ending.status && !ending.signal;
    finding->severity = fatal && !survived ? GW_ERROR : GW_WARNING;
    finding->headline = fatal ? "It ran out of GPU memory." : "GPU memory ran short.";
    gw_summarise(
        finding, "the job's output says that %s",
        message->asked_mib >= 1
            ? gw_phrasef("it could not get %s of GPU memory", gw_mib(message->asked_mib).text).text
            : "GPU memory ran out");
    if (!fatal)
        gw_evidence(finding, "Less is then tried, so the job may have gone on.");
    blame_gpu(diagnosis, finding, message);
    advise_on_sizes(finding, message);
    if (message->asked_mib <= message->capacity_mib || message->capacity_mib <= 0)
        GW_APPENDF(
            finding->fix,
            "If memory grew turn by turn, free what each turn keeps. Otherwise use a smaller "
            "batch, mixed precision or gradient checkpointing, or a larger GPU.");
    return NULL;
}

const char *gw_log_driver_mismatch(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    if (!quote(diagnosis, finding, GW_SAYS_DRIVER_MISMATCH))
        return NULL;
    gw_summarise(finding, "the driver's library and its loaded kernel module differed in version");
    GW_COPY(finding->fix,
            "This usually follows a driver upgrade: reboot that node. If it persists, "
            "compare /proc/driver/nvidia/version with the installed libnvidia-ml.so.* "
            "and libcuda.so.*, a container's own copies included.");
    return NULL;
}

const char *gw_log_driver_missing(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    /* With readings beside it, the message is from another node or another day. */
    for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++)
        if (diagnosis->timeline->gpus[i]->stats[GW_UTIL_PCT].count)
            return NULL;
    if (!quote(diagnosis, finding, GW_SAYS_DRIVER_MISSING))
        return NULL;
    gw_summarise(finding, "nvidia-smi found no driver to talk to");
    GW_COPY(finding->fix,
            "On a cluster, run on a GPU node, not a login node. Otherwise install the "
            "driver for this kernel, or load it with `sudo modprobe nvidia`.");
    return NULL;
}

const char *gw_log_gpu_lost(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    if (!quote(diagnosis, finding, GW_SAYS_GPU_LOST))
        return NULL;
    gw_summarise(finding, "the driver lost contact with a GPU");
    GW_COPY(finding->fix,
            "Look for Xid lines in `dmesg`, and tell the node's administrator: the GPU "
            "may need a reset or the node a reboot.");
    return NULL;
}

const char *gw_log_order_mismatch(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const gw_timeline *timeline = diagnosis->timeline;
    const gw_ordinal *ordinals = diagnosis->view.ordinals;
    bool crossed = false;
    for (size_t a = 0; a < timeline->gpu_count; a++) {
        for (size_t b = 0; b < timeline->gpu_count; b++) {
            gw_smi_index first = timeline->gpus[a]->names.index;
            gw_smi_index second = timeline->gpus[b]->names.index;
            if (a == b || !ordinals[a].known || !ordinals[b].known)
                continue;
            /* Two processes, each with its own numbering. */
            if (ordinals[a].value == ordinals[b].value)
                return NULL;
            crossed |= first.known && second.known && first.value < second.value &&
                       ordinals[a].value > ordinals[b].value;
        }
    }
    for (size_t i = 0; crossed && i < timeline->gpu_count; i++) {
        if (!ordinals[i].known || ordinals[i].value == timeline->gpus[i]->names.index.value)
            continue;
        gw_involve(diagnosis, finding, i, GW_INFO, 0);
        gw_evidence(finding, "cuda:%d was nvidia-smi's %s.", ordinals[i].value,
                    gw_gpu_label(timeline, i).text);
        gw_summarise(finding,
                     "TensorFlow's output shows the GPUs in another order than nvidia-smi");
        GW_COPY(finding->fix, "Set CUDA_DEVICE_ORDER=PCI_BUS_ID and list CUDA_VISIBLE_DEVICES in "
                              "rising order, or name GPUs by UUID.");
    }
    return NULL;
}
