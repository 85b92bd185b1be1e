/* Whether a driver suits the environment, and will go on working. */
#include "doctor/checks.h"

#include <string.h>

static const int MINOR_COMPATIBLE_FROM = 11000;

bool gw_is_too_new(const gw_node_facts *facts, const gw_cuda_need *need)
{
    int runnable = gw_runnable_cuda(facts);
    return runnable && need->cuda_version > runnable &&
           (need->cuda_version < MINOR_COMPATIBLE_FROM ||
            need->cuda_version / 1000 > runnable / 1000);
}

/* The first driver branch for each major version of CUDA, from its release notes. */
static gw_phrase driver_for(int cuda_version)
{
    static const int branches[] = {[11] = 450, [12] = 525, [13] = 580};
    size_t major = (size_t)cuda_version / 1000;
    return major < GW_COUNT(branches) && branches[major]
               ? gw_phrasef("%d or later", branches[major])
               : gw_phrasef("one for CUDA %s", gw_cuda_version_text(cuda_version).text);
}

void gw_check_cuda_needs(const gw_node_facts *facts, const gw_timeline *timeline,
                         gw_finding *finding)
{
    const gw_cuda_need *first = NULL;
    for (const gw_cuda_need *need = facts->needs; need < facts->needs + facts->need_count; need++) {
        if (!gw_is_too_new(facts, need))
            continue;
        first = first ? first : need;
        gw_evidence(finding, "CUDA %s is asked for by %s, in %s.",
                    gw_cuda_version_text(need->cuda_version).text, need->what, need->path);
    }
    if (!first)
        return;
    /* A framework brings its own runtime, and then the toolkit only matters for what it builds. */
    if (first->is_default || (first->is_toolkit && first != facts->needs))
        finding->severity = first->in_use ? GW_WARNING : GW_INFO;
    gw_phrase runnable = gw_cuda_version_text(gw_runnable_cuda(facts));
    gw_phrase needed = gw_cuda_version_text(first->cuda_version);
    gw_summarise(finding, "%s needs CUDA %s, but the driver runs at most %s", first->what,
                 needed.text, runnable.text);
    if (first->is_toolkit)
        gw_evidence(finding,
                    "What it builds will not run. Frameworks bring a runtime of their own.");
    if (timeline->driver.version[0])
        gw_evidence(finding, "The driver is %s.", timeline->driver.version);
    gw_advise(
        finding,
        "Use a build for CUDA %s or older, or upgrade the driver to %s. On a data-centre GPU, "
        "`sudo %s install cuda-compat-%d-%d` and its folder in LD_LIBRARY_PATH also do.",
        runnable.text, driver_for(first->cuda_version).text,
        facts->packages.manager ? facts->packages.manager : "apt", first->cuda_version / 1000,
        first->cuda_version % 1000 / 10);
}

void gw_check_next_module(const gw_node_facts *facts, const gw_timeline *timeline,
                          gw_finding *finding)
{
    const gw_kernel_facts *kernel = &facts->kernel;
    if (timeline->driver.state != GW_DRIVER_OK || !kernel->loaded[0] || !kernel->on_disk[0] ||
        strcmp(kernel->loaded, kernel->on_disk) == 0)
        return;
    gw_summarise(finding, "module %s is loaded, but the next boot loads %s", kernel->loaded,
                 kernel->on_disk);
    gw_evidence(finding, "The library in use, %s, works only with the loaded one.",
                facts->nvml.path);
    gw_advise(finding,
              "Finish the upgrade, so that the libraries are %s too, and then `sudo reboot`.",
              kernel->on_disk);
}

void gw_check_next_kernel(const gw_node_facts *facts, const gw_timeline *timeline,
                          gw_finding *finding)
{
    (void)timeline;
    const gw_kernel_facts *kernel = &facts->kernel;
    /* Where the running module came from elsewhere, as under the GPU Operator, so will the next. */
    if (!kernel->disk_path[0] || !kernel->unbuilt_next[0])
        return;
    gw_summarise(finding, "the newest kernel, %s, has no NVIDIA module", kernel->unbuilt_next);
    gw_evidence(finding, "The running one, %s, has. A reboot is likely to leave no driver.",
                kernel->release);
    gw_advise_building(facts, kernel->unbuilt_next, finding);
    gw_advise(finding, "before the next reboot.");
}

void gw_check_persistence(const gw_node_facts *facts, const gw_timeline *timeline,
                          gw_finding *finding)
{
    size_t count = 0;
    for (size_t i = 0; i < timeline->gpu_count && !facts->devices.wsl; i++) {
        const gw_gpu_names *names = &timeline->gpus[i]->names;
        finding->gpus[i] = !gw_is_instance(names) && facts->nvml.not_persistent[names->index.value];
        count += finding->gpus[i];
    }
    if (!count)
        return;
    gw_summarise(finding, "persistence mode is off on %zu GPU%s", count, gw_plural((double)count));
    gw_evidence(finding, "A GPU that nobody holds is then shut down, and each job or query waits "
                         "seconds for it to start.");
    gw_advise(finding, "`sudo nvidia-smi -pm 1` until the next boot; for good, run "
                       "nvidia-persistenced without --no-persistence-mode (`sudo systemctl enable "
                       "--now nvidia-persistenced`).");
}

void gw_check_holds(const gw_node_facts *facts, const gw_timeline *timeline, gw_finding *finding)
{
    (void)timeline;
    const gw_package_facts *packages = &facts->packages;
    size_t unheld = gw_count_unheld(packages);
    if (!unheld)
        return;
    gw_summarise(finding, "%s can change the driver under running jobs",
                 packages->upgrades == GW_UPGRADES_ON ? "unattended upgrades"
                                                      : "an upgrade by hand");
    gw_evidence(finding,
                "%s does not hold %zu of the driver's %zu package%s. After an upgrade, no new job "
                "can use a GPU until the node is rebooted.",
                packages->manager, unheld, packages->count, gw_plural((double)packages->count));
    /* The command can be longer than a finding, and must not be wrapped. */
    gw_advise(finding,
              "Hold them with the command below, and upgrade the driver when a reboot suits.");
}
