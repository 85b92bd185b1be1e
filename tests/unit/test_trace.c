/* The sweep, kernels' names, the sorter, and what gpuwhy makes of the job's messages. */
#include "import/trace/sorter.h"
#include "sampler/tracing_ledger.h"
#include "store/stream.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static const int64_t US = 1000, MS = 1000000;

static void add(gw_sweep *sweep, gw_event_kind kind, int64_t start_us, int64_t end_us,
                uint64_t size)
{
    gw_sweep_add(sweep, &(gw_trace_event){.kind = (uint8_t)kind,
                                          .start_ns = start_us * US,
                                          .end_ns = end_us * US,
                                          .size = size});
}

static void only_copies_that_no_kernel_hides_are_exposed(void **state)
{
    (void)state;
    gw_sweep sweep = {0};
    add(&sweep, GW_EVENT_COPY, 100, 300, 1 << 20);
    add(&sweep, GW_EVENT_KERNEL, 200, 500, 1);
    add(&sweep, GW_EVENT_KERNEL, 250, 400, 1);
    add(&sweep, GW_EVENT_MEMSET, 450, 520, 8);
    assert_int_equal(sweep.sums.layer_ns[GW_KERNELS_RAN], 300 * US);
    assert_int_equal(sweep.sums.layer_ns[GW_DEVICE_WORKED], 320 * US);
    assert_int_equal(sweep.sums.layer_ns[GW_DATA_MOVED], 420 * US);
    assert_int_equal(sweep.sums.gaps[0].count + sweep.sums.gaps[1].count, 0);
}

static void a_late_event_is_counted_and_covers_nothing_twice(void **state)
{
    (void)state;
    gw_sweep sweep = {0};
    add(&sweep, GW_EVENT_KERNEL, 1000, 2000, 1);
    add(&sweep, GW_EVENT_KERNEL, 900, 2100, 1);
    assert_int_equal(sweep.sums.kernels, 2);
    assert_int_equal(sweep.sums.layer_ns[GW_KERNELS_RAN], 1100 * US);
}

static void a_gap_is_a_waits_only_if_that_emptied_the_queue(void **state)
{
    (void)state;
    gw_sweep sweep = {0};
    add(&sweep, GW_EVENT_KERNEL, 100, 105, 1);
    add(&sweep, GW_EVENT_WAIT, 107, 107, 5 * US);
    add(&sweep, GW_EVENT_KERNEL, 115, 118, 1);
    add(&sweep, GW_EVENT_KERNEL, 125, 128, 1);
    add(&sweep, GW_EVENT_GRAPH_KERNEL, 130, 133, 1);
    assert_int_equal(sweep.sums.sync_gaps.ns, 10 * US);
    assert_int_equal(sweep.sums.launch_gaps.ns, 7 * US);
}

static void a_wait_costs_no_more_than_the_host_could_have_run_ahead(void **state)
{
    (void)state;
    gw_sweep sweep = {0};
    add(&sweep, GW_EVENT_KERNEL, 1000, 4000, 1);
    add(&sweep, GW_EVENT_WAIT, 4001, 4001, 3 * MS);
    add(&sweep, GW_EVENT_KERNEL, 24000, 27000, 1);
    assert_int_equal(sweep.sums.sync_gaps.ns, 3 * MS);
    assert_false(gw_is_host_wait(1, 2 * US));
    assert_false(gw_is_host_wait(2, 2 * MS));
}

static void names_keep_what_a_kernel_does(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"saxpy(int, float, float *, float *)", "saxpy"},
        {"_Z5saxpyifPfS_", "saxpy"},
        {"_ZN2at6native4fillILi4ENS0_11FillFunc", "fill"},
        {"_Z99999999999999999999999x", "x"},
        {"void at::native::(anonymous namespace)::max_pool<float, 2>(int)", "max_pool"},
        {"void at::native::reduce_kernel<512, at::native::ReduceOp<float, "
         "at::native::MeanOps<float>, 4> >(int)",
         "reduce_kernel<MeanOps>"},
        {"void at::native::elementwise_kernel<4, at::native::BinaryFunctor<float, "
         "at::native::MulFunctor<float> > >(int)",
         "elementwise_kernel<MulFunctor>"},
        {"void cutlass::Kernel2<cutlass_80_tensorop_s1688gemm>(Params)",
         "cutlass_80_tensorop_s1688gemm"},
        {"fusion.12 [copy]", "fusion.12 [copy]"},
    };
    for (size_t i = 0; i < GW_COUNT(cases); i++)
        assert_string_equal(gw_readable_kernel(cases[i][0]).text, cases[i][1]);
}

static void names_tell_tensor_cores_from_fp32(void **state)
{
    (void)state;
    static const struct {
        const char *name;
        gw_kernel_class class;
    } cases[] = {
        {"volta_sgemm_128x64_nt", GW_FP32_MATMUL},
        {"cutlass_80_simt_sgemm_256x128_8x4_nn_align1", GW_FP32_MATMUL},
        {"sm80_xmma_gemm_f32f32_f32f32_f32_nn_n_tilesize128x128x8_stage3_ffma", GW_FP32_MATMUL},
        {"sm90_xmma_fprop_implicit_gemm_f32f32_tf32f32_f32_nhwckrsc", GW_TENSOR_KERNEL},
        {"volta_fp16_s884gemm_fp16_128x128_ldg8_f2f_nn", GW_TENSOR_KERNEL},
        {"nvjet_tst_256x128_64x4_1x2_h_bz_coopA_NNT", GW_TENSOR_KERNEL},
        {"cutlass_80_simt_dgemm_64x64", GW_OTHER_KERNEL},
        {"ncclDevKernel_AllReduce_Sum_f32_RING_LL", GW_COLLECTIVE},
        {"my_own_kernel", GW_OTHER_KERNEL},
    };
    for (size_t i = 0; i < GW_COUNT(cases); i++)
        assert_int_equal(gw_kernel_class_of(cases[i].name), cases[i].class);
}

static void endless_names_take_bounded_memory(void **state)
{
    (void)state;
    gw_kernels kernels = {0};
    for (uint64_t i = 0; i < GW_MAX_KERNEL_NAMES + 100; i++)
        gw_kernels_add(&kernels, gw_phrasef("k%d", (int)i).text,
                       &(gw_kernel_totals){.count = 1, .ns = i});
    const gw_kernel *top[2];
    assert_int_equal(gw_kernels_top(&kernels, top, 2), 2);
    assert_string_equal(top[1]->name, "k4094");
    assert_int_equal(kernels.unnamed.count, 100);
    gw_kernels_free(&kernels);
}

static void more_events_than_fit_in_memory_come_out_in_order(void **state)
{
    (void)state;
    const int64_t count = (1 << 21) + 7;
    gw_sorter sorter = {0};
    for (int64_t i = 0; i < count; i++)
        gw_sorter_add(&sorter, &(gw_trace_event){.start_ns = i * 1000003 % count});
    gw_sorter_sort(&sorter);
    assert_int_equal(sorter.run_count, 2);
    int64_t next = 0;
    for (gw_trace_event event; gw_sorter_next(&sorter, &event) && event.start_ns == next;)
        next++;
    assert_int_equal(next, count);
    gw_sorter_free(&sorter);
}

static gw_wire_message message;

static void send_busy(gw_ledger *ledger, int pid, int64_t from_ms, int64_t to_ms, gw_bytes *notes)
{
    message = (gw_wire_message){.version = GW_WIRE_VERSION, .kind = GW_WIRE_SUMS};
    int64_t busy_ns = (to_ms - from_ms) * MS;
    message.work.from_ns = from_ms * MS;
    message.work.to_ns = to_ms * MS;
    message.work.sums.kernels = 1;
    message.work.sums.layer_ns[GW_KERNELS_RAN] = (uint64_t)busy_ns;
    message.work.spells[0] = (gw_spell){from_ms * MS, to_ms * MS, busy_ns};
    gw_ledger_add(ledger, pid, &message, offsetof(gw_wire_message, work.spells[1]), notes);
}

static gw_timeline *replay(gw_ledger *ledger, gw_bytes *notes)
{
    gw_ledger_close(ledger, notes);
    gw_timeline *timeline = gw_timeline_new();
    gw_stream stream = {0};
    gw_record record;
    for (size_t at = 0; at < notes->size; at += record.size) {
        assert_int_equal(gw_record_next(notes->data + at, notes->size - at, &record),
                         GW_RECORD_WHOLE);
        assert_true(gw_stream_read(&stream, &record, timeline));
    }
    gw_stream_free(&stream);
    gw_bytes_free(notes);
    return timeline;
}

static void two_processes_kernels_are_merged_where_they_overlap(void **state)
{
    (void)state;
    gw_ledger ledger = {0};
    gw_bytes notes = {0};
    send_busy(&ledger, 1, 100, 400, &notes);
    send_busy(&ledger, 2, 300, 600, &notes);
    send_busy(&ledger, 1, 700, 800, &notes);
    gw_timeline *timeline = replay(&ledger, &notes);
    assert_int_equal(timeline->traces.gpus[0].sums.layer_ns[GW_KERNELS_RAN], 600 * MS);
    assert_int_equal(timeline->traces.gpus[0].processes[0].kernels, 2);
    gw_timeline_free(timeline);
}

static void broken_messages_count_for_nothing(void **state)
{
    (void)state;
    gw_ledger ledger = {0};
    gw_bytes notes = {0};
    send_busy(&ledger, 1, 100, 400, &notes);
    for (size_t size = 0; size < offsetof(gw_wire_message, work.spells); size++)
        gw_ledger_add(&ledger, 1, &message, size, &notes);
    memset(message.text, 'x', sizeof message.text);
    for (message.kind = 0; message.kind < 9; message.kind++)
        gw_ledger_add(&ledger, 1, &message, sizeof message, &notes);
    gw_timeline *timeline = replay(&ledger, &notes);
    assert_int_equal(timeline->traces.gpus[0].sums.kernels, 1);
    assert_int_equal(timeline->traces.gpus[0].kernels.count, 0);
    gw_timeline_free(timeline);
}

static void a_week_takes_few_notes_and_loses_nothing(void **state)
{
    (void)state;
    const int64_t week_s = 7 * 86400, every_s = 10;
    gw_ledger ledger = {0};
    gw_bytes notes = {0};
    size_t rounds = 0;
    for (int64_t at_s = 0; at_s < week_s; at_s += every_s) {
        size_t before = notes.size;
        send_busy(&ledger, 1, at_s * 1000, at_s * 1000 + 2, &notes);
        gw_ledger_write_due(&ledger, (double)at_s, &notes);
        rounds += notes.size > before;
    }
    assert_in_range(rounds, 300, 700);
    gw_timeline *timeline = replay(&ledger, &notes);
    assert_int_equal(timeline->traces.gpus[0].sums.kernels, week_s / every_s);
    gw_timeline_free(timeline);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_copies_that_no_kernel_hides_are_exposed),
        cmocka_unit_test(a_late_event_is_counted_and_covers_nothing_twice),
        cmocka_unit_test(a_gap_is_a_waits_only_if_that_emptied_the_queue),
        cmocka_unit_test(a_wait_costs_no_more_than_the_host_could_have_run_ahead),
        cmocka_unit_test(names_keep_what_a_kernel_does),
        cmocka_unit_test(names_tell_tensor_cores_from_fp32),
        cmocka_unit_test(endless_names_take_bounded_memory),
        cmocka_unit_test(more_events_than_fit_in_memory_come_out_in_order),
        cmocka_unit_test(two_processes_kernels_are_merged_where_they_overlap),
        cmocka_unit_test(broken_messages_count_for_nothing),
        cmocka_unit_test(a_week_takes_few_notes_and_loses_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
