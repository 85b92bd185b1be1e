#!/usr/bin/env bats
# One recording for each task, and nothing of the environment but what bears on GPUs.
# shellcheck disable=SC2016

load common

unset RANK LOCAL_RANK GROUP_RANK WORLD_SIZE "${!OMPI_@}" "${!PMI@}" JOB_COMPLETION_INDEX

# stream FILE: a recording's records, unpacked.
stream() {
    python3 -c '
import sqlite3, sys, zlib
for block, in sqlite3.connect(sys.argv[1]).execute("SELECT data FROM block ORDER BY id"):
    sys.stdout.buffer.write(zlib.decompress(block))' "$1"
}

# place EXPECTED VARIABLE=VALUE...: the recording's name and contents give "rank tasks launcher".
place() {
    local expected=$1
    shift
    rm -f ./*.gpuwhy
    env "$@" "$GPUWHY" run -o %r.gpuwhy -- true
    stream "${expected%% *}.gpuwhy" | grep -ao '"site":{[^}]*}' | sed 's/^"site"://' >site.json
    holds site.json "\"\(.rank) \(.tasks) \(.launcher)\" == \"$expected\""
}

@test "the host, rank, job and PID go into every file name" {
    SLURM_JOB_ID=77 SLURM_PROCID=3 "$WITH_NODE" a100 "$GPUWHY" run -o 'j-%h-%r-%j-%p.gpuwhy' \
        --json='%r-%%r-%x-%' --html=%j.html -- sh -c 'echo $PPID' >pid
    "$GPUWHY" explain "j-$(hostname)-3-77-$(cat pid).gpuwhy"
    holds '3-%r-%x-%' '.schema == 1'
    [ -e 77.html ]
}

@test "the innermost launcher gives the rank" {
    local batch=(SLURM_PROCID=0 SLURM_NTASKS=16)
    local step=(SLURM_PROCID=1 SLURM_STEP_ID=2 SLURM_STEP_NUM_TASKS=4 SLURM_NTASKS=16)
    place '0 16 Slurm' "${batch[@]}"
    place '1 4 Slurm' "${step[@]}" RANK=0 WORLD_SIZE=4
    holds site.json '.step == "2"'
    place '1 4 PMIx' "${step[@]}" PMIX_RANK=1
    place '5 null PMIx' "${batch[@]}" PMIX_RANK=5
    place '5 8 Open MPI' "${step[@]}" OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8 PMIX_RANK=5
    place '6 8 PMI' "${step[@]}" PMI_RANK=6 PMI_SIZE=8 PMIX_RANK=1
    place '7 8 torchrun' "${step[@]}" OMPI_COMM_WORLD_RANK=1 RANK=7 LOCAL_RANK=3 WORLD_SIZE=8
    place '7 8 torchrun' "${batch[@]}" RANK=7 WORLD_SIZE=8
    place '2 3 HTCondor' _CONDOR_PROCNO=2 _CONDOR_NPROCS=3 RANK=captain
    place '1 4 Slurm' "${step[@]}" RANK=0 LOCAL_RANK=0 sh -c 'SLURM_TASK_PID=$$ exec "$@"' -
}

@test "without a rank or a job, names do not clash" {
    for _ in 1 2 3; do "$GPUWHY" run -o %h-%r.gpuwhy --json=%j.json -- true; done
    [ "$(find . -name '*.gpuwhy' | wc -l) $(find . -name '*.json' | wc -l)" = '3 3' ]
}

@test "a value never adds a folder" {
    mkdir -p in/in && cd in
    SLURM_JOB_ID=../a/b "$GPUWHY" run -o %j -- true
    SLURM_JOB_ID=.. "$GPUWHY" run -o in/%j -- true
    [ "$(find .. -type f | LC_ALL=C sort | xargs)" = '../in/_._a_b ../in/in/_.' ]
}

@test "--redact hides a name as it was expanded" {
    "$GPUWHY" run --redact -o no/private-%p --json=report.json -- true
    holds report.json '.notes | any(test("no recording")) and all(test("private") | not)'
}

@test "attach names its files after the job that it watches" {
    SLURM_JOB_ID=9 SLURM_PROCID=4 sleep 30 3>&- &
    until [ "$(cat /proc/$!/comm)" = sleep ]; do sleep 0.01; done
    "$WITH_NODE" a100 "$GPUWHY" attach $! --duration 1 -o %j-%r-%p.gpuwhy --json=%r.json
    kill $!
    [ -s "9-4-$!.gpuwhy" ]
    [ -s 4.json ]
}

@test "no secret of the job or its processes reaches any output" {
    local names=(AWS_SECRET_ACCESS_KEY HF_TOKEN SLURM_JWT SLURM_JOB_ID_TOKEN SLURM_STEP_ID NCCL_KEY
        CUDA_TOKEN CUDA_VISIBLE_DEVICES_KEY NVIDIA_API_KEY NGC_API_KEY _CONDOR_SEC_TOKEN RANK
        OMPI_MCA_orte_precondition_transports PMIX_SECURITY_KEY XLA_TOKEN)
    local forms=(--json=report.json --html=report.html --markdown=report.md)
    cat >job <<'END'
CUDA_CHILD_KEY=hunter2 CUDA_DEVICE_ORDER=PCI_BUS_ID "$1" healthy --seconds 30 &
until grep -q healthy /proc/$!/cmdline; do sleep 0.01; done
"$2" attach $! --duration 1 -o attached.gpuwhy --json >attached.json
"$2" which --pid $! --json >which.json
"$2" --now --json >node.json
kill $!
END
    env "${names[@]/%/=hunter2}" "$WITH_NODE" a100 "$GPUWHY" run -o run.gpuwhy "${forms[@]}" -- \
        sh job "$WORKLOAD" "$GPUWHY" 2>report.txt
    for name in run attached; do
        stream $name.gpuwhy >$name.records
        grep -aq '"CUDA_DEVICE_ORDER":"PCI_BUS_ID"' $name.records
    done
    rm job
    run -1 grep -rla hunter2 .
}
