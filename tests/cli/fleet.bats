#!/usr/bin/env bats
# How fleet and explain --prometheus talk to a server. tests/cluster has the real one.
# shellcheck disable=SC2016

load common
load serve

END=1800000000

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=mock \
        -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem 2>/dev/null
    background mock python3 "$BATS_TEST_DIRNAME/fleet_mock.py" "$END"
    eventually grep -q '^[0-9 ]*$' "$SERVERS/mock.log"
    read -r plain _ secure <"$SERVERS/mock.log"
    export MOCK=127.0.0.1:$plain SECURE=127.0.0.1:$secure no_proxy='*'
    echo s3cret >token
    export TOKEN=$PWD/token REQUESTS=$PWD/requests
}

teardown_file() {
    stop_servers
}

fleet() {
    "$GPUWHY" fleet --to "$END" --since 2h --prometheus "$@"
}

explain() {
    "$GPUWHY" explain --job 7 --to "$END" --since 2h --prometheus "$@"
}

# both_fail TEXT ARGUMENT...: with status 2 and that message, and without the secret.
both_fail() {
    for command in fleet explain; do
        run -2 "$command" "${@:2}"
        [[ $output == "gpuwhy: "*"$1"* && $output != *s3cret* ]] || { echo "$output" && return 1; }
    done
}

@test "each kind of bad server gets its own message" {
    both_fail 'refused access (HTTP 401)' "$MOCK/401"
    both_fail 'refused access (HTTP 403)' "$MOCK/403"
    both_fail 'does not answer as Prometheus does (HTTP 404)' "$MOCK/404"
    both_fail 'does not answer as Prometheus does (HTTP 200)' "$MOCK/page"
    both_fail 'does not answer as Prometheus does' "$MOCK/cut"
    both_fail 'cannot answer now (HTTP 502)' "$MOCK/502"
    both_fail 'has no GPU metrics' "$MOCK/empty"
    both_fail 'even the smallest query passes a limit' "$MOCK/full"
}

@test "a server that has gone cannot be reached, and its password is not printed" {
    cp "$BATS_FILE_TMPDIR"/*.pem .
    python3 "$BATS_TEST_DIRNAME/fleet_mock.py" "$END" >ports 3>&- &
    eventually test -s ports
    kill $! && wait $! || true
    read -r port _ <ports
    both_fail "cannot reach Prometheus at http://127.0.0.1:$port: " "http://ann:s3cret@127.0.0.1:$port/?key=s3cret"
}

@test "a server that never answers is given up" {
    run -2 "$GPUWHY" fleet --prometheus "$MOCK/silent" --since 10s --timeout 1
    [[ $output == *'did not answer in time'* ]]
}

@test "a query that times out is asked again in parts" {
    fleet "$MOCK/slow" --json >out.json
    holds out.json '.total.lost_gpu_s == 3600'
}

@test "a partial answer is said to be one" {
    fleet "$MOCK/partial" --json >out.json
    holds out.json '.partial and (.verdict | test("partial")) and any(.notes[]; test("store eu-1 is down"))'
    explain "$MOCK/partial" --json >out.json
    holds out.json '.prometheus.partial and any(.notes[]; test("store eu-1 is down"))'
    run -0 fleet "$MOCK/partial" --redact
    [[ $output == *partial* && $output != *eu-1* ]]
}

@test "the token is sent, also after a redirect on the same host, and is never printed" {
    fleet "$MOCK/token" --token-file "$TOKEN" --json=out.json --html=out.html >out.txt
    holds out.json '.total.lost_gpu_s == 3600'
    explain "$MOCK/here/api/v1/" --token-file "$TOKEN" >job.txt
    grep -q never-used job.txt
    run -1 grep s3cret out.* job.txt
    both_fail 'refused access' "$MOCK/token"
    both_fail 'repeats the credentials' "$MOCK/echo" --token-file "$TOKEN"
    both_fail 'repeats the credentials' "ann:s3cret@$MOCK/echo"
    echo s3cret-and-much-more >long
    both_fail 'repeats the credentials' "$MOCK/hint" --token-file long
    both_fail 'repeats the credentials' "$MOCK/hint?key=s3cret-and-much-more"
}

@test "no credentials follow a redirect to another host" {
    fleet "$MOCK/away" --token-file "$TOKEN"
    fleet "ann:s3cret@$MOCK/away"
    grep -q '^away Bearer s3cret' "$REQUESTS"
    grep -q '^away Basic ' "$REQUESTS"
    [ "$(grep ^other "$REQUESTS" | sort -u)" = 'other none' ]
}

@test "HTTPS checks the certificate, against --ca-file if that is given" {
    both_fail 'give --ca-file' "https://$SECURE/token" --token-file "$TOKEN"
    fleet "https://$SECURE/token" --token-file "$TOKEN" --ca-file "$BATS_FILE_TMPDIR/cert.pem" --json >out.json
    holds out.json '.rows[0].job == "7"'
}

@test "bad options are refused" {
    printf 's3cret\nmore\n' >two
    both_fail 'must hold one token' "$MOCK/ok" --token-file two
    both_fail 'cannot read the file of --token-file' "$MOCK/ok" --token-file s3cret
    both_fail 'would replace' "$MOCK/ok" --token-file two --json=two
    both_fail 'cannot read none.pem' "$MOCK/ok" --ca-file none.pem
    both_fail 'takes an http:// or https:// address' "file://$PWD/two"
    both_fail 'In a password write them as' "http://$MOCK/s3cret@$MOCK"
    for option in --by=team --price=-1 --price=1,5 --price=free --top=0 --since=soon --to=noon; do
        run -2 fleet "$MOCK/ok" "$option"
        [[ $output == "gpuwhy: ${option%=*} takes "* ]]
    done
    run -2 "$GPUWHY" fleet
    [[ $output == *'needs --prometheus URL'* ]]
    run -2 "$GPUWHY" explain --job 7
    [[ $output == *'needs --prometheus URL and --job ID'* ]]
}

@test "libcurl is loaded only for a server" {
    LD_DEBUG=files "$GPUWHY" explain "$FIXTURES/format-1.gpuwhy" 2>loaded >/dev/null
    run -1 grep libcurl loaded
    LD_DEBUG=files fleet "$MOCK/empty" 2>loaded || true
    grep -q libcurl loaded
}
