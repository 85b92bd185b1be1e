#!/usr/bin/env bats
# Whatever fails around it, the job's output and status stay, and the report says what happened.
# Every case runs at once, in a folder of its own; each test then reads one.
# shellcheck disable=SC2016,SC2154

load common

# The job prints a line and exits 7. Its script may use these.
HELPERS='
helper() { until pgrep -P $PPID -x "gpuwhy-$1"; do sleep 0.1; done; }
recorded() { until "$GPUWHY" explain "$1" --json 2>/dev/null | grep -q "\"samples\": [1-9]"; do sleep 0.3; done; }
'

# start NAME SCRIPT [WRAPPER...] -- [OPTION...]
start() {
    local name=$1 script=$2 wrapper=()
    shift 2
    while [ "$1" != -- ]; do wrapper+=("$1") && shift; done
    shift
    mkdir -p "$name"
    (
        cd "$name" || exit
        status=0
        timeout -k 1 90 "$WITH_NODE" a100 "${wrapper[@]}" "$GPUWHY" run "$@" -- \
            sh -c "$HELPERS $script; echo done; exit 7" >out 2>err || status=$?
        echo "$status" >status
    ) 3>&- &
    started+=($!)
}

# on_faulty_fs NAME FAULT SCRIPT [WRAPPER...] -- [OPTION...]
on_faulty_fs() {
    [ -e can-mount ] || return 0
    mkdir -p "$1" && echo "$2" >"$1/fault"
    start "$1" "$3" "${FAULTY_FS[@]}" "${@:4}"
}

start_file_system_cases() {
    FAULTY_FS=(unshare -m python3 "$BATS_TEST_DIRNAME/faulty_fs.py")
    [ "$UID" = 0 ] || FAULTY_FS=(unshare -Ur "${FAULTY_FS[@]:1}")
    ! "${FAULTY_FS[@]}" true 2>/dev/null || touch can-mount
    local all=(-o mnt/a.gpuwhy --json=mnt/a.json --html=mnt/a.html)
    on_faulty_fs full-at-start ENOSPC : -- "${all[@]}"
    on_faulty_fs quota-later '' 'recorded mnt/a.gpuwhy; echo EDQUOT >fault; sleep 1' -- "${all[@]}"
    on_faulty_fs hung-at-start hang : -- "${all[@]}"
    on_faulty_fs hung-later '' 'recorded mnt/a.gpuwhy; echo hang >fault; sleep 4' -- \
        -o mnt/a.gpuwhy --json=a.json
    on_faulty_fs hung-at-end '' 'recorded mnt/a.gpuwhy; echo hang-writes >fault' -- "${all[@]}"
    on_faulty_fs hung-report hang 'recorded a.gpuwhy' -- -o a.gpuwhy --json=a.json --html=mnt/a.html
    on_faulty_fs hung-ads hang '"$WORKLOAD" healthy --seconds 4 >/dev/null' \
        env _CONDOR_JOB_AD=mnt/job.ad _CONDOR_MACHINE_AD=mnt/machine.ad -- -o %j.gpuwhy --json=a.json
    start file-size 'sleep 0.5' prlimit --fsize=2000 -- -o a.gpuwhy --html=a.html
    start file-size-later 'recorded a.gpuwhy; prlimit --fsize=1 --pid "$(helper recorder)"' -- -o a.gpuwhy
}

start_process_cases() {
    local work='"$WORKLOAD" healthy --seconds 14 >/dev/null & recorded a.gpuwhy; sleep 2'
    start sampler-killed "$work"'; kill -9 $(helper sampler); wait' -- -o a.gpuwhy --json=a.json
    start sampler-crashed 'recorded a.gpuwhy; kill -SEGV $(helper sampler); sleep 0.5; helper sampler >/dev/null; sleep 3' \
        env ASAN_OPTIONS="${ASAN_OPTIONS:-}:handle_segv=0" -- -o a.gpuwhy --json=a.json
    start sampler-killed-often 'for _ in 1 2 3; do kill -9 $(helper sampler); cut -d" " -f1 /proc/uptime >>killed; sleep 0.5; done' -- --json=a.json
    start sampler-crashed-killed 'recorded a.gpuwhy; kill -SEGV $(helper sampler); sleep 0.5; kill -9 $(helper sampler); sleep 0.5' \
        env ASAN_OPTIONS="${ASAN_OPTIONS:-}:handle_segv=0" -- -o a.gpuwhy --json=a.json
    start sampler-stopped 'recorded a.gpuwhy; kill -STOP $(helper sampler); sleep 8' -- -o a.gpuwhy --json=a.json
    start sampler-paused 'recorded a.gpuwhy; kill -STOP $(helper sampler)
        "$WORKLOAD" healthy --seconds 8 >/dev/null; kill -CONT $(helper sampler); sleep 5' -- -o a.gpuwhy --json=a.json
    start work-after-end '"$WORKLOAD" healthy --seconds 18 >/dev/null & sleep 11; kill -STOP $(helper sampler)
        "$WORKLOAD" healthy --device 1 --seconds 7 >/dev/null; wait' "$WITH_NODE" a100x4 \
        env SLURM_JOB_ID=7 SLURM_JOB_GPUS=0,1 CUDA_VISIBLE_DEVICES=0,1 -- --json=a.json
    start work-in-hole 'for _ in 1 2 3; do sleep 0.4; kill -9 $(helper sampler); done
        "$WORKLOAD" healthy --seconds 3 >/dev/null; helper sampler >/dev/null; sleep 1' -- --json=a.json
    start cpu-limit 'prlimit --cpu=0: --pid $PPID
        until grep -q "^Max cpu time  *[1-9]" /proc/$PPID/limits; do sleep 0.1; done; sleep 0.5' -- --interval 10
    start recorder-killed 'recorded a.gpuwhy; kill -9 $(helper recorder); sleep 1' -- -o a.gpuwhy

    cc -shared -fPIC -D_GNU_SOURCE -o shim.so "$BATS_TEST_DIRNAME/faults_shim.c"
    local shim=(env LD_PRELOAD="$PWD/shim.so" ASAN_OPTIONS="${ASAN_OPTIONS:-}:verify_asan_link_order=0")
    start clock-steps "$work"'; touch clock-back; sleep 3; mv clock-back clock-forward; wait' \
        "${shim[@]}" -- -o a.gpuwhy --json=a.json
    start crash-in-report 'touch crash-in-report' "${shim[@]}" -- -o a.gpuwhy
    start crash-in-watch 'trap "touch passed" USR1; touch crash-in-watch
        until grep -q crashed err; do sleep 0.1; done
        kill -USR1 $PPID 2>/dev/null & until [ -e passed ]; do sleep 0.1; done' "${shim[@]}" --
}

start_stderr_cases() {
    local options=(-o no/folder.gpuwhy --every 1 --json=a.json) pipe='
import os, subprocess, sys
reader, writer = os.pipe()
if sys.argv[1] == "broken":
    os.close(reader)
else:
    os.write(writer, bytes(65536 if sys.argv[1] == "stalled" else 61440))
sys.exit(subprocess.call(sys.argv[2:], stderr=writer))'
    start stderr-closed 'sleep 1.5' sh -c 'exec "$@" 2>&-' - -- "${options[@]}"
    start stderr-full 'sleep 1.5' sh -c 'exec "$@" 2>/dev/full' - -- "${options[@]}"
    start stderr-broken 'sleep 1.5' python3 -c "$pipe" broken -- "${options[@]}"
    start stderr-stalled 'sleep 1.5' python3 -c "$pipe" stalled -- "${options[@]}"
    # There is room for one page, and a report of 8 GPUs as JSON is longer.
    start stderr-nearly-full 'trap "touch passed" USR1; sleep 2.5
        (kill -USR1 $PPID; sleep 1) & until [ -e passed ]; do sleep 0.1; done' \
        "$WITH_NODE" h100x8 python3 -c "$pipe" nearly-full -- --every 1 --json --json=a.json
}

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    export GPUWHY WORKLOAD
    local started=()
    start_process_cases
    start_file_system_cases
    start_stderr_cases
    wait "${started[@]}"
}

# unharmed NAME [PATTERN...]: enters the case. The job was as it should be, and stderr says each.
unharmed() {
    cd "$BATS_FILE_TMPDIR/$1" || return
    cat err
    [ "$(cat status) $(cat out)" = '7 done' ]
    for pattern in "${@:2}"; do tr -s '\n ' ' ' <err | grep -q "$pattern"; done
}

needs_mount() {
    [ -e "$BATS_FILE_TMPDIR/can-mount" ] || skip "FUSE cannot be mounted here"
}

# opens FILE: the recording gives a report with samples.
opens() {
    "$GPUWHY" explain "$1" --json >replay.json
    holds replay.json '.gpus[0].samples > 0'
}

@test "a disk that is full at the start" {
    needs_mount
    unharmed full-at-start 'no recording: cannot record to mnt/a.gpuwhy: No space left' \
        'cannot write mnt/a.json: No space left' 'cannot write mnt/a.html: No space left'
}

@test "a quota that is reached in mid-run leaves what was recorded" {
    needs_mount
    unharmed quota-later 'a.gpuwhy is incomplete: .*quota' 'cannot write mnt/a.json: Disk quota'
    opens kept/a.gpuwhy
}

@test "a limit on file size, from the start or later" {
    unharmed file-size 'a.gpuwhy is incomplete: .*File too large' 'cannot write a.html: File too large'
    unharmed file-size-later 'a.gpuwhy is incomplete: .*File too large'
    opens a.gpuwhy
}

@test "a file system that hangs from the start, in mid-run or at the end" {
    needs_mount
    local recording='a.gpuwhy is incomplete: its file system does not answer'
    unharmed hung-at-start "$recording" 'cannot write mnt/a.json: its file system'
    unharmed hung-later "$recording"
    holds a.json '.duration_s > 4 and .gpus[0].samples > 10'
    opens kept/a.gpuwhy
    unharmed hung-at-end "$recording" 'cannot write mnt/a.html: its file system'
    opens kept/a.gpuwhy
}

@test "one report file that hangs costs neither the others nor the recording" {
    needs_mount
    unharmed hung-report 'cannot write mnt/a.html: its file system'
    "$GPUWHY" explain a.gpuwhy --json | cmp - a.json
}

@test "HTCondor's ads on a file system that hangs" {
    needs_mount
    unharmed hung-ads "ads had not been read"
    holds a.json '.gpus[0].samples > 5 and .gpus[0].util_mean > 30'
    opens p*.gpuwhy
}

@test "a killed sampler is started again, and the hole is not idleness" {
    unharmed sampler-killed 'Nothing is known of .*sampler ended .*(Killed), and was started again'
    holds a.json '.findings == [] and (.notes | any(test("not watched")) | not)
        and ([.account[] | select(.cause == "unexplained").gpu_s] | add) >= 0.9
        and ([.account[] | select(.cause == "working").gpu_s] | add) > 8'
    "$GPUWHY" explain a.gpuwhy --json | cmp - a.json
}

@test "a crashed sampler is started again, and the crash stays a finding" {
    unharmed sampler-crashed 'sampler crashed .*started again'
    findings a.json gpu-error:error
}

@test "a crash stays a finding when the next sampler is killed" {
    unharmed sampler-crashed-killed 'sampler crashed .*later the sampler ended'
    findings a.json gpu-error:error
}

@test "a sampler that stands still, for good or for a while, is said to" {
    unharmed sampler-stopped 'not watched to its end: the sampler stood still'
    findings a.json ''
    # The job's only work fell into the hole.
    unharmed sampler-paused 'sampler stood still for a while'
    findings a.json ''
    "$GPUWHY" explain a.gpuwhy --json | cmp - a.json
}

@test "a job whose work fell between two samplers is not said to have used no GPU" {
    unharmed work-in-hole 'was started again'
    findings a.json ''
}

@test "an allotted GPU whose work came after the last sample is not said to have stayed empty" {
    unharmed work-after-end 'not watched to its end'
    holds a.json 'all(.findings[]; .id != "unused-gpus")'
}

@test "the pause before a new sampler grows" {
    unharmed sampler-killed-often 'not watched to its end'
    awk '{ at[NR] = $1 } END { exit !(at[2] - at[1] > 0.5 && at[3] - at[2] > 2.5) }' killed
}

@test "a killed recorder" {
    unharmed recorder-killed 'a.gpuwhy is incomplete: the process that wrote it was killed'
    opens a.gpuwhy
}

@test "a wall clock that steps back and forward" {
    unharmed clock-steps 'wall clock stepped'
    holds a.json '.findings == [] and .duration_s > 13 and .duration_s < 90 and .gpus[0].util_mean > 70'
}

@test "a crash of gpuwhy itself, after the job or beside it" {
    unharmed crash-in-report 'gpuwhy itself crashed'
    "$GPUWHY" explain a.gpuwhy --json >a.json
    holds a.json '.exit_status == 7'
    unharmed crash-in-watch 'gpuwhy itself crashed'
}

@test "a stderr that is closed, full, broken or stalled" {
    for kind in closed full broken stalled; do
        unharmed stderr-$kind
        holds a.json '.exit_status == 7 and (.notes | any(test("no recording")))'
    done
}

@test "a report along the way that fills stderr holds up neither signals nor the end" {
    unharmed stderr-nearly-full
    holds a.json '.exit_status == 7'
    [ "$(wc -c <a.json)" -gt 8192 ]
}

@test "gpuwhy's own limit on CPU time is not the job's" {
    unharmed cpu-limit
}

@test "a report or a recording never replaces the job's output" {
    for name in /dev/stdout /dev/stderr log; do
        # shellcheck disable=SC2094
        on_a100 --json=$name -- echo precious >log 2>&1
        [ "$(head -n 1 log)" = precious ]
        sed -n '/^{/,/^}/p' log >a.json
        holds a.json '.exit_status == 0'
        grep -q '^gpuwhy: the job ran' log
    done
    # shellcheck disable=SC2094
    on_a100 --force -o log -- echo precious >log 2>err
    [ "$(cat log)" = precious ]
    grep -q 'cannot record to log: stdout or stderr goes there' err
}

@test "under --redact no message shows a path" {
    run -7 on_a100 --redact -o secret/a.gpuwhy --json=secret/a.json -- sh -c 'exit 7'
    [[ $output == *"cannot record"*"cannot write"* && $output != *secret* ]]
    echo precious >secret.gpuwhy
    run -2 on_a100 --redact -o secret.gpuwhy -- true
    [[ $output == *exists* && $output != *secret* ]]
    run -127 on_a100 --redact -- /home/secret/train
    [[ $output == *"No such file"* && $output != *secret* ]]
}

@test "a per cent sign, and a folder that exists, stay as typed" {
    mkdir 'a%h%%'
    SLURM_JOB_ID=77 on_a100 -o 50%pruned.gpuwhy --json='a%h%%/v2%j.json' -- true
    [ -s 50%pruned.gpuwhy ]
    [ -s 'a%h%%/v277.json' ]
}

# under LIMIT [WRAPPER...]: the job is unharmed wherever gpuwhy can be loaded at all.
under() {
    local limit=$1 program=${PROGRAM:-$GPUWHY} status=0
    shift
    "$@" prlimit "$limit" env ASAN_OPTIONS=detect_leaks=0 "$program" --version >/dev/null 2>&1 3>&- 4>&- || return 0
    "$@" prlimit "$limit" "$program" run --force -o a.gpuwhy -- sh -c 'echo done; exit 7' \
        >out 2>err 3>&- 4>&- || status=$?
    echo "$limit: $status" && tee -a all <err
    [ "$status $(cat out)" = '7 done' ] && grep -q ^gpuwhy: err
}

@test "a limit on descriptors" {
    for count in 4 5 6 7 8 9 10 12; do under --nofile=$count; done
    grep -q 'runs without being watched' all
    grep -q 'not watched to its end' all
}

@test "a limit on memory" {
    for mib in 6 7 8 9 10 11 12 14 16 20 28; do under --as=$((mib << 20)) "$WITH_NODE" a100; done
    [ -e all ] || skip "a sanitizer's build needs more address space"
}

@test "a limit on processes and threads" {
    [ "$UID" = 0 ] || skip "it takes root to count processes for a user of our own"
    local folder
    folder=$(mktemp -d /tmp/gpuwhy-limits-XXXXXX)
    chmod 777 "$folder" && cd "$folder" && cp "$GPUWHY" .
    for count in 1 2 3 4 5 6; do
        local user=$((3000000 + $$ * 8 + count))
        rm -f a.gpuwhy*
        PROGRAM=./gpuwhy under --nproc=$count setpriv --reuid=$user --regid=$user --clear-groups
    done
    grep -q 'runs without being watched' all
    grep -q 'left no room' all
    rm -r "$folder"
}

@test "a driver that takes long to start does not hold the job" {
    # The job ends while the driver's start is still pending, or the report would have its GPU.
    run -7 "$WITH_NODE" "$(node '{"init_s": 60, "gpus": [{}]}')" "$GPUWHY" run -- sh -c 'exit 7'
    [[ $output == *"had not answered"* ]]
}

@test "two runs cannot share a recording, even while it is empty" {
    touch a.gpuwhy
    run -2 flock a.gpuwhy "$GPUWHY" run -o a.gpuwhy -- true
    run -7 flock a.gpuwhy "$GPUWHY" run --force -o a.gpuwhy -- sh -c 'exit 7'
    [[ $output == *"another gpuwhy is writing it"* ]]
}

@test "report files may be our own descriptors, and may not be one file" {
    on_a100 --json=/dev/stdout --html=/dev/fd/5 -- true >a.json 5>a.html
    holds a.json '.exit_status == 0'
    grep -qi '<html' a.html
    run -2 on_a100 --json=a.json --html=./a.json -- touch ran
    run -2 on_a100 -o new --json=./new -- touch ran
    run -2 on_a100 -o %%x --json=%x -- touch ran
    [ ! -e ran ]
}
