#!/usr/bin/env bats
# Real Slurm jobs of an ordinary user, while another job works on GPU 0 of four.
# with-slurm runs this file, once with ConstrainDevices and once without.
# shellcheck source=../cli/common.bash
source "$BATS_TEST_DIRNAME/../cli/common.bash"

: "${CONSTRAIN:?run this file through with-slurm}"
export SLURM_CONF=${LAB:-}/slurm.conf SBATCH_JOB_NAME=test SLURM_JOB_NAME=test

as_user() {
    PATH=/usr/bin:/bin:$PATH TMPDIR=/tmp setpriv --reuid 65534 --regid 65534 --clear-groups "$@"
}

eventually() {
    local deadline=$((SECONDS + 20))
    until "$@"; do
        if [ "$SECONDS" -gt "$deadline" ]; then
            echo "timed out: $*"
            return 1
        fi
        sleep 0.1
    done
}

# submit GPUS SCRIPT: starts a batch job, whose id is then JOB and whose output goes to JOB.out.
submit() {
    JOB=$(as_user sbatch --parsable --gres="gpu:$1" --output=%j.out --wrap "$2")
}

ended() {
    local states
    states=$(squeue --noheader --format=%t "$@") && [ -z "$states" ]
}

# batch GPUS SCRIPT: the same, and waits for the job to succeed.
batch() {
    submit "$@"
    eventually ended --jobs "$JOB"
    scontrol show job "$JOB" | grep -q JobState=COMPLETED
}

# interactive OPTION COMMAND...: the same through srun, with no batch job around it.
interactive() {
    # shellcheck disable=SC2016
    JOB=$(as_user srun "$1" sh -c 'echo "$SLURM_JOB_ID"; exec "$@" >&2' sh "${@:2}")
}

holding() {
    PID=$(cat "$JOB.pid" 2>/dev/null) && [ -n "$PID" ] &&
        "$GPUWHY" which --pid "$PID" --json |
        jq -e "any(.processes[]; .pid == $PID and (.gpus | length) > 0)" >/dev/null
}

# Starts a job whose process, PID, works on one GPU until it is cancelled.
hold_gpu() {
    submit 1 "echo \$\$ >\$SLURM_JOB_ID.pid; exec $WORKLOAD healthy --seconds 600"
    eventually holding
}

# given FILE MINOR...: the report is of JOB, which has these GPUs as cuda:0, cuda:1 and so on.
given() {
    local file=$1 minor ordinal=0 index
    shift
    holds "$file" ".scheduler == \"Slurm\" and .job == \"$JOB\""
    for minor; do
        index=$minor
        [ "$CONSTRAIN" = no ] || index=$ordinal
        holds "$file" ".gpus[$index] | [.uuid, .minor, .index, .cuda, .allotted] ==
            [\"$(uuid "$minor")\", $minor, $index, $ordinal, true]"
        ordinal=$((ordinal + 1))
    done
    if [ "$CONSTRAIN" = yes ]; then
        holds "$file" "(.gpus | length) == $#"
    else
        holds "$file" "[.gpus[] | select(.cuda == null and .allotted == false)] | length == 4 - $#"
    fi
}

uuid() {
    echo "GPU-a$1a$1a$1a$1-1111-2222-3333-00000000000$1"
}

no_warning() {
    holds "$1" 'all(.findings[]; .severity == "info")'
}

setup_file() {
    [ -z "${NO_SLURM:-}" ] || return 0
    install -m 644 "$BATS_TEST_DIRNAME/count_signals.py" "$LAB/"
    cd "$LAB/out" || return
    SBATCH_JOB_NAME=neighbour hold_gpu
}

setup() {
    [ -z "${NO_SLURM:-}" ] || skip "$NO_SLURM"
    mkdir -m 1777 "$LAB/out/$BATS_TEST_NUMBER"
    cd "$LAB/out/$BATS_TEST_NUMBER" || return
}

teardown() {
    [ -z "${NO_SLURM:-}" ] || return 0
    find . -name '*.out' -exec tail -v -n 40 {} +
    scancel --name=test
    scancel --name=recorded
    eventually ended --name=test
}

@test "which names the GPU of a batch job, and of a step in it" {
    batch 1 "$GPUWHY which --json=batch.json && srun $GPUWHY which --json=step.json"
    for file in batch.json step.json; do
        given "$file" 1
        no_warning "$file"
    done
}

@test "which finds the GPU whose minor number is 2" {
    hold_gpu
    batch 1 "echo \$CUDA_VISIBLE_DEVICES >visible && $GPUWHY which --json=all.json &&
        $GPUWHY which --json=by-minor.json /dev/nvidia2 && $GPUWHY which --export >exported"
    [ "$(<visible)" = "$([ "$CONSTRAIN" = yes ] && echo 0 || echo 2)" ]
    given all.json 2
    no_warning all.json
    holds by-minor.json "[.gpus[] | .uuid, .cuda] == [\"$(uuid 2)\", 0]"
    [ "$(<exported)" = "CUDA_VISIBLE_DEVICES=$(uuid 2)" ]
}

@test "which names both GPUs of a bare srun" {
    interactive --gres=gpu:2 "$GPUWHY" which --json=two.json
    given two.json 1 2
    no_warning two.json
}

@test "with one GPU per task, each task has its own" {
    as_user srun --ntasks=2 --gpus-per-task=1 sh -c "$GPUWHY which --json=\$SLURM_PROCID.json"
    for task in 0 1; do
        holds $task.json "[.gpus[] | select(.cuda != null) | .uuid, .cuda, .allotted] ==
            [\"$(uuid $((task + 1)))\", 0, true]"
        no_warning $task.json
    done
}

@test "unsetting CUDA_VISIBLE_DEVICES is outside-allocation only without ConstrainDevices" {
    batch 1 "env -u CUDA_VISIBLE_DEVICES $GPUWHY which --json=unset.json"
    if [ "$CONSTRAIN" = yes ]; then
        given unset.json 1
        no_warning unset.json
    else
        holds unset.json '[.gpus[] | [.cuda, .allotted]] == [[0, false], [1, true], [2, false], [3, false]]'
        holds unset.json 'any(.findings[]; .id == "outside-allocation" and .severity != "info")'
    fi
}

@test "which --pid from outside a job names the GPU that it holds" {
    hold_gpu
    "$GPUWHY" which --pid "$PID" --json >root.json
    as_user "$GPUWHY" which --pid "$PID" --json >owner.json
    for file in root.json owner.json; do
        holds "$file" ".scheduler == \"Slurm\" and .job == \"$JOB\""
        holds "$file" "[.gpus[] | select(.cuda != null or .allotted) | .uuid, .minor, .cuda, .allotted] ==
            [\"$(uuid 1)\", 1, 0, true]"
        no_warning "$file"
    done
}

@test "run finds nothing in a healthy job" {
    batch 1 "$GPUWHY run --json=healthy.json -- $WORKLOAD healthy"
    given healthy.json 1
    holds healthy.json '.gpus[] | select(.allotted) | .util_mean > 70'
    findings healthy.json ""
}

@test "run finds an allotted GPU that the job left idle" {
    batch 2 "srun $GPUWHY run --json=half.json -- $WORKLOAD healthy"
    given half.json 1 2
    findings half.json unused-gpus:warning
    # shellcheck disable=SC2016
    holds half.json '. as $report | [.findings[0].gpus[] | $report.gpus[.].minor] == [2]'
}

# One job runs beside the other, since a verdict takes ten seconds.
@test "the tasks of a step merge into one report, which the epilog appends as the job's user" {
    echo untouched >"$LAB/roots-file"
    SBATCH_JOB_NAME=recorded submit 1 "sleep 2; ln -sf $LAB/roots-file \$SLURM_JOB_ID.out"
    cat >rank <<EOF
[ \$SLURM_PROCID = 1 ] && pace=--idle-ms=300 || pace=--sm-pct=50
exec $WORKLOAD train --seconds=10.5 --gpu-ms=300 \$pace
EOF
    job=$(as_user sbatch --parsable --job-name=recorded \
        --ntasks=2 --gpus-per-task=1 --output=%j.out \
        --wrap "srun $GPUWHY run -o job-%h-%r.gpuwhy -- sh rank 2>tasks.txt")
    eventually ended --name=recorded

    [ "$(echo job-*.gpuwhy)" = "job-localhost-0.gpuwhy job-localhost-1.gpuwhy" ]
    "$GPUWHY" explain job-*.gpuwhy --json >job.json
    findings job.json straggler:warning
    holds job.json ".job == \"$job\" and .findings[0].ranks == [1] and .missing_ranks == []"
    holds job.json "[.gpus[] | select(.allotted) | .rank, .uuid] == [0, \"$(uuid 2)\", 1, \"$(uuid 3)\"]"
    holds job.json '([.account[].gpu_s] | add) - 2 * .duration_s | fabs < 0.01'

    [ "$(grep -c '^gpuwhy: ' "$job.out")" = 1 ]
    grep -q "straggler: the other ranks wait for rank 1," "$job.out"
    [ "$(<"$LAB/roots-file")" = untouched ]
    [ -z "$(ls "$LAB/recordings")" ]
    [ "$(sinfo --noheader --format=%E)" = none ]
}

# count_signals batch|step: starts a job that lists its signals in OUTPUT, under gpuwhy run.
# The step has no batch job around it: there, scancel also signals srun, which kills the step.
count_signals() {
    local command=("$GPUWHY" run -- python3 "$LAB/count_signals.py")
    if [ "$1" = batch ]; then
        submit 1 "exec ${command[*]}"
        OUTPUT=$JOB.out
    else
        OUTPUT=step.out
        as_user srun --gres=gpu:1 --output="$OUTPUT" "${command[@]}" >srun.out 2>&1 3>&- &
    fi
    eventually grep -qsx ready "$OUTPUT"
    JOB=$(squeue --noheader --name=test --format=%i)
}

got_once() {
    eventually ended --jobs "$JOB"
    [ "$(grep '^got ' "$OUTPUT")" = "got $1" ]
    sed -n '/^got /,$p' "$OUTPUT" | grep -q '^gpuwhy: '
    run ! grep 'not watched' "$OUTPUT"
}

@test "scancel --signal reaches a step once" {
    count_signals step
    as_user scancel --signal=USR1 "$JOB.0"
    got_once SIGUSR1
}

@test "scancel --signal --batch reaches a batch job once" {
    count_signals batch
    as_user scancel --signal=USR1 --batch "$JOB"
    got_once SIGUSR1
}

@test "scancel --signal --full reaches a batch job once" {
    count_signals batch
    as_user scancel --signal=USR1 --full "$JOB"
    got_once SIGUSR1
}

@test "scancel ends a batch job with one SIGTERM and a report" {
    count_signals batch
    as_user scancel "$JOB"
    got_once SIGTERM
}

@test "scancel ends a step with one SIGTERM and a report" {
    count_signals step
    as_user scancel "$JOB"
    got_once SIGTERM
}
