#include "prometheus/causes.h"

#include <string.h>

/* As for stalls and idle ends; and a job at over 40% is only told that its use is low. */
static const double WARN_SHARE = 0.15, INFO_SHARE = 0.05, LOW_WARN_SHARE = 0.595;

// clang-format off
static const gw_cause CAUSES[] = {
    {"never-used", "No GPU was used.",
     "Check that the program is a GPU build and picks the GPU, or do not ask for one.", GW_WARNING, true},
    {"idle-holding-memory", "Memory was held without work.",
     "End the job if it is done, or find what it waits for.", GW_WARNING, true},
    {"unused-gpus", "Not all GPUs had work.",
     "Ask for fewer GPUs, or spread the work over them (torchrun).", GW_WARNING, true},
    {"stalls", "The work keeps stopping.",
     "Load the next batches in the background, and save or evaluate less often.", GW_WARNING, true},
    {"low-utilization", "Use is low.",
     "Use a larger batch and more loader workers; `gpuwhy run` can name the cause.", GW_WARNING, true},
    {"slow-start", "The work began late.",
     "Download, unpack and preprocess before asking for the GPU.", GW_WARNING, true},
    {"idle-tail", "The work ended long before the job.",
     "Exit when the GPU's work is done, and do the rest in a job without one.", GW_WARNING, true},
    {"input-cpu", "It waited for input.",
     "Give the data loader more workers, or prepare the data ahead of time.", GW_WARNING, false},
    {"too-few-cores", "It waited for a host that is short of cores.",
     "Ask for more CPU cores (--cpus-per-task).", GW_WARNING, false},
    {"input-io", "It waited for storage.",
     "Copy the data to local storage, and pack small files into large ones.", GW_WARNING, false},
    {"checkpoint", "It waited while files were written.",
     "Save less often, in the background, or to faster storage.", GW_WARNING, false},
    {"host-bound", "It waited for the thread that feeds it.",
     "Use a larger batch, and move work out of the thread that feeds the GPU.", GW_WARNING, false},
    {"small-kernels", "Most of its SMs were empty all the same.",
     "Use a larger batch or fuse kernels (torch.compile), or take a smaller GPU.", GW_WARNING, false},
    {"small-batch", "It gets too little work at a time.", "Use a larger batch.", GW_WARNING, false},
    {"launch-bound", "Its kernels end sooner than they can be launched.",
     "Use CUDA graphs, torch.compile or a larger batch.", GW_WARNING, false},
    {"sync-bound", "The host keeps stopping to wait for it.",
     "Take .item(), .cpu() and synchronize() out of the loop.", GW_WARNING, false},
    {"transfer-bound", "It waited for copies.",
     "Keep data on the GPU, or copy it from pinned memory in the background.", GW_WARNING, false},
    {"hang", "It seems to hang.",
     "End the job, and set a timeout on its collectives.", GW_WARNING, false},
    {"straggler", "One rank holds up the others.",
     "Find the slow rank with `gpuwhy run`, and even out its work or move it.", GW_WARNING, false},
    {"no-tensor-cores", "Its tensor cores were not used.",
     "Use mixed precision or TF32.", GW_INFO, false},
    {"oversized", "A smaller GPU would do.", "Ask for a smaller GPU or a MIG slice.", GW_INFO, false},
    {"memory-growth", "Memory in use keeps growing.",
     "Find what keeps tensors alive from step to step.", GW_WARNING, false},
    {"out-of-memory", "It likely ran out of memory.",
     "Use a smaller batch, or ask for more memory.", GW_ERROR, false},
    {"orphan", "Its processes outlived it.",
     "End the processes that the job left on the GPU.", GW_WARNING, false},
    {"stray-context", "It keeps contexts on GPUs that it does not work on.",
     "Set each rank's device before its first CUDA call.", GW_WARNING, false},
    {"ranks-share-gpu", "Its ranks crowd onto one GPU.",
     "Give each rank its own GPU (torch.cuda.set_device(local_rank)).", GW_WARNING, false},
    {"shared-gpu", "Another job is on its GPU.",
     "Have the scheduler give each job a GPU of its own.", GW_WARNING, false},
    {"wrong-gpu", "It seems to be on the wrong GPU.",
     "Use the GPUs that the scheduler gave, and leave CUDA_VISIBLE_DEVICES alone.", GW_WARNING, false},
    {"outside-allocation", "It reaches beyond its allocation.",
     "Leave CUDA_VISIBLE_DEVICES as the scheduler set it.", GW_WARNING, false},
    {"throttled", "Its clocks were held down.",
     "Check the node's cooling and power limit; the job is not at fault.", GW_WARNING, false},
    {"slow-link", "Its link to the host is degraded.",
     "Check the GPU's PCIe slot; the job is not at fault.", GW_WARNING, false},
    {"gpu-error", "A GPU or its driver is failing.",
     "Drain the node, and run `gpuwhy doctor` on it.", GW_ERROR, false},
};
// clang-format on

const gw_cause *gw_cause_of(const char *id)
{
    static const char *const ordinary[] = {"", "working", "start-up", "shut-down", "unexplained"};
    static const gw_cause other = {"other", "`gpuwhy serve` named a cause.",
                                   "`gpuwhy explain --finding ID` describes it.", GW_WARNING,
                                   false};
    for (size_t i = 0; i < GW_COUNT(CAUSES); i++)
        if (strcmp(CAUSES[i].id, id) == 0)
            return &CAUSES[i];
    for (size_t i = 0; i < GW_COUNT(ordinary); i++)
        if (strcmp(ordinary[i], id) == 0)
            return NULL;
    return gw_is_unmeasured(id) ? NULL : &other;
}

bool gw_cause_severity(const gw_cause *cause, double share, gw_severity *severity)
{
    if (!cause)
        return false;
    double warn_share = strcmp(cause->id, "low-utilization") == 0 ? LOW_WARN_SHARE : WARN_SHARE;
    *severity = share >= warn_share || cause->at_most == GW_ERROR ? cause->at_most : GW_INFO;
    return share >= INFO_SHARE || *severity == GW_ERROR;
}

bool gw_is_unmeasured(const char *id)
{
    return strcmp(id, "unmeasured") == 0;
}
