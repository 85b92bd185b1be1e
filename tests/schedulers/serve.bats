#!/usr/bin/env bats
# `serve` beside real Slurm jobs of an ordinary user. with-slurm runs this file.
# shellcheck disable=SC2016
# shellcheck source=../cli/common.bash
source "$BATS_TEST_DIRNAME/../cli/common.bash"
# shellcheck source=../cli/serve.bash
source "$BATS_TEST_DIRNAME/../cli/serve.bash"

: "${CONSTRAIN:?run this file through with-slurm}"
export SLURM_CONF=${LAB:-}/slurm.conf

submit() {
    setpriv --reuid 65534 --regid 65534 --clear-groups \
        sbatch --parsable --job-name=serve --chdir="$LAB/out" --gres="gpu:$1" --wrap "$2"
}

# serve_as NAME SETPRIV_OPTION...: an exporter under a user of its own.
serve_as() {
    background "$1" setpriv --reuid 61234 --regid 61234 --clear-groups "${@:2}" \
        "$GPUWHY" serve --listen 127.0.0.1:0 --interval 200 --linger 2
    await_address "$1"
}

is_empty() {
    [ -z "$(squeue --noheader --name=serve)" ]
}

teardown() {
    [ -z "${NO_SLURM:-}" ] || return 0
    stop_servers
    scancel --name=serve
    eventually is_empty
}

@test "serve names jobs without a prolog, and counts the GPUs that they never open" {
    [ -z "${NO_SLURM:-}" ] || skip "$NO_SLURM"
    # The capabilities of deploy/gpuwhy.service.
    serve_as unit --inh-caps +dac_read_search,+sys_ptrace --ambient-caps +dac_read_search,+sys_ptrace
    serve_as plain
    half=$(submit 2 "srun $WORKLOAD healthy --seconds 100")
    unused=$(submit 1 'sleep 100')
    none=$(submit 0 'sleep 100')

    eventually exports unit "job(\"$half\") | causes | .\"unused-gpus\" > 8 and .working > 5"
    scraped "m(\"DCGM_FI_DEV_GPU_UTIL\") | map(.hpc_job) == [\"$half\", \"$half\", \"$unused\", null] and .[2].user == \"nobody\""
    scraped "m(\"gpuwhy_finding\") | map([.hpc_job, .id]) == [[\"$half\", \"unused-gpus\"]]"
    scraped "job(\"$none\") == []"
    # Without them only the cgroup names a job, and only one that is on a GPU.
    if [ "$CONSTRAIN" = yes ]; then
        exports plain "m(\"DCGM_FI_DEV_GPU_UTIL\") | map(.hpc_job) == [\"$half\", null, null, null]"
    fi

    scancel "$unused"
    eventually exports unit "job(\"$unused\") | causes | .\"never-used\" > 6 and .working == 0"
    eventually exports unit "job(\"$unused\") == []"
}
