#!/usr/bin/env bats
# Whole jobs that are on the wrong GPU, or seem to be.
# shellcheck disable=SC2016

load common

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    local started=() two='{"gpus": [{}, {}]}' slurm=(SLURM_JOB_ID=7 'SLURM_JOB_GPUS=1,2' 'CUDA_VISIBLE_DEVICES=1,2')
    story expected a100x4 --expect=cuda:1 "$WORKLOAD" contexts --work-on 0 --context-on 1
    story as-expected a100x4 --expect=2a:00.0,GPU-a3 "$WORKLOAD" healthy --device 1
    story expected-briefly a100x4 --expect=1 "$WORKLOAD" healthy --seconds 2
    story suspected a100x4 "$WORKLOAD" contexts --work-on 0 --context-on 1
    story many-contexts a100x4 "$WORKLOAD" contexts --work-on 0 --context-on 1,2,3
    story lone-stray a100x4 "$WORKLOAD" contexts --work-on 2 --context-on 0
    story strays a100x4 sh -c 'for i in 1 2 3; do "$0" contexts --work-on $i --context-on 0 & done; "$0" healthy; wait' "$WORKLOAD"
    story crowd a100x4 sh -c 'for i in 1 2 3 4; do "$0" healthy --memory-pct 10 --util 30 & done; wait' "$WORKLOAD"
    story crowd-on-the-only-gpu a100 sh -c '"$0" healthy & "$0" healthy; wait' "$WORKLOAD"
    story in-turn "$two" sh -c '"$0" healthy --seconds 5.5; "$0" healthy --seconds 5.5' "$WORKLOAD"
    story shared '{"gpus": [{"processes": [{"pid": 1, "util": 60, "memory_mib": 9000}]}]}' "$WORKLOAD" healthy
    story desktop '{"gpus": [{"processes": [{"pid": 1, "kind": "graphics"}]}]}' "$WORKLOAD" healthy
    story allotted a100x4 "${slurm[@]}" "$WORKLOAD" healthy
    story allotted-crowd a100x4 "${slurm[@]}" sh -c '"$0" healthy & "$0" healthy; wait' "$WORKLOAD"
    story outside a100x4 SLURM_JOB_ID=7 SLURM_JOB_GPUS=1 CUDA_VISIBLE_DEVICES=1 env CUDA_VISIBLE_DEVICES=3 "$WORKLOAD" healthy
    story mixed '{"missing": "nvmlDeviceGetNumGpuCores", "gpus": [{"name": "Small", "sms": 22}, {"sms": 82}]}' "$WORKLOAD" healthy
    story expected-outside a100x4 --expect=cuda:1 env CUDA_VISIBLE_DEVICES=1 "$WORKLOAD" healthy --seconds 2
    story expected-index a100x4 CUDA_VISIBLE_DEVICES=1 --expect=1 "$WORKLOAD" healthy --seconds 2
    story helper a100x4 sh -c '"$0" healthy & "$0" idle-holding --memory-pct 0; wait' "$WORKLOAD"
    story bad-rank a100x4 sh -c 'CUDA_VISIBLE_DEVICES=0 "$0" healthy & CUDA_VISIBLE_DEVICES=7 "$0" no-context --util 1; wait' "$WORKLOAD"
    story own-lists a100x4 CUDA_VISIBLE_DEVICES=0,1 sh -c 'for i in 1 2; do CUDA_VISIBLE_DEVICES=$i "$0" healthy --seconds 2 & done; wait' "$WORKLOAD"
    story unplaced '{"pids": "host", "gpus": [{}, {}]}' "$WORKLOAD" contexts --work-on 0 --context-on 1
    wait "${started[@]}"
}

setup() {
    cd "$BATS_FILE_TMPDIR" || return
}

@test "asking for device 1 and working on GPU 0 is wrong-gpu, with --expect or without" {
    for name in expected expected-briefly suspected; do
        findings $name.json wrong-gpu:warning
    done
    grep -q suspicion suspected.txt
    findings as-expected.json ""
    run -2 "$GPUWHY" run --expect banana -- true
}

@test "idle contexts on every other GPU are unused GPUs, not a wrong one" {
    findings many-contexts.json unused-gpus:warning
}

@test "contexts left on GPU 0 are stray" {
    findings lone-stray.json stray-context:warning
    findings strays.json stray-context:warning
    holds strays.json '.findings[0] | .gpus == [0] and (.pids | length) == 3'
}

@test "ranks share a GPU only if they run at once and another is spare" {
    holds crowd.json '.findings[0] | .id == "ranks-share-gpu" and .gpus == [0] and (.pids | length) == 4'
    findings allotted-crowd.json ranks-share-gpu:warning
    findings crowd-on-the-only-gpu.json ""
    findings in-turn.json ""
}

@test "another job shares the GPU, but a desktop does not" {
    findings shared.json shared-gpu:warning
    findings desktop.json ""
}

@test "an allotted GPU that stays empty is unused, and in the account" {
    findings allotted.json unused-gpus:warning
    holds allotted.json '.findings[0].gpus == [2] and .processes[0].job == "7"
        and (([.account[].gpu_s] | add) - 2 * .duration_s | fabs) < 0.01'
    grep -q 'Slurm job 7' allotted.txt
}

@test "a script that sets its own list leaves the allocation" {
    holds outside.json '.findings[0] | .id == "outside-allocation" and .gpus == [3]'
}

@test "a run asks libcuda for the order too" {
    findings mixed.json order-mismatch:info
    holds mixed.json '.processes[0].gpus[0] | .index == 1 and .cuda == 0'
    holds mixed.json 'all(.processes[]; .command | test("workload")) and (.cuda_order_guessed | not)'
}

@test "--expect also takes a name as it reads where the job was started" {
    findings expected-outside.json ""
    findings expected-index.json ""
}

@test "a helper with a bare context is no rank" {
    findings helper.json ""
}

@test "each rank's own list is read" {
    findings bad-rank.json bad-visible-devices:warning
    holds own-lists.json '[.gpus[].cuda] == [null, 0, 0, null]'
}

@test "without PIDs, placement is not checked and says so" {
    holds unplaced.json '[.unchecked[].id] == ["wrong-gpu", "stray-context",
        "transfer-bound", "sync-bound", "launch-bound", "no-tensor-cores"]'
}

@test "a recording gives the same report as the run" {
    replays_are_the_same
}
