#!/usr/bin/env bats
# nvidia-smi CSV logs, as they come and as people mangle them.
# shellcheck disable=SC2016

load common
load logs

# A minute of two GPUs across midnight. GPU 0 works at 80% for 3 s in 6; GPU 1 holds memory.
write_log() {
    awk -v rounds="${1:-60}" 'BEGIN {
        print "timestamp, index, name, utilization.gpu [%], memory.used [MiB], power.draw [W]"
        for (i = 0; i < rounds; i++) for (gpu = 0; gpu < 2; gpu++) {
            t = 86370 + i
            printf "2026/03/%02d %02d:%02d:%02d.%03d, %d, Tesla T4, %d %%, %d MiB, %.2f W\n",
                4 + t / 86400, t / 3600 % 24, t / 60 % 60, t % 60, 100 + 3 * gpu, gpu,
                gpu == 0 && i % 6 < 3 ? 80 : 0, gpu ? 11409 : 9000, gpu ? 27.25 : 60.5
        }
    }'
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    write_log >clean.csv
}

# same [OPTION...]: the log on stdin gives the clean log's figures and findings.
same() {
    "$GPUWHY" explain - --json "$@" >report.json
    holds report.json '[.gpus[] | [.samples, .util_mean, .memory_used_max_mib, .power_mean_w]]
        == [[60, 40, 9000, 60.5], [60, 0, 11409, 27.25]] and (.duration_s - 60 | fabs) < 0.1'
    findings report.json "unused-gpus:warning stalls:warning"
}

@test "a clean log gives its figures, and the stalls' period" {
    same <clean.csv
    holds report.json '.skipped_lines == 0 and .findings[1].period_s == 6 and .gpus[1].index == 1'
    run -1 "$GPUWHY" explain clean.csv --fail-on warning
    run -0 "$GPUWHY" explain clean.csv --fail-on error
}

@test "encodings, line ends and gzip change nothing" {
    gzip -c clean.csv | same
    sed 's/$/\r/' clean.csv | same
    tr '\n' '\r' <clean.csv | same
    { printf '\xef\xbb\xbf' && cat clean.csv; } | same
    sed 's/$/\r/' clean.csv | iconv -t UTF-16 | gzip | same
    sed '5~7s/^/\x00\x00\x00/' clean.csv | same
    head -c -1 clean.csv | same
}

@test "headers may repeat or be missing, and units too" {
    awk 'NR == 1 { header = $0; next } NR % 2 == 0 { print header } 1' clean.csv | same
    sed -E '2,$s/ (%|MiB|W)//g' clean.csv | same
    tail -n +2 clean.csv | same --fields timestamp,index,name,utilization.gpu,memory.used,power.draw
}

@test "a spreadsheet's or data frame's spelling changes nothing" {
    sed -E 's/, /;/g; 2,$s/\.([0-9])/,\1/g' clean.csv | same
    sed 's/, /\t/g' clean.csv | same
    sed -E 's/, /","/g; s/.*/"&"/; s/11409/11,409/' clean.csv | same
    { printf 'GPU log,,,,,\n,,,,,\n' && sed '1s/.*/\U&/' clean.csv; } | same
    awk '{ print (NR > 1 ? NR - 2 : "") "," $0 }' clean.csv | same
    for date in '\1-\2-\3T' '\3.\2.\1 ' '\2\/\3\/\1 ' '\3\/\2\/\1 '; do
        sed -E "s/^(....)\/(..)\/(..) /$date/" clean.csv | same
    done
}

@test "dates may be in words, as a spreadsheet's day numbers, or cut to what it shows" {
    sed -E 's|^2026/03/(..)|\1-Mar-26|' clean.csv | same
    sed -E 's|^2026/03/(..) ([^.]*)....|Wed Mar \1 \2 CET 2026|' clean.csv | same
    sed -E 's|^2026/03/(..) 23([^,]*)|"March \1, 2026 11\2 PM"|; s|^2026/03/(..) 00([^,]*)|"March \1, 2026 12\2 AM"|' clean.csv | same
    sed -E 's|^2026/03/.. ||' clean.csv | same
    sed -E 's|^2026/03/.. ..:(..:....)..|\1|' clean.csv | same
    awk -F, -v OFS=, 'NR > 1 { $1 = sprintf("%.9f", 46085 + int(NR / 2) / 86400) } 1' clean.csv | same
    sed '1s/timestamp/Time/' clean.csv | same
}

@test "a data frame's row numbers are no GPUs" {
    cut -d, -f1,3- clean.csv | awk '{ print (NR > 1 ? NR - 2 : "index") ", " $0 }' | same
}

@test "clock reasons read as a mask or bit by bit" {
    sample_is clock_reasons=4 link_width=16 max_sm_clock_mhz=1980 <"$LOGS/h200-query.csv"
    printf 'utilization.gpu, %s, %s, %s\n5 %%, Active, Not Active, Active\n' \
        clocks_throttle_reasons.{hw_slowdown,sw_power_cap,sw_thermal_slowdown} | sample_is clock_reasons=40
}

@test "foreign and torn lines are skipped and counted" {
    sed -e '1i + nvidia-smi --query-gpu=timestamp,index,name,utilization.gpu,memory.used,power.draw --format=csv' \
        -e '9a Epoch 3, loss 0.25' -e '21a 2026/03/04 23:592026/03/04 23:59:40.100, 0, Tesla T4, 99 %, 9 MiB, 1.00 W' \
        -e '31a 2026/03/04 23:59:44.200, 11, Tesla T4, 99 %, 9 MiB, 1.00 W' clean.csv >torn.csv
    printf '2026/03/05 00:00:30.100, 0, Tesla T4, 99 %%, 9000 MiB, 6' >>torn.csv
    same <torn.csv
    holds report.json '.skipped_lines == 5'
    "$GPUWHY" explain torn.csv | grep -q 'Skipped 5 '
}

@test "GPUs that only take turns are told apart" {
    cut -d, -f1,4- clean.csv | same
    cut -d, -f4- clean.csv | same --interval 1000
    cut -d, -f4- clean.csv | awk 'NR == 1 { header = $0; next } NR % 2 == 0 { print header } 1' |
        same --interval 1000
    cut -d, -f4 clean.csv | "$GPUWHY" explain - --gpu-count 2 --json >report.json
    holds report.json '[.gpus[].util_mean] == [40, 0] and .duration_s == null'
}

@test "a lost row does not swap GPUs that take turns" {
    for row in 20 21; do
        cut -d, -f1,4- clean.csv | sed "${row}d" | "$GPUWHY" explain - --json >report.json
        holds report.json '[.gpus[] | [.samples, .power_mean_w]] == [[59, 60.5], [59, 27.25]]'
    done
}

@test "a missing value is null, never zero" {
    sed -E 's/[0-9]+ %/[N\/A]/; s/[0-9.]+ W$/[Not Supported]/' clean.csv | "$GPUWHY" explain - --json >report.json
    holds report.json '.findings == [] and (.gpus[0] | .samples == 60 and .util_mean == null and .power_mean_w == null)'
    sed -E 's/ 0 %/ N\/A/' clean.csv | "$GPUWHY" explain - --json >report.json
    holds report.json '.gpus[0].util_mean == 80 and .findings == []'
}

@test "a hole in the log is not counted as time" {
    sed 's|^2026/03/05|2026/03/09|' clean.csv | "$GPUWHY" explain - --json >report.json
    holds report.json '([.account[].gpu_s] | add) - 120 | fabs < 0.1'
}

@test "a compute-apps log gives its processes, and finds a leak" {
    awk 'BEGIN { print "timestamp, pid, process_name, used_gpu_memory [MiB]"
        for (i = 0; i < 40; i++) {
            printf "2026/03/04 10:00:%02d.000, 11, python a,b.py, %d MiB\n", i, 1000 + 100 * i
            printf "2026/03/04 10:00:%02d.001, 12, server, 500 MiB\n", i } }' |
        "$GPUWHY" explain - --json >report.json
    findings report.json memory-growth:warning
    holds report.json '[.processes[].command] == ["python a,b.py", "server"] and (.findings[0].rate_mib_per_s - 100 | fabs) < 5'
}

@test "a cut gzip file gives what it has, and says so" {
    write_log 20000 | gzip | head -c 50000 | "$GPUWHY" explain - --json >report.json
    holds report.json '.gpus[0].samples > 1000 and (.notes | any(test("cut off")))'
}

@test "what is no log gets the cause and status 2" {
    refuses "No such file" missing.csv
    refuses "Is a directory" .
    refuses "is empty" /dev/null
    refuses "Expected a recording" "$BATS_TEST_DIRNAME/../../LICENSE"
    refuses "Expected a recording" <(printf 'city,people\nOslo,x\n')
    refuses "--fields" <(tail -n +2 clean.csv)
    refuses "no rows" <(head -n 1 clean.csv)
    refuses "has 6 cells where --fields names 2" <(tail -n +2 clean.csv) --fields index,utilization.gpu
    refuses '"80 %" in column 1, which is no memory.used' <(tail -n +2 clean.csv | cut -d, -f4,5) --fields memory.used,utilization.gpu
    refuses "no timestamp" <(sed 's|^2026/03/0.|Wednesday|' clean.csv)
    refuses "new to old" <(head -n 1 clean.csv && tail -n +2 clean.csv | tac)
}

@test "memory does not grow with the file or with a line" {
    peak_kib() {
        python3 -c '
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)' "$GPUWHY" explain -
    }
    peak=$({ write_log 500000 && head -c 80000000 /dev/zero | tr '\0' x; } | peak_kib)
    ((peak < 64 * 1024))
}

@test "the report follows the width and the locale, and a name stays text" {
    sed 's/Tesla T4/Tesla\x1b]2J T4 é/' clean.csv >odd.csv
    LC_ALL=C COLUMNS=40 "$GPUWHY" explain odd.csv >narrow
    run -1 env LC_ALL=C grep -E '[^ -~]|^.{41}' narrow
    LC_ALL=C.UTF-8 "$GPUWHY" explain odd.csv >wide
    grep -q '▁' wide
    grep -qF 'Tesla?]2J T4 é' wide
}

@test "two holes in a row are still holes" {
    sed '/^2026.03.05 00:00:00/s|03/05|03/07|; /^2026.03.05/s|03/05|03/09|' clean.csv | "$GPUWHY" explain - --json >report.json
    holds report.json '([.account[].gpu_s] | add) - 120 | fabs < 0.1'
}

@test "GPUs in turn are told apart even if their rows are evenly spaced" {
    awk 'BEGIN { print "timestamp, utilization.gpu [%], memory.used [MiB]"
        for (i = 0; i < 200; i++) printf "2026/03/04 10:00:%06.3f, %d %%, %d MiB\n", i / 4, i % 4 ? 0 : 95, 9000 - i % 4 * 1000 }' |
        "$GPUWHY" explain - --json >report.json
    holds report.json '[.gpus[].util_mean] == [95, 0, 0, 0] and (.notes | any(test("--gpu-count")))'
}

@test "utilisation that mostly failed to read gives no all-clear" {
    sed -E '30,$s/[0-9]+ %/[Unknown Error]/' clean.csv | "$GPUWHY" explain - --json >report.json
    holds report.json '(.verdict | test("Cannot tell")) and any(.unchecked[]; .reason | test("failed with an error"))'
}

@test "a cell may hold a line break, colours or no-break spaces, and a stray quote costs one row" {
    local rows='timestamp,name,utilization.gpu\n2026/03/04 10:00:00,%b,50\n2026/03/04 10:00:01,T4 x,70\n'
    for name in '"T4\nx"' '\033[32mT4 x\033[0m' 'T4\xc2\xa0x'; do
        # shellcheck disable=SC2059
        printf "$rows" "$name" | says '.skipped_lines == 0 and [.gpus[] | .name, .util_mean] == ["T4 x", 60]'
    done
    # shellcheck disable=SC2059
    printf "$rows" '"T4\n2026/03/04 10:00:00,T4 x' | says '.skipped_lines == 1 and .gpus[0].util_mean == 60'
}

@test "utilisation that a spreadsheet turned into fractions is not taken for idleness" {
    gpu_log 0 20 97 | sed 's/97 %/0.97/' >fractions.csv
    refuses "Multiply them by 100" fractions.csv
    gpu_log 0 20 97 | sed '2s/97 %/0.97/' | says '.gpus[0].samples == 20'
}

@test "rows read the same in one pass as when they are quoted" {
    gpu_log 50 70 97 | sed 's/00\.100/00/; s/01\.100/01.25/; 8s/9000/9.000/; 10s/97 %/[N\/A]/; 12s/97/9.5/
        14s/9000 MiB/8.75 GiB/; 16s/97/970/' >plain.csv
    sed 's/, /","/g; s/.*/"&"/' plain.csv >quoted.csv
    "$GPUWHY" explain plain.csv --csv >plain.out
    "$GPUWHY" explain quoted.csv --csv | cmp - plain.out
    [ "$(wc -l <plain.out)" = 40 ]
}

@test "a workbook or a packed file is named as such" {
    printf 'PK\003\004\024' >log.xlsx
    refuses "Save the sheet as CSV" log.xlsx
    printf '\3757zXZ\0\0\4' >log.xz
    refuses xzcat log.xz
}
