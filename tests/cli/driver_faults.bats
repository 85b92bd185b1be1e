#!/usr/bin/env bats
# Faults of the driver and of /proc. In each, the job's output and status are its own, and the report
# says what happened.
# shellcheck disable=SC2016

load common

# Every job prints this line and exits 7, after its command.
JOB='"$@" >/dev/null 2>&1; echo "the job is done"; exit 7'

fault() {
    story "$1" "$2" sh -c "$JOB" sh "${@:3}"
}

# apart NAME NODE SETUP COMMAND...: a story in new mount and PID namespaces with their own /proc.
# SETUP is run there as root; then gpuwhy runs behind $as and the job in $shell, which it may set.
apart() {
    local name=$1 where prepare=$3
    where=$(node "$2")
    shift 3
    {
        status=0
        unshare --mount --pid --fork --kill-child --mount-proc sh -c "cd '$OPEN'; as= shell=sh; $prepare"'
            name=$1 where=$2; shift 2
            GPUWHY_SIM_STATE=$PWD/$name.state sim/with-node "$where" $as ./gpuwhy run \
                --json="$name.json" -- $shell "$@"' sh "$name" "$where" -c "$JOB" sh "$@" \
            >"$name.out" 2>"$name.txt" || status=$?
        echo "$status" >"$name.status"
        cp "$OPEN/$name.json" .
    } 3>&- &
    started+=($!)
}

# Another user needs the programs in a folder that is open to all.
start_apart() {
    OPEN=$(mktemp -d /tmp/gpuwhy-test.XXXXXX)
    export OPEN
    mkdir "$OPEN/sim"
    cp "$GPUWHY" "$WORKLOAD" "$BATS_TEST_DIRNAME/reuse_pid.py" "$OPEN"
    cp -P "$WITH_NODE" "$BUILD"/sim/*.so* "$OPEN/sim"
    cc -shared -fPIC -pthread -o "$OPEN/shows_later.so" "$BATS_TEST_DIRNAME/shows_later.c"
    chmod -R a+rX "$OPEN"
    chmod 777 "$OPEN"
    # A program that its user cannot read is hidden from that user in /proc, like a setuid one.
    install -m 711 "$WORKLOAD" "$OPEN/secret"
    install -m 711 /bin/sh "$OPEN/secret-sh"
    local nobody='as="setpriv --reuid 65534 --regid 65534 --clear-groups";'
    local hide="mount -o remount,hidepid=2 /proc; $nobody"
    local shut="mount -t tmpfs -o mode=000 none /sys; shell=./secret-sh; $hide"
    apart hidepid '{"gpus": [{"processes": [{"pid": 1, "util": 40}]}]}' "$hide" ./gpuwhy-workload healthy
    apart hidden-job '{"gpus": [{}]}' "$shut" ./secret stalls
    apart nothing '{"init_error": 4, "gpus": [{}]}' "$shut" ./secret cpu-only --util 1
    apart calls-denied '{"gpus": [{"faults": [{"call": "nvmlDevice*", "action": "fail", "code": 4}]}]}' \
        "$shut" ./secret healthy
    apart hidden-parent '{"gpus": [{}]}' "shell=./secret-sh; $hide" ./gpuwhy-workload healthy
    apart hidden-child '{"gpus": [{}]}' "$hide" ./secret healthy
    apart hidden-ancestors '{"gpus": [{}]}' "$shut" ./secret-sh -c './gpuwhy-workload healthy; :'
    # ASan's runtime, where there is one, must be loaded first.
    apart shows-later '{"gpus": [{}]}' "$shut" env \
        LD_PRELOAD="$(ldd "$WORKLOAD" | awk '/libasan/ { print $3 }') ./shows_later.so" ./secret healthy
    apart reuse '{"gpus": [{}, {}]}' 'mkfifo reuse.fifo
        GPUWHY_SIM_STATE=$PWD/reuse.state sim/with-node "$2" python3 reuse_pid.py stranger &' \
        python3 reuse_pid.py job
}

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    local started=()
    fault block '{"gpus": [{"faults": [{"call": "nvmlDeviceGetPowerUsage", "action": "block", "after_s": 2}]}, {}]}' \
        "$WORKLOAD" stalls --device 1
    fault block-all '{"faults": [{"call": "nvmlDevice*", "action": "block", "after_s": 3}], "gpus": [{}, {}]}' \
        "$WORKLOAD" healthy
    ASAN_OPTIONS=${ASAN_OPTIONS:-}:handle_segv=0 fault crash '{"gpus": [{"faults": [{"call": "nvmlDeviceGetMemoryInfo_v2", "action": "crash", "after_s": 3}]}]}' \
        "$WORKLOAD" healthy
    fault garbage '{"faults": [{"call": "nvml*", "action": "garbage", "after_s": 4, "for_s": 3}], "gpus": [{"cc": "9.0"}]}' \
        "$WORKLOAD" healthy
    fault lost '{"gpus": [{"lost_after_s": 3}, {}]}' "$WORKLOAD" stalls --device 1
    # These end with the GPU, between two samples.
    local code
    for code in 15 999; do
        story fatal-$code '{"gpus": [{"lost_after_s": 6.5, "lost_code": '$code'}]}' --interval=1000 \
            sh -c '"$0" healthy 2>/dev/null; echo "the job is done"; exit 7' "$WORKLOAD"
    done
    ASAN_OPTIONS=${ASAN_OPTIONS:-}:handle_segv=0 fault lost-crash '{"gpus": [{"lost_after_s": 3}, {"faults":
        [{"call": "nvmlDeviceGetPowerUsage", "action": "crash", "after_s": 7}]}]}' sleep 9
    fault work-in-reload '{"reload_after_s": 4, "reload_for_s": 5, "gpus": [{}]}' \
        sh -c 'sleep 4; "$0" healthy --seconds 2; sleep 6' "$WORKLOAD"
    fault no-list '{"faults": [{"call": "nvmlDeviceGetCompute*", "action": "fail", "after_s": 3}], "gpus": [{}]}' \
        "$WORKLOAD" healthy
    local sick
    for sick in lost:'"lost_after_s": 5' blocked:'"faults": [{"call": "nvmlDevice*", "action": "block", "after_s": 5}]'; do
        fault "${sick%%:*}-killed" '{"gpus": [{'"${sick#*:}"'}, {}]}' sh -c '
            "$0" healthy --seconds 14 --device 1 & sleep 7
            pkill -9 -P "$(ps -o ppid= $PPID | tr -d " ")" -x gpuwhy-sampler; wait' "$WORKLOAD"
    done
    fault reset '{"gpus": [{"lost_after_s": 3, "lost_for_s": 3}]}' \
        sh -c 'sleep 7; "$0" healthy --seconds 7' "$WORKLOAD"
    fault reload '{"reload_after_s": 3, "reload_for_s": 2, "gpus": [{"cc": "9.0"}, {}]}' \
        sh -c 'sleep 6; "$0" healthy --seconds 7' "$WORKLOAD"
    # ASan would hold on to what is freed.
    ASAN_OPTIONS=${ASAN_OPTIONS:-}:quarantine_size_mb=1 fault storm a100 sh -c '"$0" healthy --seconds 13 & python3 "$1" "$2"; wait' \
        "$WORKLOAD" "$BATS_TEST_DIRNAME/child_storm.py" "$PWD/storm.cost"
    if unshare --mount --pid --fork --mount-proc mount -o remount,hidepid=2 /proc 2>/dev/null; then
        start_apart
    fi
    wait "${started[@]}" || true
    [ -z "${OPEN:-}" ] || rm -r "$OPEN"
}

setup() {
    cd "$BATS_FILE_TMPDIR" || return
}

unharmed() {
    cat "$1.txt"
    [ "$(cat "$1.out")" = "the job is done" ]
    [ "$(cat "$1.status")" -eq 7 ]
}

# says NAME TEXT: in the report, however its lines are broken.
says() {
    tr -s ' \n' ' ' <"$1.txt" | grep -qF "$2"
}

needs_namespaces() {
    [ -n "${OPEN:-}" ] || skip "needs the right to make mount and PID namespaces"
}

@test "a call that blocks on one GPU is reported, and the others are still read" {
    unharmed block
    holds block.json 'any(.findings[]; .id == "gpu-error" and .gpus == [0])'
    holds block.json 'any(.findings[]; .id == "stalls" and .gpus == [1])'
    says block "the driver did not answer"
}

@test "a driver that blocks on all GPUs is reported, and the run ends" {
    unharmed block-all
    holds block-all.json '.findings[0] | .id == "gpu-error" and .gpus == [0, 1]'
}

@test "a call that crashes is reported" {
    unharmed crash
    holds crash.json '.findings[0].id == "gpu-error"'
    says crash crashed
}

@test "garbage is left out, and said to be" {
    unharmed garbage
    says garbage "impossible values"
    holds garbage.json '.gpus[0] | .util_mean <= 100 and .memory_used_max_mib < 40960 and
        .power_mean_w <= 400 and .temperature_max_c < 100 and .energy_wh < 3'
    holds garbage.json '[.findings[].id] - ["gpu-error", "stalls"] == []'
    holds garbage.json '[.processes[] | select(.gpus != [])] | length == 1'
}

@test "a lost GPU is reported, and the job on another is still diagnosed" {
    unharmed lost
    says lost "the GPU is lost"
    holds lost.json 'any(.findings[]; .id == "stalls" and .gpus == [1])'
}

@test "a GPU that takes its job with it is reported" {
    for name in fatal-15 fatal-999; do
        unharmed $name
        findings $name.json gpu-error:error
        "$GPUWHY" explain $name.gpuwhy --json | cmp - $name.json
    done
    says fatal-15 "the GPU is lost"
}

@test "a crash in the driver does not hide a lost GPU" {
    unharmed lost-crash
    says lost-crash "sampler crashed"
    says lost-crash "the GPU is lost"
}

@test "a job whose work fell into a failure of the driver is not said to have used no GPU" {
    unharmed work-in-reload
    findings work-in-reload.json gpu-error:error
}

@test "a call that keeps failing beside others that work is said to" {
    unharmed no-list
    findings no-list.json ''
    says no-list "gave errors when asked who is on"
}

@test "a new sampler goes on beside a sick GPU, which keeps its names" {
    for name in lost-killed blocked-killed; do
        unharmed $name
        says $name "was started again"
        holds $name.json '[.findings[] | [.id, .gpus]] == [["gpu-error", [0]]] and .gpus[0].uuid != null
            and (.notes | any(test("not watched")) | not)'
        "$GPUWHY" explain $name.gpuwhy --json | cmp - $name.json
    done
}

@test "readings resume after a GPU comes back, or the driver is reloaded" {
    for name in reset reload; do
        unharmed $name
        says $name "Readings resumed"
        holds $name.json '.findings[0].id == "gpu-error"'
        holds $name.json 'any(.account[]; .cause == "working" and .gpu_s > 2)'
    done
    holds reload.json '.gpus[0].sm_active_mean > 0'
}

@test "a storm of children takes bounded CPU, memory, descriptors and recording" {
    unharmed storm
    cat storm.cost
    says storm "too many processes to list"
    holds storm.cost '.children >= 1500 and .descriptors < 1024 and .grown_kib < 16384'
    holds storm.cost '.sampler_cpu_s < .storm_cpu_s'
    holds storm.json '.processes | length < 600'
    [ "$(stat -c %s storm.gpuwhy)" -lt 200000 ]
}

@test "a stranger that gets the PID of a process of the job is not the job's" {
    needs_namespaces
    unharmed reuse
    holds reuse.json '[.gpus[].job.used] == ["yes", "no"] and .gpus[1].util_mean > 10'
}

@test "under hidepid the job is diagnosed, and a neighbour is known as one" {
    needs_namespaces
    unharmed hidepid
    holds hidepid.json '.findings[0].id == "shared-gpu"'
    says hidepid "not visible from here"
}

@test "a hidden process of the job, or the child of one, is the job's from its first sample" {
    needs_namespaces
    for name in hidden-parent hidden-child; do
        unharmed $name
        holds $name.json '.findings == [] and .gpus[0].job.used == "yes"'
    done
}

@test "a process behind hidden ones of the job is no neighbour, even once it shows" {
    needs_namespaces
    for name in hidden-ancestors shows-later; do
        unharmed $name
        holds $name.json '.findings == [] and .gpus[0].job.used != "no"'
    done
}

@test "a job that /proc hides, without /sys or cgroups, gets its GPU's figures and no guess" {
    needs_namespaces
    unharmed hidden-job
    holds hidden-job.json '.findings == [] and .gpus[0].job.used == "maybe" and .gpus[0].util_mean > 10'
    says hidden-job "/proc hides some of the job's processes"
}

@test "with no permission anywhere, the report says so and claims nothing" {
    needs_namespaces
    for name in nothing calls-denied; do
        unharmed $name
        says $name "/proc hides some of the job's processes"
    done
    findings nothing.json device-denied:error
    findings calls-denied.json no-gpu-visible:error
}
