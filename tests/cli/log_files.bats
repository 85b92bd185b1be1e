#!/usr/bin/env bats
# Several files at once, choosing a part of them, and the table of samples.
# shellcheck disable=SC2016

load common
load logs

apps_log() {
    echo "timestamp, ${1:-gpu_uuid}, pid, process_name, used_gpu_memory [MiB]"
    for t in {10..39}; do echo "2026/03/04 10:00:$t.500, ${2:-GPU-aaaaaaaa}, 77, python, 8990 MiB"; done
}

@test "a GPU log, its compute-apps log and stderr make one report, in any order" {
    gpu_log 0 60 90 >gpu.csv
    apps_log >apps.csv
    echo 'Epoch 1, loss 0.25' >quiet.out
    local want='.gpus[0].samples == 60 and .gpus[0].util_mean == 90 and .findings[0].id == "out-of-memory"
        and [.processes[] | [.pid, .gpus[].gpu]] == [[77, 0]]'
    says "$want" gpu.csv apps.csv "$LOGS/torch-oom.txt" quiet.out
    says "$want" "$LOGS/torch-oom.txt" apps.csv gpu.csv gpu.csv
    cat apps.csv gpu.csv "$LOGS/torch-oom.txt" | says "$want"
    refuses "No such file" gpu.csv missing.csv
}

@test "a process or a message is never put on a GPU that nothing ties it to" {
    gpu_log 0 60 90 | cut -d, -f1,2,5- >gpu.csv
    says '.processes[0].gpus == [] and any(.notes[]; test("Nothing says which"))' gpu.csv <(apps_log)
    says '.processes[0].gpus[0].index == 1' gpu.csv <(apps_log) <(echo 'GPU 1: T4 (UUID: GPU-aaaaaaaa)')
    says '.processes[0].gpus[0].index == 1' <(gpu_log 0 60 90) <(apps_log gpu_bus_id 0000:5e:00.0)
    says '.findings[0].gpus == []' gpu.csv "$LOGS/torch-oom.txt"
    says '.findings[0].gpus == [1]' <(gpu_log 0 60 90) "$LOGS"/{torch-oom,made-tensorflow}.txt
}

@test "rotated logs follow one another, and those of two nodes stand side by side" {
    gpu_log 0 30 90 >a.csv
    gpu_log 30 60 70 >b.csv
    says '[.gpus[].util_mean] == [80, 0] and .duration_s == 60' b.csv a.csv
    says '[.gpus[].samples] == [30, 30]' a.csv <(cat a.csv)
    cut -d, -f1,2,5- a.csv >node1.csv
    sed 's/90 %/70 %/' node1.csv >node2.csv
    says '[.gpus[] | select(.index == 0) | [.host, .util_mean]] == [["node1.csv", 90], ["node2.csv", 70]]' node?.csv
    says '[.gpus[].util_mean] == [90, 0]' <(grep -v bbbb a.csv) <(grep -v aaaa a.csv)
}

@test "a second tool's log adds its figures, and a lone table only its names" {
    gpu_log 0 60 90 >gpu.csv
    says '.gpus[0] | .samples == 60 and .util_mean == 90 and .power_mean_w == 250' \
        <(echo '# gpu pwr sm' && yes '0 250 10' | head -n 20) gpu.csv
    says '.gpus[0] | .name == "Tesla T4" and .memory_total_mib == 15079 and .power_mean_w == null' \
        <(table 0 0:0 0:0) gpu.csv
}

@test "--from and --to take lengths, times of day and timestamps" {
    { gpu_log 0 60 10 && gpu_log 60 120 90 && gpu_log 120 180 30; } >gpu.csv
    local want='.gpus[0].samples == 60 and .gpus[0].util_mean == 90 and .duration_s == 60'
    says "$want" gpu.csv --from 60 --to 2m
    says "$want" gpu.csv --from 0.5m30s --to 120s
    says '.gpus[0].samples == 60 and .gpus[0].util_mean == 90' gpu.csv --from 10:01 --to '2026-03-04 10:02:00'
    says '.gpus[0].util_mean == 10' gpu.csv --from 09:30 --to 10:01
    says "$want"' and .processes == []' gpu.csv <(apps_log) --from 1m --to 2m
    cut -d, -f2- gpu.csv | says '.gpus[0].util_mean == 90' - --from 60 --to 120
    refuses "no sample lies" gpu.csv --from 1h
    refuses "is not after" gpu.csv --from 2m --to 1m
    refuses "takes a length" gpu.csv --from noon
    refuses "needs the time of day" <(cut -d, -f2- gpu.csv) --from 10:01
}

@test "a stretch of a recording has its own length, and no ending unless it has the end" {
    local recording=$FIXTURES/format-1.gpuwhy whole
    whole=$("$GPUWHY" explain "$recording" --json | jq .duration_s)
    says "(.duration_s + 2 - $whole | fabs) < 0.01 and .exit_status != null" "$recording" --from 2
    says '.duration_s > 1.5 and .duration_s <= 2 and .exit_status == null' "$recording" --from 1 --to 3
    says '.gpus[0].cuda == 0 and (.gpus | length) == 1' "$recording" --gpu cuda:0
    says 'any(.findings[]; .id == "out-of-memory") and .command != null' "$recording" "$LOGS/torch-oom.txt"
    cp "$recording" other.gpuwhy
    refuses "gpuwhy compare" "$recording" other.gpuwhy
}

@test "--gpu on a trace keeps the GPU's kernels and its ordinal" {
    sed '/"kernel"/{p; s/"device": 0/"device": 1/; p}' "$BATS_TEST_DIRNAME/../fuzz/seeds/trace-torch.json" >trace.json
    says '[.gpus[] | [.cuda, .kernels]] == [[1, 2]]' trace.json --gpu cuda:1
}

@test "--gpu on a recording leaves unjudged what needs all GPUs" {
    "$WITH_NODE" a100x4 env CUDA_VISIBLE_DEVICES=3,2 "$GPUWHY" run -o four.gpuwhy -- sleep 1 2>/dev/null
    says '[.gpus[] | [.index, .cuda]] == [[2, 1]] and .findings == []
        and any(.unchecked[]; .id == "order-mismatch")' four.gpuwhy --gpu 2
}

@test "--gpu takes any of a GPU's names" {
    gpu_log 0 60 90 >gpu.csv
    says '[.gpus[].index] == [0] and .findings == [] and .processes[0].gpus[0].gpu == 0' gpu.csv <(apps_log) --gpu 0
    for name in 1 GPU-bbbb 5e:00.0 '#2' /gpu:0; do
        says '[.gpus[].index] == [1]' gpu.csv "$LOGS/made-tensorflow.txt" --gpu "$name"
    done
    says '[.gpus[].index] == [0, 1]' gpu.csv --gpu 1,0
    refuses "no GPU here is 2" gpu.csv --gpu 2
}

@test "a logger that ran before and after the job raises no finding" {
    { gpu_log 0 600 0 0 && gpu_log 600 700 95 && gpu_log 700 1500 0 0; } |
        says '.findings == [] and (.verdict | test("95% of the 1m 40s.*No problem"))' - --gpu 0
    { gpu_log 0 100 95 && gpu_log 9000 9100 95; } | says '.findings == []' - --gpu 0
}

@test "--csv writes every sample, leaves the unknown empty, and reads back the same" {
    gpu_log 0 600 90 | sed '4s/90 %/[N\/A]/' >gpu.csv
    "$GPUWHY" explain gpu.csv --csv=tidy.csv --json >direct.json
    [ "$(wc -l <tidy.csv)" -eq 1201 ]
    [ "$(sed -n 4p tidy.csv)" = '2026-03-04 10:00:01.100,2.000,0,0,"GPU-aaaaaaaa","00000000:3B:00.0",,,,9000,' ]
    "$GPUWHY" explain tidy.csv --json | cmp - direct.json
    "$GPUWHY" explain gpu.csv --csv --gpu 1 --to 2 | cut -d, -f2-4 | xargs | grep -x 'time_s,gpu,index 1.000,0,1 2.000,0,1'
    run -1 "$GPUWHY" explain gpu.csv --csv --fail-on info
    refuses "would replace" gpu.csv --csv=./gpu.csv
    refuses "cannot write" gpu.csv --csv=/dev/full
    refuses "both" gpu.csv --csv --json
}

@test "a name in the table cannot become a formula or a new cell" {
    printf 'name;utilization.gpu\n=1+1,"x"\x1b;5\n' | sample_is "name='=1+1,\"x\"?" util_pct=5
}

@test "progress shows on a terminal once reading takes a second, and nowhere else" {
    gpu_log 0 60 90 >gpu.csv
    python3 - "$GPUWHY" <<'END'
import os, pty, subprocess, sys
screen, terminal = pty.openpty()
with subprocess.Popen([sys.argv[1], "explain", "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                      stderr=terminal) as job:
    os.close(terminal)
    shown = os.read(screen, 100)
    report = job.communicate(open("gpu.csv", "rb").read())[0]
assert shown.startswith(b"\rgpuwhy: reading") and b"90%" in report, shown
END
    "$GPUWHY" explain gpu.csv 2>errors
    [ ! -s errors ]
}

@test "an empty GPU between jobs is no stall" {
    for start in 0 300 600 900; do
        gpu_log "$start" $((start + 100)) 97
        [ "$start" = 900 ] || gpu_log $((start + 100)) $((start + 300)) 0 0
    done | says 'ids == ["unused-gpus:info"] and (.verdict | contains("97%"))'
}
