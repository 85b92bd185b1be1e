#!/usr/bin/env bats
# Each format but CSV, as it comes and as it gets pasted.
# shellcheck disable=SC2016

load common
load logs

FIGURES='[.gpus[] | [.name, .samples, .util_mean, .memory_used_max_mib, .power_mean_w]]'
PROCESSES='[.processes[] | [.pid, .command, .gpus[0].gpu, .gpus[0].memory_used_max_mib]]'
ON_H200="$PROCESSES"' == [[625, "python", 0, 1414]] and .driver_version == "580.178.04"'

@test "the table reads the same however it was pasted" {
    local want="$FIGURES"' == [["NVIDIA H200", 1, 98, 1423, 693]] and .findings == [] and '$ON_H200
    says "$want and .skipped_lines == 0" "$LOGS/h200-table.txt"
    for change in 's/  */ /g' 's/ /\xc2\xa0/g' 's/^/> /' 's/^/ 3: /' 's/^/web_1  | /' 's/^| *//' \
        's/.*/    "&\\n",/' 's/.*/\x1b[1;32m&\x1b[0m/' '9a Epoch 1: 50%|#####     | 5/10'; do
        sed "$change" "$LOGS/h200-table.txt" | says "$want"
    done
    tr -s ' \n' ' ' <"$LOGS/h200-table.txt" | says "$want"
}

@test "a table that is cut anywhere gives no wrong number" {
    local start size
    start=$(grep -b -m1 '693W' "$LOGS/h200-table.txt" | cut -d: -f1)
    for size in 40 47 52 62 75 77; do
        head -c $((start + size)) "$LOGS/h200-table.txt" | says '.gpus[0] | (.util_mean // 98) == 98
            and (.memory_used_max_mib // 1423) == 1423 and (.memory_total_mib // 143771) == 143771'
    done
    tail -n +9 "$LOGS/h200-table.txt" | says '.gpus[0].util_mean == 98'
}

@test "what a table cannot read is null" {
    sed 's/ 693W/ ERR!/; s/98%/N\/A/; s/1423MiB \/ 143771MiB/Not Supported/' "$LOGS/h200-table.txt" |
        says "$FIGURES"' == [["NVIDIA H200", 1, null, null, null]] and .findings == []'
}

@test "looped tables inside a job's output give its stalls" {
    for t in {0..59}; do
        table "$t" $((t % 6 < 3 ? 80 : 0)):9000 -- 0:77:C:8990
        echo "step $t, loss 0.25"
    done | says 'ids == ["stalls:warning"] and .findings[0].period_s == 6 and .findings[0].pids == [77]
        and .duration_s == 60 and .skipped_lines == 60'
}

@test "tables that a job printed now and then come with a warning" {
    for t in 0 100 200 300; do table "$t" 0:9000 && seq -f 'step %g' 3; done |
        says 'any(.notes[]; test("printed them itself"))'
}

@test "several tables to the second keep their true length" {
    for t in {0..79}; do table $((t / 4)) 90:9000; done |
        says '.gpus[0].samples == 80 and (.duration_s - 20 | fabs) < 0.3'
}

@test "a snapshot's findings are worded as such, and a desktop is none" {
    table 0 0:14000 -- 0:77:C:13990 |
        says 'ids == ["idle-holding-memory:info"] and (.findings[0].summary | test("at that moment"))'
    table 0 99:9000 0:14000 0:0 | says 'ids == ["unused-gpus:info"] and .findings[0].gpus == [1, 2]'
    table 0 0:1500 -- 0:77:G:1490 | says '.findings == [] and .other_processes[0].pid == 77'
    table 0 0:0 0:0 | says '.findings == []'
    table 0 30:9000 | says '.findings == []'
}

@test "a process box shows stray contexts and ranks that share a GPU" {
    table 0 99:9700 99:9000 -- 0:70:C:9000 0:71:C:700 1:71:C:9000 |
        says 'ids == ["stray-context:warning"] and .findings[0].pids == [71] and .findings[0].gpus == [0]'
    table 0 99:9000 0:0 -- 0:70:C:4500 0:71:C:4500 | says 'ids[0] == "ranks-share-gpu:info"'
    table 0 99:9000 0:0 -- 0:70:C:4500 0:9000:C:4500 | says 'ids == ["unused-gpus:info"]'
    table 0 99:700 99:9000 -- 0:71:C:700 1:71:C:9000 | says '.findings == []'
}

@test "-q gives every metric, with or without its indentation" {
    for change in '' 's/  */ /g' 's/^ *//'; do
        sed "$change" "$LOGS/h200-q.txt" | says "$FIGURES"' == [["NVIDIA H200", 1, 91, 1423, 692.75]]
            and .gpus[0].minor == 0 and .gpus[0].index == null and '"$ON_H200"
    done
    for file in h200-q.txt h200-q.xml; do
        sample_is 'timestamp=2026-12-25 14:49:06.000' memory_util_pct=21 sm_clock_mhz=1440 \
            max_sm_clock_mhz=1980 clock_reasons=4 link_gen=5 max_link_width=16 temperature_c=56 \
            power_limit_w=700 memory_total_mib=143771 <"$LOGS/$file"
    done
    sample_is pcie_tx_mib_s=54.8467 <"$LOGS/h200-q.txt"
}

@test "a MIG device's memory is not its GPU's" {
    sed '/^    Accounting Mode  /i\    MIG Device\n        FB Memory Usage\n            Used : 7 MiB' "$LOGS/h200-q.txt" >mig.txt
    says '.gpus[0].memory_used_max_mib == 1423' mig.txt
    sed 's/^ *//' mig.txt | says '.gpus[0].memory_used_max_mib == 1423'
    sed '/7 MiB/q' mig.txt | says '.gpus[0].memory_used_max_mib == null'
    sed 's|<mig_devices>|&<mig_device><fb_memory_usage><used>7 MiB</used></fb_memory_usage></mig_device>|' \
        "$LOGS/h200-q.xml" | says '.gpus[0].memory_used_max_mib == 1423'
}

@test "XML documents may follow one another, be cut, or lie on one line" {
    local xml=$LOGS/h200-q.xml
    says "$FIGURES"' == [["NVIDIA H200", 1, 91, 1423, 692.75]] and .skipped_lines == 0 and '"$ON_H200" "$xml"
    { cat "$xml" && echo 'loss < 1 & falling' && sed 's/:06 2026/:16 2026/; s/>91 %/>41 %/' "$xml"; } >two.xml
    says '.gpus[0] | .samples == 2 and .util_mean == 66' two.xml
    tr -d '\n' <two.xml | says '.gpus[0] | .samples == 2 and .util_mean == 66'
    { sed '/<gpu_util>/Q' "$xml" && printf '<gpu_util>9' && cat "$xml"; } |
        says '.gpus[0] | .samples == 2 and .util_mean == 91'
}

@test "an unescaped process name spoils only the rest of its GPU" {
    { sed 's/>python</>a \& b</; /<\/nvidia_smi_log>/d' "$LOGS/h200-q.xml" &&
        sed -n 's/00:06.0/00:07.0/; s/GPU-1111/GPU-2222/; /<gpu id/,$p' "$LOGS/h200-q.xml"; } |
        says '[.gpus[].util_mean] == [91, 91] and .skipped_lines > 0'
}

@test "XML entities are refused, not fetched, and depth has a limit" {
    echo hidden >secret
    sed "s|<!DOCTYPE.*|<!DOCTYPE nvidia_smi_log [<!ENTITY e SYSTEM \"$PWD/secret\">]>|; s/NVIDIA H200/\&e;/" \
        "$LOGS/h200-q.xml" >entity.xml
    refuses "declares entities" entity.xml
    echo '<!ENTITY e "hidden">' >nvsmi_device_v13.dtd
    sed 's/>python</>\&e;</' "$LOGS/h200-q.xml" | says 'tostring | test("hidden") | not'
    refuses "more than 32 deep" <(echo '<nvidia_smi_log>' && yes '<a>')
}

@test "dmon gives every column, in each of its layouts" {
    for change in '' 's/  */ /g' 's/^ *//; s/ *$//; s/  */, /g'; do
        sed "$change" "$LOGS/h200-dmon.txt" | sample_is 'timestamp=2026-12-25 14:49:09.000' index=0 \
            util_pct=99 memory_used_mib=1423 power_w=691 sm_clock_mhz=1485 clock_reasons=4 pcie_rx_mib_s=4
    done
    sample_is sample=4 sm_active_pct=93 sm_occupancy_pct=13 tensor_pct=90 dram_pct=15 <"$LOGS/h200-dmon-gpm.txt"
    awk '{ print "2026-03-04 10:00:0" NR, $0 }' "$LOGS/h200-dmon-gpm.txt" | says '.duration_s == 4'
    printf '#Time gpu sm\n23:59:58 0 10\n23:59:59 0 20\n00:00:00 0 90\n' | says '.duration_s == 3'
    refuses "no row that fits" <(printf '# gpu sm mem\n0 5\n')
    printf '# gpu   sm\n    0  100\n    0  1' | says '.gpus[0].util_mean == 100'
}

@test "pmon's dash is idleness only once the GPU has shown a number" {
    says "$PROCESSES"' == [[625, "python", 0, 1414]] and .gpus[0].util_mean == 96.25' "$LOGS/h200-pmon.txt"
    awk 'BEGIN { print "# gpu pid type sm fb command"
        for (t = 0; t < 60; t++) print "0 7 C", t % 6 < 3 ? 40 : "-", "900 a b\n0 8 C", t % 6 < 3 ? 50 : "-", "900 c" }' >pmon.txt
    says 'ids == ["stalls:warning"] and .gpus[0].job.busy_pct == 45 and .processes[0].command == "a b"' pmon.txt
    sed -E 's/ [45]0 / - /' pmon.txt | says '.findings == [] and .gpus[0].util_mean == null'
}

@test "dcgmi's ratios become percent, and graphics activity stands in for utilisation" {
    grep -Ev 'GPU-C?I' "$LOGS/made-dcgmi.txt" | sample_is index=0 util_pct=99 sm_active_pct=12.5 tensor_pct=1 \
        pcie_rx_mib_s=2 energy_j=1200 clock_reasons=4
    says '[.gpus[] | [.index, .samples]] == [[0, 2], [null, 2]] and .skipped_lines == 0' "$LOGS/made-dcgmi.txt"
    printf '# GPU  GPUTL  GRACT\n    1  70  0.500\n' | sample_is index=1 util_pct=70
}

@test "dcgmi's SM activity feeds the rules, alone or beside another log" {
    { echo '#Entity GRACT SMACT' && yes 'GPU 0 0.990 0.050' | head -n 60; } >dcgmi.txt
    says 'ids[0] == "small-kernels:warning" and .gpus[0].sm_active_mean == 5' dcgmi.txt
    says 'ids[0] == "small-kernels:warning" and .gpus[0].util_mean == 98' dcgmi.txt <(gpu_log 0 60 98)
    sed 's/0.050/0.950/' dcgmi.txt | says '.findings == []'
}

@test "one look shows a GPU that is slowed by heat or has lost lanes" {
    sed '/SW Thermal Slowdown/s/Not Active/Active/' "$LOGS/h200-q.txt" >hot.txt
    says 'ids == ["throttled:info"]' hot.txt
    sed 's/1440 MHz/400 MHz/' hot.txt | says 'ids == ["throttled:warning"]'
    sed '/Current/s/16x/2x/' "$LOGS/h200-q.txt" | says 'ids == ["slow-link:info"]'
}

@test "gpustat's documents may be indented, compact, repeated or cut" {
    local json=$LOGS/made-gpustat.json
    says "$FIGURES"' == [["Tesla T4", 1, 88, 9000, 66], ["Tesla T4", 1, null, 3, null]] and .gpus[0].host == "node7"
        and '"$PROCESSES"' == [[4242, "python", 0, 8990]] and .skipped_lines == 0' "$json"
    { cat "$json" && head -n 12 "$json" && sed 's/:00.25/:05.25/; s/ 88/ 44/' "$json"; } |
        says '.gpus[0].util_mean == 66 and .duration_s == 10 and .skipped_lines == 1'
    jq -c '., .' "$json" | says '.gpus[0].samples == 2'
    jq -s . "$json" "$json" | says '.gpus[0].samples == 2'
    refuses "does not parse" <(sed 's/ 88/ NaN/' "$json")
    refuses "Expected a recording" <(echo '{"gpus": [{"id": 1}]}')
}

@test "lists of GPUs give their names" {
    says '.driver_version == "580.65.06" and (.gpus[0] | .minor == 2 and .name == "Tesla T4")' "$LOGS/made-proc.txt"
    says '.gpus[0] | .index == 0 and (.uuid | startswith("GPU-1111"))' "$LOGS/h200-list.txt"
}

@test "each framework's out-of-memory message is found" {
    says 'ids == ["out-of-memory:error"] and (.findings[0].fix | test("larger than the whole GPU"))' "$LOGS/torch-oom.txt"
    while read -r line; do
        says 'ids == ["out-of-memory:error"]' <<<"$line"
    done <<'END'
[rank3]: RuntimeError: CUDA error: out of memory
jaxlib.xla_extension.XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 7406166528 bytes.
RESOURCE_EXHAUSTED: Failed to allocate request for 176.00MiB (184549376B) on device ordinal 0
OOM when allocating tensor with shape[64,512] and type float on /job:localhost/replica:0/task:0/device:GPU:0 by allocator GPU_0_bfc
cupy.cuda.memory.OutOfMemoryError: Out of memory allocating 8,000,000,000 bytes (allocated so far: 0 bytes).
RuntimeError: cuda runtime error (2) : out of memory at THCStorage.cu:58
numba.cuda.cudadrv.driver.CudaAPIError: [2] Call to cuMemAlloc results in CUDA_ERROR_OUT_OF_MEMORY
END
}

@test "PyTorch's figures choose the advice" {
    local start='RuntimeError: CUDA out of memory. Tried to allocate 1.00 GiB (GPU 0; 16.00 GiB total capacity;'
    echo "$start 2.00 GiB already allocated; 20.00 MiB free; 2.10 GiB reserved in total by PyTorch)" |
        says '.findings[0].fix | test("Something else held about 13.9 GiB")'
    echo "$start 9.00 GiB already allocated; 20.00 MiB free; 15.00 GiB reserved in total by PyTorch)" |
        says '.findings[0].fix | test("expandable_segments")'
}

@test "what only looks like a GPU's lack of memory is none" {
    { table 0 90:9000 && cat; } <<'END' | says '.findings == []'
    if "CUDA out of memory" in str(e):
RuntimeError: DefaultCPUAllocator: not enough memory: you tried to allocate 8 bytes.
slurmstepd: error: Detected 1 oom_kill event in StepId=7.batch. Some of the step tasks have been OOM Killed.
OOM when allocating tensor with shape[9] on /job:localhost/replica:0/task:0/device:CPU:0 by allocator cpu
failed to alloc 17179869184 bytes on host: CUDA_ERROR_OUT_OF_MEMORY: out of memory
Allocator (GPU_0_bfc) ran out of memory trying to allocate 2.1GiB. The caller indicates that this is not a failure
END
    says 'ids == ["out-of-memory:warning"]' <<<'failed to allocate 9.8G (10522669056 bytes) from device: CUDA_ERROR_OUT_OF_MEMORY'
}

@test "the driver's complaints are findings" {
    says 'ids == ["driver-mismatch:error"]' <<<'Failed to initialize NVML: Driver/library version mismatch'
    holds report.json '.verdict | test("no readings")'
    says 'ids == ["driver-missing:error"]' <<<"NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver."
    says 'ids == ["gpu-error:error"]' <<<'Unable to determine the device handle for GPU0000:3B:00.0: Unknown Error'
}

@test "TensorFlow's lines map /gpu:N to a GPU, and peer access is called harmless" {
    says '[.gpus[] | [.pci_bus_id, .cuda]] == [["0000:5e:00.0", 0], ["0000:3b:00.0", 2]] and .findings == []
        and any(.notes[]; test("peer access.*harmless"))' "$LOGS/made-tensorflow.txt"
    table 0 90:9000 90:9000 90:9000 | cat - "$LOGS/made-tensorflow.txt" >job.out
    says '[.gpus[].cuda] == [2, 0, null] and ids == ["order-mismatch:info"]' job.out
    "$GPUWHY" explain job.out | grep -F 'cuda:2 = /gpu:1 = nvidia-smi 0'
    echo 'Creating TensorFlow device (/gpu:1) -> (device: 1, name: Tesla T4, pci bus id: 0000:5e:00.0)' >>job.out
    says '[.gpus[].cuda] == [2, null, null]' job.out
}

@test "the limits are stated" {
    refuses "line of over 2 MiB" <(yes x | tr -d '\n')
    refuses "more than 256 GPUs" <(echo '# gpu sm' && seq -f '%g 5' 0 300 | sed p)
    refuses "JSON document of over 2 MiB" <(echo '{"gpus": [' && yes '{},')
    mapfile -t files < <(yes /dev/null | head -n 257)
    refuses "more than the 256" "${files[@]}"
}

@test "a value that dcgmi shortened with dots does not cost its row" {
    printf '#Entity GPUTL FBUSD\nID\nGPU 0 0 4\nGPU 0 90 12...\nGPU 0 90 12...\n' >dots.txt
    says '[.gpus[0] | .samples, .util_mean] == [3, 60]' dots.txt
    "$GPUWHY" explain dots.txt | grep -q 'dcgmi shortened'
}

@test "a desktop in gpustat's list holds no memory for a job" {
    jq -n '{hostname: "a", gpus: [{index: 0, "utilization.gpu": 0, "memory.used": 900, processes:
        [{pid: 5, command: "Xorg", gpu_memory_usage: 500}, {pid: 6, command: "gnome-shell"}]}]}' |
        says '.findings == [] and .processes == []'
}

@test "srun's labels hide no format, and keep the tasks' GPUs apart" {
    for file in h200-q.txt h200-q.xml h200-query.csv made-gpustat.json; do
        sed 's/^/ 3: /' "$LOGS/$file" | says '.gpus[0].power_mean_w > 60'
    done
    printf '0: # gpu sm\n1: # gpu sm\n0: 0 90\n1: 0 10\n1: 0 10\n0: 0 90\n' |
        says '[.gpus[] | .host, .util_mean] == ["task 0", 90, "task 1", 10]'
    { table 0 90:9000 | sed 's/^/0: /' && table 0 0:9000 | sed 's/^/1: /'; } |
        "$GPUWHY" explain - | grep -q 'Several tasks printed'
}

@test "messages are found in other libraries' words, but not in advice" {
    while IFS='|' read -r want line; do
        printf 'NVRM version: 550.54\n%s\n' "$line" | says "(ids | join(\",\")) == \"$want\""
    done <<'END'
out-of-memory:error|torch.OutOfMemoryError: Allocation on device
out-of-memory:error|RuntimeError: CUDA driver error: out of memory
out-of-memory:error|pycuda._driver.MemoryError: cuMemAlloc failed: out of memory
out-of-memory:error|CUDA error at a.cu:20 code=2(cudaErrorMemoryAllocation) "cudaMalloc(&a, n)"
out-of-memory:error|ResourceExhaustedError: {{function_node x/device:GPU:0}} failed to allocate memory [Op:Mul]
out-of-memory:error|localhost: Call to cuMemAlloc results in CUDA_ERROR_OUT_OF_MEMORY
out-of-memory:warning|WARNING: CUDA out of memory with batch=16. Reducing to 8 and retrying.
driver-mismatch:error|nvidia-container-cli: nvml error: driver/library version mismatch: unknown.
gpu-error:error|Unable to determine the device handle for gpu 0000:01:00.0: GPU is lost.
|INFO: if you see CUDA out of memory errors, reduce the batch size
|Tip: to avoid CUDA out of memory, use --lowvram
|    "CUDA out of memory.",
|Allocator (gpu_host_bfc) ran out of memory trying to allocate 2.1GiB
END
}

@test "PyTorch's older or cut figures blame no other process" {
    local start='CUDA out of memory. Tried to allocate 64.00 MiB'
    while IFS='|' read -r fix rest; do
        echo "$start$rest" | says ".findings[0].fix | startswith(\"$fix\")"
    done <<'END'
If memory grew| (GPU 0; 11.00 GiB total capacity; 10.00 GiB already allocated; 9.00 MiB free; 5.00 MiB cached)
If memory grew|. GPU 0 has a total capacity of 79.15 GiB of which 10.00 MiB
The program limits| (GPU 0; 40.00 GiB total capacity; 3.00 GiB already allocated; 35.00 GiB free; 3.00 GiB allowed; 3.00 GiB reserved in total by PyTorch)
This process held 29.0 GiB|. GPU 0 has a total capacity of 80.00 GiB of which 10.00 MiB is free. Including non-PyTorch memory, this process has 79.00 GiB memory in use. Of the allocated memory 50.00 GiB is allocated by PyTorch, and 0 bytes is reserved by PyTorch but unallocated.
END
}
