#!/usr/bin/env bats
# `gpuwhy run --trace`, on the simulated driver and the simulated CUPTI.
# shellcheck disable=SC2016,SC2154
load common

JOB=(python3 -S "$BATS_TEST_DIRNAME/trace_job.py")
CUPTI=$BUILD/sim/libcupti.so.11

setup() {
    [ -f "$BUILD/libgpuwhy-trace.so" ] || skip "built without CUPTI's headers"
    unset CUDA_INJECTION64_PATH VIRTUAL_ENV CONDA_PREFIX CUDA_HOME CUDA_PATH
    export GPUWHY_CUPTI=$CUPTI # this Python may have a real one among its packages
    cd "$BATS_TEST_TMPDIR" || return
}

# traced STEP...: runs the job on a node of four GPUs, and leaves its report in out.json.
traced() {
    "$WITH_NODE" a100x4 "$GPUWHY" run --trace -f -o out.gpuwhy --json=out.json -- "${JOB[@]}" "$@"
}

noted() {
    holds out.json "any(.notes[]; contains(\"$1\"))"
}

@test "kernels and copies are counted exactly, on the right GPU, and replay the same" {
    CUDA_VISIBLE_DEVICES=3,2 run -0 --separate-stderr traced device=1 copy launch=1000 say=done
    [ "$output" = "done" ]
    [[ $stderr == *"100% elementwise_kernel"* ]]
    holds out.json '[.gpus[].kernels] == [0, 0, 1000, 0] and .notes == []'
    holds out.json '.gpus[2] | (.kernel_busy_s - 0.1 | fabs) < 0.001 and (.trace
        | .sm_fill_estimate_pct == 25 and .processes[0].cuda == 1 and .waits.count >= 1
        and (.copies | map([.direction, .memory, .bytes]))
            == [["to_device", "pageable", 1048576], ["to_host", "pinned", 1048576]])'
    replays_are_the_same
}

@test "without --trace, kernels are unknown and the job's environment is untouched" {
    on_a100 --json=out.json -- sh -c 'test -z "$CUDA_INJECTION64_PATH$GPUWHY_TRACE_SOCKET"'
    holds out.json '.gpus[0] | .kernels == null and .kernel_busy_s == null and .trace == null'
}

@test "a killed job keeps its data, even on a GPU whose queue never emptied" {
    run -137 traced device=0 queue=1000,6000 sleep=2.5 kill
    holds out.json '.gpus[0].kernels | . > 0 and . < 1000'
    noted "lacks the last second"
}

@test "a kernel that is still running at exit is counted, but not timed" {
    traced sleep=0.3 device=0 launch=10 queue=1,60000000
    holds out.json '.gpus[0] | .kernels == 11 and .kernel_busy_s < 0.01 and .trace.window_s < 0.3'
}

@test "fork, exec and closing every descriptor neither hang nor count anything twice" {
    run -0 timeout 20 "$WITH_NODE" a100 "$GPUWHY" run --trace --json=out.json -- \
        "${JOB[@]}" device=0 exec=device=0,launch=100,fork,close,launch=20
    holds out.json '.gpus[0].kernels == 120'
    noted "1 of 2 traced processes"
}

@test "ranks are kept apart, and two on one GPU are not busy for longer than the clock ran" {
    "$WITH_NODE" a100x4 "$GPUWHY" run --trace --json=out.json -- sh -c '
        "$@" device=0 launch=100,10000 & "$@" device=0 launch=100,10000 &
        CUDA_VISIBLE_DEVICES=3 "$@" device=0 launch=7 & wait' sh "${JOB[@]}"
    holds out.json '[.gpus[] | [.trace.processes[]?.kernels]] == [[100, 100], [], [], [7]]'
    holds out.json '.gpus[0] | .kernel_busy_s > 0.99 and .trace.busy_pct <= 100
        and .kernel_busy_s <= .trace.kernel_sum_s
        and .kernel_busy_s + ([.trace.gaps[].s] | add) <= .trace.window_s + 0.001'
}

@test "it steps aside if the variable is taken" {
    CUDA_INJECTION64_PATH=/their/tool.so on_a100 --trace --json=out.json -- \
        sh -c 'test "$CUDA_INJECTION64_PATH" = /their/tool.so'
    noted "already set, to /their/tool.so"
    holds out.json '.gpus[0].kernels == null'
}

@test "it steps aside for a profiler that holds CUPTI, and for one that comes later" {
    traced subscribe device=0 launch=10
    noted "another profiler holds CUPTI"
    holds out.json '.gpus[0].kernels == null'
    traced device=0 launch=10 sleep=0.6 subscribe sleep=1.5 launch=10
    noted "another profiler took over"
    holds out.json '[.gpus[].kernels] == [10, null, null, null]'
}

@test "a profiler that does not subscribe loses no kernel to us, and we none to it" {
    run -0 --separate-stderr traced import-profiler device=0 launch=10 start-profiler launch=20 \
        stop-profiler launch=5
    [ "$output" = 20 ]
    noted "another profiler took over"
    holds out.json '[.gpus[].kernels] == [10, null, null, null] and (.notes | length) == 1'
}

@test "one that is loaded after CUDA has started is noticed by its clock" {
    traced device=0 start-profiler launch=20 stop-profiler
    noted "another profiler took over"
    holds out.json '.gpus[0].kernels == null'
}

@test "without a libcupti, or without its own library, the job runs and the report says why" {
    GPUWHY_CUPTI=/no/libcupti.so traced device=0 launch=10
    noted "libcupti cannot be loaded"
    cp "$GPUWHY" alone
    "$WITH_NODE" a100 ./alone run --trace --json=out.json -- "${JOB[@]}" device=0 launch=10
    noted "make trace"
    on_a100 --trace --json=out.json -- true
    noted "Nothing was traced"
}

@test "it takes the job's own libcupti, and else finds pip's, conda's or the toolkit's" {
    mkdir own driver
    cp "$CUPTI" own/libcupti-0123abcd.so.12
    traced "load=$PWD/own/libcupti-0123abcd.so.12" device=0 launch=1
    holds out.json '.gpus[0].trace.cupti | endswith("own/libcupti-0123abcd.so.12")'

    unset GPUWHY_CUPTI
    ln -s "$BUILD/sim/libcuda.so.1" driver/
    for pair in VIRTUAL_ENV:lib/python3.12/site-packages/nvidia/cuda_cupti/lib CONDA_PREFIX:lib \
        CUDA_HOME:extras/CUPTI/lib64; do
        root=$PWD/${pair%:*}
        mkdir -p "$root/${pair#*:}"
        cp "$CUPTI" "$root/${pair#*:}"
        on_a100 --trace --json=out.json -- env "${pair%:*}=$root" LD_LIBRARY_PATH="$PWD/driver" \
            "$WORKLOAD" launch-bound --seconds 0.01
        holds out.json ".gpus[0].trace.cupti == \"$root/${pair#*:}/libcupti.so.11\""
    done

    # A Python's own comes before the library path, whose copy may be too old for `import torch`.
    VIRTUAL_ENV=$PWD/VIRTUAL_ENV traced device=0 launch=1
    holds out.json '.gpus[0].trace.cupti | contains("site-packages")'
}

@test "a job goes on while gpuwhy is stopped, and loses nothing" {
    traced device=0 signal-parent=SIGSTOP launch=3000,500 signal-parent=SIGCONT launch=1
    holds out.json '.gpus[0].kernels == 3001'
}

# On a crowded machine their verdict is rightly too-few-cores, so that is left to `make accuracy`.
@test "the workloads' gaps are put down to launches, waits and copies" {
    for cause in launch sync transfer; do
        on_a100 --trace --json=$cause.json -- "$WORKLOAD" $cause-bound --seconds 0.3
    done
    holds launch.json '.gpus[0] | .trace.launch_gaps.count > .kernels / 2
        and .trace.sync_gaps.count < .kernels / 100'
    holds sync.json '.gpus[0] | .trace.sync_gaps.count > .kernels / 2
        and .trace.launch_gaps.count < .kernels / 100'
    holds transfer.json '.gpus[0] | .trace.copies[0].memory == "pageable"
        and .trace.copies[0].s > .kernel_busy_s'
}
