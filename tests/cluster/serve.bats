#!/usr/bin/env bats
# A real Prometheus scrapes three exporters, with the rules and the dashboard of deploy/.
# shellcheck disable=SC2016

load common

DEPLOY=$BATS_TEST_DIRNAME/../../deploy

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    start_exporter big h100x8 --jobstats
    start_exporter home geforce
    start_exporter sliced mig
    RULES=$DEPLOY/alerts.yml start_prometheus --scrape.discovery-reload-interval=100ms big home sliced
    eventually answers 'sum(gpuwhy_up) == 3'
    start_job both-1 big SLURM_JOB_ID=1 CUDA_VISIBLE_DEVICES=0 "$WORKLOAD" healthy --seconds 200
    start_job both-2 home SLURM_JOB_ID=1 CUDA_VISIBLE_DEVICES=0 "$WORKLOAD" healthy --seconds 200
    start_job idle big SLURM_JOB_ID=2 CUDA_VISIBLE_DEVICES=1 "$WORKLOAD" idle-holding --seconds 200
    start_job stalls big SLURM_JOB_ID=3 CUDA_VISIBLE_DEVICES=2 "$WORKLOAD" stalls --seconds 200
    start_job short home SLURM_JOB_ID=4 CUDA_VISIBLE_DEVICES=1 "$WORKLOAD" healthy --seconds 4
    start_job odd sliced SLURM_JOB_ID=$'"\\\n\xff' "$WORKLOAD" healthy --seconds 200
    eventually answers 'gpuwhy_job_gpu_seconds_total{hpc_job="2", cause="idle-holding-memory"} > 10'
}

teardown_file() {
    stop_servers
}

@test "promtool objects only to names that other exporters have fixed" {
    for exporter in big home sliced; do
        fetch "$exporter" /metrics >page
        promtool check metrics <page 2>complaints || [ $? = 3 ]
        run -1 grep -vE '^(DCGM_FI_|nvidia_gpu_job(Id|Uid) )' complaints
        grep -q '^DCGM_FI_DEV_GPU_TEMP .*camelCase' complaints
    done
}

@test "every scrape succeeded, and no counter ever fell" {
    answers 'sum(min_over_time(up[5m])) == 3'
    answers 'sum(resets(gpuwhy_job_gpu_seconds_total[5m])) == 0'
    answers 'sum(resets(gpuwhy_job_energy_joules_total[5m])) == 0'
    answers 'sum(resets(DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION[5m])) == 0'
}

@test "every counter begins at 0, so a short job is counted whole after it has gone" {
    answers 'max(min_over_time(gpuwhy_job_gpu_seconds_total[5m])) == 0'
    eventually answers 'absent(gpuwhy_job_gpu_seconds_total{hpc_job="4"})'
    answers 'sum(max_over_time(gpuwhy_job_gpu_seconds_total{hpc_job="4"}[5m])) > 3 < 7'
}

@test "queries for dcgm-exporter and jobstats work" {
    answers 'count(DCGM_FI_DEV_POWER_USAGE) == 11'
    answers 'count(count by (Hostname) (DCGM_FI_DEV_GPU_UTIL{hpc_job="1"})) == 2'
    answers 'avg(avg_over_time(DCGM_FI_DEV_GPU_UTIL{hpc_job="1"}[8s])) > 60'
    answers 'rate(DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION{hpc_job="2"}[8s]) / 1000 / DCGM_FI_DEV_POWER_USAGE > 0.7 < 1.3'
    answers 'max_over_time((nvidia_gpu_memory_used_bytes and nvidia_gpu_jobId == 2)[10s:1s]) > 1e9'
}

@test "every query of the dashboard returns data" {
    jq -r '.. | .expr? // empty | gsub("\\$host"; ".*") | gsub("\\$__(range|rate_interval)"; "5m")' \
        "$DEPLOY/dashboard.json" >queries
    [ "$(wc -l <queries)" = "$(jq '.panels | length' "$DEPLOY/dashboard.json")" ]
    while read -r expression; do
        query "$expression" >result.json
        holds result.json 'length > 0 and all(.value[1] != "NaN")' || { echo "$expression" && return 1; }
    done <queries
    [[ $(jq -r '.templating.list[1].query' "$DEPLOY/dashboard.json") =~ ^label_values\((.*),\ (.*)\)$ ]]
    answers "count(count by (${BASH_REMATCH[2]}) (${BASH_REMATCH[1]})) == 3"
}

@test "the alerts pass their tests, name real metrics, and see only the idle job" {
    promtool test rules "$DEPLOY/alerts.test.yml"
    grep -oE '(gpuwhy|DCGM)_\w+' "$DEPLOY/alerts.yml" | sort -u >names
    while read -r name; do answers "$name"; done <names
    eventually answers 'ALERTS{alertname="GpuJobIdle", hpc_job="2"}'
    query ALERTS >alerts.json
    holds alerts.json 'length == 1'
}

@test "systemd accepts the unit, and finds it hardened" {
    command -v systemd-analyze >/dev/null || skip "systemd-analyze is not installed"
    sed "s|^ExecStart=gpuwhy|ExecStart=$GPUWHY|" "$DEPLOY/gpuwhy.service" >gpuwhy.service
    run -0 systemd-analyze verify --man=no "$PWD/gpuwhy.service"
    [[ $output != *gpuwhy.service* ]]
    systemd-analyze security --offline=true --threshold=30 "$PWD/gpuwhy.service" >/dev/null
    run -1 grep -E '^(ProtectProc|ProcSubset|PrivateUsers|PrivateDevices|Device|ProtectClock)' gpuwhy.service
}
