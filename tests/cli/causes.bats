# Causes, from real processes on the simulated driver. Jobs that need a core to themselves are in
# `make accuracy`, and their recordings from a real GPU in real_gpu.bats.
load common

has_torch() {
    /usr/bin/python3 -c 'import importlib.util as u; assert u.find_spec("torch")' 2>/dev/null
}

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    started=()
    if has_torch; then
        story torch a100 --stacks /usr/bin/python3 "$BATS_TEST_DIRNAME/cpu_torch.py"
        sleep 2
    fi
    for name in train checkpoint input-io small-kernels hang; do
        story "$name" h100 "$WORKLOAD" "$name" --seconds 11
    done
    story checkpoint-fixed h100 "$WORKLOAD" checkpoint --seconds 11 --fixed
    story slower-kernels h100 "$WORKLOAD" train --seconds 14.5
    story to-pipe a100 sh -c "python3 '$BATS_TEST_DIRNAME/write_bursts.py' /dev/stdout | cat >/dev/null"
    story to-tmpfs a100 sh -c "python3 '$BATS_TEST_DIRNAME/write_bursts.py' /dev/shm/gpuwhy-test-$$"
    story weak a100 "$WORKLOAD" small-kernels --seconds 11
    story buffer a100 --interval=1200 "$WORKLOAD" stalls --on-s 0.6 --off-s 0.6 --util 95
    story no-buffer '{"gpus": [{}], "missing": "nvmlDeviceGetSamples"}' --interval=1200 "$WORKLOAD" healthy
    story every a100 --every=10.2s --fail-on=warning "$WORKLOAD" stalls --seconds 12
    story no-spy a100 PATH=/nowhere --stacks "$(python3 -c 'import sys; print(sys.executable)')" -c 'import time; time.sleep(4)'
    mkdir denied
    printf '#!/bin/sh\necho "Permission Denied: Try running again"; exit 1\n' >denied/py-spy
    chmod +x denied/py-spy
    story spy-denied a100 "PATH=$PWD/denied:$PATH" --stacks python3 -c 'import time; time.sleep(4)'

    # shellcheck disable=SC2016
    "$WITH_NODE" a100x4 bash -c '
        SLURM_JOB_ID=77 "$1" stalls --device 1 --seconds 11.5 & job=$!
        SLURM_JOB_ID=770 "$1" healthy --device 2 --seconds 14 & other=$!
        sleep 0.5
        "$0" attach --job 77 -o by-job.gpuwhy --json=by-job.json >by-job.txt & by_job=$!
        "$0" attach "$other" & by_signal=$!
        "$0" attach "$other" --duration 10 --json >by-pid.json
        kill -TERM "$by_signal"
        wait "$by_signal" "$by_job"
        wait "$job" "$other"
        echo $? >survivor.status' "$GPUWHY" "$WORKLOAD" >by-signal.txt 3>&- &
    wait "${started[@]}" $!
    rm -f /dev/shm/gpuwhy-test-$$
}

setup() {
    cd "$BATS_FILE_TMPDIR" || return
}

first_is() {
    holds "$1.json" ".findings[0].id == \"$2\""
}

@test "a healthy job gets three lines, with its SM activity and energy" {
    findings train.json ""
    [ "$(grep -cv ' steps in ' train.txt)" -eq 3 ]
    grep -E 'SM activity [0-9]+%.* Wh' train.txt
    holds train.json '.gpus[0] | .sm_active_mean > 80 and .tensor_active_mean > 1 and
        (.energy_wh * 3600 / .power_mean_w | . > 9 and . < 14)'
}

@test "checkpoints are named with their period and file system" {
    first_is checkpoint checkpoint
    holds checkpoint.json '.findings[0].period_s > 2 and .host_side.written_mib > 50 and
        .processes[0].written_mib > 50 and .host_side.written_file_system != null'
}

@test "what any process writes to tmpfs counts as written, and what goes to a pipe does not" {
    holds to-tmpfs.json '.host_side | .written_mib > 20 and .written_file_system == "tmpfs"'
    holds to-pipe.json '.host_side.written_mib < 1'
}

@test "blocked loaders are input-io, and are told from the feeder" {
    first_is input-io input-io
    holds input-io.json '[.processes[].role] | index("feeder") != null and index("loader") != null'
}

@test "busy on few SMs is small-kernels; without GPM the report says that the evidence is weak" {
    first_is small-kernels small-kernels
    holds small-kernels.json '.gpus[0] | .util_mean > 85 and .sm_active_mean < 12'
    first_is weak small-kernels
    holds weak.json '.gpus[0].sm_active_mean == null and (.findings[0].evidence[0] | test("weak.*--trace"))'
}

@test "a spin after progress is a hang" {
    first_is hang hang
    holds hang.json '.findings[0].speedup_max == null'
}

@test "looks between readings show gaps that are shorter than the interval" {
    first_is buffer stalls
    holds buffer.json '.findings[0].period_s | . > 1 and . < 1.4'
    findings no-buffer.json ""
}

@test "every account sums to the GPU time, and every replay equals its live report" {
    for name in train checkpoint input-io small-kernels hang weak buffer; do
        holds $name.json '([.account[].gpu_s] | add) - .duration_s | fabs < 0.01'
    done
    replays_are_the_same
}

@test "--every prints the findings so far, and --fail-on rejects the job at its end" {
    [ "$(grep -c '^gpuwhy: so far' every.txt)" -eq 1 ]
    [ "$(grep -c '1\. stalls' every.txt)" -eq 2 ]
    [ "$(cat every.status)" -eq 1 ]
}

@test "a bad duration is refused by name" {
    for bad in 0 -5 1x 5m3 "" 1e99 soon; do
        run -2 "$GPUWHY" run --every "$bad" -- true
        [[ $output == *"--every takes a time"* ]]
    done
}

@test "attach --job watches that job alone, until it ends" {
    findings by-job.json stalls:warning
    holds by-job.json '.job == "77" and .findings[0].gpus == [1] and (.processes | length) == 1 and .exit_status == null'
}

@test "attach PID stops after --duration or on a signal, and the job goes on" {
    findings by-pid.json ""
    holds by-pid.json '(.duration_s | . >= 10 and . < 12) and .gpus[2].job.used == "yes" and .gpus[1].job.used == "no"'
    grep 'No problem found' by-signal.txt
    [ "$(cat survivor.status)" -eq 0 ]
}

@test "attach says what is wrong with its target, or that there is no driver" {
    run -2 "$GPUWHY" attach 4194399
    [[ $output == *"no process 4194399"* ]]
    run -2 "$GPUWHY" attach --job 31415926
    [[ $output == *"no process of job 31415926"* ]]
    run -2 "$GPUWHY" attach
    run -3 "$WITH_NODE" "$(node '{"gpus": [{}], "init_error": 9}')" "$GPUWHY" attach $$
    [[ $output == *driver-missing* ]]
}

@test "compare says whether the predicted gain came" {
    "$GPUWHY" compare checkpoint.gpuwhy checkpoint-fixed.gpuwhy --json >better.compared
    holds better.compared '.comparison | .finding == "checkpoint" and .gain == "came" and .measured_by == "duration"'
    run -1 "$GPUWHY" compare checkpoint.gpuwhy checkpoint.gpuwhy --fail-on warning
    [[ $output == *"did not come"*checkpoint*remains* ]]
    run -0 "$GPUWHY" compare checkpoint.gpuwhy train.gpuwhy
    [[ $output == *"working share went from"*checkpoint*gone* ]]
    run -0 "$GPUWHY" compare checkpoint.gpuwhy slower-kernels.gpuwhy
    [[ $output == *"do not show how the speed changed"* ]]
    run -2 "$GPUWHY" compare checkpoint.gpuwhy missing.gpuwhy
    [[ $output == *missing.gpuwhy* ]]
}

@test "without py-spy, or without its permission, the report says how to get stacks" {
    holds no-spy.json '.stacks == null and any(.notes[]; test("not on the PATH.*pip install py-spy"))'
    holds spy-denied.json '.stacks == null and any(.notes[]; test("ptrace_scope"))'
}

@test "a real CPU-only PyTorch job never uses the GPU, and its workers are loaders" {
    has_torch || skip "needs python3-torch"
    first_is torch never-used
    holds torch.json '[.processes[] | select(.role == "loader" and .cpu_s != null)] | length == 2'
}

@test "its stacks show the line that waits for the DataLoader" {
    has_torch && command -v py-spy || skip "needs python3-torch and py-spy"
    line=$(grep -n 'next(batches)' "$BATS_TEST_DIRNAME/cpu_torch.py" | cut -d: -f1)
    grep -E "[0-9]+% of idle time: cpu_torch.py:$line, in DataLoader.__next__" torch.txt
}

@test "a process that the kernel kills for host memory is out-of-memory, however short the job" {
    group=/sys/fs/cgroup/memory$(sed -n 's/^[0-9]*:memory://p' /proc/self/cgroup)/gpuwhy-test-$$
    mkdir "$group" 2>/dev/null || skip "needs a writable memory cgroup of version 1"
    echo 40M >"$group/memory.limit_in_bytes"
    echo 0 >"$group/memory.swappiness"
    # shellcheck disable=SC2016
    run on_a100 --json=oom.json -- sh -c 'echo $$ >"$0/cgroup.procs"; sleep 1.5; exec python3 -c "b\"x\" * 10**9"' "$group"
    rmdir "$group"
    holds oom.json '.findings[0] | .id == "out-of-memory" and (.summary | test("host memory"))'
}

@test "explain --finding prints the docs' section for every id that a rule has" {
    ids=$(grep -ohP '^    \{"\K[a-z-]+(?=",)' "$BATS_TEST_DIRNAME/../../src/diagnose/diagnose.c")
    [ "$(wc -l <<<"$ids")" -gt 30 ]
    for id in $ids; do
        run -0 "$GPUWHY" explain --finding "$id"
        [[ $output == "$id"*Means.*"Decided by."*Fix.* ]]
    done
    run -2 "$GPUWHY" explain --finding input
    [[ $output == *"no finding"*input-cpu* ]]
}
