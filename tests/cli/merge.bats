#!/usr/bin/env bats
# The recordings of a job's tasks, made on simulated nodes with host names of their own.
# shellcheck source=common.bash
source "$BATS_TEST_DIRNAME/common.bash"

# tasks JOB HOST GPUS "RANK GPU WORKLOAD..."...: starts a node with these of the job's four tasks.
tasks() {
    local job=$1 host=$2 where
    where=$(node "$(jq -n "{defaults: {cc: \"9.0\"}, gpus: [range($3) | {}]}")")
    shift 3
    mkdir -p "$job"
    # shellcheck disable=SC2016
    JOB=$job GPUWHY=$GPUWHY WORKLOAD=$WORKLOAD "${UNSHARE[@]}" "$WITH_NODE" "$where" bash -c '
        hostname "$0"
        for task; do
            read -r rank gpu workload options <<<"$task"
            SLURM_PROCID=$rank SLURM_NTASKS=4 CUDA_VISIBLE_DEVICES=$gpu "$GPUWHY" run \
                -o "$JOB/job-%h-%r.gpuwhy" -- "$WORKLOAD" "$workload" --seconds=12 $options &
        done
        wait' "$host" "$@" >"$job/$host.txt" 2>&1 3>&- &
    started+=($!)
}

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    UNSHARE=(unshare --uts)
    [ "$EUID" -eq 0 ] || UNSHARE+=(--map-root-user)
    if ! "${UNSHARE[@]}" hostname probe 2>/dev/null; then
        export NO_HOSTS="this user may not make a namespace for host names"
        return
    fi
    local waits="train --gpu-ms=400 --sm-pct=50" slow="train --gpu-ms=400 --idle-ms=400"
    local works="train --gpu-ms=400 --memory-pct=40"
    started=()
    SLURM_JOB_ID=41 tasks slow alder 2 "0 0 $waits" "1 1 $waits"
    SLURM_JOB_ID=41 tasks slow birch 2 "2 0 $waits" "3 1 $slow"
    export SLURM_JOB_ID=42
    # On one GPU they take twice as long.
    SLURM_JOB_GPUS=0,1 tasks placed alder 2 "0 0 $works --seconds=6" "1 0 $works --seconds=6"
    SLURM_JOB_GPUS=0,1 tasks placed birch 2 "2 0 $works" "3 1 $works"
    SLURM_JOB_GPUS=0,1,2 tasks spare cedar 3 "0 0 $works" "1 1 $works"
    unset SLURM_JOB_ID
    wait "${started[@]}"
}

# use JOB: copies its recordings here.
use() {
    [ -z "${NO_HOSTS:-}" ] || skip "$NO_HOSTS"
    cp "$BATS_FILE_TMPDIR/$1"/*.gpuwhy .
}

# rewrite FILE SECONDS [KEY...]: moves its clock, and takes keys out of its site.
rewrite() {
    python3 "$BATS_TEST_DIRNAME/../merge/rewrite.py" "$@"
}

blames_rank_3() {
    findings "$1" straggler:warning
    # shellcheck disable=SC2016
    holds "$1" '. as $report | [.findings[0].gpus[] | $report.gpus[.] | .host, .index] == ["birch", 1]'
}

@test "the report names the straggling rank, node and GPU, and what that rank did" {
    use slow
    "$GPUWHY" explain job-*.gpuwhy --json=job.json --html=job.html >job.txt
    blames_rank_3 job.json
    holds job.json '.findings[0] | .ranks == [3] and .hosts == ["birch"] and .waits_for == "sleep"'
    holds job.json '[.gpus[] | .host, .rank] == ["alder", 0, "alder", 1, "birch", 2, "birch", 3]'
    holds job.json '[.processes[] | select(.gpus != []) | [.host, .rank, .gpus[0].gpu, .gpus[0].cuda]] ==
        [["alder", 0, 0, 0], ["alder", 1, 1, 0], ["birch", 2, 2, 0], ["birch", 3, 3, 0]]'
    holds job.json '.other_processes == [] and .exit_status == 0 and .job == "41"'
    holds job.json '([.account[].gpu_s] | add) - 4 * .duration_s | fabs < 0.01'
    grep -q "the other ranks wait for rank 3, which has GPU 1 on birch" job.txt
    grep -q "wait for rank 3" job.html
}

@test "a task's own report does not take its sibling for other people" {
    use slow
    "$GPUWHY" explain job-alder-0.gpuwhy >own.txt
    run ! grep "other people" own.txt
    "$GPUWHY" explain "$BATS_FILE_TMPDIR/spare/job-cedar-0.gpuwhy" | grep -q "(another task's)"
}

@test "neither the order of the files nor a file given twice matters" {
    use slow
    "$GPUWHY" explain job-*.gpuwhy --json >job.json
    ln job-birch-2.gpuwhy z.gpuwhy
    "$GPUWHY" explain z.gpuwhy job-birch-{3,2}.gpuwhy job-alder-{1,0,1}.gpuwhy --json | cmp - job.json
}

@test "clocks that are hours apart change nothing but a note" {
    use slow
    "$GPUWHY" explain job-*.gpuwhy --json | jq 'del(.notes)' >before.json
    for file in job-birch-*; do rewrite "$file" -7230; done
    "$GPUWHY" explain job-*.gpuwhy --json >job.json
    jq 'del(.notes)' job.json | cmp - before.json
    holds job.json 'any(.notes[]; test("2h 00m apart"))'
}

@test "a missing, empty, damaged or cut file is named, and the rest is reported" {
    use slow
    mv job-alder-1.gpuwhy whole
    "$GPUWHY" explain job-*.gpuwhy --json >absent.json
    "$GPUWHY" explain job-alder-1.gpuwhy job-*.gpuwhy --json >named.json
    for size in 0 10 200 $(($(stat -c %s whole) / 2)); do
        head -c "$size" whole >job-alder-1.gpuwhy
        "$GPUWHY" explain job-*.gpuwhy --json >"$size.json"
    done
    for report in *.json; do
        blames_rank_3 "$report"
        holds "$report" 'any(.notes[]; test("rank 1 "))'
        [ "$report" = absent.json ] || holds "$report" 'any(.notes[]; test("job-alder-1.gpuwhy"))'
    done
    holds absent.json '.missing_ranks == [1] and .exit_status == null'
}

@test "without the straggler's file, no other rank is blamed" {
    use slow
    "$GPUWHY" explain job-*-[012].gpuwhy --json >job.json
    findings job.json ""
    holds job.json '.missing_ranks == [3] and any(.unchecked[]; .id == "straggler")'
    "$GPUWHY" explain job-alder-0.gpuwhy | grep -q "This is rank 0 of 4 tasks"
}

@test "recordings without ranks merge, and the straggler's file is named" {
    use slow
    for file in job-*; do rewrite "$file" 0 rank tasks launcher job scheduler; done
    "$GPUWHY" explain job-*.gpuwhy --json >job.json
    blames_rank_3 job.json
    holds job.json '.findings[0].summary | endswith("recorded in job-birch-3.gpuwhy")'
}

@test "a recording of the released format merges with one from another node" {
    cp "$FIXTURES/format-1.gpuwhy" a.gpuwhy
    cp "$FIXTURES/real/h200-stalls.gpuwhy" b.gpuwhy
    "$GPUWHY" explain a.gpuwhy b.gpuwhy --json >job.json
    holds job.json '(.tasks | length) == 2 and (.gpus | length) == 5 and all(.gpus[]; .rank == null)'
    holds job.json 'any(.notes[]; test("different jobs"))'
}

@test "recordings of two jobs are refused" {
    use slow
    cp "$BATS_FILE_TMPDIR/placed/job-birch-3.gpuwhy" .
    run -2 "$GPUWHY" explain job-*.gpuwhy
    [[ $output == *"job-birch-3.gpuwhy are of different jobs, 41 and 42"* ]]
}

@test "two tasks on one GPU are ranks that share it, and not another job" {
    use placed
    "$GPUWHY" explain job-*.gpuwhy --json >job.json
    findings job.json ranks-share-gpu:warning
    holds job.json '.findings[0] | .ranks == [0, 1] and .gpus == [0] and (.pids | length) == 2'
    holds job.json '.gpus[0].job.busy_pct > 80'
    holds job.json '([.account[].gpu_s] | add) - 4 * .duration_s | fabs < 0.01'
}

@test "only the GPU that no task uses is unused" {
    use spare
    "$GPUWHY" explain job-*.gpuwhy --json >job.json
    findings job.json unused-gpus:warning
    holds job.json '.findings[0].gpus == [2]'
}

@test "--csv, --gpu, --to and --redact apply to the whole job" {
    use slow
    [ "$("$GPUWHY" explain job-*.gpuwhy --csv | cut -d, -f2,7 | sort -u | paste -s)" = \
        "$(printf '0,"alder"\t1,"alder"\t2,"birch"\t3,"birch"\tgpu,host')" ]
    "$GPUWHY" explain job-*.gpuwhy --gpu 1 --to 11 --json >job.json
    holds job.json '[.gpus[].rank] == [1, 3] and .duration_s <= 11 and all(.tasks[]; .cut | not)'
    : >job-birch-2.gpuwhy
    "$GPUWHY" explain job-*.gpuwhy --redact --json=job.json --html=job.html >job.txt
    run ! grep -E 'alder|birch' job.json job.html job.txt
}

@test "the text for hundreds of GPUs is a screenful, and every form has room for them" {
    # Each recording is flushed to its disk, which takes too long on a real one.
    local folder
    folder=$(mktemp -d -p /dev/shm)
    (cd "$folder" && "$BUILD/tests/write-job" 304 10 299 own-gpu) && mv "$folder"/* .
    rmdir "$folder"
    COLUMNS=100 "$GPUWHY" explain job-*.gpuwhy --json=job.json --html=job.html --csv=job.csv \
        --markdown=job.md >job.txt
    holds job.json '(.gpus | length) == 304 and .findings[0].gpus == [299]'
    for form in job.txt job.md job.html; do grep -q "wait for rank 299" "$form"; done
    [ "$(wc -l <job.txt)" -le 30 ]
    [ "$(wc -l <job.csv)" -eq $((304 * 50 + 1)) ]
}
