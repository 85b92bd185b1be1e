#!/usr/bin/env bats
# fleet and explain against a real Prometheus. fleet_data.py makes up a scene for each day, so the
# true answers are known. The same server scrapes two live exporters.
# shellcheck disable=SC2016,SC2030,SC2031

load common

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    export ORIGIN=$((($(date +%s) / 86400 - 10) * 86400)) no_proxy='*' TZ=UTC
    start_exporter one a100x4
    start_exporter two a100
    python3 "$BATS_TEST_DIRNAME/fleet_data.py" "$ORIGIN" >scenes.txt
    promtool tsdb create-blocks-from --max-block-duration=1500h openmetrics -q scenes.txt backfill
    cp -r backfill tsdb
    start_prometheus one two
    eventually answers 'sum(gpuwhy_up) == 2'
    start_job idle-1 one SLURM_JOB_ID=9001 CUDA_VISIBLE_DEVICES=0 "$WORKLOAD" idle-holding --seconds 200
    start_job idle-2 two SLURM_JOB_ID=9001 CUDA_VISIBLE_DEVICES=0 "$WORKLOAD" idle-holding --seconds 200
    start_job healthy one SLURM_JOB_ID=9002 CUDA_VISIBLE_DEVICES=1 "$WORKLOAD" healthy --seconds 200
}

teardown() {
    stop_servers
}

teardown_file() {
    stop_servers
}

# day N OPTION...: fleet over the first ten hours of that day.
day() {
    "$GPUWHY" fleet --prometheus "$PROMETHEUS" --to $((ORIGIN + $1 * 86400 + 36000)) --since 10h "${@:2}"
}

job() {
    "$GPUWHY" explain --prometheus "$PROMETHEUS" --job "$@"
}

# rows FILE EXPECTED: its rows, as "name:lost GPU-hours:cause", to a tenth of an hour and by name.
rows() {
    holds "$1" "([.rows[] | \"\(.name):\(.lost_gpu_h * 10 | round / 10):\(.cause)\"] | sort | join(\" \")) == \"$2\""
}

SYMPTOMS='101:12:idle-holding-memory 102:12:low-utilization 103:5:unused-gpus 104:4:never-used'
SYMPTOMS+=' 105:3:slow-start 106:2:idle-tail 107:0.5:unexplained 108:1.8:small-kernels'

@test "dcgm-exporter's jobs are ranked with their symptoms, energy and cost" {
    day 0 --price '$2' --energy-price 0.5 --json >out.json
    rows out.json "$SYMPTOMS"
    holds out.json '.schema == 1 and .gpu_count == 13 and .free_gpu_s == 8 * 3600 and .partial == false'
    holds out.json '[.rows[].lost_gpu_s] | . == (sort | reverse)'
    holds out.json '.total | .gpu_s == 70 * 3600 and .lost_gpu_h == 40.3 and
        (([.account[].gpu_s] | add) - .gpu_s | fabs) < 1'
    holds out.json '.rows[] | select(.job == "102") | .gpus == 4 and .nodes == 2 and
        .lost_wh == 2100 and .lost_cost == 25.05 and .severity == "warning" and (.fix | test("batch"))'
    holds out.json '.rows[] | select(.job == "107") | .severity == null and .fix == null'
}

@test "a week that holds those ten hours gives the same answer" {
    "$GPUWHY" fleet --prometheus "$PROMETHEUS/" --to $((ORIGIN + 43200)) --json >out.json
    rows out.json "$SYMPTOMS"
}

@test "a window that cuts a job counts only its own part" {
    "$GPUWHY" fleet --prometheus "$PROMETHEUS" --from $((ORIGIN + 3600)) --to $((ORIGIN + 9000)) --json >out.json
    holds out.json '[.rows[] | select(.job == "101" or .job == "103") | .gpu_s] == [10800, 1800]'
    # It begins in a pause of a job that has worked before.
    "$GPUWHY" fleet --prometheus "$PROMETHEUS" --from $((ORIGIN + 4 * 86400 + 4800)) --to $((ORIGIN + 4 * 86400 + 7800)) --json >out.json
    holds out.json '.rows[] | select(.job == "503") | .cause == "idle-holding-memory"'
}

@test "rows by node and by cause hold the same loss, and so do those by user" {
    day 0 --by node --json >out.json
    rows out.json 'a:12:idle-holding-memory b:6:low-utilization c:6:low-utilization d:5:unused-gpus e:11.3:never-used'
    day 0 --by cause --json >out.json
    holds out.json '(.rows | length) == 8 and (([.rows[].lost_gpu_h] | add) - 40.3 | fabs) < 0.01'
    day 2 --by user --json >out.json
    rows out.json 'nlp:4:low-utilization null:5.6:idle-holding-memory vision:5:idle-holding-memory'
    holds out.json 'any(.notes[]; test("without a user label are one row"))'
    day 3 --by user --json >out.json
    rows out.json 'ann:9:input-cpu bob:4:input-io cy:3.5:input-io null:2.5:idle-holding-memory'
}

@test "holes are nobody's time, no GPU counts twice, and an id used again is another job" {
    day 1 --json >out.json
    local idle=idle-holding-memory
    rows out.json "201:5:$idle 202:4:$idle 203:5:$idle 204:1:$idle 205:7:$idle 206:0.2:unexplained 206:1.5:$idle 207:3.5:$idle"
    holds out.json '.gpu_count == 6 and any(.notes[]; test("1 GPU had two jobs"))'
    # Its steps are no whole number of scrapes.
    "$GPUWHY" fleet --prometheus "$PROMETHEUS" --to $((ORIGIN + 86400 + 36000)) --since 36421s --json >out.json
    holds out.json '[.rows[] | select(.job == "203" or .job == "204") | .gpu_s] | (add - 21600 | fabs) <= 240'
}

@test "pods, MIG instances and GPUs without a job label are ranked too" {
    day 2 --json >out.json
    local idle=idle-holding-memory
    rows out.json "301:3:$idle 302:0.1:unexplained GPU 0 on n:2.5:$idle nlp/bert-0:4:low-utilization vision/train-0:5:$idle"
    holds out.json '.free_gpu_s == 22.5 * 3600 and any(.notes[]; test("no job label"))'
    holds out.json '.rows[] | select(.job == "301") | .lost_wh == 420'
}

SERVED='401:6:input-cpu 402:4:input-io 403:3:input-io 404:1:input-io 405:0.5:input-io'
SERVED+=' 406:0.5:input-io 406:1.5:input-io 408:2.5:idle-holding-memory'

@test "serve's counters hold through resets, holes, replicas and dcgm-exporter beside them" {
    day 3 --json >out.json
    rows out.json "$SERVED"
    holds out.json '.rows[0] | .user == "ann" and .gpus == 2 and .nodes == 1 and .source == "serve" and
        (.lost_wh - 1200 | fabs) < 5'
    holds out.json '.unmeasured_gpu_s == 3 * 3600'
}

@test "a server with a low limit on samples, under a path prefix, gives the same answers" {
    job 102 --json >whole.json
    cp -r "$BATS_FILE_TMPDIR/backfill" tsdb
    start_prometheus --query.max-samples=500 --web.route-prefix=/prom --web.external-url=http://127.0.0.1/prom
    PROMETHEUS+=/prom/
    run -22 curl -fsS "$PROMETHEUS"api/v1/query --data-urlencode 'query=DCGM_FI_DEV_GPU_UTIL[30d]'
    day 0 --json >out.json
    rows out.json "$SYMPTOMS"
    day 3 --json >out.json
    rows out.json "$SERVED"
    job 102 --json | cmp - whole.json
    # Even one step of the search for this job is too much.
    job 805 --json >out.json
    holds out.json '.findings[0].id == "idle-holding-memory" and .gpus[0].samples == 720'
}

@test "every form shows the ranking, and names stay text" {
    COLUMNS=100 day 0 --price 2EUR --top 2 --markdown=out.md --html=out.html >out.txt
    grep -q '^gpuwhy: 8 jobs lost 40.3 of 70.0 GPU-hours (58%) in 10h 00m' out.txt
    grep -Eq '^  101 +a +2 +12.0 +100% +1.2 kWh +24.00 EUR +idle-holding-memory$' out.txt
    grep -q '^    Fix: End the job' out.txt
    grep -q '6 more lost 16.3 GPU-hours' out.txt
    grep -q '^| `101` | `a` | 2 | 12.0 |' out.md
    grep -q '<b>101</b>' out.html
    day 4 --html=out.html --markdown >out.md
    grep -q '&#60;script&#62;' out.html
    run -1 grep -e '<i>c' -e '|<script>' out.html
    grep -qF '\|<script>`' out.md
    job '5"} or {a=~".*\|<script>' --json >out.json
    holds out.json '[.gpus[].host] == ["<i>c</i>"]'
    run -2 job '10.*'
}

@test "--fail-on goes by the jobs' findings" {
    run -1 day 0 --fail-on warning
    run -0 day 0 --fail-on error
    run -1 job 101 --fail-on warning
    run -0 job 107 --fail-on info
}

@test "--redact numbers users, hosts and pods in every form" {
    "$GPUWHY" fleet --prometheus "$PROMETHEUS" --from $((ORIGIN + 2 * 86400)) --to $((ORIGIN + 4 * 86400 - 7200)) \
        --redact --json=out.json --markdown=out.md --html=out.html >out.txt
    job nlp/bert-0 --redact --json=job.json --html=job.html >job.txt
    run -1 grep -wE 'ann|bob|cy|vision|train-0|nlp|bert-0|example' out.* job.*
    holds out.json 'all(.rows[]; .node | test("^host-[0-9]+$")) and
        (.rows[0] | .job == "401" and .user == "user-1") and .rows[1].job == "pod-1"'
}

@test "explain finds a job on its nodes, and agrees with fleet" {
    job 102 --json=out.json --html=out.html --markdown=out.md --csv=out.csv >out.txt
    grep -q '^gpuwhy: 4 GPUs worked for 25% of 4h 00m' out.txt
    holds out.json '[.gpus[] | [.host, .samples, .util_mean]] ==
        [["b", 960, 25], ["b", 960, 25], ["c", 48, 25], ["c", 48, 25]]'
    grep -q low-utilization out.html
    grep -q low-utilization out.md
    [ "$(wc -l <out.csv)" = 2017 ]
    for case in 101:idle-holding-memory:12 103:unused-gpus:5 104:never-used:4 105:slow-start:3 \
        106:idle-tail:2 108:small-kernels:1.8 201:idle-holding-memory:5 202:idle-holding-memory:4 \
        205:idle-holding-memory:7 301:idle-holding-memory:7 train-0:idle-holding-memory:5 \
        nlp/bert-0:low-utilization:4 503:stalls:3.2; do
        IFS=: read -r id cause hours <<<"$case"
        job "$id" --json >out.json
        findings out.json "$cause:warning"
        holds out.json "(.findings[0].lost_gpu_s / 3600 - $hours | fabs) < 0.05"
    done
}

@test "explain names the cause that only serve's counters know" {
    job 401 --json=out.json --html=out.html >out.txt
    findings out.json 'input-cpu:warning memory-growth:warning'
    holds out.json '[.account[] | [.cause, (.gpu_s / 360 | round)]] == [["working", 20], ["input-cpu", 60]]'
    holds out.json '.findings[0].gpus == [0, 1] and (.gpus | length) == 2'
    grep -q 'It waited for input' out.html
}

@test "explain takes the latest job of an id, and times narrow it" {
    job 206 --json >out.json
    holds out.json '.findings == [] and .gpus[0].samples == 120'
    earlier=$(jq -r '.notes[] | capture("--to (?<t>[^ ]+)").t' out.json)
    job 206 --to "$earlier" --json >out.json
    findings out.json idle-holding-memory:warning
    holds out.json '.gpus[0].samples == 90'
    job 406 --json >out.json
    holds out.json '(.findings[0].lost_gpu_s - 5400 | fabs) < 60'
    job 105 --from 3h1m --to 5h1m --json >out.json
    holds out.json '.findings == [] and .gpus[0].samples == 120'
    job 103 --gpu 0 --from 03:00 --json >out.json
    holds out.json '.findings == [] and [.gpus[].samples] == [255]'
    run -2 job 101 --since 1d
    [[ $output == *'has no GPU metrics of job "101"'* ]]
}

@test "coarse scrapes make no stalls and no certainty" {
    job 501 --json >out.json
    findings out.json low-utilization:warning
    job 502 --json >out.json
    findings out.json ''
    job 504 --json >out.json
    findings out.json idle-holding-memory:info
    holds out.json '.verdict | test("Too few samples")'
    day 4 --json >out.json
    holds out.json '[.rows[:3][] | [.job, .cause]] ==
        [["501", "low-utilization"], ["503", "stalls"], ["502", "unexplained"]]'
    holds out.json '.rows[] | select(.job == "504") | .severity == "info"'
}

@test "a job with many samples is averaged by the server, in more than 11,000 steps" {
    job 601 --json >out.json
    findings out.json idle-tail:warning
    holds out.json '(.findings[0].lost_gpu_s / 3600 - 64 | fabs) < 0.1 and
        all(.gpus[]; .samples > 11000 and .samples < 28800 and (.util_mean - 50 | fabs) < 0.1)'
}

@test "few labels, namesakes and a job's last readings raise no false alarm" {
    day 7 --json >out.json
    holds out.json '[.rows[] | select(.severity) | [.name, .cluster, .cause]] == [
        ["GPU 1 on a", null, "low-utilization"], ["one/dcgm-test", null, "idle-holding-memory"],
        ["701", "y", "idle-holding-memory"]]'
    holds out.json 'all(.rows[]; .name != "GPU 0 on e") and .unmeasured_gpu_s == 3600'
    holds out.json '.rows[] | select(.name == "GPU 0 on a") | .lost_wh == null'
    holds out.json 'any(.notes[]; test("an idle GPU counts as free"))'
    job 701 --json >out.json
    holds out.json '.findings == [] and any(.notes[]; test("--job 701@y"))'
    job 701@y --json >out.json
    findings out.json idle-holding-memory:warning
    job dcgm-test --json >out.json
    holds out.json '.findings == [] and any(.notes[]; test("--job one/dcgm-test"))'
    job 704 | grep -q 'scraped only once'
}

@test "which job explain takes does not depend on when it is asked" {
    job 206 --json >now.json
    for minutes in 0 12 47; do
        to=$((ORIGIN + 9 * 86400 + 60 * minutes + 7))
        job 701 --to "$to" --json >out.json
        holds out.json '[.gpus[].host] == ["b"]'
        job 206 --to "$to" --json | cmp - now.json
    done
    # Both still run, and are scraped in turn.
    for seconds in 1220 1240; do
        job 705 --to $((ORIGIN + 7 * 86400 + seconds)) --json >out.json
        holds out.json '[.gpus[].host] == ["g"]'
    done
}

@test "under ten scrapes raise no warning, whatever else their step holds" {
    day -20 --fail-on warning --json >out.json
    holds out.json '.rows[] | select(.name == "GPU 0 on a") | .gpu_s == 360'
    holds out.json '.rows[] | select(.job == "901") | (.gpu_s - 420 | fabs) <= 60'
    job 902 --json >out.json
    findings out.json unused-gpus:info
}

@test "a job that worked before the window is neither slow to start nor unused" {
    day -19 --json >out.json
    rows out.json '903:1:idle-holding-memory 904:3:never-used x/done:2:idle-tail'
}

@test "readings that cannot be true are missing data" {
    day -18 --json >out.json
    holds out.json '.total | .lost_gpu_h == 1 and .lost_wh == 50'
    job 905 --json >out.json
    findings out.json ''
}

@test "a reading that the exporter repeats is one moment, and no stall" {
    job 907 --json >out.json
    findings out.json ''
    holds out.json 'any(.notes[]; test("read anew only every 30"))'
}

@test "an exporter's pod is not taken for its node" {
    day -16 --by node --json >out.json
    rows out.json worker:2:idle-holding-memory
    job 908 --json >out.json
    holds out.json '[.gpus[] | [.host, .samples]] == [["worker", 120]]'
}

@test "a few minutes of data in a week are judged in fine steps" {
    "$GPUWHY" fleet --prometheus "$PROMETHEUS" --to $((ORIGIN - 8 * 86400)) --json >out.json
    holds out.json '.rows[0] | .cause == "slow-start" and .lost_gpu_s == 180'
    holds out.json '(.to | fromdate) - (.from | fromdate) == 7 * 86400'
}

@test "explain sees one idle GPU among 300" {
    job 802 --json >out.json
    holds out.json '.findings[0].id == "unused-gpus" and any(.notes[]; test("256 of its 300"))'
}

@test "a part of a shared GPU keeps serve's cause, and time booked late keeps its energy" {
    job 803 --json >out.json
    holds out.json '.account == [{cause: "input-io", gpu_s: 240, share: 1}] and all(.notes[]; test("watched") | not)'
    day 8 --json >out.json
    holds out.json '.rows[] | select(.job == "804") | (.lost_wh - 49 | fabs) < 1'
    holds out.json 'all(.rows[]; .job)'
}

@test "a window without data says so" {
    run -2 day 6
    [[ $output == *'has no GPU metrics from'* ]]
}

@test "live exporters: the idle job on two nodes comes first, with its user" {
    eventually answers 'count(gpuwhy_job_gpu_seconds_total{hpc_job="9001", cause="idle-holding-memory"} > 10) == 2'
    "$GPUWHY" fleet --prometheus "$PROMETHEUS" --since 10m --json >out.json
    # The exporters also find any other scheduler's job on this machine.
    holds out.json ".rows |= map(select(.job == \"9001\" or .job == \"9002\")) |
        [.rows[].job] == [\"9001\", \"9002\"] and .gpu_count == 5 and (.rows[0] | .nodes == 2 and
        .gpus == 2 and .user == \"$(id -un)\" and .cause == \"idle-holding-memory\" and .lost_wh > 0)"
    counted=$(query 'sum(gpuwhy_job_gpu_seconds_total{hpc_job="9001"})' | jq -r '.[0].value[1]')
    holds out.json ".rows[] | select(.job == \"9001\") | .gpu_s > 20 and .gpu_s <= $counted + 0.01"
    job 9001 --json >out.json
    holds out.json '.findings[0].id == "idle-holding-memory" and [.gpus[].host] == ["one", "two"]'
}
