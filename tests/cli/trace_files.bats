#!/usr/bin/env bats
# `gpuwhy explain` on profilers' files. All but the H200's trace are made up.
# shellcheck disable=SC2016,SC2154
load common

# The interpreter itself starts sooner than a version manager's stand-in for it.
setup_file() {
    PYTHON=$(python3 -c 'import sys; print(sys.executable)')
    export PYTHON
}

make_file() {
    rm -f "$2"
    "$PYTHON" -S "$FIXTURES/traces/make.py" "$@"
}

# explained PATTERN FILE [OPTION...]: makes the file, and leaves its report in out.json.
explained() {
    make_file "$@"
    "$GPUWHY" explain --json "$2" >out.json
}

warnings() {
    holds out.json "([.findings[] | select(.severity != \"info\") | .id] | join(\" \")) == \"$1\""
}

# refused FILE WORDS
refused() {
    run -2 --separate-stderr "$GPUWHY" explain "$1"
    [ -z "$output" ]
    [[ $stderr == *"$2"* ]] || { echo "$stderr" && false; }
}

@test "each planted cause is the only warning, alike from both formats, and the account sums" {
    for pair in launches:launch-bound waits:sync-bound copies:transfer-bound split:wrong-gpu \
        small-grids:small-kernels; do
        for file in a.sqlite a.json; do
            explained "${pair%:*}" $file
            warnings "${pair#*:}"
            holds out.json '([.account[].gpu_s] | add) as $all | [.gpus[].trace.window_s | numbers]
                | $all > .[0] - 0.003 and $all < add + 0.003'
            jq '.gpus[0] | .kernels, .kernel_busy_s, .trace.copies, .trace.gaps' out.json >$file.txt
        done
        diff a.sqlite.txt a.json.txt
    done
}

@test "their healthy look-alikes get no warning" {
    for pattern in healthy hidden-copies unsplit collectives overlaps; do
        for file in a.sqlite a.json; do
            explained $pattern $file
            warnings ""
        done
    done
}

@test "loading and saving a model are not transfer-bound, and one long kernel is no wrong GPU" {
    for pattern in load-and-save one-long-kernel; do
        explained $pattern a.sqlite
        warnings ""
    done
}

@test "a wait in every step is not blamed when the host is away for far longer" {
    explained slow-host a.sqlite
    holds out.json '.gpus[0].trace.waits.count > 30 and all(.findings[]; .id != "sync-bound")'
}

@test "overlapping kernels count once in the busy time" {
    explained overlaps a.sqlite
    holds out.json '.gpus[0] | .kernels == 20 and .kernel_busy_s == 0.2
        and (.trace.kernel_sum_s - 0.3 | fabs) < 1e-9 and (.util_mean - 95.69 | fabs) < 0.1'
    holds out.json '.gpus[0].sm_active_mean == null'
    holds out.json '.gpus[1] | .kernels == 0 and .util_mean == null'
}

@test "kernels belong to the GPU that their process's ordinal names, not the one with that id" {
    explained launches a.sqlite swapped
    holds out.json '.gpus | map([.uuid[:12], .cuda, .kernels])
        == [["GPU-00000000", 1, 0], ["GPU-11111111", 0, 3000]]'
    holds out.json '.findings[0] | .gpus == [1] and .pids == [4242]'
    holds out.json '.processes | map([.pid, .command, .gpus[].gpu]) == [[4242, "python", 1]]'
    explained launches a.sqlite swapped unmapped
    holds out.json '.gpus[1] | [.uuid[:12], .cuda, .kernels] == ["GPU-11111111", 0, 3000]'
}

@test "mean SM activity comes from both layouts of GPU metrics, with or without kernels" {
    for layout in metrics old-metrics; do
        explained overlaps a.sqlite $layout
        holds out.json '[.gpus[].sm_active_mean] == [20, 70]'
        explained nothing a.sqlite $layout
        holds out.json '.gpus | map([.sm_active_mean, .util_mean, .kernels])
            == [[20, 99, null], [70, 99, null]]'
    done
}

@test "--from and --to choose the kernels that start in that stretch" {
    make_file overlaps a.sqlite
    "$GPUWHY" explain --json --from 0.042 --to 0.105 a.sqlite >out.json
    holds out.json '.gpus[0] | .kernels == 6 and .kernel_busy_s == 0.06
        and (.trace.busy_pct - 95 | fabs) < 2'
}

@test "an old export gives its devices, and its waits by their calls" {
    explained waits a.sqlite old calls
    warnings sync-bound
    holds out.json '.gpus[0] | .name == "Tesla V100" and .trace.sm_fill_estimate_pct == 100'
}

@test "graphs that were traced whole are work, not gaps" {
    explained graphs a.sqlite
    warnings ""
    holds out.json '.gpus[0] | .kernels == 100 and .trace.graph_launches == 100
        and .trace.busy_pct > 99'
}

@test "FP32 products on a GPU with tensor cores are worth a word" {
    explained fp32 a.json
    holds out.json 'any(.findings[]; .id == "no-tensor-cores" and .severity == "info")'
    sed 's/"computeMajor": 8/"computeMajor": 6/' a.json | "$GPUWHY" explain --json - >out.json
    holds out.json 'all(.findings[]; .id != "no-tensor-cores")'
}

@test "a DataLoader is blamed only for the time in which the GPU stood idle" {
    explained loader a.json
    warnings input-cpu
    holds out.json '.findings[0] | .lost_gpu_s == 0.24 and (.fix | contains("num_workers"))'
    for pattern in hidden-loader starting-loader; do
        explained $pattern a.json
        holds out.json '.gpus[0].trace.data_loader.s > 0.2 and all(.findings[]; .id != "input-cpu")'
    done
}

@test "a real trace from PyTorch 2.11 on an H200 names its loader" {
    "$GPUWHY" explain --json "$FIXTURES/traces/h200-resnet18-loader.json.gz" >out.json
    holds out.json '.gpus[0] | .name == "NVIDIA H200" and .kernels == 1122
        and .trace.steps.count == 3 and (.trace.copies | map(.memory)) == ["pageable", "pinned"]'
    holds out.json '.findings[0].id == "input-cpu"'
}

@test "kernels' names are readable, and stay text" {
    make_file launches a.sqlite
    "$GPUWHY" explain a.sqlite | grep -F '100% vectorized_elementwise_kernel<CUDAFunctor_add>'
    for file in a.sqlite a.json; do
        explained escapes $file
        holds out.json '.gpus[0].trace.top_kernels[0].name | startswith("k\u001b[2J\"\\")'
        run -0 "$GPUWHY" explain $file
        [[ $output == *'[2J'* && $output != *$'\e'* ]]
    done
}

@test "the JSON that PyTorch really writes is read: a bare list, inf, stray bytes, spare commas" {
    printf '[{"ph":"X","cat":"kernel","name":"k\xff","ts":"10","dur":5,"pid":0,"args":{"b":inf}},
        {"ph":"X","cat":"kernel","name":"k","ts":0,"dur":0,"pid":0},]' >a.json
    "$GPUWHY" explain --json a.json >out.json
    holds out.json '.gpus[0] | .kernels == 1 and .kernel_busy_s == 0.000005'
    holds out.json 'any(.notes[]; contains("Skipped 1 event"))'
}

@test "a kernel whose start was lost does not stretch the trace back to 1970" {
    echo '{"traceEvents":[{"ph":"X","cat":"kernel","ts":0,"dur":1700000000000009,"pid":1},
        {"ph":"X","cat":"kernel","ts":1700000000000000.125,"dur":5,"pid":0}],
        "deviceProperties":[{"id":0},{"id":1}]}' >a.json
    "$GPUWHY" explain --json a.json >out.json
    holds out.json '.gpus[0] | .kernels == 1 and .trace.busy_pct == 100'
    holds out.json '.gpus[1].kernels == null'
}

@test "a cut, damaged, empty or foreign trace is refused" {
    make_file healthy a.json
    head -c 100000 a.json >cut.json
    refused cut.json "cut off"
    gzip <a.json | head -c 9000 >cut.json.gz
    refused cut.json.gz "gzip stream is cut off"
    sed '5000s/:/;/; 5001s/:/;/; 5002s/:/;/' a.json >bad.json
    refused bad.json damaged
    echo '{"schemaVersion": 1, "other": []}' >other.json
    refused other.json "not a PyTorch trace"
    make_file nothing a.json
    refused a.json ProfilerActivity.CUDA
}

@test "a cut, damaged, empty or foreign database is refused" {
    make_file healthy a.sqlite
    for size in 50 4096 40960 $(($(stat -c %s a.sqlite) - 100)); do
        head -c "$size" a.sqlite >cut.sqlite
        refused cut.sqlite damaged
    done
    cp a.sqlite bad.sqlite
    dd if=/dev/zero of=bad.sqlite bs=4096 seek=10 count=4 conv=notrunc status=none
    refused bad.sqlite damaged
    cp a.sqlite bad.sqlite
    "$PYTHON" -c 'import sqlite3; sqlite3.connect("bad.sqlite").executescript(
        "UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET start = NULL")'
    refused bad.sqlite "2000 of its events lack"
    gzip -k a.sqlite
    refused a.sqlite.gz "plain file"
    python3 -c 'import sqlite3; sqlite3.connect("other.db").execute("CREATE TABLE t(a)")'
    refused other.db "not a recording"
    make_file nothing a.sqlite
    refused a.sqlite "no kernels"
}

@test "an export is not changed, and nothing is left beside it" {
    mkdir in
    make_file launches 'in/a ?b%.sqlite'
    python3 -c 'import sqlite3; sqlite3.connect("in/a ?b%.sqlite").execute("PRAGMA journal_mode=WAL")'
    before=$(stat -c '%n %y' in in/* && cksum in/*)
    "$GPUWHY" explain in/*.sqlite | grep launch-bound
    [ "$(stat -c '%n %y' in in/* && cksum in/*)" = "$before" ]
}

@test "a .nsys-rep is exported by nsys if that is there, and else the command is printed" {
    mkdir bin scratch
    echo "NVIDIA Tegra Profiler Report" >"my run.nsys-rep"
    run -2 env PATH="$PWD/bin" "$GPUWHY" explain "my run.nsys-rep"
    [[ $output == *"nsys export --type sqlite --output 'my run.sqlite' 'my run.nsys-rep'"* ]]

    make_file launches made.sqlite
    printf '#!/bin/sh\necho chatter\n[ "$6" = "my run.nsys-rep" ] && cp made.sqlite "$5"\n' >bin/nsys
    chmod +x bin/nsys
    export PATH=$PWD/bin:$PATH TMPDIR=$PWD/scratch
    "$GPUWHY" explain --json "my run.nsys-rep" >out.json
    warnings launch-bound

    printf '#!/bin/sh\necho "Report is from a newer version" >&2\nexit 1\n' >bin/nsys
    refused "my run.nsys-rep" "Report is from a newer version"
    [ -z "$(ls scratch)" ]
}
