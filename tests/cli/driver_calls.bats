#!/usr/bin/env bats
# What each command asks of the driver, by the simulated driver's log of calls.
# shellcheck disable=SC2016

load common

SLOW='GetSamples|TotalEnergy|ProcessUtilization|MaxClock'

# tasks NAME LAUNCHER SCRIPT: four tasks on one node, each under its own gpuwhy. The script gets
# the workload as $0 and the rank as $1.
tasks() {
    "$WITH_NODE" a100x4 bash -c '
        for rank in 0 1 2 3; do
            env ${2//%/$rank} GPUWHY_SIM_CALLS=$1-$rank.calls "$4" run -o "$1-$rank.gpuwhy" \
                --json="$1-$rank.json" -- sh -c "$3" "$5" $rank 2>"$1-$rank.txt" &
        done
        wait' bash "$@" "$GPUWHY" "$WORKLOAD" 3>&- &
    started+=($!)
}

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    local started=()
    local srun='SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=% SLURM_STEP_GPUS=0,1,2,3'
    local torchrun='RANK=% LOCAL_RANK=% WORLD_SIZE=4 LOCAL_WORLD_SIZE=4'
    tasks srun "$srun" 'exec "$0" healthy --device $1'
    tasks stray "$torchrun" '[ $1 = 0 ] && exec "$0" healthy; exec "$0" contexts --work-on $1 --context-on 0'
    # The others outlast task 3: one that ends during a glance leaves use that is nobody's.
    tasks uneven "$srun" '[ $1 = 3 ] && exec "$0" no-context --util 1
        exec "$0" healthy --device $1 --seconds 13'
    local mpi=(OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=4)
    story late a100x4 "${mpi[@]}" sh -c 'sleep 3; exec "$0" healthy --device 2 --seconds 8' "$WORKLOAD"
    story wrong a100x4 "${mpi[@]}" --expect=1 "$WORKLOAD" healthy --device 2
    story outside a100x4 "${mpi[@]}" SLURM_JOB_ID=7 SLURM_JOB_GPUS=1 CUDA_VISIBLE_DEVICES=1 \
        env CUDA_VISIBLE_DEVICES=3 "$WORKLOAD" healthy
    story hidden '{"pids": "host", "gpus": [{}, {}]}' "${mpi[@]}" "$WORKLOAD" stalls --device 1
    story stranger '{"gpus": [{"processes": [{"pid": 1, "util": 60}]}, {}]}' "${mpi[@]}" "$WORKLOAD" healthy
    story batch a100x4 GPUWHY_SIM_CALLS=batch.calls ENVIRONMENT=BATCH SLURM_PROCID=0 SLURM_NTASKS=4 \
        "$WORKLOAD" healthy
    story whole-node a100x4 GPUWHY_SIM_CALLS=whole-node.calls SLURM_STEP_ID=0 SLURM_PROCID=0 \
        SLURM_STEP_NUM_TASKS=2 SLURM_STEP_NUM_NODES=2 "$WORKLOAD" healthy
    story watch h100 GPUWHY_SIM_CALLS=watch.calls --interval=1000 "$WORKLOAD" stalls
    wait "${started[@]}"
}

setup() {
    cd "$BATS_FILE_TMPDIR" || return
}

# calls FILE [PATTERN [GPU]]: how many there were.
calls() {
    awk -v name="${2:-.}" -v gpu="${3:-}" '$4 ~ name && (gpu == "" || $3 == gpu) { n++ } END { print n + 0 }' "$1"
}

look() {
    rm -f look.calls
    GPUWHY_SIM_CALLS=look.calls "$WITH_NODE" "$1" "$GPUWHY" "${@:2}" >look.txt
}

@test "a task reads its own GPU in full, and only glances at the others" {
    for rank in 0 1 2 3; do
        own=$(calls "srun-$rank.calls" . $rank)
        for other in 0 1 2 3; do
            [ $other = $rank ] && continue
            [ "$(calls "srun-$rank.calls" "Power|Clock|Pcie|Temperature|Events|$SLOW" $other)" -eq 0 ]
            [ $((3 * $(calls "srun-$rank.calls" . $other))) -lt "$own" ]
        done
        holds "srun-$rank.json" "[.gpus[] | .job.used == \"yes\"] | indices(true) == [$rank]"
    done
}

@test "a batch script, and a task that has its node to itself, read every GPU" {
    [ "$(calls batch.calls PowerUsage 3)" -eq "$(calls batch.calls PowerUsage 0)" ]
    [ "$(calls whole-node.calls PowerUsage 3)" -gt 0 ]
}

@test "no task raises a finding about its siblings, but one does about a stranger" {
    for name in srun-0 srun-1 srun-2 srun-3 stray-0; do
        holds $name.json '[.findings[].id] - ["stalls", "low-utilization"] == []'
    done
    holds stranger.json '.findings[0].id == "shared-gpu"'
}

@test "glances are enough for the findings on placement" {
    holds stray-2.json '.findings[0] | .id == "stray-context" and .gpus == [0]'
    holds uneven-3.json '.findings[0].id == "never-used"'
    holds uneven-0.json 'any(.findings[]; .id == "unused-gpus" and .gpus == [3])'
    holds wrong.json '.findings[0].id == "wrong-gpu"'
    holds outside.json '.findings[0].id == "outside-allocation"'
}

@test "a GPU that a task takes late is read from then on, and its wait is counted" {
    holds late.json '.gpus[2].samples > 2 * .gpus[1].samples and .gpus[2].power_mean_w != null'
    holds late.json '[.account[] | select(.cause == "start-up" or .cause == "slow-start").gpu_s] | add > 1.5'
}

@test "where the driver hides PIDs, a task reads the GPUs that are in use" {
    holds hidden.json '.findings[0] | .id == "stalls" and .gpus == [1]'
}

@test "a watch makes the slow calls only at its ends, and none for an exporter" {
    [ "$(calls watch.calls TotalEnergy)" -eq 2 ]
    [ "$(calls watch.calls MaxClock)" -eq 1 ]
    [ "$(calls watch.calls 'GetSamples|ProcessUtilization|Encoder|Decoder|Replay|FieldValues')" -eq 0 ]
    holds watch.json '.findings[0].id == "stalls" and .gpus[0].energy_wh > 0 and .gpus[0].dram_active_mean != null'
}

@test "one look makes no slow call and none twice, and which reads no power, clock or temperature" {
    busy=$(node '{"defaults": {"cc": "9.0", "processes": [{"pid": 1, "util": 70}]}, "gpus": [{}, {}]}')
    look "$busy" --now
    [ "$(calls look.calls "$SLOW|Gpm|Event")" -eq 0 ]
    [ "$(calls look.calls PowerUsage)" -eq 2 ]
    [ "$(cut -d' ' -f3,4 look.calls | sort | uniq -d | grep -vc ClockInfo)" -eq 0 ]
    look "$busy" which
    [ "$(calls look.calls "$SLOW|Gpm|Event|Power|Clock|Temperature")" -eq 0 ]
    [ "$(calls look.calls UUID)" -eq 2 ]
}

@test "smi asks only for the fields and GPUs in its query" {
    look h100x8 smi --query-gpu=memory.used,memory.total --format=csv -i 5
    [ "$(awk '$3 >= 0 { printf "%s %s,", $3, $4 }' look.calls)" = \
        "5 nvmlDeviceGetHandleByIndex_v2,5 nvmlDeviceGetMemoryInfo_v2," ]
}
