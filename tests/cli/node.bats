#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154

load common

teardown() {
    [ ! -s pids ] || xargs kill <pids 2>/dev/null || true
}

# look NODE [ARGUMENT...]: leaves report.json and report.txt.
look() {
    "$WITH_NODE" "$(node "$1")" "$GPUWHY" --json=report.json "${@:2}" >report.txt
}

# leftover [VARIABLE=VALUE...] KIND [LIBRARY]: prints the PID of a process whose parent has ended.
leftover() {
    local variables=()
    while [[ $1 == *=* ]]; do variables+=("$1") && shift; done
    env "${variables[@]}" ASAN_OPTIONS=verify_asan_link_order=0 \
        python3 "$BATS_TEST_DIRNAME/leftover.py" "$@" | tee -a pids
}

@test "a look has each GPU's figures and who is on it" {
    "$WITH_NODE" h100x8 bash -c '
        SLURM_JOB_ID=4242 CUDA_VISIBLE_DEVICES=5 "$1" small-kernels --seconds 30 >/dev/null &
        echo $! >pids
        until "$2" --now --json | jq -e ".gpus[5].util_mean > 50" >/dev/null; do kill -0 $! || exit; done
        COLUMNS=80 "$2" --fail-on warning --json=report.json >report.txt' - "$WORKLOAD" "$GPUWHY" 3>&-
    holds report.json '(.gpus | length) == 8 and .gpus[0].util_mean == 0 and .gpus[0].samples > 1'
    holds report.json '.gpus[5] | .util_mean > 40 and .sm_active_mean < 15 and .power_mean_w > 70'
    holds report.json "[.processes[] | [.pid, .user, .scheduler, .job, .gpus[0].index, .gpus[0].cuda]] ==
        [[$(<pids), \"$(id -un)\", \"Slurm\", \"4242\", 5, 0]] and .processes[0].running_s > 0"
    grep -A1 '^5 .*GPU-a5a5a5a5' report.txt | grep "PID $(<pids)  $(id -un)  Slurm job 4242"
    [ "$(wc -L <report.txt)" -le 80 ]
}

@test "--now takes one reading, and what is unknown is not zero" {
    look '{"gpus": [{"unsupported": ["nvmlDeviceGetPowerUsage", "nvmlDeviceGetUtilizationRates"]},
        {"mig": [{"processes": [{"pid": 4000000, "memory_mib": 700}]}]}]}' --now
    holds report.json '.gpus[0] | .samples == 1 and .util_mean == null and .power_mean_w == null'
    holds report.json '.processes[0] | .visible == false and .user == null and .gpus[0].gpu == 2'
    findings report.json ""
    grep -E '^0 .* -  +0.0/40 GiB +- ' report.txt
    grep '^1:0 .*MIG' report.txt
}

@test "--now does not wait long for a CUDA that hangs" {
    mkfifo libcuda.so.1
    timeout 8 "$WITH_NODE" "$(node '{"gpus": [{}, {"name": "Fast", "sms": 132}]}')" \
        env LD_LIBRARY_PATH="$PWD:$BUILD/sim" "$GPUWHY" --now >report.txt
    grep -E '^1 +0\? .*Fast' report.txt
}

@test "without a driver it exits 3, with JSON" {
    for code in 9:driver-missing 18:driver-mismatch 4:device-denied; do
        run -3 look "{\"init_error\": ${code%:*}, \"gpus\": [{}]}" --fail-on error
        findings report.json "${code#*:}:error"
    done
}

@test "lost and blocked GPUs are errors, and the others are shown" {
    run -1 look '{"gpus": [{"lost_after_s": 0}, {"processes": [{"pid": 1, "util": 70}]},
        {"faults": [{"call": "nvmlDeviceGetHandleByIndex*", "action": "block"}]},
        {"faults": [{"call": "nvmlDeviceGetPowerUsage", "action": "block"}]}]}' --fail-on error
    holds report.json '.findings[0] | .id == "gpu-error" and .gpus == [0, 2, 3]'
    holds report.json '[.gpus[].util_mean] == [null, 70, null, null] and .duration_s < 5'
    [ "$(grep -c 'cannot be read' report.txt)" -eq 3 ]
}

@test "a hot GPU is reported" {
    look '{"gpus": [{}, {"throttle": {}, "processes": [{"pid": 1, "util": 95}]}]}'
    findings report.json throttled:warning
    holds report.json '.findings[0].gpus == [1]'
}

@test "workers without their parent are orphans; daemons and nohup jobs are not, and none is ended" {
    fork=$(leftover fork) rank=$(leftover TORCHELASTIC_RUN_ID=1 program) busy=$(leftover fork)
    daemon=$(leftover daemon) nohup=$(leftover NOHUP=1 SLURM_JOB_ID=987654 program)
    run -1 look "{\"gpus\": [{\"processes\": [{\"pid\": $daemon}, {\"pid\": $nohup}]},
        {\"processes\": [{\"pid\": $fork, \"memory_mib\": 9000}, {\"pid\": $rank}]},
        {\"processes\": [{\"pid\": $busy, \"util\": 80}]}]}" --now --fail-on warning
    findings report.json orphan:warning
    holds report.json ".findings[0] | .gpus == [1] and .pids == [$fork, $rank]"
    grep "kill $fork $rank" report.txt
    xargs kill -0 <pids
}

@test "a fork server's worker is an orphan once the program has ended" {
    worker=$(leftover TMPDIR="$PWD" forkserver 3>&-)
    look "{\"gpus\": [{\"processes\": [{\"pid\": $worker}]}]}" --now
    holds report.json ".findings[0] | .id == \"orphan\" and .pids == [$worker]"
}

@test "a Slurm job's process is an orphan only once nothing else is left of the job" {
    [ "$(readlink /proc/self/ns/pid)" = 'pid:[4026531836]' ] || skip "needs the machine's own PIDs"
    left=$(leftover "SLURM_JOB_ID=9$$" program)
    where="{\"gpus\": [{\"processes\": [{\"pid\": $left}]}]}"
    SLURM_JOB_ID=9$$ look "$where" --now
    holds report.json 'all(.findings[]; .id != "orphan")'
    look "$where" --now
    holds report.json ".findings[0] | .id == \"orphan\" and .pids == [$left]"
}

@test "unlisted memory is put down to the fork that keeps CUDA open" {
    # The name is all that counts, and the simulated library may need a sanitizer's run time.
    cp "$(ldd "$GPUWHY" | grep -o '/[^ ]*/libm\.so[^ ]*')" libcuda.so.1
    keeper=$(leftover fork "$PWD/libcuda.so.1")
    look '{"pids": "omitted", "gpus": [{}, {"processes": [{"pid": 4000000, "memory_mib": 9000}]}]}' --now
    holds report.json ".findings[0] | .id == \"orphan\" and .gpus == [1] and (.pids | index($keeper))"
    holds report.json '[.gpus[].memory_unlisted_mib] == [0, 9000]'
}

@test "an old driver's reserve and a hidden process's work are no orphans" {
    look '{"driver": "470.82.01", "pids": "omitted", "gpus": [{"reserved_mib": 2500},
        {"processes": [{"pid": 4000000, "memory_mib": 9000, "util": 90}]}]}' --now
    findings report.json ""
    holds report.json '.unchecked[0].id == "orphan"'
}

@test "a command line's control characters are not printed" {
    (exec -a $'evil\e]0;x\a\r\xc2\x9b' sleep 60) 3>&- &
    echo $! >pids
    until grep -q evil "/proc/$!/cmdline"; do sleep 0.02; done
    LC_ALL=C.UTF-8 look "{\"gpus\": [{\"processes\": [{\"pid\": $!}]}]}" --now
    grep -F "evil?]0;x???" report.txt
}

@test "bad usage is refused by name" {
    run -2 "$GPUWHY" --nwo
    [[ $output == *"unknown option --nwo"* ]]
    run -2 "$GPUWHY" --json report.json
    [[ $output == *"--json=FILE"* ]]
}
