#!/usr/bin/env bats
# Clock locks, on the simulated driver alone.
load common

BUSY='"defaults": {"processes": [{"pid": 4999999, "util": 90}]}'

# use NODE: every command of the test shares this node.
use() {
    export GPUWHY_SIM_STATE=$PWD/state LD_LIBRARY_PATH=$BUILD/sim
    rm -f state
    "$WITH_NODE" "$(node "$1")" true
    CLOCKS=("$GPUWHY" smi --query-gpu=clocks.sm "--format=csv,noheader,nounits")
}

clocks_are() {
    [ "$("${CLOCKS[@]}" | paste -sd' ')" = "$1" ]
}

eventually() {
    for _ in {1..500}; do
        "$@" && return
        sleep 0.02
    done
    false
}

# Starts a locked job in a session of its own, and sets `leader` and `job`.
start_job() {
    setsid "$GPUWHY" run --lock-clocks 1005 --json=report.json -- \
        sh -c 'echo $$ >job.pid; exec sleep 30' >/dev/null 2>&1 3>&- &
    leader=$!
    eventually test -s job.pid
    job=$(cat job.pid)
    rm job.pid
    clocks_are 1005
}

@test "smi locks and resets in nvidia-smi's words" {
    use "{$BUSY, \"gpus\": [{}, {}]}"
    run -0 "$GPUWHY" smi --lock-gpu-clocks=1005 --id=1
    [ "$output" = 'GPU clocks set to "(gpuClkMin 1005, gpuClkMax 1005)" for GPU 00000000:2A:00.0
All done.' ]
    clocks_are "1410 1005"
    run -0 "$GPUWHY" smi --reset-gpu-clocks
    [ "$output" = "All done." ]
    clocks_are "1410 1410"
}

@test "only the job's GPUs are locked, and another's lock is left alone" {
    use "{$BUSY, \"gpus\": [{}, {}, {}]}"
    "$GPUWHY" smi -lgc 900 -i 0
    CUDA_VISIBLE_DEVICES=1 run -0 --separate-stderr "$GPUWHY" run --lock-clocks 1005 -- "${CLOCKS[@]}"
    [ "${lines[*]}" = "900 1005 1410" ]
    SLURM_JOB_ID=1 SLURM_JOB_GPUS=2 run -0 --separate-stderr "$GPUWHY" run --lock-clocks 1005 -- "${CLOCKS[@]}"
    [ "${lines[*]}" = "900 1410 1005" ]
    run -0 --separate-stderr "$GPUWHY" run --lock-clocks 1005 -- env CUDA_VISIBLE_DEVICES=2 "${CLOCKS[@]}"
    [ "${lines[*]}" = "900 1410 1005" ]
    CUDA_VISIBLE_DEVICES=1 run -0 --separate-stderr "$GPUWHY" run --lock-clocks 1005 -- \
        nice -n 1 env -u TZ -- CUDA_VISIBLE_DEVICES=2 "${CLOCKS[@]}"
    [ "${lines[*]}" = "900 1410 1005" ]
    run -0 --separate-stderr "$GPUWHY" run --lock-clocks 1005 --expect smi:1 -- "${CLOCKS[@]}"
    [ "${lines[*]}" = "900 1005 1410" ]
    clocks_are "900 1410 1410"
}

@test "the report says where the clock held, and the keeper is not of the job" {
    use "{$BUSY, \"gpus\": [{}, {\"throttle\": {\"sm_clock_mhz\": 600}}, {\"processes\": []}]}"
    run -7 "$GPUWHY" run --lock-clocks 1005 --json=report.json -- sh -c 'sleep 1; exit 7'
    [[ $output == *"held at 1005 MHz on GPU 0."* && $output == *"GPU 1 averaged 600 MHz"* ]]
    holds report.json '.clock_lock | .reset and .mhz == 1005 and [.gpus[].held] == [true, false, null]'
    holds report.json '[.processes[].command | select(test("keeper"))] == []'
}

@test "a GPU that a script chose, and that was not locked, is named" {
    use '{"gpus": [{}, {}]}'
    CUDA_VISIBLE_DEVICES=0 run -0 "$GPUWHY" run --lock-clocks 1005 --json=report.json -- \
        sh -c "CUDA_VISIBLE_DEVICES=1 '$WORKLOAD' healthy --seconds 0.6"
    [[ $output == *"The clock was not locked on GPU 1, which the job used."* ]]
    holds report.json '.clock_lock.used_unlocked == [.gpus[1].uuid]'
}

@test "the idle clock before and after a job's context is no failure to hold" {
    run -0 on_a100 --lock-clocks 1005 --json=report.json -- "$WORKLOAD" healthy --seconds 1
    holds report.json '.clock_lock.gpus[0].held'
}

@test "SIGKILL of gpuwhy, or of its process group, resets the clocks" {
    use "{$BUSY, \"gpus\": [{}]}"
    start_job
    kill -KILL "$leader"
    eventually clocks_are 1410
    kill "$job"
    start_job
    kill -KILL -- "-$leader"
    eventually clocks_are 1410
}

@test "if the keeper is killed, gpuwhy resets" {
    use "{$BUSY, \"gpus\": [{}]}"
    start_job
    kill -KILL "$(pgrep -P "$leader" -x clock-keeper)" "$job"
    wait "$leader" || true
    clocks_are 1410
    holds report.json .clock_lock.reset
}

@test "a command that cannot start leaves no lock" {
    use "{$BUSY, \"gpus\": [{}]}"
    run -127 "$GPUWHY" run --lock-clocks 1005 -- ./absent
    clocks_are 1410
}

@test "an unsupported clock is refused with the nearest" {
    run -2 on_a100 --lock-clocks 1000 -o job.gpuwhy -- touch ran
    [[ $output == *"the nearest are 990 and 1005"* ]]
    run -2 on_a100 --lock-clocks 2000 -- touch ran
    [[ $output == *"its highest is 1410"* ]]
    [[ ! -e ran && ! -e job.gpuwhy ]]
}

@test "without permission on one GPU, none stays locked and the job does not start" {
    use "{$BUSY, \"gpus\": [{}, {\"faults\": [{\"call\": \"nvmlDeviceSetGpuLockedClocks\", \"action\": \"fail\", \"code\": 4}]}]}"
    run -2 "$GPUWHY" run --lock-clocks 1005 -- touch ran
    [[ $output == *"no permission to lock the clocks of GPU 1"* && ! -e ran ]]
    clocks_are "1410 1410"
    run -4 "$GPUWHY" smi -lgc 1005 -i 1
    [ "${lines[0]}" = "The current user does not have permission to change clocks for GPU 00000000:2A:00.0." ]
}

@test "a crash while locking leaves no lock" {
    use "{$BUSY, \"gpus\": [{}, {\"faults\": [{\"call\": \"nvmlDeviceSetGpuLockedClocks\", \"action\": \"crash\"}]}]}"
    run -2 "$GPUWHY" run --lock-clocks 1005 -- true
    clocks_are "1410 1410"
}

@test "a failed reset is reported with its cure, and the status stays the job's" {
    use '{"gpus": [{"faults": [{"call": "nvmlDeviceResetGpuLockedClocks", "action": "fail"}]}]}'
    run -0 "$GPUWHY" run --lock-clocks 1005 -- true
    [[ $output == *"may still be locked"*"--reset-gpu-clocks --id=0"* ]]
}

@test "a MIG instance, no GPU and no driver are refused" {
    run -2 "$WITH_NODE" mig "$GPUWHY" run --lock-clocks 1005 -- true
    [[ $output == *MIG* ]]
    CUDA_VISIBLE_DEVICES='' run -2 on_a100 --lock-clocks 1005 -- true
    run -3 "$WITH_NODE" "$(node '{"init_error": 9, "gpus": []}')" "$GPUWHY" run --lock-clocks 1005 -- true
}
