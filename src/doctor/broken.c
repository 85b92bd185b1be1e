/* Why a driver does not work. Files that look wrong prove nothing while it does: a container, WSL2
 * and Jetson each lack some. */
#include "doctor/checks.h"

#include <errno.h>
#include <string.h>

enum {
    CUDA_STUB_LIBRARY = 34,
    CUDA_NO_DEVICE = 100,
    CUDA_SYSTEM_NOT_READY = 802,
    CUDA_DRIVER_MISMATCH = 803,
    CUDA_COMPAT_UNSUPPORTED = 804,
};

#define RELOAD                                                                                     \
    "`sudo modprobe -r nvidia_uvm nvidia_drm nvidia_modeset nvidia && sudo modprobe nvidia`"
#define PASS_IN "`docker run --gpus all`, `apptainer exec --nv`, or a limit of nvidia.com/gpu"

static bool works(const gw_timeline *timeline)
{
    return timeline->driver.state == GW_DRIVER_OK;
}

static bool cuda_fails(const gw_node_facts *facts)
{
    return facts->cuda.state == GW_PROBE_ANSWERED && facts->cuda.status;
}

static bool uses_dnf(const gw_node_facts *facts)
{
    return facts->packages.manager && strcmp(facts->packages.manager, "dnf") == 0;
}

static void advise_installing(const gw_node_facts *facts, gw_finding *finding)
{
    gw_advise(finding,
              uses_dnf(facts)
                  ? "Install the driver: `sudo dnf module install nvidia-driver:open-dkms`."
                  : "Install the driver: `sudo ubuntu-drivers install` on Ubuntu, `sudo "
                    "apt install nvidia-driver` on Debian.");
}

void gw_advise_building(const gw_node_facts *facts, const char *release, gw_finding *finding)
{
    gw_advise(finding, "`sudo %s%s && sudo dkms autoinstall -k %s`",
              uses_dnf(facts) ? "dnf install kernel-devel-" : "apt install linux-headers-", release,
              release);
    if (!facts->kernel.dkms[0])
        gw_advise(finding, "(or, without DKMS, install the prebuilt module for that kernel)");
}

static void quote_nvml(const gw_timeline *timeline, gw_finding *finding)
{
    if (timeline->driver.problem[0])
        gw_evidence(finding, "%s.", timeline->driver.problem);
}

static void quote_cuda(const gw_node_facts *facts, gw_finding *finding)
{
    const gw_library_facts *cuda = &facts->cuda;
    if (cuda_fails(facts))
        gw_evidence(finding, "cuInit of %s failed with code %d%s%s.", cuda->path, cuda->status,
                    cuda->status_name[0] ? ": " : "", cuda->status_name);
}

void gw_check_stub(const gw_node_facts *facts, const gw_timeline *timeline, gw_finding *finding)
{
    bool of_nvml = facts->nvml.in_stubs && !works(timeline);
    bool of_cuda =
        cuda_fails(facts) && (facts->cuda.in_stubs || facts->cuda.status == CUDA_STUB_LIBRARY);
    if (!of_nvml && !of_cuda)
        return;
    gw_summarise(finding, "a stub library comes before the driver's own on the library path");
    if (of_nvml)
        gw_evidence(finding, "libnvidia-ml.so.1 is %s, which is only for linking.",
                    facts->nvml.path);
    if (of_cuda)
        gw_evidence(finding, "libcuda.so.1 is %s, which is only for linking.", facts->cuda.path);
    gw_advise(finding,
              "Take its folder off the path: `export LD_LIBRARY_PATH=$(echo \"$LD_LIBRARY_PATH\" | "
              "tr : '\\n' | grep -v stubs | paste -sd:)`. If /etc/ld.so.conf.d names it, remove it "
              "there and run `sudo ldconfig`.");
}

static void advise_on_versions(const gw_node_facts *facts, gw_finding *finding)
{
    const gw_kernel_facts *kernel = &facts->kernel;
    const char *library = facts->nvml.version;
    if (facts->devices.container)
        gw_advise(finding, "Restart the container, and remove any driver package from its image: "
                           "the host's libraries must be the ones in use. If the host's driver was "
                           "upgraded, reboot the host (`sudo reboot`).");
    else if (!kernel->on_disk[0] || !library[0] || strcmp(kernel->on_disk, library) == 0)
        gw_advise(finding,
                  "The driver was upgraded while the old module was loaded: `sudo reboot`. "
                  "Or end all GPU processes and run " RELOAD ". If it persists, the "
                  "initramfs has the old module: `sudo %s`.",
                  uses_dnf(facts) ? "dracut -f" : "update-initramfs -u");
    else
        gw_advise(finding,
                  "A reboot will not help, since the module on the disk differs from the library "
                  "too. Find the two versions with `%s | grep -i nvidia`, and install all of the "
                  "driver from one source. If the library is not the system's, take its folder off "
                  "LD_LIBRARY_PATH.",
                  uses_dnf(facts) ? "rpm -qa" : "dpkg -l");
}

void gw_check_versions(const gw_node_facts *facts, const gw_timeline *timeline, gw_finding *finding)
{
    const gw_kernel_facts *kernel = &facts->kernel;
    const gw_library_facts *nvml = &facts->nvml;
    bool differ = kernel->loaded[0] && nvml->version[0] && !facts->devices.wsl &&
                  strcmp(kernel->loaded, nvml->version) != 0;
    if (!differ && timeline->driver.state != GW_DRIVER_MISMATCH)
        return;
    if (differ)
        gw_summarise(finding, "the loaded kernel module is %s, but the driver's library is %s",
                     kernel->loaded, nvml->version);
    else
        gw_summarise(finding,
                     "the driver's library and its loaded kernel module differ in version");
    quote_nvml(timeline, finding);
    if (kernel->loaded[0])
        gw_evidence(finding, "The loaded module is %s.", kernel->loaded);
    if (kernel->on_disk[0])
        gw_evidence(finding, "The module on the disk is %s.", kernel->on_disk);
    gw_evidence(finding, "The library is %s.", nvml->path);
    advise_on_versions(facts, finding);
}

static void explain_cgroup(const gw_node_facts *facts, bool all_files, gw_finding *finding)
{
    if (facts->devices.container && all_files) {
        gw_summarise(finding, "this container has lost its GPUs");
        gw_evidence(finding, "This follows `systemctl daemon-reload` on the host.");
        gw_advise(finding, "Restart the container (`docker restart NAME`). To keep it from "
                           "happening again, name the devices too: `--device /dev/nvidiactl "
                           "--device /dev/nvidia-uvm --device /dev/nvidia0`, or use CDI.");
    } else {
        gw_summarise(finding, "a device cgroup keeps this process from the GPUs");
        gw_advise(finding,
                  "Ask the scheduler for a GPU: `srun --gres=gpu:1`, or `request_gpus = 1`.");
    }
}

static void explain_file(const gw_node_facts *facts, const char *file, int error,
                         gw_finding *finding)
{
    const gw_device_facts *devices = &facts->devices;
    if (error == EPERM) {
        gw_evidence(finding, "%s is there, but a device cgroup blocks it.", file);
        explain_cgroup(facts, devices->control == EPERM, finding);
    } else if (error == EACCES) {
        gw_summarise(finding, "this user may not open %s", file);
        if (devices->group[0])
            gw_advise(finding, "Join its group, and log in again: `sudo usermod -aG %s $USER`.",
                      devices->group);
        else
            gw_advise(finding,
                      "`sudo chmod a+rw %s`, and look for NVreg_DeviceFileMode in "
                      "/etc/modprobe.d.",
                      file);
    } else if (devices->container) {
        gw_summarise(finding, "this container was not given %s", file);
        gw_advise(finding, "Start it with its GPUs: " PASS_IN ".");
    } else {
        gw_summarise(finding, "the kernel module is loaded, but %s is missing", file);
        gw_advise(finding, "Make the device files: `sudo nvidia-modprobe -c0 -u`, or run "
                           "`sudo nvidia-smi` once.");
    }
}

void gw_check_device_files(const gw_node_facts *facts, const gw_timeline *timeline,
                           gw_finding *finding)
{
    const gw_device_facts *devices = &facts->devices;
    bool has_gpus = false;
    for (size_t i = 0; i < timeline->gpu_count; i++)
        has_gpus |= gw_may_open(timeline->gpus[i]);
    /* Without the module, or a library to make them, the files are rightly absent. */
    bool expected =
        facts->kernel.is_loaded && !devices->wsl && facts->nvml.state == GW_PROBE_ANSWERED;
    if (!has_gpus && devices->control && (expected || devices->control != ENOENT))
        explain_file(facts, "/dev/nvidiactl", devices->control, finding);
    else if (!has_gpus && !devices->gpu_files_open && (expected || devices->gpu_files))
        explain_file(facts, "/dev/nvidia[0-9]*", devices->gpu_files ? devices->gpu_error : ENOENT,
                     finding);
    else if (has_gpus && cuda_fails(facts) && devices->uvm && expected)
        explain_file(facts, "/dev/nvidia-uvm", devices->uvm, finding);
    else
        return;
    quote_nvml(timeline, finding);
    if (has_gpus)
        quote_cuda(facts, finding);
}

static void explain_unbuilt(const gw_node_facts *facts, gw_finding *finding)
{
    const gw_kernel_facts *kernel = &facts->kernel;
    gw_summarise(finding, "the kernel module is not built for the running kernel, %s",
                 kernel->release);
    if (kernel->built_for[0])
        gw_evidence(finding, "There is one for kernel %s.", kernel->built_for);
    if (kernel->dkms[0])
        gw_evidence(finding, "DKMS has the source of %s%s.", kernel->dkms,
                    kernel->has_headers ? "" : ", but this kernel's headers are missing");
    gw_advise_building(facts, kernel->release, finding);
    gw_advise(finding, "and then `sudo modprobe nvidia`.");
}

static void explain_unloaded(const gw_node_facts *facts, gw_finding *finding)
{
    const gw_kernel_facts *kernel = &facts->kernel;
    if (kernel->disk_path[0])
        gw_evidence(finding, "The module is at %s.", kernel->disk_path);
    if (kernel->secure_boot) {
        gw_summarise(finding,
                     "the kernel module is not loaded, and Secure Boot may be refusing it");
        gw_advise(finding,
                  "If `sudo modprobe nvidia` says that the key was rejected, enrol it and reboot: "
                  "`sudo mokutil --import /var/lib/dkms/mok.pub` (on Ubuntu, "
                  "/var/lib/shim-signed/mok/MOK.der). Or turn Secure Boot off.");
    } else {
        gw_summarise(finding, "the kernel module is installed, but not loaded");
        gw_advise(finding,
                  "`sudo modprobe nvidia`. If that fails, `sudo dmesg | grep -i nvrm` says "
                  "why.");
    }
}

void gw_check_module(const gw_node_facts *facts, const gw_timeline *timeline, gw_finding *finding)
{
    const gw_kernel_facts *kernel = &facts->kernel;
    if (timeline->driver.state != GW_DRIVER_MISSING || kernel->is_loaded || facts->devices.wsl)
        return;
    bool on_disk = kernel->disk_path[0] || kernel->on_disk[0];
    bool installed = on_disk || kernel->built_for[0] || kernel->dkms[0] || facts->packages.count;
    if (kernel->nouveau) {
        gw_summarise(finding, "the nouveau driver has the GPU, in place of NVIDIA's");
        gw_advise(finding,
                  "`echo blacklist nouveau | sudo tee /etc/modprobe.d/no-nouveau.conf && "
                  "sudo %s && sudo reboot`.",
                  uses_dnf(facts) ? "dracut -f" : "update-initramfs -u");
        if (!installed)
            advise_installing(facts, finding);
    } else if (kernel->pci_gpus && kernel->passed_through == kernel->pci_gpus) {
        gw_summarise(finding, "the GPUs are bound to vfio-pci, for virtual machines");
        gw_advise(finding,
                  "Run in the guest, or free them: `sudo driverctl unset-override ADDRESS`.");
    } else if (on_disk) {
        explain_unloaded(facts, finding);
    } else if (installed && kernel->modules_known) {
        explain_unbuilt(facts, finding);
    } else if (kernel->pci_known && !kernel->pci_gpus) {
        gw_summarise(finding, "this machine has no NVIDIA GPU, and no NVIDIA driver is running");
        gw_advise(finding, "Run on a GPU node: `srun --gres=gpu:1 gpuwhy doctor`. If this one "
                           "should have a GPU, see whether `lspci -d 10de:` finds it.");
    } else {
        gw_summarise(finding, "NVIDIA's kernel module is not %s",
                     kernel->modules_known ? "installed" : "loaded");
        if (facts->devices.container)
            gw_advise(finding, "That is to be mended on the host.");
        advise_installing(facts, finding);
    }
    if (kernel->pci_known)
        gw_evidence(finding, "The PCI bus has %d NVIDIA GPU%s.", kernel->pci_gpus,
                    gw_plural(kernel->pci_gpus));
    quote_nvml(timeline, finding);
}

void gw_check_library(const gw_node_facts *facts, const gw_timeline *timeline, gw_finding *finding)
{
    if (facts->nvml.state != GW_PROBE_ABSENT)
        return;
    gw_summarise(finding,
                 "the kernel's side of the driver is there, but its libraries are not found");
    quote_nvml(timeline, finding);
    if (facts->unfound_library[0])
        gw_advise(finding, "They are in %s: run `sudo ldconfig`, or `export LD_LIBRARY_PATH=%s`.",
                  facts->unfound_library, facts->unfound_library);
    else if (facts->devices.container)
        gw_advise(finding, "Start the container with its GPUs (" PASS_IN
                           ") and NVIDIA_DRIVER_CAPABILITIES=compute,utility.");
    else
        advise_installing(facts, finding);
}

void gw_check_cuda_library(const gw_node_facts *facts, const gw_timeline *timeline,
                           gw_finding *finding)
{
    int status = cuda_fails(facts) ? facts->cuda.status : 0;
    if (works(timeline) && facts->cuda.state == GW_PROBE_ABSENT) {
        finding->severity = GW_WARNING;
        gw_summarise(finding, "NVML works, but libcuda.so.1 is not found, so CUDA will not");
        if (facts->devices.container)
            gw_advise(finding,
                      "Start the container with `-e NVIDIA_DRIVER_CAPABILITIES=compute,utility`.");
        else
            advise_installing(facts, finding);
    } else if (works(timeline) &&
               (status == CUDA_DRIVER_MISMATCH || status == CUDA_COMPAT_UNSUPPORTED)) {
        finding->id = "driver-mismatch";
        gw_summarise(finding, "libcuda does not go with the running driver, %s",
                     timeline->driver.version);
        quote_cuda(facts, finding);
        gw_advise(finding, "Take that copy (often in a compat folder) off LD_LIBRARY_PATH, or out "
                           "of /etc/ld.so.conf.d, and run `sudo ldconfig`.");
    }
}

static bool lacks_instances(const gw_timeline *timeline)
{
    for (size_t i = 0; i < timeline->gpu_count; i++)
        if (!timeline->gpus[i]->names.mig_enabled)
            return false;
    return true;
}

void gw_check_cuda_start(const gw_node_facts *facts, const gw_timeline *timeline,
                         gw_finding *finding)
{
    const gw_library_facts *cuda = &facts->cuda;
    if (!works(timeline) || !timeline->gpu_count || cuda->state == GW_PROBE_ABSENT ||
        (cuda->state == GW_PROBE_ANSWERED && !cuda->status))
        return;
    gw_summarise(finding, "NVML works, but cuInit %s, so no CUDA program can start",
                 cuda->state == GW_PROBE_BLOCKED   ? "does not return"
                 : cuda->state == GW_PROBE_CRASHED ? "crashes"
                                                   : "fails");
    quote_cuda(facts, finding);
    if (cuda->status == CUDA_SYSTEM_NOT_READY)
        gw_advise(finding,
                  "A node with NVSwitches needs the fabric manager of the driver's version: "
                  "`sudo systemctl enable --now nvidia-fabricmanager`.");
    else if (cuda->status == CUDA_NO_DEVICE && lacks_instances(timeline))
        gw_advise(finding,
                  "The GPUs are in MIG mode without instances. Make some (`sudo nvidia-smi "
                  "mig -cgi PROFILE -C`), or leave that mode (`sudo nvidia-smi -mig 0`).");
    else
        gw_advise(finding, "End all GPU processes and run `sudo modprobe -r nvidia_uvm && sudo "
                           "modprobe nvidia_uvm`. If it persists, look for Xid lines in `sudo "
                           "dmesg`, and reboot.");
}
