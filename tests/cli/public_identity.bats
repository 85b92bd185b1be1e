#!/usr/bin/env bats
# Public reports of nodes and variables, which are not part of the project. GPUWHY_CASES names them.

load common

CASES=${GPUWHY_CASES:-$BATS_TEST_DIRNAME/../../../shared/data/identity-cases.json}

@test "CUDA's view is right in every public case, with libcuda and without" {
    [ -f "$CASES" ] || skip "the public cases are not here"
    mkdir no-cuda && echo junk >no-cuda/libcuda.so.1
    mapfile -t cases < <(jq -c '.[]' "$CASES")
    ((${#cases[@]} > 0))
    for case in "${cases[@]}"; do
        jq '{gpus, driver: (.driver // "550.54.15")}' <<<"$case" >node.json
        mapfile -t variables < <(jq -r '.env | to_entries[] | .key + "=" + .value' <<<"$case")
        for first in . no-cuda; do
            "$WITH_NODE" ./node.json env "${variables[@]}" LD_LIBRARY_PATH="$PWD/$first:$BUILD/sim" \
                "$GPUWHY" which --json | jq --argjson case "$case" '{case: $case.id, want: $case.expect.cuda,
                    got: [.gpus | map(select(.cuda)) | sort_by(.cuda)[].uuid], ids: [.findings[].id]}' >both.json
            holds both.json '.got == .want and (.ids | index("no-gpu-visible") != null) == (.want == [])
                and (.ids | index("outside-allocation") == null)'
        done
    done
}
