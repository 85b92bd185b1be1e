#include "sampler/snapshot.h"

#include "identity/allocation.h"
#include "proc/proc.h"
#include "sampler/helpers.h"
#include "sampler/watch.h"
#include "sched/site.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool read_subject(int pid, gw_timeline *timeline, gw_error *error)
{
    gw_proc_stat stat;
    bool listed = gw_proc_read_stat(pid, &stat);
    if (!listed && kill(pid, 0) != 0 && errno == ESRCH)
        return gw_fail(error, "there is no process %d", pid);
    if (listed && stat.state == 'Z' && stat.threads <= 1)
        return gw_fail(error, "process %d has ended", pid);
    gw_process process = {.pid = pid};
    gw_proc_inspect(&process);
    GW_COPY(timeline->command, process.command);
    free(process.command);
    timeline->env = process.env;
    if (process.env)
        return true;
    return gw_fail(error,
                   "no permission to read the environment of process %d: it is another user's, or "
                   "the kernel's. Run this as that user or as root",
                   pid);
}

/* A container has device files only for its own GPUs. */
static void deny_missing_files(int pid, gw_timeline *timeline)
{
    if (access(gw_phrasef("/proc/%d/root/dev/nvidiactl", pid).text, F_OK) != 0)
        return;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        gw_gpu *gpu = timeline->gpus[i];
        gw_phrase file = gw_phrasef("/proc/%d/root/dev/nvidia%d", pid, gpu->names.minor.value);
        gpu->denied = gpu->names.minor.known && !gpu->job_held && access(file.text, F_OK) != 0;
    }
}

/* On a machine without a driver, such as a submit node, the ad alone still names the GPUs. */
static void take_gpus_from_ad(gw_timeline *timeline)
{
    const char *id;
    json_t *details;
    json_object_foreach (json_object_get(timeline->site, "devices"), id, details) {
        const char *uuid = gw_env(details, "uuid"), *address = gw_env(details, "pci_bus_id");
        gw_gpu *gpu = uuid || address ? gw_timeline_gpu(timeline, timeline->gpu_count) : NULL;
        if (!gpu)
            continue;
        gpu->denied = true;
        if (uuid)
            GW_APPENDF(gpu->names.uuid, "%s%s", gw_starts_with(uuid, "MIG-") ? "" : "GPU-", uuid);
        GW_COPY(gpu->names.pci_bus_id, address);
        GW_COPY(gpu->names.name, gw_env(details, "name"));
    }
}

bool gw_snapshot(const gw_snapshot_options *options, gw_timeline *timeline, gw_error *error)
{
    int pid = options->pid ? gw_proc_thread_group(options->pid) : getpid();
    pid = pid ? pid : options->pid;
    timeline->snapshot = true;
    timeline->subject_pid = options->pid ? pid : 0;
    gethostname(timeline->host, sizeof timeline->host - 1);
    if (!options->pid)
        timeline->env = gw_own_env();
    else if (!read_subject(pid, timeline, error))
        return false;
    timeline->site = gw_site_read(pid, timeline->env);
    if (options->ad_path && !gw_site_add_machine_ad(timeline->site, options->ad_path,
                                                    gw_env(timeline->env, "_CONDOR_SLOT"), error))
        return false;

    gw_watch_once(timeline, options->helper_program,
                  (gw_order_matters(timeline->env) ? GW_ASK_CUDA : 0) |
                      (options->names_only ? GW_NAMES_ONLY : 0));
    if (options->pid)
        deny_missing_files(pid, timeline);
    if (options->pid && gw_site_is_foreign(pid))
        gw_infer_denied_gpus(timeline);
    if (options->ad_path && timeline->driver.state == GW_DRIVER_MISSING)
        take_gpus_from_ad(timeline);
    return true;
}
