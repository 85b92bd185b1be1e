#include "smi/serve.h"

#include "base/message.h"
#include "cuda/order.h"
#include "identity/visible.h"
#include "proc/proc.h"
#include "sampler/helpers.h"
#include "smi/layouts.h"
#include "smi/readers.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

/* The oldest branch whose nvidia-smi is known to add that line to a mismatch. */
static const long LIBRARY_VERSION_FROM = 535;

static const gw_smi_layout *const LAYOUTS[] = {
    [GW_SMI_TABLE] = &gw_smi_table_layout,     [GW_SMI_LIST] = &gw_smi_list_layout,
    [GW_SMI_REPORT] = &gw_smi_report_layout,   [GW_SMI_GPUS] = &gw_smi_csv_layout,
    [GW_SMI_APPS] = &gw_smi_csv_layout,        [GW_SMI_CLOCKS] = &gw_smi_csv_layout,
    [GW_SMI_LOCK] = &gw_smi_setting_layout,    [GW_SMI_RESET] = &gw_smi_setting_layout,
    [GW_SMI_VERSION] = &gw_smi_version_layout,
};

typedef struct {
    gw_smi_gpu gpu;
    gw_phrase serial; /* only where -i needs it */
} entry;

typedef struct {
    gw_smi_node node;
    entry *entries;
    gw_errand *chosen[GW_MAX_GPUS];
    size_t chosen_count;
} session;

static int exit_status(int status)
{
    return status >= 0 && status < GW_SMI_OTHER_ERROR ? status : GW_SMI_OTHER_ERROR;
}

static bool open_handle(gw_smi_gpu *gpu)
{
    gpu->handle_status =
        GW_NVML_CALL(&gpu->node->nvml, nvmlDeviceGetHandleByIndex_v2, gpu->index, &gpu->handle);
    return gpu->handle_status == GW_NVML_SUCCESS;
}

static bool is_index(const char *id)
{
    return *id && strlen(id) <= 3 && !id[strspn(id, "0123456789")];
}

static void learn_names(gw_errand *errand)
{
    entry *own = (entry *)errand;
    gw_smi_discover(&own->gpu);
    if (own->gpu.node->request.ids && open_handle(&own->gpu)) {
        gw_smi_value serial = gw_smi_get(&own->gpu, "serial");
        GW_COPY(own->serial.text, serial.status ? "" : serial.text);
    }
}

static bool asks_cuda_index(const gw_smi_request *request)
{
    for (size_t i = 0; i < request->column_count; i++)
        if (request->columns[i]->read == gw_smi_read_cuda_index)
            return true;
    return false;
}

static void learn_all_names(session *own)
{
    bool needed = asks_cuda_index(&own->node.request);
    const char *ids = own->node.request.ids;
    for (gw_phrase id; gw_smi_next_item(&ids, &id);)
        needed |= !is_index(id.text);
    gw_errand *all[GW_MAX_GPUS];
    for (unsigned i = 0; i < own->node.nvml.device_count; i++)
        all[i] = &own->entries[i].gpu.errand;
    if (needed)
        gw_crew_run(all, own->node.nvml.device_count, learn_names);
}

/* A GPU that gave no names may be the fastest, so then no ordinal is certain. */
static bool fill_timeline(const session *own, gw_timeline *timeline, bool *mixed)
{
    timeline->driver = own->node.driver;
    timeline->env = gw_own_env();
    for (unsigned i = 0; i < own->node.nvml.device_count; i++) {
        const gw_smi_gpu *gpu = &own->entries[i].gpu;
        if (gpu->errand.late || !gpu->family_count)
            return false;
        for (size_t place = 0; place < gpu->family_count; place++) {
            gw_gpu *added = gw_timeline_gpu(timeline, timeline->gpu_count);
            if (added)
                added->names = gpu->family[place].names;
        }
        *mixed |= gw_models_differ(&gpu->family->names, &own->entries[0].gpu.family->names);
    }
    return true;
}

static void number_as_cuda(session *own)
{
    gw_timeline *timeline = gw_timeline_new();
    bool mixed = false;
    if (timeline && fill_timeline(own, timeline, &mixed)) {
        gw_helper helper;
        if (mixed && gw_order_matters(timeline->env) && gw_cuda_ask(&helper)) {
            timeline->cuda_order = gw_cuda_answer(&helper, gw_now_s() + GW_ONCE_CUDA_WAIT_S);
            gw_helper_abandon(&helper);
        }
        gw_cuda_view view;
        gw_cuda_view_of(timeline, timeline->env, &view);
        /* A GPU under MIG has the ordinal of its first instance that CUDA sees. */
        for (size_t i = 0; i < timeline->gpu_count; i++) {
            gw_ordinal *ordinal = &own->node.ordinals[timeline->gpus[i]->names.index.value];
            *ordinal = ordinal->known ? *ordinal : view.ordinals[i];
        }
    }
    gw_timeline_free(timeline);
}

static bool has_id(const entry *own, const char *id)
{
    if (is_index(id))
        return strtoul(id, NULL, 10) == own->gpu.index;
    if (own->gpu.errand.late || !own->gpu.family_count || !*id)
        return false;
    const gw_gpu_names *names = &own->gpu.family->names;
    return strcasecmp(names->uuid, id) == 0 || gw_has_pci(names, id) ||
           strcmp(own->serial.text, id) == 0;
}

static void choose_once(session *own, gw_errand *errand)
{
    for (size_t i = 0; i < own->chosen_count; i++)
        if (own->chosen[i] == errand)
            return;
    own->chosen[own->chosen_count++] = errand;
}

/* False if an id names no GPU. */
static bool choose(session *own)
{
    unsigned count = own->node.nvml.device_count;
    const char *ids = own->node.request.ids;
    for (unsigned i = 0; !ids && i < count; i++)
        choose_once(own, &own->entries[i].gpu.errand);
    for (gw_phrase id; gw_smi_next_item(&ids, &id);) {
        unsigned at = 0;
        while (at < count && !has_id(&own->entries[at], id.text))
            at++;
        if (at == count)
            return false;
        choose_once(own, &own->entries[at].gpu.errand);
    }
    return own->chosen_count;
}

/* gw_nvml_open() gives the code only as a part of its sentence. */
static int failure_of(const gw_driver *driver)
{
    double code = gw_number_after(driver->problem, "failed with code ");
    return code > 0 && code < GW_NVML_ERROR_UNKNOWN ? (int)code : GW_NVML_ERROR_UNKNOWN;
}

/* A library that does not start has its version only in its file's name. */
static void report_library(const gw_nvml *nvml, FILE *out)
{
    Dl_info library;
    char path[PATH_MAX];
    if (!dladdr((void *)nvml->nvmlInit_v2, &library) || !realpath(library.dli_fname, path))
        return;
    const char *suffix = strstr(basename(path), ".so.");
    const char *version = suffix ? suffix + strlen(".so.") : "", *dot = strchr(version, '.');
    if (dot && strtol(version, NULL, 10) >= LIBRARY_VERSION_FROM)
        fprintf(out, "NVML library version: %.*s\n", (int)(strchrnul(dot + 1, '.') - version),
                version);
}

static int report_driver(const gw_smi_node *node, FILE *out)
{
    const gw_driver *driver = &node->driver;
    if (driver->state == GW_DRIVER_MISSING) {
        fputs("NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver. Make "
              "sure that the latest NVIDIA driver is installed and running.\n\n",
              out);
        return GW_SMI_NO_DRIVER;
    }
    int status = failure_of(driver);
    fprintf(out, "Failed to initialize NVML: %s\n",
            status == GW_NVML_ERROR_FUNCTION_NOT_FOUND ? "Function Not Found"
                                                       : gw_smi_status_text(status));
    if (driver->state == GW_DRIVER_MISMATCH)
        report_library(&node->nvml, out);
    return exit_status(status);
}

static int report_no_device(FILE *out)
{
    fputs("No devices were found\n", out);
    return GW_SMI_NO_DEVICE;
}

/* Returns 0, or the status to give up with. */
static int begin(session *own, FILE *out)
{
    gw_smi_node *node = &own->node;
    gw_nvml_open(&node->nvml, &node->driver);
    if (node->driver.state != GW_DRIVER_OK)
        return report_driver(node, out);
    node->branch = strtol(node->driver.version, NULL, 10);
    if (!LAYOUTS[node->request.action]->write_gpu)
        return 0;
    own->entries = calloc(node->nvml.device_count + 1, sizeof *own->entries);
    if (!own->entries)
        return GW_SMI_OTHER_ERROR;
    for (unsigned i = 0; i < node->nvml.device_count; i++) {
        own->entries[i].gpu.node = node;
        own->entries[i].gpu.index = i;
    }
    learn_all_names(own);
    if (asks_cuda_index(&node->request))
        number_as_cuda(own);
    return choose(own) ? 0 : report_no_device(out);
}

static void write_gpu(gw_errand *errand)
{
    gw_smi_gpu *gpu = (gw_smi_gpu *)errand;
    memset(&gpu->round, 0, sizeof gpu->round);
    gpu->status = 0;
    free(gpu->family); /* MIG instances come and go */
    gpu->family = NULL;
    gpu->family_count = 0;
    for (size_t box = 0; box < GW_SMI_BOX_COUNT; box++) {
        free(gpu->boxes[box].text);
        gpu->boxes[box].out = open_memstream(&gpu->boxes[box].text, &gpu->boxes[box].size);
        if (!gpu->boxes[box].out)
            _exit(EXIT_FAILURE);
    }
    if (open_handle(gpu))
        LAYOUTS[gpu->node->request.action]->write_gpu(gpu);
    for (size_t box = 0; box < GW_SMI_BOX_COUNT; box++)
        fclose(gpu->boxes[box].out);
}

/* Adds what the GPU wrote, or prints why it wrote nothing. False for one that is not ours. */
static bool collect(const gw_smi_gpu *gpu, gw_bytes *boxes, int *worst, FILE *out)
{
    int status = gpu->errand.late ? GW_NVML_ERROR_TIMEOUT : gpu->handle_status;
    if (status && gw_nvml_reason(status) == GW_NO_PERMISSION)
        return false;
    if (status)
        fprintf(out, "Unable to determine the device handle for GPU%u: %s%s\n", gpu->index,
                gw_smi_status_text(status),
                status == GW_NVML_ERROR_GPU_IS_LOST ? ".  Reboot the system to recover this GPU"
                                                    : "");
    for (size_t box = 0; !status && box < GW_SMI_BOX_COUNT; box++)
        gw_bytes_append(&boxes[box], gpu->boxes[box].text, gpu->boxes[box].size);
    /* 10 would mean a failed interrupt to a script. */
    if (!*worst)
        *worst = status == GW_NVML_ERROR_TIMEOUT ? GW_SMI_OTHER_ERROR
                                                 : exit_status(status ? status : gpu->status);
    return true;
}

static int write_round(session *own, bool first, FILE *out)
{
    const gw_smi_layout *layout = LAYOUTS[own->node.request.action];
    gw_crew_run(own->chosen, own->chosen_count, write_gpu);
    gw_bytes boxes[GW_SMI_BOX_COUNT] = {0};
    gw_smi_parts parts = {.first_round = first};
    bool any = !layout->write_gpu;
    for (size_t i = 0; i < own->chosen_count; i++)
        any |= collect((const gw_smi_gpu *)own->chosen[i], boxes, &parts.status, out);
    for (size_t box = 0; box < GW_SMI_BOX_COUNT; box++) {
        gw_bytes_append(&boxes[box], "", 1);
        if (boxes[box].failed)
            _exit(EXIT_FAILURE);
        parts.boxes[box] = (const char *)boxes[box].data;
    }
    if (!any)
        parts.status = report_no_device(out);
    else if (layout->assemble)
        layout->assemble(&own->node, &parts, out);
    else
        fputs(parts.boxes[GW_SMI_MAIN_BOX], out);
    for (size_t box = 0; box < GW_SMI_BOX_COUNT; box++)
        gw_bytes_free(&boxes[box]);
    return parts.status;
}

int gw_smi_serve(char *const *arguments)
{
    static session own; /* a blocked thread outlives this function */
    gw_smi_refusal refusal;
    if (!gw_smi_parse(arguments, &own.node.request, &refusal) ||
        own.node.request.action >= GW_SMI_HELP)
        return EXIT_FAILURE;
    for (bool first = true;; first = false) {
        char *text = NULL, again;
        gw_smi_answer answer;
        memset(&answer, 0, sizeof answer);
        FILE *out = open_memstream(&text, &answer.size);
        if (!out)
            return EXIT_FAILURE;
        answer.status = first ? begin(&own, out) : 0;
        answer.last = answer.status;
        if (!answer.last)
            answer.status = write_round(&own, first, out);
        bool sent = fclose(out) == 0 && gw_message_send(GW_HELPER_FD, &answer, sizeof answer) &&
                    gw_message_send(GW_HELPER_FD, text, answer.size);
        free(text);
        if (!sent || answer.last || read(GW_HELPER_FD, &again, 1) != 1)
            return EXIT_SUCCESS;
    }
}
