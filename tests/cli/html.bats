# --html, without a browser. tests/pages/check opens the pages in one.
load common

# shows TEXT...: page.html is whole, and has each of these.
shows() {
    [ "$(tail -n 1 page.html)" = '</html>' ]
    for text; do
        grep -qF -- "$text" page.html || { echo "missing: $text" && return 1; }
    done
}

lacks() {
    if grep -F -- "$1" page.html; then return 1; fi
}

@test "a recording's page has the verdict, every panel, the names, the tree and the stacks" {
    "$GPUWHY" explain "$FIXTURES/real/h100-torch-input-cpu.gpuwhy" --html=page.html >with.txt
    "$GPUWHY" explain "$FIXTURES/real/h100-torch-input-cpu.gpuwhy" | cmp - with.txt
    shows '<h1>The GPU worked for 12%' "default-src 'none'" 'id="finding-1-spans"' \
        '<code>/dev/nvidia0</code>' '<code>GPU-72a3e5c3-4555-e5b2-c30e-c54666a847f5</code>' \
        'branch child' 'PID 2526, loader' 'DataLoader.__next__' 'launch-bound' \
        'data-name="'{utilisation,'SM activity',memory,power,'SM clock',loaders,read}
    lacks 'Not recorded'
    lacks '://'
}

@test "a trace's page has its kernels, and says what was not recorded" {
    "$GPUWHY" explain "$FIXTURES/traces/h200-resnet18-loader.json.gz" --html=page.html --json >report.json
    shows 'Top kernels' 'Not recorded: Memory, Power' \
        "$(jq -r 'first(.gpus[].trace.top_kernels[0].name | values) | split("<")[0]' report.json)"
}

@test "a log without times counts samples, and a GPU without readings has no line" {
    { echo 'index, utilization.gpu [%]' && for _ in {1..30}; do printf '0, 80\n1, [N/A]\n'; done; } >log.csv
    "$GPUWHY" explain log.csv --html=page.html
    shows 'the axis counts samples' '<b>GPU 1</b> <small>no data' 'Hatching marks'
    [ "$(grep -o 'class="mean"' page.html | wc -l)" = 1 ]
}

@test "compare shows both runs on one scale" {
    "$GPUWHY" compare "$FIXTURES"/real/h100-torch-input-cpu{,-fixed}.gpuwhy --html=page.html
    shows '<h1>The job ran 1.7x faster' 'id="before-finding-1"' 'is gone' '--fixed --steps'
    [ "$(grep -o 'class="chart" data-axis="[0-9.]*"' page.html | uniq -c | awk '{print $1}')" = 2 ]
}

@test "which, doctor and the node have pages" {
    CUDA_VISIBLE_DEVICES=2 "$WITH_NODE" a100x4 "$GPUWHY" which --html=page.html
    shows 'CUDA sees it' 'hidden from CUDA' 'CUDA_VISIBLE_DEVICES=2'
    lacks Timelines
    "$WITH_NODE" a100x4 "$GPUWHY" which cuda:1 --html=page.html
    [ "$(grep -c 'class="names"' page.html)" = 1 ]
    "$WITH_NODE" mig "$GPUWHY" which --html=page.html
    shows 'in MIG mode' '<code>MIG-'
    run "$WITH_NODE" a100 "$GPUWHY" doctor --html=page.html
    shows 'driver check' 'libnvidia-ml.so.1'
    "$WITH_NODE" "$(node "{\"gpus\": [{\"processes\": [{\"pid\": $$, \"memory_mib\": 777}]}]}")" \
        "$GPUWHY" --now --html=page.html
    shows 'node report' "PID $$, $(id -un)" '777 MiB'
}

@test "a job that is too short, or has no driver, gets a page" {
    on_a100 --html=page.html -- true
    shows 'Too short for a verdict'
    "$WITH_NODE" "$(node '{"gpus": [{}], "init_error": 9}')" "$GPUWHY" run --html=page.html -- sleep 0.7
    shows 'class="finding error"'
    lacks 'data-name="utilisation"'
}

@test "attach draws what it watched" {
    # shellcheck disable=SC2016
    "$WITH_NODE" a100 bash -c '"$1" healthy --seconds 1.5 >/dev/null & "$2" attach $! --html=page.html; wait' \
        bash "$WORKLOAD" "$GPUWHY"
    shows 'data-name="utilisation"' 'gpuwhy-workload healthy'
}

@test "a command line stays text, whatever its bytes" {
    on_a100 --html=page.html -- true $'<b id="x">&\e[31m\xff' $'\xe2\x80\xae'
    shows '&#60;b id=&#34;x&#34;&#62;&#38;'
    lacks '<b id'
    lacks $'\e'
    lacks $'\xe2\x80\xae'
    iconv -f UTF-8 -t UTF-8 page.html >/dev/null
}

@test "what a second log adds is drawn too" {
    echo 'timestamp, index, utilization.gpu [%]' >util.csv
    echo 'timestamp, index, power.draw [W]' >power.csv
    printf '2026/03/04 10:00:%02d.000, 0, 90\n' {1..40} >>util.csv
    printf '2026/03/04 10:00:%02d.000, 0, 250\n' {1..40..2} >>power.csv
    "$GPUWHY" explain util.csv power.csv --html=page.html
    shows 'data-name="power"' 'mean 250 W'
}

@test "a merged job shows the slow rank, and sums up the rest" {
    "$BUILD/tests/write-job" 32 60 13 own-gpu
    "$GPUWHY" explain job-*.gpuwhy --html=page.html
    shows '4 hosts' 'Utilisation over time: node1, rank 13' 'Host CPU over time: node1, rank 13' \
        'Utilisation over time: 30 other GPUs' 'Host CPU over time: 30 other tasks' 'node1, rank 13</span>'
    [ "$(grep -c 'class="names"' page.html)" = 32 ]
}
