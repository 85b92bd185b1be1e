#!/usr/bin/env bats
# --markdown and --redact.
# shellcheck disable=SC2016

load common

# Everything private in these jobs has "zebra" in it.
setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    mkdir "my zebra data"
    mkfifo "my zebra data/zebra pipe"
    cp "$WORKLOAD" "my zebra data/train"
    local named=()
    if unshare --uts true 2>/dev/null; then
        named=(unshare --uts sh -c 'hostname zebra7.example.org && exec "$@"' _)
    fi
    local job=(bash -c '"$0" idle-holding & read -r _ <>"$1" & wait %1; kill $!'
        "$PWD/my zebra data/train" "$PWD/my zebra data/zebra pipe" --token=zebra)
    local run=("${named[@]}" env PBS_JOBID=77.zebra-head "$WITH_NODE" a100 "$GPUWHY" run)
    "${run[@]}" -o open.gpuwhy --json=open.json -- "${job[@]}" 2>open.txt 3>&- &
    local first=$!
    "${run[@]}" -o zebra.gpuwhy --redact --every 4 --json=shut.json --markdown=shut.md \
        --html=shut.html -- "${job[@]}" 2>shut.txt 3>&-
    wait $first
}

setup() {
    cd "$BATS_FILE_TMPDIR" || return
}

is_clean() {
    for file in "$@"; do
        [ -s "$file" ]
        run -1 grep -aiE -m3 "zebra|$BATS_FILE_TMPDIR" "$file"
    done
}

# unpack NAME: the records of NAME.gpuwhy go to NAME.bytes.
unpack() {
    sqlite3 "$1.gpuwhy" 'select hex(data) from block' | python3 -c 'import sys, zlib
for line in sys.stdin: sys.stdout.buffer.write(zlib.decompress(bytes.fromhex(line)))' >"$1.bytes"
}

ids() { jq -c '[.findings[] | [.id, .severity, .gpus]]' "$1"; }

@test "run --redact leaves nothing private in any form, and the findings as they were" {
    grep -q 'zebra pipe' open.json
    is_clean shut.txt shut.json shut.md shut.html
    findings shut.json idle-holding-memory:warning
    [ "$(ids shut.json)" = "$(ids open.json)" ]
    holds shut.json '.command == "bash <arguments>" and (.job | test("^77.host-[0-9]$"))'
}

@test "run --redact keeps a recording that has nothing private either" {
    "$GPUWHY" explain zebra.gpuwhy --json --html=again.html >again.json
    is_clean again.json again.html
    [ "$(ids again.json)" = "$(ids open.json)" ]
    unpack open
    unpack zebra
    grep -aq zebra open.bytes
    is_clean zebra.bytes zebra.gpuwhy
}

@test "the hosts and paths in the schedulers' variables stay out of a redacted recording" {
    SGE_O_HOST=zebra-login SGE_ROOT="/my zebra" KUBERNETES_SERVICE_HOST=zebra-api \
        _CONDOR_SLOT=slot1@zebra-alias "$WITH_NODE" a100 "$GPUWHY" run --redact -o env.gpuwhy -- true
    unpack env
    grep -aq SGE_O_HOST env.bytes
    is_clean env.bytes
}

@test "explain and compare redact a recording that was not" {
    cp open.gpuwhy zebra-run.gpuwhy
    "$GPUWHY" explain zebra-run.gpuwhy --redact --json=e.json --markdown=e.md --html=e.html \
        --csv=e.csv >e.txt
    "$GPUWHY" compare open.gpuwhy zebra-run.gpuwhy --redact --json=c.json --html=c.html >c.txt
    is_clean e.{txt,json,md,html,csv} c.{txt,json,html}
    [ "$(ids e.json)" = "$(ids open.json)" ]
}

@test "a log's hosts, its name and the lines that are quoted from it are redacted" {
    sed 's/^/[zebra3:77] /' "$FIXTURES/logs/torch-oom.txt" >zebra.out
    "$GPUWHY" explain zebra.out | grep -q zebra
    "$GPUWHY" explain zebra.out --redact --json >oom.json
    findings oom.json out-of-memory:error
    {
        echo 'hostname, timestamp, index, utilization.gpu [%], memory.used [MiB]'
        for second in $(seq 10 40); do
            printf '%s, 2026/01/01 00:00:%s.000, 0, %s %%, 9000 MiB\n' zebra1 "$second" 99 zebra2 "$second" 0
        done
    } >hosts.csv
    "$GPUWHY" explain hosts.csv --redact --json=hosts.json --csv >table.csv
    holds hosts.json '[.gpus[].host] == ["host-1", "host-2"]'
    is_clean oom.json hosts.json table.csv
}

@test "the node, a process's view and the doctor are redacted" {
    "$WITH_NODE" a100 bash -c '"$1" idle-holding --seconds 60 & job=$!
        until "$0" --now | grep -q zebra; do sleep 0.1; done
        "$0" --now --redact --json=n.json --markdown=n.md --html=n.html >n.txt
        "$0" which --pid $job --redact --json=w.json >w.txt
        LD_LIBRARY_PATH="$PWD/my zebra data/stubs:$LD_LIBRARY_PATH" CUDA_HOME="$PWD/my zebra data" \
            "$0" doctor --redact --json=d.json --markdown=d.md >d.txt
        kill $job' "$GPUWHY" "$PWD/my zebra data/train" 3>&-
    is_clean n.{txt,json,md,html} w.{txt,json} d.{txt,json,md}
    holds n.json '.processes[0] | .command == "train <arguments>" and .uid == null'
    run -1 grep -F "$BUILD" d.json d.txt
}

@test "Markdown has the verdict, the account, the GPU's names and each finding with its fix" {
    "$GPUWHY" explain "$FIXTURES/real/h100-torch-checkpoint.gpuwhy" --markdown --json=r.json >r.md
    [ "$(head -1 r.md)" = "## gpuwhy: $(jq -r .verdict r.json)" ]
    grep -qF "| checkpoint | 18% | 3.9s |" r.md
    grep -qF "\`$(jq -r '.gpus[0].uuid' r.json)\`" r.md
    grep -qxF "### 1. checkpoint: $(jq -r '.findings[0].summary' r.json)" r.md
    grep -qxF -- "- $(jq -r '.findings[0].evidence[0]' r.json)" r.md
    grep -q '^\*\*Fix:\*\* Save less often' r.md
    "$GPUWHY" compare "$FIXTURES"/real/h100-torch-input-cpu{,-fixed}.gpuwhy --markdown >c.md
    grep -qxF '| input-cpu | 8.5s | 41% | warning | 0.0s | 0% |' c.md
}

@test "Markdown's shares are the text's" {
    for recording in "$FIXTURES"/real/*.gpuwhy; do
        "$GPUWHY" explain "$recording" --markdown=r.md >r.txt
        grep '^  time ' r.txt | grep -oE '[a-z-]+ [0-9]+%' | while read -r cause share; do
            grep -qF "| $cause | $share |" r.md || { echo "$recording: $cause $share" && exit 1; }
        done
    done
}

@test "two forms cannot share stdout or a file, and a page never replaces an input" {
    run -2 "$GPUWHY" explain open.gpuwhy --json --markdown
    [[ $output == *"cannot both be printed"* ]]
    run -2 "$GPUWHY" explain open.gpuwhy --json=x --markdown=x
    [[ $output == *"would replace x"* ]]
    run -2 "$GPUWHY" explain open.gpuwhy --html=./open.gpuwhy
    run -2 "$GPUWHY" explain --html open.gpuwhy zebra.gpuwhy
    [[ $output == *"--html=FILE"* ]]
    "$GPUWHY" explain open.gpuwhy --json | cmp - open.json
}

@test "-- is no option's value" {
    run -2 "$GPUWHY" run -o -- true
    [[ $output == *"-o needs a value"* ]]
    [ ! -e ./-- ]
}
