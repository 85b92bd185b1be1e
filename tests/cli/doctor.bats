#!/usr/bin/env bats
# gpuwhy doctor, on made-up nodes under --root. Each test breaks a healthy one in one way.
load common

KERNEL=6.8.0-45-generic
NO_MODULE='{"init_error": 9, "gpus": []}'

# put PATH FORMAT [ARGUMENT...]: writes a file of the node.
put() {
    mkdir -p "root/$(dirname "$1")"
    # shellcheck disable=SC2059
    printf "${@:2}" >"root/$1"
}

# module KERNEL VERSION
module() {
    put "lib/modules/$1/modules.dep" 'kernel/nvidia-wmi.ko:\nupdates/dkms/nvidia.ko: kernel/drm.ko\n'
    put "lib/modules/$1/updates/dkms/nvidia.ko" 'x\0srcversion=123.4\0version=%s\0' "$2"
}

# package NAME VERSION [STATUS] [ARCHITECTURE]
package() {
    mkdir -p root/var/lib/dpkg
    printf 'Package: %s\nStatus: %s\nArchitecture: %s\nVersion: %s\n\n' \
        "$1" "${3:-install ok installed}" "${4:-amd64}" "$2" >>root/var/lib/dpkg/status
}

# program NAME OUTPUT: a stand-in on the PATH.
program() {
    mkdir -p bin
    printf '#!/bin/sh\necho "%s"\n' "$2" >"bin/$1"
    chmod +x "bin/$1"
}

# library FOLDER VERSION: the simulated NVML under a driver's file name, first on the path.
library() {
    mkdir -p "$1"
    cp "$BUILD/sim/libnvidia-ml.so.1" "$1/libnvidia-ml.so.$2"
    ln -s "libnvidia-ml.so.$2" "$1/libnvidia-ml.so.1"
    first=$PWD/$1:
}

unload() {
    rm -r root/proc/driver root/dev
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    unset CUDA_HOME CUDA_PATH CUDA_VERSION PYTHONPATH
    export VIRTUAL_ENV=$PWD/venv PATH=$PWD/bin:$PATH
    program nvcc ""
    put proc/sys/kernel/osrelease '%s\n' $KERNEL
    put proc/driver/nvidia/version 'NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  550.54.15  Release Build\n'
    put sys/bus/pci/devices/0000:1a:00.0/vendor '0x10de\n'
    put sys/bus/pci/devices/0000:1a:00.0/class '0x030200\n'
    for file in nvidiactl nvidia0 nvidia-uvm; do put dev/$file ''; done
    module $KERNEL 550.54.15
}

# doctor STATUS FINDINGS [NODE [OPTION...]]
doctor() {
    local where=${3:-a100}
    [[ $where != '{'* ]] || where=$(node "$where")
    run "-$1" "$WITH_NODE" "$where" env LD_LIBRARY_PATH="${first:-}$BUILD/sim" \
        "$GPUWHY" doctor --root root --json=report.json "${@:4}"
    findings report.json "$2"
}

@test "a healthy node has no finding, whatever this shell hides" {
    library lib 550.54.15
    CUDA_VISIBLE_DEVICES='' doctor 0 ""
    holds report.json '.doctor | [.module_loaded, .module_on_disk, .nvml.version, .cuda] ==
        ["550.54.15", "550.54.15", "550.54.15", "12.4"]'
}

@test "files that are absent are no alarm while the driver works" {
    rm -r root/*
    doctor 0 ""
}

@test "an upgrade under a loaded module needs a reboot, and a mixed one does not mend so" {
    library lib 560.35.03
    doctor 1 driver-mismatch:error '{"init_error": 18, "gpus": []}'
    [[ $output == *"module is 550.54.15, but the driver's library is 560.35.03"*"reboot will not help"* ]]
    module $KERNEL 560.35.03
    doctor 1 driver-mismatch:error '{"init_error": 18, "gpus": []}'
    [[ $output == *"sudo reboot"* ]]
}

@test "what the next boot breaks is a warning" {
    program modinfo 560.35.03
    mkdir -p root/lib/modules/6.8.0-100-generic
    doctor 0 driver-mismatch:warning
    put boot/vmlinuz-6.8.0-100-generic ''
    doctor 1 "driver-mismatch:warning driver-unbuilt:warning" a100 --fail-on warning
    [[ $output == *"dkms autoinstall -k 6.8.0-100-generic"* ]]
}

@test "a module that is not loaded is explained" {
    unload
    doctor 1 driver-missing:error "$NO_MODULE"
    [[ $output == *"installed, but not loaded"* ]]
    put sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c '\6\0\0\0\1'
    doctor 1 driver-missing:error "$NO_MODULE"
    [[ $output == *"mokutil --import"* ]]
    rm root/lib/modules/$KERNEL/updates/dkms/nvidia.ko
    doctor 1 driver-missing:error "$NO_MODULE"
    [[ $output == *"module is not installed"* ]]
    module 6.8.0-40-generic 550.54.15
    doctor 1 driver-missing:error "$NO_MODULE"
    [[ $output == *"not built for the running kernel"*"linux-headers-$KERNEL"* ]]
    mkdir -p root/sys/module/nouveau
    doctor 1 driver-missing:error "$NO_MODULE"
    [[ $output == *"blacklist nouveau"* ]]
}

@test "a stub first on the path is named" {
    library cuda/stubs 1.0
    doctor 1 driver-missing:error "$NO_MODULE"
    [[ $output == *"a stub library"*cuda/stubs/libnvidia-ml.so* ]]
}

@test "missing device files, on a host and in a container" {
    rm root/dev/nvidiactl
    doctor 1 device-denied:error '{"init_error": 999, "gpus": []}'
    [[ $output == *nvidia-modprobe* ]]
    put .dockerenv ''
    doctor 1 device-denied:error '{"init_error": 999, "gpus": []}'
    [[ $output == *"--gpus all"* ]]
}

@test "a failing cuInit, a lost GPU and persistence mode" {
    doctor 1 gpu-error:error '{"gpus": [{"mig": []}]}'
    [[ $output == *"cuInit fails"*"without instances"* ]]
    doctor 1 "gpu-error:error persistence-off:info" '{"gpus": [{"lost_after_s": 0}, {"persistence": false}]}'
    holds report.json '[.findings[].gpus] == [[0], [1]]'
}

@test "a driver that hangs or crashes does not take doctor with it" {
    doctor 1 gpu-error:error '{"init_s": 600, "gpus": [{}]}' --timeout 1
    doctor 1 gpu-error:error '{"faults": [{"call": "nvmlInit*", "action": "crash"}], "gpus": [{}]}'
}

@test "a newer major CUDA is too new, and a newer minor one is not" {
    site=venv/lib/python3.12/site-packages
    mkdir -p $site/torch
    echo "cuda: Optional[str] = '12.8'" >$site/torch/version.py
    doctor 0 ""
    [[ $output == *PTX* ]]
    program nvcc "Cuda compilation tools, release 13.0, V13.0.88"
    doctor 0 driver-too-old:warning
    mkdir $site/jax_cuda13_plugin-0.8.0.dist-info
    doctor 1 driver-too-old:error
    [[ $output == *"JAX needs CUDA 13.0, but the driver runs at most 12.4"*"580 or later"* ]]
    doctor 0 "" h100
}

@test "the node's default toolkit counts for less than one that was chosen" {
    put usr/local/cuda/version.json '{"cuda": {"version": "13.0.2"}}'
    doctor 0 driver-too-old:info
    CUDA_HOME=root/usr/local/cuda doctor 0 driver-too-old:warning
    cp -r root/usr/local/cuda chosen
    CUDA_HOME=chosen doctor 1 driver-too-old:error
}

@test "the hold line has the driver's installed packages that are not held" {
    package nvidia-driver-550 550.54.15-0ubuntu1
    package libnvidia-compute-550 550.54.15-0ubuntu1 "install ok installed" i386
    package libcuda1 550.54.15-1
    package nvidia-dkms-550 550.54.15-0ubuntu1 "hold ok installed"
    package nvidia-driver-535 535.183.01-0ubuntu1 "deinstall ok config-files"
    package nvidia-container-toolkit 1.16.2-1
    package nvidia-settings 510.47.03-0ubuntu1
    package nvidia-driver-local-repo-ubuntu2204-550.54.15 1.0-1
    package nvidia-cuda-toolkit 12.0.140~12.0.1-4
    doctor 0 driver-unheld:info
    [ "${lines[-1]}" = "sudo apt-mark hold libcuda1 libnvidia-compute-550:i386 nvidia-driver-550" ]
    holds report.json ".findings[0].fix | endswith(\"${lines[-1]}\")"
    sed -i 's/install ok installed/hold ok installed/' root/var/lib/dpkg/status
    doctor 0 ""
}

@test "a pin is a hold only if it lets no other version in" {
    package nvidia-driver-550 550.54.15-0ubuntu1
    package libcuda1 550.54.15-1
    pin='# ours\nPackage: nvidia-* /^libcuda/\nPin: %s\nPin-Priority: %s\n'
    for weak in 'version 550.*:1001' 'version 550.54.15-*:600' 'version 550.90.07-*:1001' 'release *:600'; do
        put etc/apt/preferences.d/nvidia "$pin" "${weak%:*}" "${weak#*:}"
        doctor 0 driver-unheld:info
    done
    for firm in 'version 550.54.15-*:1001' 'release *:-1'; do
        put etc/apt/preferences.d/nvidia "$pin" "${firm%:*}" "${firm#*:}"
        doctor 0 ""
    done
    mv root/etc/apt/preferences.d/nvidia{,.bak}
    doctor 0 driver-unheld:info
}

@test "dpkg and apt-mark are asked where the database lacks the driver" {
    ! grep -qs '^Package: .*nvidia' /var/lib/dpkg/status || skip "this machine has the driver's packages"
    program dpkg 'ii  libnvidia-compute-550:amd64 550.54.15-1 amd64 x
ii  nvidia-driver-550 550.54.15-1 amd64 x
rc  nvidia-driver-535 535.183.01-1 amd64 x
un  nvidia-driver-390 <none> <none> x'
    program apt-mark nvidia-driver-550
    run "$WITH_NODE" a100 "$GPUWHY" doctor
    [ "${lines[-1]}" = "sudo apt-mark hold libnvidia-compute-550" ]
}

@test "unattended upgrades count unless they are off or spare every package" {
    package nvidia-driver-550 550.54.15-0ubuntu1
    package libnvidia-compute-550 550.54.15-0ubuntu1
    package unattended-upgrades 2.9
    put etc/apt/apt.conf.d/20auto-upgrades 'APT::Periodic::Unattended-Upgrade "1";\n'
    put etc/apt/apt.conf.d/50unattended 'Unattended-Upgrade::Package-Blacklist {\n"nvidia-";\n// "libnvidia-";\n};\n'
    put etc/apt/apt.conf.d/99off.bak 'APT { Periodic { Enable "0"; }; };\n'
    doctor 0 driver-unheld:info
    holds report.json .doctor.packages.unattended_upgrades
    mv root/etc/apt/apt.conf.d/99off{.bak,}
    doctor 0 driver-unheld:info
    [[ $output == *"unattended upgrades are off"* ]]
    put etc/apt/apt.conf.d/99off 'Unattended-Upgrade::Package-Blacklist:: "libnvidia-";\n'
    doctor 0 driver-unheld:info
    [[ $output == *"unattended upgrades leave the driver alone"* ]]
}

@test "dnf's locks and excludes count as holds" {
    mkdir -p root/var/lib/rpm
    program rpm $'bash 5.1\nnvidia-driver 550.54.15\nnvidia-driver-libs 550.54.15\nkmod-nvidia-open-dkms 550.54.15'
    put etc/dnf/plugins/versionlock.list '# a comment\nnvidia-driver-3:550.54.15-1.el9.*\n'
    put etc/dnf/dnf.conf '[main]\nexclude=kernel* kmod-nvidia*\n'
    put etc/systemd/system/timers.target.wants/dnf-automatic-install.timer ''
    doctor 0 driver-unheld:info
    [ "${lines[-1]}" = "sudo dnf versionlock add nvidia-driver-libs" ]
    holds report.json .doctor.packages.unattended_upgrades
}
