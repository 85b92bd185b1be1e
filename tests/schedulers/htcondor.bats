#!/usr/bin/env bats
# HTCondor's own condor_gpu_discovery, which DISCOVERY names, over the simulated driver.
# shellcheck source=../cli/common.bash
source "$BATS_TEST_DIRNAME/../cli/common.bash"

ALIKE='{"gpus": [{}, {"pci": "0000:5E:00.0"}, {"pci": "0000:AF:00.0"}, {"pci": "0000:D8:00.0"}]}'
# CUDA's order, nvidia-smi's order and the minor numbers all differ.
MIXED='{"gpus": [
    {"name": "Tesla T4", "cc": "7.5", "sms": 40, "minor": 1},
    {"pci": "0000:5E:00.0", "minor": 3},
    {"name": "NVIDIA H100 80GB HBM3", "cc": "9.0", "sms": 132, "pci": "0000:AF:00.0", "minor": 2},
    {"pci": "0000:D8:00.0", "minor": 0}]}'

# discover NODE OPTION...: writes the output to "discovered", and its GPUs' names to NAMES.
discover() {
    NODE=$(node "$1")
    "$WITH_NODE" "$NODE" "$DISCOVERY" -extra "${@:2}" >discovered
    IFS=', ' read -ra NAMES < <(sed -n 's/^DetectedGPUs="\(.*\)"$/\1/p' discovered)
    cat discovered
    [ ${#NAMES[@]} -ge 4 ]
}

# property NAME KEY: what the discovery said about that GPU, in either style.
property() {
    sed -nE "s/^${1//-/_}(=\[.* )?$2=\"([^\"]*)\".*/\2/p" discovered | grep .
}

# is NAME: a filter that is true of the GPU which the discovery gave that name.
is() {
    echo "(.uuid == \"GPU-$(property "$1" DeviceUuid)\" and .scheduler_name == \"$1\" and
        (.pci_bus_id | ascii_upcase | endswith(\"$(property "$1" DevicePciBusId)\")))"
}

# machine_ad [ASSIGNED]: the discovery's output as a slot's ad has it.
machine_ad() {
    printf '%s\n' 'Machine = "gpu7.example.org"' 'Name = "slot1_3@gpu7.example.org"'
    [ $# -eq 0 ] || echo "AssignedGPUs = \"$1\""
    sed -E 's/^(\w+=\[)/GPUs_\1/; s/\[ id=/[ Id=/; s/; \]$/ ]/; s/=/ = /g' discovered
}

# names_agree OPTION...: on both nodes, and from the raw output as from an ad.
names_agree() {
    local gpus name ad
    for gpus in "$ALIKE" "$MIXED"; do
        discover "$gpus" "$@"
        machine_ad >machine.ad
        for ad in discovered machine.ad; do
            for name in "${NAMES[@]}"; do
                "$WITH_NODE" "$NODE" "$GPUWHY" which --json --ad "$ad" "$name" >found.json
                holds found.json "(.gpus | length) == 1 and (.gpus[0] | $(is "$name"))"
            done
        done
    done
}

# in_job ASSIGNED VISIBLE COMMAND...: runs it as job 31.4. VISIBLE is "unset" on a faulty node.
in_job() {
    local visible=("CUDA_VISIBLE_DEVICES=$2" "NVIDIA_VISIBLE_DEVICES=${2/#10000/none}")
    [ "$2" != unset ] || visible=()
    if [ "$1" = 10000 ]; then machine_ad; else machine_ad "$1"; fi >.machine.ad
    printf '%s\n' 'ClusterId = 31' 'Owner = "ada"' 'ProcId = 4' >.job.ad
    env BATCH_SYSTEM=HTCondor _CONDOR_SLOT=slot1_3 _CONDOR_AssignedGPUs="$1" \
        GPU_DEVICE_ORDINAL="${1//CUDA/}" _CONDOR_JOB_AD="$PWD/.job.ad" \
        _CONDOR_MACHINE_AD="$PWD/.machine.ad" "${visible[@]}" "$WITH_NODE" "$NODE" "${@:3}"
}

# given FILE NAME...: the report is of job 31.4, which has just these GPUs, as cuda:0 and so on.
given() {
    local file=$1 name ordinal=0
    shift
    holds "$file" '.scheduler == "HTCondor" and .job == "31.4"'
    for name; do
        holds "$file" "any(.gpus[]; .cuda == $ordinal and .allotted and $(is "$name"))"
        ordinal=$((ordinal + 1))
    done
    holds "$file" "[.gpus[] | select(.cuda != null or .allotted != false)] | length == $#"
    holds "$file" 'all(.findings[]; .severity == "info")'
}

full_uuid() {
    echo "GPU-$(property "$1" DeviceUuid)"
}

@test "short UUIDs in nested ads name the same GPUs" {
    names_agree -nested
}

@test "short UUIDs in flat attributes name the same GPUs" {
    names_agree -not-nested
}

@test "whole UUIDs name the same GPUs" {
    names_agree -uuid -nested
    names_agree -uuid -not-nested
}

@test "CUDA<n> in nested ads names the same GPUs" {
    names_agree -by-index -nested
}

@test "CUDA<n> in flat attributes names the same GPUs" {
    names_agree -by-index -not-nested
}

@test "GPUs that are offered twice keep their names" {
    names_agree -repeat 2
}

@test "without an ad, CUDA<n> is still the discovery's GPU, the fastest first" {
    discover "$MIXED" -by-index
    [ "$(property CUDA0 DevicePciBusId)" = 0000:AF:00.0 ]
    for name in "${NAMES[@]}"; do
        "$WITH_NODE" "$NODE" "$GPUWHY" which --json "$name" >found.json
        holds found.json "[.gpus[].uuid] == [\"$(full_uuid "$name")\"]"
    done
}

@test "a job knows its id and its GPU" {
    discover "$MIXED"
    in_job "${NAMES[1]}" "$(full_uuid "${NAMES[1]}")" "$GPUWHY" which --json >job.json
    given job.json "${NAMES[1]}"
}

@test "a job knows both of its GPUs" {
    discover "$MIXED"
    in_job "${NAMES[3]},${NAMES[0]}" "$(full_uuid "${NAMES[3]}"),$(full_uuid "${NAMES[0]}")" \
        "$GPUWHY" which --json >job.json
    given job.json "${NAMES[3]}" "${NAMES[0]}"
}

@test "a job's GPU keeps its name where the others are hidden" {
    discover "$ALIKE"
    NODE=$(node "$(jq '.gpus[0, 1, 3].accessible = false' <<<"$ALIKE")")
    in_job "${NAMES[2]}" "$(full_uuid "${NAMES[2]}")" "$GPUWHY" which --json >job.json
    given job.json "${NAMES[2]}"
    holds job.json '[.gpus[] | .index, .minor] == [0, 2]'
}

@test "a job that asked for no GPU is allotted none" {
    discover "$ALIKE"
    in_job 10000 10000 "$GPUWHY" which --json >job.json
    holds job.json '.job == "31.4" and [.gpus[] | [.cuda, .allotted]] == [range(4) | [null, false]]'
}

@test "HTCondor's CUDA1, TensorFlow's /gpu:0 and its logged address are one GPU" {
    discover "$ALIKE" -by-index -not-nested
    for name in CUDA1 /gpu:0 0000:5e:00.0; do
        in_job CUDA1 1 "$GPUWHY" which --json "$name" >job.json
        given job.json CUDA1
    done
}

@test "a job that was given CUDA1 and sees all four GPUs is outside its allocation" {
    discover "$MIXED" -by-index -not-nested
    in_job CUDA1 unset "$GPUWHY" which --json >job.json
    holds job.json "[.gpus[] | select(.allotted) | $(is CUDA1)] == [true]"
    holds job.json 'any(.findings[]; .id == "outside-allocation" and .severity != "info")'
}

@test "run reports the job's id and allocation" {
    discover "$MIXED"
    in_job "${NAMES[2]}" "$(full_uuid "${NAMES[2]}")" \
        "$GPUWHY" run --json=job.json -- "$WORKLOAD" healthy --seconds 2
    given job.json "${NAMES[2]}"
}
