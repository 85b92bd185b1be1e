#!/usr/bin/env bats
# The wording of compare, on logs. causes.bats compares real runs.
load common

# log NAME UTIL [SECONDS]
log() {
    echo 'timestamp, index, utilization.gpu [%], memory.used [MiB]' >"$1.csv"
    for second in $(seq 10 $((9 + ${3:-40}))); do
        echo "2026/01/01 00:00:$second.000, 0, $2 %, 9000 MiB"
    done >>"$1.csv"
}

@test "a large loss of pace is given as so many times slower" {
    log fast 99 && log slow 3
    run -0 "$GPUWHY" compare fast.csv slow.csv
    [[ $output == *"from 99% to 3%, which with the same kernels is 33.0x slower."* ]]
}

@test "a GPU that began or ceased to work is said to have" {
    log busy 90 && log idle 0
    run -0 "$GPUWHY" compare idle.csv busy.csv
    [[ $output == *"did no work before, and now works for 90% of the time."*idle-holding-memory*gone* ]]
    run -0 "$GPUWHY" compare busy.csv idle.csv
    [[ $output == *"worked for 90% of the time before, and now does no work."*idle-holding-memory*new* ]]
}

@test "a finding that the other run could not show is neither gone nor new" {
    log busy 90
    starved=$FIXTURES/real/h100-torch-input-cpu.gpuwhy
    "$GPUWHY" compare "$starved" busy.csv --html=page.html | grep -E 'input-cpu .* not checked$'
    grep -q 'input-cpu</a> <b>was not checked<' page.html
    "$GPUWHY" compare busy.csv "$starved" | grep -E 'input-cpu .* not checked before$'
}

@test "a log without readings is not taken for a GPU that did not work" {
    log busy 90
    run -0 "$GPUWHY" compare "$FIXTURES/logs/torch-oom.txt" busy.csv
    [[ ${lines[0]} == *"the first does not show a GPU's work over time." ]]
}
