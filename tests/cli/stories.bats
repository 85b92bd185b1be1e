#!/usr/bin/env bats
# Whole jobs on simulated nodes.
# shellcheck disable=SC2016

load common

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    local started=() neighbour='{"processes": [{"pid": 1, "util": 90, "memory_mib": 9000}]}'
    for name in healthy warm-up cpu-only idle-holding stalls low-utilization slow-start idle-tail leak; do
        story "$name" a100 "$WORKLOAD" "$name"
    done
    story unused-gpus a100x4 "$WORKLOAD" unused-gpus
    story one-of-four a100x4 env CUDA_VISIBLE_DEVICES=2 "$WORKLOAD" healthy
    story hidden a100x4 env CUDA_VISIBLE_DEVICES= "$WORKLOAD" no-context
    for how in pipe lock futex socket stop; do
        story "wait-$how" a100 "$WORKLOAD" idle-holding --wait "$how"
    done
    story wait-terminal a100 python3 -c 'import os, pty, sys; pid, _ = pty.fork(); os.wait() if pid else os.execv(sys.argv[1], sys.argv[1:])' \
        "$WORKLOAD" idle-holding --wait terminal
    cp "$BUILD/sim/libcuda.so.1" libtensorflow_framework.so.2
    story tensorflow a100 python3 -c '
import ctypes, subprocess, sys
ctypes.CDLL("./libtensorflow_framework.so.2")
subprocess.run(sys.argv[1:])' "$WORKLOAD" idle-holding
    story daemon a100 sh -c '(setsid "$0" healthy --seconds 10.5 &); sleep 11' "$WORKLOAD"
    story workers a100 sh -c 'for i in $(seq 11); do "$0" healthy --seconds 1; done' "$WORKLOAD"
    story ranks a100x4 sh -c 'for i in 1 3; do CUDA_VISIBLE_DEVICES=$i "$0" healthy & done; wait' "$WORKLOAD"
    story neighbour "{\"gpus\": [$neighbour]}" sleep 11
    story idle-beside-neighbour "{\"gpus\": [$neighbour]}" "$WORKLOAD" idle-holding --memory-pct 20
    story busy-beside-neighbour "{\"gpus\": [$neighbour, {}]}" "$WORKLOAD" healthy --device 1
    for pids in host omitted mps mps-server; do
        story "pids-$pids" "{\"pids\": \"$pids\", \"gpus\": [{}, {}]}" "$WORKLOAD" healthy
    done
    story hidden-pipe '{"pids": "host", "gpus": [{}]}' "$WORKLOAD" idle-holding --wait pipe
    story old-driver old-driver "$WORKLOAD" stalls
    story slipped-abi '{"driver": "535.54.03", "missing": "nvmlDeviceGetComputeRunningProcesses_v2",
        "gpus": [{"garbage_samples": true, "processes": [{"pid": 1}]}]}' "$WORKLOAD" healthy
    story no-memory '{"gpus": [{"unsupported": "nvmlDeviceGetMemoryInfo*", "process_memory": false}]}' \
        "$WORKLOAD" healthy
    story mig mig "$WORKLOAD" healthy
    story lost '{"gpus": [{}, {"lost_after_s": 4}]}' "$WORKLOAD" healthy
    story blocked '{"gpus": [{"faults": [{"call": "nvmlDeviceGetUtil*", "action": "block"}]}, {}]}' \
        "$WORKLOAD" healthy --device 1
    story crash '{"gpus": [{"faults": [{"call": "nvmlDeviceGetUtil*", "action": "crash", "after_s": 4}]}]}' \
        ASAN_OPTIONS=handle_segv=0 "$WORKLOAD" healthy
    story silent '{"faults": [{"call": "nvmlInit*", "action": "block"}], "gpus": [{}]}' sleep 11
    wait "${started[@]}"
}

setup() {
    cd "$BATS_FILE_TMPDIR" || return
}

@test "95% of the memory and no work is idle-holding-memory" {
    findings idle-holding.json idle-holding-memory:warning
    holds idle-holding.json '.findings[0] | .pids != [] and (.evidence | any(test("not work done")))'
}

@test "memory on four GPUs and work on one is unused-gpus" {
    findings unused-gpus.json unused-gpus:warning
    holds unused-gpus.json '.findings[0].gpus == [1, 2, 3]'
}

@test "swinging between 50% and 0% is stalls, with period and share" {
    for name in stalls old-driver; do
        findings $name.json stalls:warning
        holds $name.json '.findings[0] | (.period_s - 2 | fabs) < 0.4 and (.share - 0.5 | fabs) < 0.2'
    done
}

@test "running out of memory after many turns is out-of-memory, then the growth" {
    findings leak.json "out-of-memory:error memory-growth:warning"
    [ "$(cat leak.status)" = 1 ]
}

@test "low use, a slow start and an idle tail are named" {
    for name in low-utilization slow-start idle-tail; do
        findings $name.json $name:warning
    done
}

@test "a healthy job gets three lines and no finding" {
    for name in healthy warm-up one-of-four busy-beside-neighbour; do
        findings $name.json ""
        [ "$(wc -l <$name.txt)" = 3 ]
    done
    grep -q '^  cuda:0 = nvidia-smi 2 = /dev/nvidia2 = 0000:3A:00.0 = GPU-a2a2a2a2' one-of-four.txt
    holds one-of-four.json '[.gpus[].cuda] == [null, null, 0, null]'
    holds healthy.json '.gpus[0] | .util_mean > 70 and .power_mean_w > 200 and .temperature_max_c > 30
        and .sm_clock_mean_mhz > 1000 and .memory_total_mib == 40960 and .sm_active_mean == null'
}

@test "never-used says why" {
    findings cpu-only.json never-used:warning
    grep -q 'no CUDA library' cpu-only.txt
    findings hidden.json "no-gpu-visible:error never-used:warning"
    grep -q 'CUDA_VISIBLE_DEVICES hides' hidden.txt
}

@test "an idle holder's wait is named" {
    for pair in pipe:pipe lock:lock futex:lock socket:socket stop:stopped terminal:terminal; do
        holds "wait-${pair%:*}.json" ".findings[0].waits_for == \"${pair#*:}\""
    done
    grep -q 'its writer, PID' wait-pipe.txt
    holds hidden-pipe.json '.findings[0].waits_for == "pipe"'
}

@test "TensorFlow's reservation is recognised by its library" {
    holds tensorflow.json '.findings[0].fix | test("TF_FORCE_GPU_ALLOW_GROWTH")'
}

@test "daemonised children, short-lived workers and ranks are the job's" {
    holds daemon.json '.findings == [] and .gpus[0].job.used == "yes"'
    holds workers.json '.gpus[0].job.busy_pct > 50 and ([.processes[] | select(.gpus != [])] | length) == 11'
    findings ranks.json ""
    holds ranks.json '[.processes[].gpus[] | [.index, .cuda]] | sort == [[1, 0], [3, 0]]'
}

@test "other people's work does not count as the job's" {
    findings neighbour.json never-used:warning
    findings idle-beside-neighbour.json "idle-holding-memory:warning shared-gpu:info"
    holds neighbour.json '.gpus[0].util_mean > 80 and [.other_processes[].pid] == [1]'
}

@test "a busy job is not never-used where the driver hides its PID" {
    for pids in host omitted mps mps-server; do
        findings pids-$pids.json ""
        holds pids-$pids.json '.gpus[0].job.busy_pct > 70 and .gpus[1].job.used == "no"'
    done
}

@test "long process entries and garbage samples are read rightly" {
    findings slipped-abi.json shared-gpu:info
    holds slipped-abi.json '.processes[0].gpus[0] | .memory_used_max_mib > 10000 and .sm_mean <= 100'
}

@test "what the driver does not give is null, not zero" {
    findings no-memory.json ""
    holds no-memory.json '.gpus[0].memory_used_max_mib == null and any(.unchecked[]; .id == "memory-growth")'
    findings mig.json ""
    holds mig.json '[.gpus[] | select(.job.used == "yes")] | length == 1 and (.[0]
        | (.uuid | startswith("MIG-")) and .parent_uuid != null and .util_mean == null)'
}

@test "a lost or blocked GPU is an error, and the other is still sampled" {
    findings lost.json gpu-error:error
    holds lost.json '.findings[0].gpus == [1] and .gpus[0].samples > 30'
    findings blocked.json gpu-error:error
    holds blocked.json '.findings[0].gpus == [0] and .gpus[0].util_mean == null and .gpus[1].samples > 30'
}

@test "a driver that crashes or never starts does not touch the job" {
    for name in crash silent; do
        findings $name.json gpu-error:error
        [ "$(cat $name.status)" = 0 ]
    done
}

@test "a recording gives the same report as the run" {
    replays_are_the_same
    LC_ALL=C.UTF-8 "$GPUWHY" explain stalls.gpuwhy | cmp - stalls.txt
}

@test "the account sums to the GPUs' time" {
    holds unused-gpus.json '([.account[].gpu_s] | add) - 4 * .duration_s | fabs < 0.01'
    holds stalls.json '([.account[].gpu_s] | add) - .duration_s | fabs < 0.01'
}
