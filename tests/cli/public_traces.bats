#!/usr/bin/env bats
# Real exports and traces, against the figures in their index. They are not part of the project.
# shellcheck disable=SC2016
load common

LOGS=$BATS_TEST_DIRNAME/../../../shared/data/logs

# explained FILE: leaves its report in out.json, with the index's figures under `expect`.
explained() {
    [ -f "$LOGS/$1" ] || skip "the public files are not in ../shared"
    "$GPUWHY" explain --json "$LOGS/$1" >report.json
    holds report.json '.schema == 1'
    jq --arg file "$1" --slurpfile index "$LOGS/index.json" 'del(.schema) |
        .expect = first($index | .. | objects | select(.file == $file)).expect' report.json >out.json
    holds out.json '([.gpus[].kernels] | add) == .expect.kernels and (([.gpus[].kernel_busy_s] | add)
        * 1e9 - (.expect | .kernel_union_ns // .kernel_union_us * 1000) | fabs) < 1'
}

copies_agree() {
    holds out.json '[.gpus[0].trace.copies[] | [.count, .bytes, (.s * 1e9 | round)]]
        == [.expect.memcpy[] | [.count, .bytes, .sum_ns]]'
}

@test "ResNet-50 is busy for its authors' 55.51%, and waits for input" {
    explained torch-resnet50-workers0.json.gz
    holds out.json '.gpus[0] | (.trace.busy_pct * 100 | round) == 5551
        and (.util_mean * 100 | round) == 5551 and .trace.steps.count == 6'
    holds out.json '[.findings[] | select(.severity != "info") | .id] == ["input-cpu"]'
}

@test "AlexNet's waits are not GPU work, and its start-up is none of the three causes" {
    explained torch-alexnet-a100.json.gz
    holds out.json '.gpus[0].trace.copies | map([.count, .s]) == [[16, 0.055503]]'
    holds out.json 'all(.findings[]; .id | endswith("-bound") | not)'
}

@test "the RTX 3090 reads back after its tiny kernels, on the GPU that CUDA called 0" {
    explained nsys-2025-many-tiny-kernels.sqlite
    copies_agree
    holds out.json '.findings[0].id == "sync-bound"'
    holds out.json '.gpus | map([.uuid[:12], .cuda, .kernels])
        == [["GPU-49f21dcc", 0, 6150], ["GPU-6ec58aa4", 1, 0]]'
}

@test "saxpy waits for pageable copies" {
    explained nsys-2022-a100-saxpy.sqlite
    copies_agree
    holds out.json '.findings[0] | .id == "transfer-bound" and (.fix | contains("pinned"))'
}
