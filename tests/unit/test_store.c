/* The record stream and recordings. */
#include "scene.h"

#include "store/notes.h"
#include "store/recording.h"

#include <math.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    GPUS = 8,
    SEGMENT_TICKS = 600
};

typedef struct {
    gw_bytes bytes;
    gw_stat util, power; /* of GPU 0 */
} made_up;

static void add_activity(gw_readings *readings, int tick)
{
    for (gw_metric metric = GW_SM_ACTIVE_PCT; metric <= GW_DRAM_PCT; metric++)
        gw_set(readings, metric, random_between(60, 68));
    for (gw_metric metric = GW_PCIE_TX_MIB_S; metric <= GW_NVLINK_RX_MIB_S; metric++)
        gw_set(readings, metric,
               (metric < GW_NVLINK_TX_MIB_S ? 500 : 20000) * random_between(0.9, 1.1));
    if (tick % 10 == 0)
        gw_set(readings, GW_ENERGY_J, 600.0 * tick + random_between(0, 100));
}

static void add_host_side(gw_readings *readings, int tick)
{
    gw_set(readings, GW_CPU_S, 20.0 * tick + random_between(0, 2));
    for (gw_metric metric = GW_THREAD_CORES; metric <= GW_PRINTED_KIB_S; metric++)
        gw_set(readings, metric, random_between(0.5, 1));
}

/* Eight busy GPUs with noisy readings, a process on each and now and then no power reading. */
static made_up make_stream(int ticks)
{
    made_up made = {0};
    gw_stream stream = {0};
    for (int tick = 0; tick < ticks; tick++) {
        gw_row rows[2 * GPUS + 1] = {[2 * GPUS].kind = GW_ROW_JOB};
        add_host_side(&rows[2 * GPUS].readings, tick);
        for (int gpu = 0; gpu < GPUS; gpu++) {
            gw_row *device = &rows[2 * gpu], *process = device + 1;
            *device = (gw_row){.kind = GW_ROW_GPU, .subject = gpu};
            gw_set(&device->readings, GW_UTIL_PCT, round(random_between(85, 100)));
            gw_set(&device->readings, GW_MEMORY_UTIL_PCT, round(random_between(40, 50)));
            gw_set(&device->readings, GW_MEMORY_USED_MIB, 30000);
            gw_set(&device->readings, GW_TEMPERATURE_C, round(random_between(70, 72)));
            gw_set(&device->readings, GW_SM_CLOCK_MHZ, 1980 - 15 * round(random_between(0, 3)));
            gw_set(&device->readings, GW_POWER_W, round(random_between(5500, 6500)) / 10);
            add_activity(&device->readings, tick);
            if (tick % 97 == 0)
                gw_unset(&device->readings, gpu == 1 ? GW_UTIL_PCT : GW_POWER_W, GW_NO_PERMISSION);
            *process = (gw_row){.kind = GW_ROW_HOLDER, .subject = 4000000 + gpu};
            if (tick % 10 == 0)
                gw_set(&process->readings, GW_UTIL_PCT, round(random_between(85, 100)));
        }
        gw_stat_add(&made.util, rows[0].readings.value[GW_UTIL_PCT]);
        if (gw_has(&rows[0].readings, GW_POWER_W))
            gw_stat_add(&made.power, rows[0].readings.value[GW_POWER_W]);
        if (tick && tick % SEGMENT_TICKS == 0)
            gw_stream_write_restart(&stream, &made.bytes);
        gw_stream_write_tick(&stream, &made.bytes, tick + 1, false, rows, GW_COUNT(rows));
    }
    gw_stream_free(&stream);
    return made;
}

static gw_phrase record(const gw_bytes *bytes, int flush_every, bool finish)
{
    gw_phrase path = gw_phrasef("/tmp/gpuwhy-test-?#%%20-XXXXXX");
    close(mkstemp(path.text));
    gw_error error;
    gw_recorder *recorder = gw_recorder_open(path.text, &error);
    assert_non_null(recorder);
    gw_record next;
    int count = 0;
    for (size_t at = 0; at < bytes->size; at += next.size) {
        assert_int_equal(gw_record_next(bytes->data + at, bytes->size - at, &next),
                         GW_RECORD_WHOLE);
        assert_true(gw_recorder_add(recorder, bytes->data + at, &next, &error));
        if (++count % flush_every == 0)
            assert_true(gw_recorder_flush(recorder, false, &error));
    }
    assert_true(gw_recorder_flush(recorder, finish, &error));
    gw_recorder_close(recorder);
    return path;
}

static gw_timeline *read_and_remove(const char *path)
{
    gw_timeline *timeline = gw_timeline_new();
    gw_error error;
    bool read = gw_recording_read(path, timeline, &error);
    unlink(path);
    assert_true(read);
    return timeline;
}

static void readings_and_reasons_survive_packed_and_unpacked_blocks(void **state)
{
    (void)state;
    made_up made = make_stream(1500);
    gw_timeline *timeline = read_and_remove(record(&made.bytes, 50, false).text);
    assert_int_equal(timeline->gpu_count, GPUS);
    const gw_gpu *gpu = timeline->gpus[0];
    assert_memory_equal(&gpu->stats[GW_UTIL_PCT], &made.util, sizeof made.util);
    assert_memory_equal(&gpu->stats[GW_POWER_W], &made.power, sizeof made.power);
    assert_int_equal(timeline->gpus[1]->no_util, GW_NO_PERMISSION);
    assert_int_equal(gpu->stats[GW_MEMORY_TOTAL_MIB].count, 0);
    assert_int_equal(timeline->process_count, GPUS);
    gw_timeline_free(timeline);
    gw_bytes_free(&made.bytes);
}

static void a_week_of_eight_noisy_gpus_would_stay_under_100_mb(void **state)
{
    (void)state;
    const int ticks = 6 * 3600;
    made_up made = make_stream(ticks);
    gw_phrase path = record(&made.bytes, 200, true);
    struct stat status;
    assert_int_equal(stat(path.text, &status), 0);
    unlink(path.text);
    double week_mb = (double)status.st_size / ticks * 7 * 86400 / 1e6;
    print_message("a simulated week: %.0f MB\n", week_mb);
    assert_true(week_mb < 100);
    gw_bytes_free(&made.bytes);
}

static void damage_costs_one_segment(void **state)
{
    (void)state;
    made_up made = make_stream(3 * SEGMENT_TICKS);
    gw_phrase path = record(&made.bytes, 1000, true);
    sqlite3 *db;
    sqlite3_open(path.text, &db);
    assert_int_equal(
        sqlite3_exec(db, "UPDATE block SET data = x'00' WHERE segment = 1", NULL, NULL, NULL),
        SQLITE_OK);
    sqlite3_close(db);
    gw_timeline *timeline = read_and_remove(path.text);
    assert_int_equal(timeline->gpus[0]->samples, 2 * SEGMENT_TICKS);
    assert_float_equal(timeline->gpus[0]->observed_s, 2 * SEGMENT_TICKS, 1);
    assert_non_null(strstr(timeline->remarks[0], "damaged"));
    gw_timeline_free(timeline);
    gw_bytes_free(&made.bytes);
}

static void what_a_later_version_adds_is_passed_over(void **state)
{
    (void)state;
    /* One GPU row at 1 s: utilisation 50, and a value for metric 20. */
    static const uint8_t tick[] = {0, 0xD0, 0x0F, 1, 0x82, 0x80, 0x80, 0x01, 102, 7};
    static const char note[] = "{\"type\":\"from-the-future\"}";
    const gw_record records[] = {
        {99, tick, 3, 0},
        {GW_RECORD_NOTE, (const uint8_t *)note, strlen(note), 0},
        {GW_RECORD_TICK, tick, sizeof tick, 0},
    };
    gw_timeline *timeline = gw_timeline_new();
    gw_stream stream = {0};
    for (size_t i = 0; i < GW_COUNT(records); i++)
        assert_true(gw_stream_read(&stream, &records[i], timeline));
    assert_float_equal(timeline->gpus[0]->stats[GW_UTIL_PCT].max, 50, 0);
    assert_float_equal(timeline->duration_s, 1, 0);
    gw_stream_free(&stream);
    gw_timeline_free(timeline);
}

static void a_mangled_stream_still_gives_values_in_range(void **state)
{
    (void)state;
    for (int round = 0; round < 200; round++) {
        made_up made = make_stream(15);
        for (int i = 0; i < 4; i++)
            made.bytes.data[(size_t)random_between(0, (double)made.bytes.size)] =
                (uint8_t)random_between(0, 256);
        gw_timeline *timeline = gw_timeline_new();
        gw_stream stream = {0};
        gw_record next;
        for (size_t at = 0;
             gw_record_next(made.bytes.data + at, made.bytes.size - at, &next) == GW_RECORD_WHOLE;
             at += next.size)
            gw_stream_read(&stream, &next, timeline);
        for (size_t i = 0; i < timeline->gpu_count; i++)
            assert_true(timeline->gpus[i]->stats[GW_UTIL_PCT].max <= 100);
        gw_diagnosis *diagnosis = gw_diagnose(timeline);
        assert_true(strlen(diagnosis->verdict) > 0);
        free(diagnosis);
        gw_stream_free(&stream);
        gw_timeline_free(timeline);
        gw_bytes_free(&made.bytes);
    }
}

static void add_tick(gw_stream *stream, gw_bytes *out, double at_s, double util_pct, double counted)
{
    gw_row rows[] = {{.kind = GW_ROW_GPU}, {.kind = GW_ROW_JOB}, {GW_ROW_PROCESS, JOB_PID, {0}}};
    gw_set(&rows[0].readings, GW_UTIL_PCT, util_pct);
    gw_set(&rows[1].readings, GW_CPU_S, counted);
    gw_set(&rows[1].readings, GW_OOM_KILLS, 1);
    gw_set(&rows[2].readings, GW_CPU_S, counted);
    gw_set(&rows[2].readings, GW_QUEUED_S, counted);
    gw_stream_write_tick(stream, out, at_s, false, rows, GW_COUNT(rows));
}

static void a_new_sampler_fills_no_hole_and_its_counters_carry_on(void **state)
{
    (void)state;
    gw_stream stream = {0};
    gw_bytes out = {0};
    gw_stream_write_note(&out, gw_note_attached());
    gw_stream_write_note(&out, gw_note_process(&(gw_process){.pid = JOB_PID}));
    for (int at_s = 1; at_s <= 10; at_s++)
        add_tick(&stream, &out, at_s, 100, at_s);
    gw_stream_write_note(&out, gw_note_sampler_problem("the sampler ended", false));
    gw_stream_write_restart(&stream, &out);
    gw_stream_write_note(&out, gw_note_resumed());
    add_tick(&stream, &out, 16, 0, 0);
    add_tick(&stream, &out, 17, 100, 1);
    gw_timeline *timeline = read_and_remove(record(&out, 50, true).text);

    const gw_stretch *whole = &timeline->gpus[0]->device.whole;
    assert_float_equal(whole->length_s, 12, 1e-6);
    assert_float_equal(whole->busy_s, 11, 1e-6);
    assert_float_equal(timeline->job_cpu_s, 11, 1e-6);
    assert_float_equal(timeline->processes[0].cpu_s, 11, 1e-6);
    assert_float_equal(timeline->processes[0].queued_s, 11, 1e-6);
    assert_int_equal(timeline->host_side.oom_kills, 2);
    assert_string_equal(timeline->sampler_problem, "");
    assert_string_equal(timeline->remarks[0],
                        "Nothing is known of 6.0s: the sampler ended, and was started again.");
    gw_timeline_free(timeline);
    gw_stream_free(&stream);
    gw_bytes_free(&out);
}

static void a_storm_of_processes_keeps_those_on_gpus(void **state)
{
    (void)state;
    gw_timeline *timeline = gw_timeline_new();
    gw_timeline_gpu(timeline, 0);
    for (int pid = 1; pid < 3 * GW_MAX_PROCESSES; pid++) {
        gw_timeline_process(timeline, pid, 0);
        if (pid == 50)
            gw_timeline_add_sample(timeline, &(gw_sample){.at_s = 1,
                                                          .readings = &(gw_readings){0},
                                                          .holders = &(gw_holder){.pid = pid},
                                                          .holder_count = 1});
    }
    assert_int_equal(timeline->process_count, GW_MAX_PROCESSES);
    assert_non_null(gw_timeline_find_process(timeline, 50));
    assert_true(timeline->processes_dropped);
    gw_timeline_free(timeline);
}

static void a_shrinking_series_keeps_extremes_and_mean(void **state)
{
    (void)state;
    static gw_series series;
    gw_stat all = {0};
    for (int i = 0; i < 100000; i++) {
        double value = i == 777 ? 0 : round(random_between(50, 100));
        gw_series_add(&series, i * 3.0, value);
        gw_stat_add(&all, value);
    }
    gw_stat kept = gw_series_between(&series, 0, 1e9);
    assert_memory_equal(&kept, &all, sizeof all);
    assert_true(gw_series_between(&series, 10000, 1e9).min >= 50);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(readings_and_reasons_survive_packed_and_unpacked_blocks),
        cmocka_unit_test(a_week_of_eight_noisy_gpus_would_stay_under_100_mb),
        cmocka_unit_test(damage_costs_one_segment),
        cmocka_unit_test(what_a_later_version_adds_is_passed_over),
        cmocka_unit_test(a_mangled_stream_still_gives_values_in_range),
        cmocka_unit_test(a_new_sampler_fills_no_hole_and_its_counters_carry_on),
        cmocka_unit_test(a_storm_of_processes_keeps_those_on_gpus),
        cmocka_unit_test(a_shrinking_series_keeps_extremes_and_mean),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
