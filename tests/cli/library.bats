#!/usr/bin/env bats
# libgpuwhy, through the hosts of tests/api/host.c. Each also checks that no descriptor, child or
# blocked signal is left behind.
# shellcheck disable=SC2016
load common

export LD_LIBRARY_PATH=$BUILD
HOST=$BUILD/tests/api-host
CHECK_SYMBOLS=$BATS_TEST_DIRNAME/../api/check-symbols
RECORDING=$FIXTURES/real/h100-torch-input-cpu.gpuwhy
UUID=1111-2222-3333-00000000000

# host NODE HABIT [ARGUMENT...]: its output goes to `out`, and nothing may be printed on stderr.
host() {
    "$WITH_NODE" "$1" "$HOST" "${@:2}" >out 2>err || { cat err && return 1; }
    diff /dev/null err
}

@test "my GPUs follow variables that the host has set itself, with every name" {
    host "$(node '{"gpus": [{"minor": 3}, {"accessible": false}, {"minor": 0}, {"minor": 2}]}')" \
        list "CUDA_VISIBLE_DEVICES=GPU-a3a3,GPU-a0a0"
    diff <(cut -d'|' -f1-4 out) - <<END
0 2 2 GPU-a3a3a3a3-${UUID}3 -1|0|40960|400
1 0 3 GPU-a0a0a0a0-${UUID}0 -1|0|40960|400
END
    host a100x4 list CUDA_VISIBLE_DEVICES=
    [ ! -s out ]
    host a100x4 list SLURM_JOB_ID=7 SLURM_JOB_GPUS=1
    [ "$(cut -d'|' -f1 out | cut -d' ' -f5 | xargs)" = "0 1 0 0" ]
}

@test "a look names the GPUs as which does" {
    for where in a100x4 mig; do
        host $where look 0
        diff out <("$WITH_NODE" $where "$GPUWHY" which --json)
    done
}

@test "a reading is a value or a reason" {
    host mig list
    [[ $(cat out) == "0 0 0 MIG-"*"|not supported|"[1-9]*"|not supported|not supported" ]]
    host "$(node '{"gpus": [{"processes": [{"pid": 1, "util": 40}], "unsupported": "nvmlDeviceGetTemperature"},
        {"faults": [{"call": "nvmlDeviceGetUtilizationRates", "action": "fail", "code": 15}]}]}')" list
    [[ $(sed -n 1p out) == *"|40|40960|400|not supported" ]]
    [[ $(sed -n 2p out) == *"|the GPU is lost|40960|400|"[1-9]* ]]
}

@test "a GPU that hangs does not hold up the look, nor hide the others" {
    host "$(node '{"gpus": [{}, {"faults": [{"call": "nvmlDeviceGetUtilizationRates", "action": "block"}]}]}')" list
    [[ $(sed -n 1p out) == *"|0|40960|400|"* ]]
    [[ $(sed -n 2p out) == *"|the driver did not answer|the driver did not answer|"* ]]
}

@test "a broken driver fails a look, is a watch's finding, and cannot crash the host" {
    host "$(node '{"gpus": [{}], "init_error": 18}')" list
    grep -q '^error 2: driver-mismatch: ' out
    host "$(node '{"gpus": [{}], "init_error": 18}')" watch_briefly 0
    holds out '.findings[0].id == "driver-mismatch"'
    host "$(node '{"gpus": [{}], "faults": [{"call": "nvmlDeviceGetCount*", "action": "crash"}]}')" list
    grep -q '^error 2: ' out
}

@test "the watched host is the job, under the variables that it set during the watch" {
    host a100x4 chooses_gpu_late
    jq -s . out >both
    holds both 'length == 2 and all(.[]; [.gpus[].cuda] == [null, null, 0, 1] and .other_processes == []
        and [.processes[].gpus[] | [.index, .cuda]] == [[2, 0]])'
}

@test "threads can look and watch at once, and no agent counts as the job's" {
    host a100 threads
    jq -s . out >both
    holds both 'length == 2 and all(.[]; (.processes | length) == 1)'
}

@test "a host may reap all children, ignore them, take a timer's signals or have no stdio" {
    for habit in reaps ignores_children has_no_stdio; do
        host a100 $habit
        holds out '(.processes | length) == 1 and (.gpus | length) == 1'
    done
}

@test "forks are part of the job, and cannot stop or keep the watch" {
    host a100 forks
    holds out '(.processes | length) >= 2'
}

@test "a watch of another process ends with it, and leaves its status to its parent" {
    host a100 watches_another
    holds out '(.processes | length) == 1'
}

@test "a killed agent is an error" {
    host a100 loses_agent
    grep -q '^error 3: .*killed' out
}

@test "when the host dies, the agent completes the recording and ends" {
    "$WITH_NODE" a100 "$HOST" dies --output=job.gpuwhy >agent 2>fork 3>&-
    for _ in {1..600}; do
        [[ $(ps -o stat= -p "$(cat agent)") == [^Z]* ]] || break
        sleep 0.05
    done
    kill "$(cat fork)"
    [[ $(ps -o stat= -p "$(cat agent)") != [^Z]* ]]
    "$GPUWHY" explain --json job.gpuwhy >out
    holds out '.gpus[0].samples > 0'
}

@test "explain gives the command's report, in each form and through the accessors" {
    host a100 first_finding "$RECORDING"
    diff out <(
        "$GPUWHY" explain "$RECORDING" --json | jq -r '.gpus as $gpus | .verdict, (.findings[0] |
            .id, ({info: 0, warning: 1, error: 2}[.severity]), .summary, .fix, .lost_gpu_s, .evidence[],
            $gpus[.gpus[]].uuid)'
        LC_ALL=C.UTF-8 "$GPUWHY" explain "$RECORDING"
        "$GPUWHY" explain "$RECORDING" --markdown
    )
    host a100 explain "$RECORDING" --from=5s --redact
    diff out <("$GPUWHY" explain "$RECORDING" --from=5s --redact --json)
    host a100 explain /dev/stdin < <(printf 'utilization.gpu [%%]\n40 %%\n60 %%\n')
    holds out '.gpus[0].util_mean == 50'
}

@test "a job may have more GPUs than a node can" {
    # On a disk, each recording would wait for its sync.
    folder=$(mktemp -d -p /dev/shm)
    (cd "$folder" && "$BUILD/tests/write-job" 260 30 258 own-gpu) && mv "$folder"/* .
    rm -r "$folder"
    host a100 culprit ./*.gpuwhy
    [ "$(cat out)" = "260 straggler 258" ]
}

@test "bad input is an error that names it" {
    refused() {
        host a100 "${@:2}"
        grep -q -- "^error 1: .*$1" out || { cat out && return 1; }
    }
    echo old >taken
    refused "nowhere.csv: No such file" explain nowhere.csv
    refused "--csv is an option of the command only" explain "$RECORDING" --csv
    refused "no process 4194305" look 4194305
    refused "no process 4194305" watch_briefly 4194305
    refused '"-1"' look -1
    refused '--interval takes' watch_briefly 0 --interval=1
    refused 'unknown option --html' watch_briefly 0 --html=x.html
    refused '"stacks" is no option' watch_briefly 0 stacks
    refused '--output needs a value' watch_briefly 0 --output
    refused 'taken' watch_briefly 0 --output=taken
    [ "$(cat taken)" = old ]
}

@test "the command is found through a relative path, and missed by name" {
    mkdir lib
    cp "$BUILD/libgpuwhy.so.0" lib/
    LD_LIBRARY_PATH=lib host a100 list
    grep -q "^error 3: libgpuwhy needs the gpuwhy command in $(realpath lib)" out
    ln -s "$GPUWHY" lib/
    LD_LIBRARY_PATH=lib host a100 list
    grep -q '^0 0 0 GPU-' out
}

@test "the library links nothing that prints, exits, forks or handles signals" {
    objdump -T "$BUILD/libgpuwhy.so" | awk '/UND/ { print $NF }' >needed
    grep -qx posix_spawn needed
    run -1 grep -Ex '_*(v?f?printf|f?puts|perror|std(out|err)|exit|abort|v?fork|signal|sigaction|sigprocmask|pthread_(sigmask|create))(_chk)?' needed
}

@test "exported symbols only grow" {
    "$CHECK_SYMBOLS" "$BUILD/libgpuwhy.so"
    diff <(grep -oE 'gpuwhy_[a-z_]+\(' "$BATS_TEST_DIRNAME/../../include/gpuwhy.h" | tr -d '(' | sort -u) \
        <(grep -o 'gpuwhy_.*' "$BATS_TEST_DIRNAME/../api/symbols.txt" | sort -u)
}

@test "that check fails on a symbol that is unlisted, moved, or gone with its line" {
    grep -v gpuwhy_look "$BATS_TEST_DIRNAME/../api/symbols.txt" >list
    run -1 "$CHECK_SYMBOLS" "$BUILD/libgpuwhy.so" list
    [[ $output == "new, so add it to list: GPUWHY_0.1 gpuwhy_look" ]]
    echo "GPUWHY_0.0 gpuwhy_look" >>list
    run -1 "$CHECK_SYMBOLS" "$BUILD/libgpuwhy.so" list
    [[ $output == "gone, "*"GPUWHY_0.0 gpuwhy_look"* ]]
    git init -q . && git add list && git -c user.name=a -c user.email=a@b commit -qm list
    cp "$BATS_TEST_DIRNAME/../api/symbols.txt" list
    run -1 "$CHECK_SYMBOLS" "$BUILD/libgpuwhy.so" list
    [[ $output == "gone, "*"GPUWHY_0.0 gpuwhy_look" ]]
}
