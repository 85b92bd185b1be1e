#!/usr/bin/env bats
# The job runs as it would without gpuwhy.
# shellcheck disable=SC2016,SC2154

load common

@test "the job keeps its stdin, stdout and exit status, and no file is left" {
    mkdir empty && cd empty
    run -42 --separate-stderr on_a100 -- sh -c 'cat; exit 42' <<<hello
    [ "$output" = hello ]
    [[ $stderr == gpuwhy:* ]]
    [ -z "$(ls -A)" ]
}

@test "the job inherits exactly our descriptors, variables and signal state" {
    local look='ls /proc/$$/fd; env | grep -v "^_=" | sort; grep -E "^Sig(Blk|Ign)" /proc/self/status; ulimit -c'
    (trap '' USR2 && sh -c "$look" >plain 2>/dev/null 7</dev/null)
    (trap '' USR2 && "$GPUWHY" run -o a.gpuwhy -- sh -c "$look" >watched 2>/dev/null 7</dev/null)
    diff plain watched
}

@test "a missing or unrunnable command ends as in a shell" {
    run -127 on_a100 -o a.gpuwhy -- no-such-command
    [[ $output == *"no-such-command: command not found"* ]]
    [ ! -e a.gpuwhy ]
    touch plain
    run -126 on_a100 -- ./plain
}

@test "a closed stderr or stdin changes nothing" {
    run -7 bash -c '"$0" run -- sh -c "[ ! -e /proc/self/fd/2 ] && exit 7" 2>&- <&-' "$GPUWHY"
}

@test "a broken driver is named, and the job runs" {
    for pair in 9:driver-missing 18:driver-mismatch 4:device-denied 17:device-denied 999:gpu-error; do
        run -5 "$WITH_NODE" "$(node "{\"init_error\": ${pair%:*}, \"gpus\": [{}]}")" \
            "$GPUWHY" run --json=report.json -- sh -c 'exit 5'
        findings report.json "${pair#*:}:error"
    done
    "$WITH_NODE" "$(node '{"gpus": [{"accessible": false}]}')" "$GPUWHY" run --json=report.json -- true
    findings report.json no-gpu-visible:error
}

@test "a library that does not load is driver-missing" {
    echo junk >libnvidia-ml.so.1
    LD_LIBRARY_PATH=$PWD "$GPUWHY" run --json=report.json -- true
    findings report.json driver-missing:error
}

@test "--fail-on applies only if the job succeeded" {
    broken=$(node '{"init_error": 9, "gpus": [{}]}')
    run -1 "$WITH_NODE" "$broken" "$GPUWHY" run --fail-on warning -- true
    run -9 "$WITH_NODE" "$broken" "$GPUWHY" run --fail-on warning -- sh -c 'exit 9'
    run -0 on_a100 --fail-on info -- true
}

@test "bare --json goes to stderr, and an unwritable report keeps the status" {
    on_a100 --json -- echo hello >out 2>report.json
    [ "$(cat out)" = hello ]
    holds report.json '.schema == 1 and .exit_status == 0'
    run -0 on_a100 --json=no/such/folder.json -- true
    [[ $output == *"cannot write no/such/folder.json"* ]]
}

@test "a short job gets figures and no guess" {
    run -0 on_a100 --json=report.json -- "$WORKLOAD" idle-holding --seconds 1.5
    [[ $output == *"Too short"* ]]
    holds report.json '.findings == [] and .gpus[0].memory_used_max_mib > 30000 and .unchecked != []'
}

@test "--interval sets the pace" {
    on_a100 --interval 5000 --json=report.json -- sleep 1
    holds report.json '.gpus[0].samples == 1'
}

@test "a child that gpuwhy inherits is not the job's" {
    "$WITH_NODE" a100 sh -c '"$0" healthy --seconds 2 & exec "$1" run --json=report.json -- sleep 1.5' \
        "$WORKLOAD" "$GPUWHY" 3>&-
    holds report.json '[.processes[].command] == ["sleep 1.5"] and (.other_processes | length) == 1'
}

@test "killing the sampler does not touch the job" {
    run -3 on_a100 -- sh -c 'sleep 0.5; kill -9 $(pgrep -P $PPID -x gpuwhy-sampler); sleep 0.3; exit 3'
    [[ $output == *"not watched to its end"* ]]
}

@test "odd bytes in a command stay text, and other variables are not kept" {
    NVIDIA_API_KEY=hunter2 on_a100 -o a.gpuwhy --json=report.json -- sh -c 'sleep 0.3' $'\e[31m\xff"'
    holds report.json '.command | endswith("\u001b[31m\ufffd\"'\''")'
    python3 -c '
import sqlite3, zlib
data = b"".join(zlib.decompress(b) for b, in sqlite3.connect("a.gpuwhy").execute("SELECT data FROM block"))
assert b"sleep 0.3" in data and b"hunter2" not in data'
}

@test "bad usage is refused before the job runs" {
    for options in --interval=0 --interval=fast --fail-on=never --frobnicate -x; do
        run -2 "$GPUWHY" run "$options" -- touch ran
        [[ $output == *"${options%=*}"* ]]
    done
    [ ! -e ran ]
    run -2 "$GPUWHY" run
    run -2 "$GPUWHY" frobnicate
}

@test "help has examples, and there is a version" {
    for command in "" run explain; do
        run -0 "$GPUWHY" $command --help
        [[ $output == *Examples:* ]]
    done
    run -0 "$GPUWHY" --version
    [[ $output =~ ^gpuwhy\ [0-9]+\.[0-9]+\.[0-9]+$ ]]
}
