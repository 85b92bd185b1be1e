#!/usr/bin/env bats
# gpuwhy smi. The expected bytes are those of nvidia-smi 580 on an H100 or H200;
# tests/gpu/smi-check holds them against a real one.
load common

UUID=GPU-a0a0a0a0-1111-2222-3333-000000000000
BARE=--format=csv,noheader,nounits
SCRIPT=--query-gpu=index,uuid,utilization.gpu,memory.total,memory.used,memory.free,driver_version,name,gpu_serial,display_active,display_mode,temperature.gpu,clocks.max.sm,clocks.current.sm,power.draw

smi() {
    local where=$1
    [[ $where != '{'* ]] || where=$(node "$where")
    "$WITH_NODE" "$where" "$GPUWHY" smi "${@:2}"
}

@test "the query that scripts use has nvidia-smi's bytes" {
    run -0 smi a100 "$SCRIPT" "$BARE"
    [ "$output" = "0, $UUID, 0, 40960, 0, 40320, 550.54.15, NVIDIA A100-SXM4-40GB, 1650000000000, Disabled, Disabled, 32, 1410, 210, 55.00" ]
    run -0 smi h100 "$SCRIPT" --format=csv
    [ "${lines[0]}" = "index, uuid, utilization.gpu [%], memory.total [MiB], memory.used [MiB], memory.free [MiB], driver_version, name, serial, display_active, display_mode, temperature.gpu, clocks.max.sm [MHz], clocks.current.sm [MHz], power.draw [W]" ]
    [[ ${lines[1]} == *", 0 %, 81559 MiB, "*", [Requested functionality has been deprecated], 32, 1980 MHz, 210 MHz, 70.00 W" ]]
}

@test "what cannot be read is not zero" {
    run -0 smi '{"gpus": [{"mig": [{}], "faults": [{"call": "nvmlDeviceGetPowerUsage", "action": "fail", "code": 4}]}]}' \
        --query-gpu=utilization.gpu,fan.speed,power.draw,sm.active,job.id "$BARE"
    [ "$output" = "[N/A], [N/A], [Insufficient Permissions], [N/A], [N/A]" ]
    run -0 smi a100 --query-gpu=temperature.gpu.tlimit,gom.current,ecc.errors.corrected.volatile.l2_cache "$BARE"
    [ "$output" = "[N/A], [N/A], [N/A]" ]
}

@test "every field in the help can be queried, on an old driver too" {
    fields=$("$GPUWHY" smi --help-query-gpu | grep '^"' | sed 's/" or "/,/; s/"//g' | paste -sd,)
    run -0 smi old-driver --query-gpu="$fields" "$BARE" -i 0
    [ "$(tr -cd , <<<"$output")" = "$(tr -cd , <<<"$fields")" ]
    [[ $output != *Unknown* ]]
    run -0 smi old-driver -a
    [[ $output != *Unknown* ]]
}

@test "a query makes only the calls that its fields need" {
    run -0 smi '{"gpus": [{"faults": [{"action": "crash", "call": ["nvmlDeviceGetP*", "nvmlDeviceGetU*",
        "nvmlDeviceGetN*", "nvmlDeviceGetC*", "nvmlDeviceGetMi*", "nvmlDeviceGetMax*", "nvmlGpm*"]}]},
        {"faults": [{"action": "crash", "call": "nvml*"}]}]}' --query-gpu=memory.used -i 0 "$BARE"
    [ "$output" = 0 ]
}

@test "processes are listed with their job, and their names stay text" {
    SLURM_JOB_ID=77 bash -c $'exec -a "evil\n\e[2J" sleep 20' 3>&- &
    until grep -q ^evil "/proc/$!/cmdline"; do sleep 0.01; done
    where="{\"gpus\": [{\"processes\": [{\"pid\": $!}, {\"pid\": 4999999, \"memory_mib\": 5},
        {\"pid\": 4999998, \"kind\": \"graphics\"}]}]}"
    run -0 smi "$where" --query-compute-apps=pid,process_name,gpu_uuid,gpu_name,used_memory,job.id "$BARE"
    [ "$output" = "$!, evil??[2J, $UUID, NVIDIA A100-SXM4-40GB, 300, 77
4999999, [Not Found], $UUID, NVIDIA A100-SXM4-40GB, 5, [N/A]" ]
    run -0 smi "$where" --query-gpu=job.id "$BARE"
    kill $!
    [ "$output" = 77 ]
    run -0 smi "$where"
    [[ $output == *"|    0   N/A  N/A         4999998      G                                           300MiB |"* ]]
}

@test "cuda.index follows the variable and the fastest GPU" {
    CUDA_VISIBLE_DEVICES=3,1 run -0 smi a100x4 --query-gpu=cuda.index "$BARE"
    [ "${lines[*]}" = "[N/A] 1 [N/A] 0" ]
    run -0 smi '{"gpus": [{}, {"name": "Fast", "sms": 132}]}' --query-gpu=cuda.index "$BARE"
    [ "${lines[*]}" = "1 0" ]
}

@test "sm.active comes from the counters" {
    run -0 smi '{"gpus": [{"cc": "9.0", "processes": [{"pid": 1, "util": 100}]}, {"cc": "9.0"}]}' \
        --query-gpu=sm.active "$BARE"
    [ "${lines[0]}" -gt 0 ]
    [ "${lines[1]}" = 0 ]
}

@test "-L, -q and the table, through a link named nvidia-smi" {
    ln -s "$GPUWHY" nvidia-smi
    run -0 "$WITH_NODE" mig ./nvidia-smi -L
    [ "${lines[0]}" = "GPU 0: NVIDIA A100-SXM4-40GB (UUID: $UUID)" ]
    [ "${lines[3]}" = "  MIG 1g.5gb      Device  2: (UUID: MIG-b2b2b200-1111-2222-3333-000000000003)" ]
    run -0 "$WITH_NODE" a100 ./nvidia-smi -q
    [[ $output == *"
    GPU UUID                              : $UUID
    Minor Number                          : 0"* ]]
    run -0 "$WITH_NODE" h100 ./nvidia-smi -q -d CLOCK
    [[ $output != *UUID* && $output == *"
    Max Clocks
        Graphics                                       : 1980 MHz"* ]]
    run -0 "$WITH_NODE" mig ./nvidia-smi --id=0
    [ "${lines[9]}" = "| N/A   32C    P8             55W /  400W |       0MiB /  40960MiB |     N/A      Default |" ]
    [ "$(tail -n +2 <<<"$output" | awk 'length {print length}' | sort -u)" = 91 ]
}

@test "--id takes every name" {
    for id in 1 GPU-a1a1a1a1-1111-2222-3333-000000000001 00000000:2A:00.0 0000:2a:00.0 1650000000001; do
        run -0 smi a100x4 --query-gpu=index "$BARE" -i "$id"
        [ "$output" = 1 ]
    done
    run -6 smi a100x4 --id=4
    [ "$output" = "No devices were found" ]
}

@test "bad arguments exit 2 and are named" {
    run -2 smi a100 --query-gpu=bogus --format=csv
    [ "$output" = 'Field "bogus" is not a valid field to query.' ]
    run -2 smi a100 -q -x
    [[ $output == *"does not support -x"* ]]
    run -2 --separate-stderr smi a100 -q -d BOGUS
    [ "$output" = "Failed to parse --display/-d flags" ]
    # shellcheck disable=SC2154
    [[ $stderr == *BOGUS* ]]
    run -2 smi a100 $'--query-gpu=a\e[2J'
    [ "$output" = 'Field "a?[2J" is not a valid field to query.' ]
    run -2 smi a100 -lgc 1500,900
    run -2 smi a100 -L -l 99999999999
}

@test "misused options have nvidia-smi's words" {
    run -2 --keep-empty-lines smi h100 --format=csv
    [ "$output" = "ERROR: Option --format=csv is not recognized. Please run 'nvidia-smi -h'."$'\n\n' ]
    run -2 --keep-empty-lines smi h100 -i
    [ "$output" = "ERROR: Option -i is missing its value. Please run 'nvidia-smi -h' for help."$'\n\n' ]
    run -2 --keep-empty-lines smi h100 -L -q
    [ "$output" = "ERROR: Option -q is not valid for this command. Please run 'nvidia-smi -h' for help."$'\n\n' ]
}

@test "spaces, capitals and -L with -i are accepted, unlike by nvidia-smi 580" {
    run -0 smi a100 "--query-gpu=UUID, index" "--format=csv, noheader"
    [ "$output" = "$UUID, 0" ]
    run -0 smi a100x4 -L -i "$UUID"
    [ "$output" = "GPU 0: NVIDIA A100-SXM4-40GB (UUID: $UUID)" ]
}

@test "hostname is not the node's name" {
    run -0 smi h100 --query-gpu=hostname "$BARE"
    [ "$output" = "[N/A]" ]
}

@test "BAR1's used and free add to its total" {
    command -v cc || skip "needs a C compiler"
    # The simulated driver has no BAR1, so this library adds the call and leaves it the others.
    cc -shared -fPIC -xc -o libnvidia-ml.so.1 -Wl,--auxiliary="$BUILD/sim/libnvidia-ml.so.1" - <<'END'
int nvmlDeviceGetBAR1MemoryInfo(void *gpu, unsigned long long *bytes)
{
    bytes[0] = 131072ULL << 20;
    bytes[2] = 1280 << 10;
    bytes[1] = bytes[0] - bytes[2];
    return 0;
}
END
    run -0 "$WITH_NODE" h100 env LD_LIBRARY_PATH="$PWD:$BUILD/sim" "$GPUWHY" smi -q -d MEMORY
    [[ $output == *"BAR1 Memory Usage
        Total                                          : 131072 MiB
        Used                                           : 1 MiB
        Free                                           : 131071 MiB"* ]]
}

@test "a driver that does not start has nvidia-smi's codes" {
    run -9 smi '{"init_error": 9, "gpus": []}' -L
    run -18 smi '{"init_error": 18, "gpus": []}' -L
    [ "$output" = "Failed to initialize NVML: Driver/library version mismatch" ]
    cp "$BUILD/sim/libnvidia-ml.so.1" libnvidia-ml.so.550.127.05
    ln -s libnvidia-ml.so.550.127.05 libnvidia-ml.so.1
    run -18 "$WITH_NODE" "$(node '{"init_error": 18, "gpus": []}')" env LD_LIBRARY_PATH="$PWD:$BUILD/sim" "$GPUWHY" smi
    [ "${lines[1]}" = "NVML library version: 550.127" ]
    run -255 smi '{"init_error": 999, "gpus": []}' -L
    run -6 smi '{"gpus": []}' -L
    run -255 smi '{"gpus": [{"faults": [{"call": "nvmlDeviceGetName", "action": "crash"}]}]}' -L
    [[ $output == *crashed* ]]
}

@test "a lost GPU and a blocked one do not hide the others" {
    run -15 smi '{"gpus": [{"lost_after_s": 0}, {"faults": [{"call": "nvmlDeviceGetName", "action": "block"}]}, {}]}' \
        --query-gpu=index,name "$BARE"
    [ "$output" = "Unable to determine the device handle for GPU0: GPU is lost.  Reboot the system to recover this GPU
Unable to determine the device handle for GPU1: Timeout
2, NVIDIA A100-SXM4-40GB" ]
}

@test "a loop has one header, and writes each round to its file at once" {
    "$WITH_NODE" a100 "$GPUWHY" smi --query-gpu=index --format=csv -lms 10 -f log.csv 3>&- &
    until [ -f log.csv ] && [ "$(wc -l <log.csv)" -ge 4 ]; do
        kill -0 $!
        sleep 0.02
    done
    kill $!
    [ "$(head -4 log.csv | paste -s)" = $'index\t0\t0\t0' ]
}
