#!/usr/bin/env bats
# A report's first line, held against the rest of it.
load common

@test "the verdict's share of work is the account's" {
    for recording in "$FIXTURES"/real/*.gpuwhy; do
        "$GPUWHY" explain "$recording" >report.txt
        share=$(sed -n '1s/.* worked for \([1-9][0-9]*%\).*/\1/p' report.txt)
        if [ -n "$share" ] && grep "^  time " report.txt | grep -v " working $share"; then return 1; fi
    done
    # The first sample comes late, so less is sampled than is allotted.
    "$WITH_NODE" "$(node '{"gpus": [{}], "init_s": 0.1}')" "$GPUWHY" run --json=report.json -- \
        "$WORKLOAD" healthy --seconds 1
    holds report.json '(.verdict | capture("(?<n>[0-9]+)%").n | tonumber) - 100 * .account[0].share | fabs < 0.56'
}

@test "a short run that is mostly start-up is not called unexplained" {
    run -0 "$GPUWHY" explain "$FIXTURES/real/h100-torch-input-cpu-fixed.gpuwhy"
    [[ ${lines[0]} == *"The rest was start-up and shut-down." ]]
}
