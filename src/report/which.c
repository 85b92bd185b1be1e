/* The report of `gpuwhy which`: every name of every GPU, and why CUDA sees it or not. */
#include "report/report.h"

#include <string.h>

static void why_visible(const gw_diagnosis *diagnosis, char *line, size_t size)
{
    const gw_cuda_view *view = &diagnosis->view;
    const json_t *env = gw_job_env(diagnosis->timeline);
    const char *list = gw_env(env, "CUDA_VISIBLE_DEVICES"),
               *order = gw_env(env, "CUDA_DEVICE_ORDER");
    if (view->overruled) {
        gw_appendf(
            line, size,
            "It holds a GPU that its variables at the start would hide, so they were "
            "changed since, or it sees other GPUs than this shell. This goes by what it holds.");
        return;
    }
    if (list)
        gw_appendf(line, size, "CUDA_VISIBLE_DEVICES=\"%.300s\" chooses them", list);
    else
        gw_appendf(line, size, "CUDA_VISIBLE_DEVICES is not set");
    if (view->asked)
        gw_appendf(line, size, "; numbers run fastest first, as libcuda confirms");
    else if (view->guessed)
        gw_appendf(line, size,
                   "; numbers run fastest first, which is a guess since libcuda did not answer");
    else if (order && strcmp(order, "PCI_BUS_ID") == 0)
        gw_appendf(line, size, "; CUDA_DEVICE_ORDER=PCI_BUS_ID numbers them as nvidia-smi does");
    gw_appendf(line, size, ".");
}

static void put_reasons(const gw_diagnosis *diagnosis, gw_page *page)
{
    const gw_allocation *allocation = &diagnosis->allocation;
    char line[1024] = "";
    if (diagnosis->timeline->driver.state == GW_DRIVER_OK && diagnosis->timeline->gpu_count)
        why_visible(diagnosis, line, sizeof line);
    if (allocation->counted)
        GW_APPENDF(line, "%sAllocation of %s: %d GPU%s (%s).", line[0] ? " " : "",
                   gw_job_label(allocation).text, allocation->count, gw_plural(allocation->count),
                   allocation->source);
    else if (allocation->job)
        GW_APPENDF(line, "%sThis is %s; its allocation is not known.", line[0] ? " " : "",
                   gw_job_label(allocation).text);
    if (!line[0])
        return;
    gw_page_line(page, 2, 2);
    gw_page_words(page, GW_PLAIN, 0, line);
    gw_page_end(page);
}

static const char *why_hidden(const gw_diagnosis *diagnosis, const gw_gpu *gpu)
{
    if (diagnosis->timeline->driver.state != GW_DRIVER_OK)
        return "from the ad";
    if (!gw_may_open(gpu))
        return "hidden: its device file is denied";
    if (gpu->names.mig_enabled)
        return "in MIG mode: CUDA sees only its instances";
    if (diagnosis->view.overruled)
        return "not held";
    return gw_env(gw_job_env(diagnosis->timeline), "CUDA_VISIBLE_DEVICES")
               ? "hidden by CUDA_VISIBLE_DEVICES"
               : "hidden: CUDA shows only some MIG instances to one process";
}

static void put_holders(const gw_diagnosis *diagnosis, size_t position, char *line, size_t size)
{
    const gw_timeline *timeline = diagnosis->timeline;
    int others = 0;
    for (size_t i = 0; i < timeline->process_count; i++) {
        const gw_process *process = &timeline->processes[i];
        for (const gw_process_use *use = process->uses; use < process->uses + process->use_count;
             use++) {
            if (use->gpu != position || use->is_service)
                continue;
            if (process->owner != GW_OWNER_JOB)
                others++;
            else if (use->memory_mib.count)
                gw_appendf(line, size, "; held by PID %d (%s)", process->pid,
                           gw_mib(use->memory_mib.max).text);
            else
                gw_appendf(line, size, "; held by PID %d", process->pid);
        }
    }
    if (others)
        gw_appendf(line, size, "; %d other process%s on it", others,
                   others == 1 ? " is" : "es are");
}

static void put_gpu(const gw_diagnosis *diagnosis, size_t position, gw_page *page)
{
    const gw_allocation *allocation = &diagnosis->allocation;
    bool visible = diagnosis->view.ordinals[position].known;
    gw_page_line(page, 2, 6);
    gw_page_item(page, GW_BOLD, 0, visible ? "*" : "-");
    gw_report_names(diagnosis, position, true, page);
    gw_page_end(page);

    char line[1024];
    GW_COPY(line,
            visible ? "CUDA sees it" : why_hidden(diagnosis, diagnosis->timeline->gpus[position]));
    if (allocation->placed && !diagnosis->timeline->gpus[position]->names.mig_enabled)
        GW_APPENDF(line, "; %sallotted to %s", allocation->allotted[position] ? "" : "not ",
                   gw_job_label(allocation).text);
    put_holders(diagnosis, position, line, sizeof line);
    gw_page_line(page, 6, 6);
    gw_page_words(page, GW_DIM, 0, line);
    gw_page_end(page);
}

void gw_report_which(const gw_diagnosis *diagnosis, const gw_positions *only, gw_page *page)
{
    if (only) {
        for (int i = 0; i < only->count; i++)
            put_gpu(diagnosis, (size_t)only->at[i], page);
    } else {
        gw_report_verdict(diagnosis, page);
        put_reasons(diagnosis, page);
        if (diagnosis->timeline->gpu_count)
            gw_page_end(page);
        for (size_t i = 0; i < diagnosis->timeline->gpu_count; i++)
            put_gpu(diagnosis, i, page);
    }
    gw_report_findings(diagnosis, page);
}
