/* What `doctor` looked at, beside its findings: as lines, and as JSON. */
#include "doctor/doctor.h"

#include "doctor/files.h"
#include "report/report.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    LABEL_WIDTH = 16
};

static const char *const UPGRADES[] = {[GW_UPGRADES_OFF] = "are off",
                                       [GW_UPGRADES_SPARE_DRIVER] = "leave the driver alone",
                                       [GW_UPGRADES_ON] = "can change the driver"};

static void put_row(gw_page *page, const char *label, const char *text)
{
    gw_page_line(page, 2, 2 + LABEL_WIDTH);
    gw_page_item(page, GW_DIM, 0, label);
    gw_page_words(page, GW_PLAIN, LABEL_WIDTH - (int)strlen(label), text);
    gw_page_end(page);
}

static void put_kernel(const gw_kernel_facts *kernel, gw_page *page)
{
    put_row(page, "loaded module",
            kernel->loaded[0]   ? kernel->loaded
            : kernel->is_loaded ? "of unknown version"
                                : "none seen");
    gw_path text =
        gw_pathf("%s%s%s", kernel->on_disk, kernel->on_disk[0] && kernel->disk_path[0] ? ", " : "",
                 kernel->disk_path);
    if (!text.text[0])
        text = kernel->modules_known
                   ? gw_pathf("none for kernel %s", kernel->release)
                   : gw_pathf("not known: there is no /lib/modules/%s", kernel->release);
    if (kernel->secure_boot)
        GW_APPENDF(text.text, "; Secure Boot is on");
    put_row(page, "module on disk", text.text);
}

static void put_library(const char *label, const gw_library_facts *library, bool started,
                        gw_page *page)
{
    const char *outcome = library->state == GW_PROBE_BLOCKED   ? "does not answer"
                          : library->state == GW_PROBE_CRASHED ? "crashes"
                          : started                            ? "starts"
                                                               : "does not start";
    put_row(page, label,
            library->state == GW_PROBE_ABSENT
                ? "not found"
                : gw_pathf("%s%s%s", outcome, library->path[0] ? ", " : "", library->path).text);
}

static void put_cuda(const gw_node_facts *facts, gw_page *page)
{
    gw_path text = {""};
    if (gw_runnable_cuda(facts))
        text = gw_pathf("the driver runs %s", gw_cuda_version_text(gw_runnable_cuda(facts)).text);
    for (size_t i = 0; i < facts->need_count; i++)
        GW_APPENDF(text.text, "%s%s is for %s", text.text[0] ? "; " : "", facts->needs[i].what,
                   gw_cuda_version_text(facts->needs[i].cuda_version).text);
    if (text.text[0])
        put_row(page, "CUDA", text.text);
}

static const char *file_state(int error)
{
    return !error ? "usable" : error == ENOENT ? "absent" : "denied";
}

void gw_doctor_write_text(const gw_diagnosis *diagnosis, gw_page *page, const void *context)
{
    const gw_node_facts *facts = context;
    const gw_device_facts *devices = &facts->devices;
    const gw_package_facts *packages = &facts->packages;
    gw_report_verdict(diagnosis, page);
    gw_page_end(page);
    put_kernel(&facts->kernel, page);
    put_library("NVML", &facts->nvml, diagnosis->timeline->driver.state == GW_DRIVER_OK, page);
    put_library("libcuda", &facts->cuda, !facts->cuda.status, page);
    put_cuda(facts, page);
    put_row(page, "device files",
            devices->control == ENOENT && !devices->gpu_files
                ? "none seen"
                : gw_pathf("nvidiactl %s, nvidia-uvm %s, %d of %d for GPUs usable",
                           file_state(devices->control), file_state(devices->uvm),
                           devices->gpu_files_open, devices->gpu_files)
                      .text);
    if (packages->count)
        put_row(page, "packages",
                gw_pathf("%s holds %zu of %zu; unattended upgrades %s", packages->manager,
                         packages->count - gw_count_unheld(packages), packages->count,
                         UPGRADES[packages->upgrades])
                    .text);
    if (!diagnosis->finding_count &&
        (diagnosis->unchecked_count || diagnosis->timeline->remark_count))
        gw_page_end(page);
    gw_report_findings(diagnosis, page);
    char *command = gw_hold_command(packages);
    if (command)
        fprintf(page->out, "\n%s\n", command);
    free(command);
}

static json_t *cuda_json(int version)
{
    return gw_json_text(version ? gw_cuda_version_text(version).text : NULL);
}

static json_t *library_json(const gw_library_facts *library)
{
    return library->state == GW_PROBE_ABSENT
               ? json_null()
               : json_pack("{so so}", "path", gw_json_text(library->path), "version",
                           gw_json_text(library->version));
}

static json_t *packages_json(const gw_package_facts *packages, const char *command)
{
    if (!packages->count)
        return json_null();
    json_t *held = json_array(), *unheld = json_array();
    for (size_t i = 0; i < packages->count; i++)
        json_array_append_new(packages->items[i].held ? held : unheld,
                              gw_json_text(packages->items[i].name));
    return json_pack("{ss so so sb so}", "manager", packages->manager, "held", held, "unheld",
                     unheld, "unattended_upgrades", packages->upgrades == GW_UPGRADES_ON,
                     "hold_command", gw_json_text(command));
}

static void complete_fix(json_t *report, const char *command)
{
    size_t i;
    json_t *finding;
    json_array_foreach (json_object_get(report, "findings"), i, finding) {
        const char *id = json_string_value(json_object_get(finding, "id"));
        const char *fix = json_string_value(json_object_get(finding, "fix"));
        if (command && id && fix && strcmp(id, "driver-unheld") == 0)
            json_object_set_new(finding, "fix", json_sprintf("%s\n%s", fix, command));
    }
}

void gw_doctor_add_json(const gw_diagnosis *diagnosis, json_t *report, const void *context)
{
    (void)diagnosis;
    const gw_node_facts *facts = context;
    const gw_kernel_facts *kernel = &facts->kernel;
    json_t *needs = json_array();
    for (const gw_cuda_need *need = facts->needs; need < facts->needs + facts->need_count; need++)
        json_array_append_new(needs, json_pack("{ss so so}", "what", need->what, "path",
                                               gw_json_text(need->path), "cuda",
                                               cuda_json(need->cuda_version)));
    char *command = gw_hold_command(&facts->packages);
    complete_fix(report, command);
    json_object_set_new(
        report, "doctor",
        json_pack("{so so so so so so so so so}", "kernel", gw_json_text(kernel->release),
                  "module_loaded", gw_json_text(kernel->loaded), "module_on_disk",
                  gw_json_text(kernel->on_disk), "nvml", library_json(&facts->nvml), "libcuda",
                  library_json(&facts->cuda), "cuinit_status",
                  gw_json_number(facts->cuda.state == GW_PROBE_ANSWERED, facts->cuda.status),
                  "cuda", cuda_json(gw_runnable_cuda(facts)), "cuda_needs", needs, "packages",
                  packages_json(&facts->packages, command)));
    free(command);
}
