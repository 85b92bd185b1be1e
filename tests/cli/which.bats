#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154

load common

V100S='{"defaults": {"name": "Tesla V100"}, "gpus": [
    {"pci": "0000:3B:00.0"}, {"pci": "0000:5E:00.0", "uuid": "GPU-97364847-1111-2222-3333-444444444444"},
    {"pci": "0000:86:00.0"}, {"pci": "0000:AF:00.0"}]}'
# libcuda's fastest is the second; by NVML's figures alone there is no telling.
MIXED='{"gpus": [{"name": "Small", "sms": 22}, {"name": "Large", "sms": 82}]}'

# which_on NODE [VARIABLE=VALUE...] [-- ARGUMENT...]: leaves report.json.
which_on() {
    local where=$1 variables=()
    [[ $where != '{'* ]] || where=$(node "$where")
    for shift_out in "${@:2}"; do
        shift
        [ "$shift_out" != -- ] || break
        variables+=("$shift_out")
    done
    shift
    "$WITH_NODE" "$where" env "${variables[@]}" "$GPUWHY" which --json "$@" >report.json
}

write_ad() {
    printf '%s\n' 'Name = "slot1@node7"' 'Machine = "node7"' 'DetectedGPUs = "CUDA0, CUDA1, CUDA2, CUDA3"' \
        'CUDADeviceName = "Tesla V100"' 'CUDA0DevicePciBusId = "0000:3B:00.0"' 'CUDA1DevicePciBusId = "0000:5E:00.0"' \
        'CUDA2DevicePciBusId = "0000:86:00.0"' 'CUDA3DevicePciBusId = "0000:AF:00.0"' \
        'AssignedGPUs = "CUDA0,CUDA1,CUDA2,CUDA3"' '' \
        'Name = "slot1_2@node7"' 'Machine = "node7"' 'AssignedGPUs = "CUDA1"' >machine.ad
}

@test "HTCondor's, TensorFlow's and every other name are one GPU" {
    write_ad
    for name in CUDA1 /gpu:0 /device:GPU:0 cuda:0 0000:5e:00.0 5E:00.0 00000000:5E:00.0 GPU-9736 gpu-9736 /dev/nvidia1 smi:1; do
        which_on "$V100S" _CONDOR_AssignedGPUs=CUDA1 CUDA_VISIBLE_DEVICES=1 -- --ad machine.ad "$name"
        holds report.json '[.gpus[] | [.index, .cuda, .scheduler_name, .allotted]] == [[1, 0, "CUDA1", true]]'
        findings report.json ""
    done
    run -0 "$WITH_NODE" "$(node "$V100S")" env _CONDOR_AssignedGPUs=CUDA1 CUDA_VISIBLE_DEVICES=1 "$GPUWHY" which
    [[ $output == *"* cuda:0 = /gpu:0 = nvidia-smi 1 = /dev/nvidia1 = 0000:5E:00.0 = GPU-97364847-"*"HTCondor's CUDA1"* ]]
}

@test "a node that lets an HTCondor job take all four is reported" {
    write_ad
    printf 'ClusterId = 12\nProcId = 3\n' >job.ad
    which_on "$V100S" _CONDOR_SLOT=slot1_2 _CONDOR_JOB_AD=job.ad -- --ad machine.ad
    findings report.json outside-allocation:warning
    holds report.json '.findings[0].gpus == [0, 2, 3] and .job == "12.3" and .scheduler == "HTCondor"'
}

@test "an ad as pasted or saved elsewhere reads the same, and a wrong file is refused" {
    write_ad
    { printf '\xef\xbb\xbf$ condor_status -long\n' && sed 's/ = /=/; s/^/  /; s/$/\r/' machine.ad | tr '[:upper:]' '[:lower:]'; } >saved.ad
    which_on "$V100S" -- --ad saved.ad CUDA2
    holds report.json '[.gpus[].index] == [2]'
    echo 'Cpus = 4' >other.ad
    run -2 which_on "$V100S" -- --ad other.ad
    [[ $output == *"names no GPU"* ]]
    { cat machine.ad && echo && sed s/node7/node8/ machine.ad; } >pool.ad
    run -2 which_on "$V100S" -- --ad pool.ad
    [[ $output == *"several machines"* ]]
}

@test "nested ads name GPUs, even without a driver" {
    echo 'GPUs_GPU_97364847 = [ Id = "GPU-97364847"; DevicePciBusId = "0000:5E:00.0"; DeviceUuid = "97364847-1111-2222-3333-444444444444" ]' >machine.ad
    which_on '{"init_error": 9, "gpus": [{}]}' -- --ad machine.ad 5e:00.0
    holds report.json '[.gpus[].scheduler_name] == ["GPU-97364847"]'
}

@test "under Slurm's device cgroup, cuda:0 is found although its minor is 2" {
    which_on '{"defaults": {"accessible": false}, "gpus": [{}, {}, {"accessible": true}, {}]}' \
        SLURM_JOB_ID=7 SLURM_JOB_GPUS=2 CUDA_VISIBLE_DEVICES=0
    holds report.json '[.gpus[] | [.cuda, .index, .minor, .allotted, .util_mean]] == [[0, 0, 2, true, null]] and .job == "7"'
    findings report.json ""
}

@test "an allocation is exceeded only by more GPUs or other ones" {
    which_on a100x4 SLURM_JOB_ID=7 SLURM_JOB_GPUS=1,2 SLURM_STEP_GPUS=2 CUDA_VISIBLE_DEVICES=2
    findings report.json ""
    which_on a100x4 SLURM_JOB_ID=7 SLURM_JOB_GPUS=2 CUDA_VISIBLE_DEVICES=0
    findings report.json outside-allocation:warning
    which_on a100x4 SLURM_JOB_ID=7 SLURM_GPUS_ON_NODE=1
    findings report.json outside-allocation:warning
    which_on a100x4 SLURM_JOB_ID=7
    findings report.json ""
    which_on a100x4 KUBERNETES_SERVICE_HOST=x NVIDIA_VISIBLE_DEVICES=GPU-a1a1a1a1
    holds report.json '.findings[0] | .id == "outside-allocation" and .gpus == [0, 2, 3]'
    which_on a100x4 KUBERNETES_SERVICE_HOST=x NVIDIA_VISIBLE_DEVICES=void
    findings report.json ""
}

@test "a bad entry is named, with what CUDA does about it" {
    check() {
        which_on a100x4 CUDA_VISIBLE_DEVICES="$1"
        findings report.json "$2"
        grep -qF -- "$3" report.json
    }
    check 0,7,1 bad-visible-devices:warning 'entry 2 of CUDA_VISIBLE_DEVICES, \"7\"'
    check 0-2 bad-visible-devices:warning 'no ranges'
    check 1,1 'bad-visible-devices:error no-gpu-visible:error' 'rejects the whole list'
    check all 'bad-visible-devices:error no-gpu-visible:error' 'neither a number nor a UUID'
    check GPU-a 'bad-visible-devices:error no-gpu-visible:error' 'several GPUs'
    check '' no-gpu-visible:error 'leaves none'
    check -1 no-gpu-visible:error 'leaves none'
    check 1,0 order-mismatch:info "cuda:0 is nvidia-smi's 1"
    check 1,3, '' 'sees 2 of 4'
}

@test "libcuda is asked for the fastest-first order, and without it that is a guess" {
    blind=$(jq -c '.missing = "nvmlDeviceGetNumGpuCores"' <<<"$MIXED")
    which_on "$blind"
    holds report.json '[.gpus[].cuda] == [1, 0] and (.cuda_order_guessed | not)'
    findings report.json order-mismatch:info
    which_on "$MIXED" CUDA_DEVICE_ORDER=PCI_BUS_ID
    holds report.json '[.gpus[].cuda] == [0, 1] and .findings == []'
    echo junk >libcuda.so.1
    "$WITH_NODE" "$(node "$MIXED")" sh -c 'LD_LIBRARY_PATH=$PWD:$LD_LIBRARY_PATH exec "$0" which --json=report.json' "$GPUWHY" >text
    holds report.json '[.gpus[].cuda] == [1, 0] and .cuda_order_guessed'
    grep -q 'cuda:0 (a guess)' text
}

@test "--export prints UUIDs in CUDA's order, or in the order named" {
    run -0 "$WITH_NODE" a100x4 env CUDA_VISIBLE_DEVICES=3,1 "$GPUWHY" which --export
    [[ $output =~ ^CUDA_VISIBLE_DEVICES=GPU-a3a3[-0-9a]{32},GPU-a1a1[-0-9a]{32}$ ]]
    run -0 "$WITH_NODE" a100x4 "$GPUWHY" which --export smi:2,/dev/nvidia0
    [[ $output == CUDA_VISIBLE_DEVICES=GPU-a2a2*,GPU-a0a0* ]]
}

@test "a name that fits no GPU or several is refused" {
    for pair in 'cuda:1=sees 1 GPU' '0=ambiguous' 'GPU-a=ambiguous' 'GPU-ffff=no GPU here' 'banana=no name of a GPU'; do
        run -2 which_on a100x4 CUDA_VISIBLE_DEVICES=2 -- "${pair%=*}"
        [[ $output == *"${pair#*=}"* ]]
    done
}

@test "no driver is status 3, with JSON; a blocked GPU leaves the others" {
    run -3 which_on '{"init_error": 18, "gpus": [{}]}'
    findings report.json driver-mismatch:error
    which_on '{"gpus": [{"faults": [{"call": "nvmlDeviceGetUUID", "action": "block"}]}, {}]}'
    findings report.json gpu-error:error
    holds report.json '.gpus[1].uuid != null'
}

# ask_about NODE COMMAND...: starts the command, and asks about it once it holds a GPU.
ask_about() {
    "$WITH_NODE" "$1" bash -c '"$@" &
        for _ in {1..50}; do
            sleep 0.1
            "$0" which --pid $! --json=report.json >text
            jq -e "any(.processes[]; .gpus != []) or .other_processes != []" report.json >/dev/null && break
        done
        kill $!' "$GPUWHY" "${@:2}" 3>&-
}

@test "--pid gives that process's view and what it holds" {
    ask_about a100x4 env CUDA_VISIBLE_DEVICES=1,3 PBS_JOBID=9.server "$WORKLOAD" healthy --device 1
    holds report.json '[.gpus[].cuda] == [null, 0, null, 1] and .job == "9.server"
        and (.processes[0] | .job == "9.server" and [.gpus[] | [.gpu, .cuda]] == [[3, 1]])'
    grep -q 'held by PID' text
}

@test "what a process holds outranks the variables that it started with" {
    ask_about a100x4 env CUDA_VISIBLE_DEVICES=0 python3 -c '
import ctypes, os, time
os.environ["CUDA_VISIBLE_DEVICES"] = "2"
cuda = ctypes.CDLL("libcuda.so.1")
assert cuda.cuInit(0) == 0 and cuda.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0) == 0
time.sleep(20)'
    holds report.json '[.gpus[].cuda] == [null, null, 0, null] and .findings == []'
}

@test "where the driver gives host PIDs, --pid says that it cannot tell" {
    ask_about "$(node '{"pids": "host", "gpus": [{}]}')" "$WORKLOAD" healthy
    holds report.json '.findings == [] and (.notes | any(test("cannot be told")))'
}

@test "a process that is gone or another user's gets a clear message" {
    run -2 "$GPUWHY" which --pid 2147483647
    [[ $output == *"no process 2147483647"* ]]
    if [ "$(id -u)" = 0 ]; then
        run -2 setpriv --reuid 65534 --regid 65534 --clear-groups /dev/fd/5 which --pid $$ 5<"$GPUWHY"
    else
        [ ! -r /proc/1/environ ] || skip "every process here is ours"
        run -2 "$GPUWHY" which --pid 1
    fi
    [[ $output == *"another user's"* ]]
}

@test "HTCondor's numbers follow the node's order, not the list's" {
    which_on '{"gpus": [{}, {}]}' _CONDOR_AssignedGPUs=CUDA1,CUDA0 CUDA_VISIBLE_DEVICES=1,0
    holds report.json '[.gpus[].scheduler_name] == ["CUDA0", "CUDA1"]'
    run -2 which_on '{"gpus": [{}]}' _CONDOR_AssignedGPUs=GPU-a0a0a0a0 -- CUDA0
}

@test "a slot's ad may give its one GPU's address without an id" {
    printf '%s\n' 'AssignedGPUs = "CUDA1"' 'GPUs_DevicePciBusId = "0000:86:00.0"' >slot.ad
    which_on "$V100S" -- --ad slot.ad CUDA1
    holds report.json '[.gpus[].index] == [2]'
    printf '%s\n' 'DetectedGPUs = "GPU-a0a0a0a0, GPU-97364847"' 'GPUs_DeviceName = "Tesla V100"' >node.ad
    which_on "$V100S" -- --ad node.ad 'GPU 1'
    holds report.json '[.gpus[].scheduler_name] == ["GPU-97364847"]'
}

@test "an ad that blocks or never ends holds nothing up" {
    mkfifo ad
    _CONDOR_JOB_AD=$PWD/ad timeout -s KILL 20 "$GPUWHY" run -- true
    run -2 which_on a100 -- --ad /dev/zero
}

@test "Slurm's numbers are minors where only that fits" {
    reversed='{"gpus": [{"minor": 3}, {"minor": 2}, {"minor": 1}, {"minor": 0}]}'
    for index in 0 3; do
        which_on "$reversed" SLURM_JOB_ID=5 SLURM_JOB_GPUS=0 CUDA_VISIBLE_DEVICES=$index
        holds report.json "[.gpus[] | select(.allotted).index] == [$index] and .findings == []"
    done
}
