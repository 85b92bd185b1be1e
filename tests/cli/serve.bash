# Starts exporters on simulated nodes, and jobs on those. Call stop_servers in teardown, or in
# teardown_file for those that setup_file started.
SERVERS=$BATS_FILE_TMPDIR/servers

# eventually COMMAND...: tries for a minute.
eventually() {
    local deadline=$((SECONDS + 60))
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || { echo "never true: $*" && "$@" && return; } || return 1
        sleep 0.1
    done
}

# background NAME COMMAND...: leaves NAME.pid and NAME.log in $SERVERS.
background() {
    mkdir -p "$SERVERS"
    : >"$SERVERS/$1.log"
    "${@:2}" >>"$SERVERS/$1.log" 2>&1 3>&- &
    echo $! >"$SERVERS/$1.pid"
    echo $! >>"${BATS_TEST_TMPDIR:-$BATS_FILE_TMPDIR}/started"
}

stop_servers() {
    local list=${BATS_TEST_TMPDIR:-$BATS_FILE_TMPDIR}/started pid
    [ -s "$list" ] || return 0
    while read -r pid; do kill "$pid" 2>/dev/null || true; done <"$list"
    rm "$list"
}

# start_exporter NAME NODE [OPTION...]: serves a new node under the host name NAME, and leaves
# HOST:PORT in $SERVERS/NAME.address.
start_exporter() {
    local name=$1 where=$2
    [[ $where != '{'* ]] || where=$(node "$where")
    background "$name" env GPUWHY_SIM_STATE="$SERVERS/$name.state" "$WITH_NODE" "$where" \
        "$GPUWHY" serve --listen 127.0.0.1:0 --hostname "$name" --interval 200 "${@:3}"
    await_address "$name"
}

await_address() {
    eventually grep -q 'http://.*/metrics' "$SERVERS/$1.log"
    sed -n 's|.*http://\(.*\)/metrics.*|\1|p' "$SERVERS/$1.log" >"$SERVERS/$1.address"
}

# start_job NAME EXPORTER [VARIABLE=VALUE...] COMMAND...: on that exporter's node.
start_job() {
    background "$1" env GPUWHY_SIM_STATE="$SERVERS/$2.state" LD_LIBRARY_PATH="$BUILD/sim" \
        CUDA_DEVICE_ORDER=PCI_BUS_ID "${@:3}"
}

# fetch EXPORTER PATH [CURL_OPTION...]
fetch() {
    curl -gsS --noproxy '*' --max-time 20 "${@:3}" "http://$(<"$SERVERS/$1.address")$2"
}

# series EXPORTER: one scrape, as a JSON list of each series' labels with `name` and `value`.
series() {
    fetch "$1" /metrics | as_json
}

# The metric's name hides jobstats' label of that name.
as_json() {
    jq -nR '[inputs | select(startswith("#") | not) | capture("^(?<name>\\w+)\\{(?<labels>.*)\\} (?<value>\\S+)$") // error |
        ([.labels | scan("(\\w+)=(\"(?:[^\"\\\\]|\\\\.)*\")") | {(.[0]): (.[1] | fromjson)}] | add) + {name, value: (.value | tonumber)}]'
}

# exports EXPORTER FILTER: the jq filter is true of a scrape, which stays in scrape.json.
# In it, m("NAME") lists a metric's series, and job("ID") keeps those of one job.
exports() {
    series "$1" >scrape.json && scraped "$2"
}

scraped() {
    holds scrape.json 'def m(n): map(select(.name == n)); def job(j): map(select(.hpc_job == j));
        def seconds: m("gpuwhy_job_gpu_seconds_total"); def sum: map(.value) | add;
        def causes: seconds | map({(.cause): .value}) | add; '"$1"
}
