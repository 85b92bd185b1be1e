#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154

load common
load serve

slurm_job() {
    start_job "job$1" "$2" SLURM_JOB_ID="$1" SLURM_JOB_GPUS="$3" CUDA_VISIBLE_DEVICES="$3" \
        "$WORKLOAD" "${@:4}" --seconds 200
}

# A verdict takes ten seconds, so these run while the first cases do.
setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    start_exporter busy h100x8 --jobstats --linger 1
    slurm_job 1 busy 0,1 healthy
    slurm_job 2 busy 2 idle-holding
    slurm_job 3 busy 3 low-utilization
    slurm_job 4 busy 3 low-utilization
    start_job plain busy CUDA_VISIBLE_DEVICES=4 "$WORKLOAD" healthy --seconds 200
    start_job pod busy CUDA_VISIBLE_DEVICES=5 KUBERNETES_SERVICE_HOST=none HOSTNAME=trainer-0 \
        POD_NAMESPACE=research "$WORKLOAD" healthy --seconds 200
    start_job odd busy CUDA_VISIBLE_DEVICES=6 SLURM_JOB_ID=$'a"b\\c\nd\xff} 1' \
        "$WORKLOAD" healthy --seconds 200
    start_exporter sick '{"gpus": [{"xids": [{"xid": 48, "after_s": 8}]}, {},
        {"faults": [{"call": "nvmlDeviceGetUtilizationRates", "action": "block", "after_s": 4}]}]}'
    start_exporter reloaded '{"gpus": [{}],
        "faults": [{"call": "nvmlDevice*", "action": "fail", "code": 9, "after_s": 4, "for_s": 3}]}'
    slurm_job 9 reloaded 0 healthy
    start_exporter hidden '{"gpus": [{}], "pids": "host"}'
    slurm_job 5 hidden 0 healthy
    start_job bystander sick "$WORKLOAD" healthy --device 1 --seconds 200
    start_exporter shared '{"costs": [{"call": "nvmlDeviceGetProcessUtilization", "us": 2000}],
        "gpus": [{}, {"unsupported": ["nvmlDeviceGetProcessUtilization"]}]}'
    for gpu in 0 1; do
        slurm_job "1$gpu" shared "$gpu" healthy --memory-pct 20
        slurm_job "2$gpu" shared "$gpu" idle-holding --memory-pct 20
    done
    start_exporter paused a100
    slurm_job 8 paused 0 healthy
    background pause pause_sampler paused
}

# For longer than a reading counts as fresh.
pause_sampler() {
    local sampler
    eventually exports "$1" 'causes.working > 0'
    sampler=$(pgrep -P "$(<"$SERVERS/$1.pid")" gpuwhy-sampler)
    kill -STOP "$sampler"
    sleep 5
    kill -CONT "$sampler"
}

teardown() {
    stop_servers
}

teardown_file() {
    stop_servers
}

is_healthy() {
    [ "$(fetch "$1" /health --fail)" = OK ]
}

@test "every name of dcgm-exporter has its unit, type and labels" {
    eventually exports busy 'm("DCGM_FI_PROF_SM_ACTIVE") | job("1") | .[0].value > 0.5'
    fetch busy /metrics >page
    for name in DEV_{GPU_UTIL,MEM_COPY_UTIL,ENC_UTIL,DEC_UTIL,FB_FREE,FB_USED,FB_RESERVED,SM_CLOCK} \
        DEV_{MEM_CLOCK,GPU_TEMP,MEMORY_TEMP,POWER_USAGE,XID_ERRORS} PROF_PCIE_{TX,RX}_BYTES \
        PROF_{GR_ENGINE_ACTIVE,SM_ACTIVE,SM_OCCUPANCY,PIPE_TENSOR_ACTIVE,DRAM_ACTIVE}; do
        grep -qx "# TYPE DCGM_FI_$name gauge" page
        [ "$(grep -c "^DCGM_FI_$name{" page)" = 8 ]
    done
    grep -qx '# TYPE DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION counter' page
    grep -qx '# TYPE DCGM_FI_DEV_PCIE_REPLAY_COUNTER counter' page
    scraped 'm("DCGM_FI_DEV_GPU_UTIL")[7] | del(.name, .pci_bus_id, .UUID, .DCGM_FI_DRIVER_VERSION) ==
        {gpu: "7", device: "nvidia7", modelName: "NVIDIA H100 80GB HBM3", Hostname: "busy", hostname: "busy", value: 0}'
    scraped 'm("DCGM_FI_DEV_GPU_UTIL")[0] | .UUID == "GPU-a0a0a0a0-1111-2222-3333-000000000000" and
        (.pci_bus_id | test("^00000000:..:00.0$"))'
    scraped 'map(select(.gpu == "0") | {(.name): .value}) | add |
        .DCGM_FI_PROF_SM_ACTIVE <= 1 and .DCGM_FI_DEV_SM_CLOCK > 1000 and .DCGM_FI_DEV_FB_USED > 300 and
        (.DCGM_FI_DEV_FB_FREE + .DCGM_FI_DEV_FB_USED + .DCGM_FI_DEV_FB_RESERVED) * 1048576 == .gpuwhy_gpu_memory_capacity_bytes'
    # An idle H100 takes about 70 W, and the counter is in mJ.
    before=$(jq 'map(select(.name == "DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION"))[7].value' scrape.json)
    eventually exports busy "m(\"DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION\")[7].value > $before + 20000"
}

@test "jobs are labelled, and a shared GPU has one series with what its jobs have in common" {
    eventually exports busy 'm("gpuwhy_job_gpu_info") | length == 8'
    scraped 'm("DCGM_FI_DEV_POWER_USAGE") | map(.hpc_job) == ["1", "1", "2", null, null, null, "a\"b\\c?d???} 1", null]'
    scraped "m(\"DCGM_FI_DEV_POWER_USAGE\")[3].user == \"$(id -un)\""
    scraped 'm("DCGM_FI_DEV_POWER_USAGE")[5] | .pod == "trainer-0" and .namespace == "research"'
    scraped 'm("gpuwhy_job_gpu_info") | map(select(.gpu == "3") | .hpc_job) | sort == ["3", "4"]'
    scraped 'm("gpuwhy_job_gpu_info") | map(select(.command) | [.gpu, .command]) == [["4", "gpuwhy-workload"]]'
    scraped 'map(del(.value)) | length == (unique | length)'
}

@test "jobstats' names come with the flag" {
    exports busy 'm("nvidia_gpu_jobId") | map([.ordinal, .jobid, .value]) == [["0", "1", 1], ["1", "1", 1], ["2", "2", 2]]'
    scraped "m(\"nvidia_gpu_jobUid\")[0] | .value == $UID and .userid == \"$UID\" and .minor_number and .uuid"
    scraped 'm("nvidia_gpu_memory_used_bytes")[2].value == m("DCGM_FI_DEV_FB_USED")[2].value * 1048576'
    scraped '(m("nvidia_gpu_duty_cycle") | length) == 8 and m("nvidia_gpu_num_devices")[0].value == 8'
    exports hidden 'all(.name | startswith("nvidia_") | not)'
}

@test "a GeForce card has what can be read, and no zero for the rest" {
    start_exporter home geforce
    eventually exports home '(m("DCGM_FI_DEV_GPU_UTIL") + m("DCGM_FI_DEV_POWER_USAGE") + m("DCGM_FI_DEV_ENC_UTIL")) | length == 6'
    scraped 'all(.name | test("PROF|MEMORY_TEMP") | not)'
}

@test "MIG instances have their parent's UUID, and nothing is counted twice" {
    start_exporter sliced mig
    start_job slice sliced SLURM_JOB_ID=6 "$WORKLOAD" healthy --seconds 200
    eventually exports sliced 'job("6") | causes | .unmeasured > 0 and .working == 0 and length == 2'
    scraped 'm("DCGM_FI_DEV_FB_USED") | map([.GPU_I_PROFILE, .GPU_I_ID, .hpc_job]) ==
        [["3g.20gb", "2", "6"], ["2g.10gb", "3", null], ["1g.5gb", "9", null]]'
    scraped '(m("DCGM_FI_DEV_POWER_USAGE") | length) == 1 and m("DCGM_FI_DEV_GPU_UTIL") == []'
    scraped 'map(.UUID // empty) | unique == ["GPU-a0a0a0a0-1111-2222-3333-000000000000"]'
    is_healthy sliced
}

@test "it answers only GET and HEAD, and only on its paths" {
    is_healthy busy
    [ "$(fetch busy '/metrics?x=1' -I -o head -w '%{http_code} %{content_type}')" = '200 text/plain; version=0.0.4; charset=utf-8' ]
    [ "$(fetch busy /metrics -d x -o body -w '%{http_code}')" = 405 ]
    [ "$(fetch busy /other -o body -w '%{http_code}')" = 404 ]
}

@test "slow, oversized and many clients neither stall nor grow it" {
    start_exporter crowded h100x8
    eventually is_healthy crowded
    python3 "$BATS_TEST_DIRNAME/serve_clients.py" "$(<"$SERVERS/crowded.address")" "$(<"$SERVERS/crowded.pid")"
}

@test "a bad address, a port in use and a file that cannot be written are refused" {
    run -2 "$GPUWHY" serve --listen "$(<"$SERVERS/busy.address")"
    [[ $output == *"Address already in use"*"--listen"* ]]
    for address in 127.0.0.1 127.0.0.1:65536 127.0.0.1:http ::1:0 '[::1]'; do
        run -2 "$GPUWHY" serve --listen "$address"
        [[ $output == *"takes ADDRESS:PORT"* ]]
    done
    run -2 "$GPUWHY" serve --textfile absent/gpu.prom
    [[ $output == *"absent/gpu.prom: No such file"* ]]
    mkfifo pipe
    run -2 "$GPUWHY" serve --textfile pipe
    [ -p pipe ]
}

@test "it listens on IPv6" {
    grep -qs '^0\{31\}1 ' /proc/net/if_inet6 || skip "this machine has no ::1"
    start_exporter six a100 --listen '[::1]:0'
    [[ $(<"$SERVERS/six.address") == '[::1]:'[1-9]* ]]
    eventually is_healthy six
}

@test "--textfile replaces a whole file without listening, and SIGTERM ends it and its sampler" {
    mkdir collector
    background file env NODE_NAME=worker-3 "$WITH_NODE" a100x4 "$GPUWHY" serve --textfile collector --interval 200
    pid=$(<"$SERVERS/file.pid")
    eventually grep -q GPU_UTIL collector/gpuwhy.prom
    ln collector/gpuwhy.prom first
    eventually eval '! [ first -ef collector/gpuwhy.prom ]'
    as_json <first >scrape.json
    scraped 'm("DCGM_FI_DEV_GPU_UTIL") | length == 4 and all(.Hostname == "worker-3")'
    [ "$(stat -c %a first)" = 644 ]
    sampler=$(pgrep -P "$pid" gpuwhy-sampler)
    kill "$pid"
    wait "$pid"
    [ ! -e "/proc/$sampler" ]
    [ "$(ls collector)" = gpuwhy.prom ]
    [ ! -s "$SERVERS/file.log" ]
}

@test "without a driver it says so, and it recovers when one is installed" {
    "$GPUWHY" --now >/dev/null 2>&1 && skip "this machine has a driver"
    mkdir lib
    background bare env GPUWHY_SIM_STATE="$PWD/state" "$WITH_NODE" a100 env LD_LIBRARY_PATH="$PWD/lib" \
        "$GPUWHY" serve --listen 0 --interval 200
    await_address bare
    eventually exports bare 'm("gpuwhy_up")[0].value == 0 and m("gpuwhy_finding")[0].id == "driver-missing"'
    run -0 fetch bare /health -w '%{http_code}'
    [[ $output == *missing*503 ]]
    ln -s "$BUILD/sim/libnvidia-ml.so.1" lib/
    eventually is_healthy bare
    exports bare '(m("DCGM_FI_DEV_GPU_UTIL") | length) == 1 and m("gpuwhy_finding") == []'
    kill "$(<"$SERVERS/bare.pid")"
    wait "$(<"$SERVERS/bare.pid")"
}

@test "a GPU that a new sampler no longer finds is still missed" {
    touch second
    start_exporter shrunk "{\"gpus\": [{}, {\"device_file\": \"$PWD/second\"}]}"
    eventually exports shrunk 'm("DCGM_FI_DEV_GPU_UTIL") | length == 2'
    rm second
    kill -KILL "$(pgrep -P "$(<"$SERVERS/shrunk.pid")" gpuwhy-sampler)"
    eventually grep -q 'only 1 of the 2 GPUs' "$SERVERS/shrunk.log"
    exports shrunk 'm("gpuwhy_up")[0].value == 0'
}

@test "past 256 jobs, the rest share one set of series" {
    start_exporter full '{"defaults": {"context_mib": 1}, "gpus": [{}, {}, {}, {}]}' --interval 1000
    start_job many full bash -c 'trap "kill \$(jobs -p)" TERM
        for id in {1..260}; do
            SLURM_JOB_ID=$id "$0" idle-holding --device $((id % 4)) --memory-pct 0 --seconds 200 &
        done; wait' "$WORKLOAD"
    eventually eval 'fetch full /metrics | grep "^gpuwhy_job_gpu_info.*(other)"'
    fetch full /metrics >page
    [ "$(grep -c '^gpuwhy_job_gpu_seconds_total.*"working"' page)" = 257 ]
    [ "$(grep -c '^DCGM_FI_DEV_GPU_UTIL' page)" = 4 ]
}

@test "a driver that is slow to start delays no scrape" {
    start_exporter slow '{"gpus": [{}], "init_s": 600}'
    exports slow 'm("gpuwhy_up")[0].value == 0 and m("DCGM_FI_DEV_GPU_UTIL") == []'
    [[ $(fetch slow /health) == *"not answered"* ]]
}

@test "a counter reads 0 until Prometheus has it, and stays until Prometheus has its end" {
    prometheus() { fetch short /metrics -H 'X-Prometheus-Scrape-Timeout-Seconds: 10' | as_json >scrape.json; }
    start_exporter short a100 --linger 1
    prometheus
    slurm_job 7 short 0 healthy
    eventually exports short 'job("7") | m("gpuwhy_job_gpu_utilization_ratio")[0].value > 0.5'
    kill "$(<"$SERVERS/job7.pid")"
    eventually exports short 'job("7") | all(.name | endswith("_total"))'
    prometheus
    scraped 'job("7") | length >= 2 and sum == 0'
    eventually exports short 'job("7") | causes.working > 0'
    prometheus
    prometheus
    scraped 'job("7") | causes.working > 0'
    eventually exports short 'job("7") == []'
}

@test "a stuck GPU shows as stale and has no values, while the others go on" {
    eventually exports sick 'm("gpuwhy_sample_age_seconds") | .[2].value > 4 and .[0].value < 3'
    scraped 'map(select(.name | startswith("DCGM")) | .gpu) | unique == ["0", "1"]'
    scraped 'm("gpuwhy_up")[0].value == 0 and any(m("gpuwhy_finding")[]; .id == "gpu-error")'
    run -0 fetch sick /health -w '%{http_code}'
    [[ $output == "GPU 2 cannot be read: the driver did not answer"*503 ]]
    eventually exports sick '[m("DCGM_FI_DEV_XID_ERRORS")[0, 1], m("gpuwhy_xid_errors_total")[0, 1]] | map(.value) == [48, 0, 1, 0]'
}

@test "it recovers when the driver is reloaded" {
    eventually grep -q 'being read again' "$SERVERS/reloaded.log"
    exports reloaded 'm("gpuwhy_sampler_restarts_total")[0].value > 0 and (m("DCGM_FI_DEV_GPU_UTIL") | length) == 1'
    eventually exports reloaded '(job("9") | causes.working > 6) and all(m("gpuwhy_finding")[]; .id != "gpu-error")'
}

@test "work under PIDs that cannot be looked up is still counted" {
    eventually exports hidden 'map(select(.command == "(unseen)")) | causes.working > 1'
}

@test "each job's time goes to its cause, and sums to what it was allotted" {
    eventually exports busy '(job("2") | causes."idle-holding-memory" > 8) and (job("1") | causes."unused-gpus" > 8) and
        (job("3") + job("4") | m("gpuwhy_finding") | map(select(.id == "shared-gpu")) | length == 2)'
    scraped 'job("2") | (causes | keys) == ["idle-holding-memory", "working"] and causes.working == 0 and
        (m("gpuwhy_finding") | map([.id, .severity])) == [["idle-holding-memory", "warning"]]'
    scraped 'map(select(.command)) | m("gpuwhy_finding") == [] and causes.working > 0.7 * (seconds | sum)'
    # A job's last two seconds wait for a verdict.
    scraped '(job("2") | seconds | sum) as $one | (job("1") | seconds | sum - 2 * $one | fabs) < 6 and
        (job("3") + job("4") | seconds | sum - $one | fabs) < 3'
    scraped 'job("2") | (m("gpuwhy_job_energy_joules_total") | sum) / (seconds | sum) /
        m("DCGM_FI_DEV_POWER_USAGE")[0].value | . > 0.8 and . < 1.4'
}

@test "an idle job gets none of its neighbour's work, though the driver is seldom asked whose it is" {
    eventually exports shared 'job("10") | causes.working > 8'
    scraped '(job("20") | causes.working) < (job("10") | causes.working) / 5'
}

@test "a job has no utilisation of its own where the driver cannot say whose the work is" {
    eventually exports shared '(m("gpuwhy_job_gpu_info") | length) == 4 and
        (m("gpuwhy_job_gpu_utilization_ratio") | map(.hpc_job) | sort) == ["10", "20"]'
}

@test "time in which nothing was read is unmeasured, and not lost" {
    eventually exports paused 'job("8") | causes.unmeasured > 4'
}

@test "an Xid is no finding of a job on another GPU" {
    eventually exports sick 'm("gpuwhy_xid_errors_total")[0].value == 1 and (seconds | sum) > 12'
    scraped 'm("gpuwhy_finding") | map(select(.id == "gpu-error") | .command) == [null]'
}

@test "counters and findings outlive the sampler, and series end with their job" {
    exports busy 'm("gpuwhy_sampler_restarts_total")[0].value == 0'
    before=$(jq 'map(select(.hpc_job == "2" and .cause == "idle-holding-memory"))[0].value' scrape.json)
    kill -KILL "$(pgrep -P "$(<"$SERVERS/busy.pid")" gpuwhy-sampler)"
    kill "$(<"$SERVERS/job1.pid")"
    eventually exports busy 'm("gpuwhy_sampler_restarts_total")[0].value == 1 and m("gpuwhy_up")[0].value == 1 and job("1") == []'
    scraped "job(\"2\") | causes.\"idle-holding-memory\" >= $before and m(\"gpuwhy_finding\")[0].id == \"idle-holding-memory\""
    grep -q sampler "$SERVERS/busy.log"
}
