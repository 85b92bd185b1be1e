# Shared by the tests with a real Prometheus. Every server listens on a free port of loopback.
# shellcheck disable=SC2034
# shellcheck source=tests/cli/common.bash
source "$BATS_TEST_DIRNAME/../cli/common.bash"
# shellcheck source=tests/cli/serve.bash
source "$BATS_TEST_DIRNAME/../cli/serve.bash"

# start_prometheus [--FLAG...] [EXPORTER...]: scrapes those exporters every second, and sets
# PROMETHEUS to its URL. Its data are in ./tsdb, which may be filled beforehand. RULES may name a
# file of rules. With --web.config.file for TLS, set PROMETHEUS_SCHEME=https.
start_prometheus() {
    local flags=() targets=() name port
    while [[ ${1:-} == --* ]]; do flags+=("$1") && shift; done
    for name in "$@"; do targets+=("\"$(<"$SERVERS/$name.address")\","); done
    cat >prometheus.yml <<END
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [${RULES:-}]
scrape_configs: [{job_name: gpuwhy, static_configs: [{targets: [${targets[*]}]}]}]
END
    background prometheus prometheus --config.file=prometheus.yml --storage.tsdb.path=tsdb \
        --storage.tsdb.retention.time=100y --web.listen-address=127.0.0.1:0 "${flags[@]}"
    eventually grep -q 'Server is ready' "$SERVERS/prometheus.log"
    eventually grep -q 'Listening on' "$SERVERS/prometheus.log"
    port=$(sed -n 's/.*"Listening on" address=127.0.0.1:\([0-9]*\).*/\1/p' "$SERVERS/prometheus.log")
    export PROMETHEUS=${PROMETHEUS_SCHEME:-http}://127.0.0.1:$port
}

# query PROMQL: the result of an instant query, as JSON.
query() {
    curl -sS --noproxy '*' --fail-with-body "$PROMETHEUS/api/v1/query" --data-urlencode "query=$1" |
        jq -e .data.result
}

# answers PROMQL: the query returns something.
answers() {
    query "$1" | jq -e 'length > 0' >/dev/null
}
