# Shared by the tests of log formats.
# shellcheck disable=SC2034
LOGS=$BATS_TEST_DIRNAME/../fixtures/logs

# says FILTER [ARGUMENT...]: the filter is true of explain's JSON. Without arguments it reads stdin.
says() {
    local arguments=("${@:2}")
    "$GPUWHY" explain --json "${arguments[@]:--}" >report.json
    holds report.json "def ids: [.findings[] | .id + \":\" + .severity]; $1"
}

# refuses TEXT ARGUMENT...
refuses() {
    run -2 "$GPUWHY" explain "${@:2}"
    # shellcheck disable=SC2154
    [[ $output == *"$1"* ]] || { echo "$output" && return 1; }
}

# sample_is COLUMN=VALUE...: of the last row of the table that --csv makes of stdin.
sample_is() {
    "$GPUWHY" explain - --csv | python3 -c '
import csv, sys
row = list(csv.DictReader(sys.stdin))[-1]
wanted = dict(pair.split("=", 1) for pair in sys.argv[1:])
assert {key: row.get(key) for key in wanted} == wanted, row' "$@"
}

# table SECOND UTIL:MIB... [-- GPU:PID:TYPE:MIB...]: as driver 418 prints it.
table() {
    local gpu=0 process mib pid type
    printf 'Wed Mar  4 10:%02d:%02d 2026\n' $(($1 / 60)) $(($1 % 60))
    echo '+-----------------------------------------------------------------------------+'
    echo '| NVIDIA-SMI 418.67       Driver Version: 418.67       CUDA Version: 10.1     |'
    echo '| GPU  Name        Persistence-M| Bus-Id        Disp.A | Volatile Uncorr. ECC |'
    echo '| Fan  Temp  Perf  Pwr:Usage/Cap|         Memory-Usage | GPU-Util  Compute M. |'
    for ((; $# > 1; gpu++)); do
        shift
        [ "$1" != -- ] || break
        printf '|%4d  Tesla T4            Off  | 00000000:%02X:00.0 Off |                    0 |\n' \
            "$gpu" $((59 + 35 * gpu))
        printf '| N/A   50C    P0    27W /  70W | %6dMiB / 15079MiB | %6d%%      Default |\n' \
            "${1#*:}" "${1%:*}"
        echo '+-------------------------------+----------------------+----------------------+'
    done
    echo '| Processes:                                                       GPU Memory |'
    echo '|  GPU       PID   Type   Process name                             Usage      |'
    for process in "${@:2}"; do
        IFS=: read -r gpu pid type mib <<<"$process"
        printf '|%5d %9d %6s   python train.py                        %9dMiB |\n' "$gpu" "$pid" "$type" "$mib"
    done
}

# gpu_log FROM TO UTIL [MIB]: rows for GPU 0 at those seconds after 10:00, beside an empty GPU 1.
gpu_log() {
    awk -v from="$1" -v to="$2" -v util="$3" -v mib="${4:-9000}" 'BEGIN {
        print "timestamp, index, uuid, pci.bus_id, utilization.gpu [%], memory.used [MiB]"
        for (t = from; t < to; t++) for (gpu = 0; gpu < 2; gpu++)
            printf "2026/03/04 %02d:%02d:%02d.100, %d, GPU-%s, 00000000:%s:00.0, %d %%, %d MiB\n",
                10 + t / 3600, t / 60 % 60, t % 60, gpu, gpu ? "bbbbbbbb" : "aaaaaaaa",
                gpu ? "5E" : "3B", gpu ? 0 : util, gpu ? 0 : mib
    }'
}
