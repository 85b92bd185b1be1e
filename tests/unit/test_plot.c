/* The lines that a page draws, and the page's size. */
#include "scene.h"

#include "html/html.h"
#include "model/plots.h"
#include "report/report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double WEEK_S = 7 * 86400;

static gw_timeline *plotted(double interval_s)
{
    gw_timeline *timeline = gw_timeline_new();
    assert_true(gw_timeline_plot(timeline));
    timeline->source = GW_SOURCE_GPU_LOG;
    timeline->interval_s = interval_s;
    return timeline;
}

static void add(gw_timeline *timeline, size_t gpu, double at_s, const gw_readings *readings)
{
    gw_timeline_gpu(timeline, gpu)->names.index = (gw_smi_index){true, (int)gpu};
    gw_timeline_add_sample(timeline, &(gw_sample){.gpu = gpu, .at_s = at_s, .readings = readings});
}

static void add_util(gw_timeline *timeline, size_t gpu, double at_s, double util_pct)
{
    gw_readings readings = {0};
    gw_set(&readings, GW_UTIL_PCT, util_pct);
    gw_set(&readings, GW_MEMORY_USED_MIB, 30000);
    add(timeline, gpu, at_s, &readings);
}

static const gw_plot_point *point_at(const gw_timeline *timeline, gw_metric metric, double at_s)
{
    const gw_plot_line *line = &timeline->gpus[0]->plot->lines[metric];
    for (size_t i = 0; i < line->count; i++)
        if (at_s >= line->points[i].from_s && at_s < line->points[i].to_s)
            return &line->points[i];
    return NULL;
}

/* Frees the timeline. The caller frees the page. */
static char *page_of(gw_timeline *timeline)
{
    char *page = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&page, &size);
    gw_diagnosis *diagnosis = gw_diagnose(timeline);
    json_t *report = gw_report_json(diagnosis, NULL);
    assert_true(gw_html_report(diagnosis, NULL, report, out));
    fclose(out);
    json_decref(report);
    free(diagnosis);
    gw_timeline_free(timeline);
    return page;
}

static void nothing_is_kept_unless_asked_for(void **state)
{
    (void)state;
    gw_timeline *timeline = gw_timeline_new();
    add_util(timeline, 0, 1, 50);
    assert_null(timeline->gpus[0]->plot);
    gw_timeline_free(timeline);
}

static void merging_keeps_the_mean_and_a_one_second_stall_in_a_week(void **state)
{
    (void)state;
    gw_timeline *timeline = plotted(1);
    double stall_s = floor(random_between(1, WEEK_S)), sum = 0, drawn = 0;
    for (int at_s = 1; at_s <= WEEK_S; at_s++) {
        double util_pct = at_s == stall_s ? 0 : random_between(60, 100);
        sum += util_pct;
        add_util(timeline, 0, at_s, util_pct);
    }
    const gw_plot_line *line = &timeline->gpus[0]->plot->lines[GW_UTIL_PCT];
    const gw_plot_point *stall = point_at(timeline, GW_UTIL_PCT, stall_s - 0.5);
    assert_in_range(line->count, GW_PLOT_POINTS / 2, GW_PLOT_POINTS);
    for (const gw_plot_point *point = line->points; point < line->points + line->count; point++) {
        assert_true(point == stall ? point->min == 0 : point->min >= 60);
        assert_true(point == line->points || point->from_s == point[-1].to_s);
        drawn += (double)point->mean * point->known_s;
    }
    assert_float_equal(drawn / sum, 1, 1e-4);
    gw_timeline_free(timeline);
}

static void failed_readings_and_silences_are_holes_but_rare_readings_hold(void **state)
{
    (void)state;
    gw_timeline *timeline = plotted(1);
    for (int at_s = 1; at_s <= 100; at_s += at_s == 50 ? 12 : 1) {
        gw_readings readings = {0};
        gw_set(&readings, GW_MEMORY_USED_MIB, at_s == 20 ? -1 : 500);
        if (at_s % 5 == 0)
            gw_set(&readings, GW_POWER_W, 300);
        add(timeline, 0, at_s, &readings);
    }
    assert_non_null(point_at(timeline, GW_MEMORY_USED_MIB, 18.5));
    assert_null(point_at(timeline, GW_MEMORY_USED_MIB, 19.5));
    assert_null(point_at(timeline, GW_MEMORY_USED_MIB, 55));
    assert_non_null(point_at(timeline, GW_POWER_W, 31));
    assert_null(point_at(timeline, GW_POWER_W, 55));
    assert_null(point_at(timeline, GW_UTIL_PCT, 31));
    gw_timeline_free(timeline);
}

/* Noise over the whole range of every line is what takes most bytes. */
static void a_week_of_noise_on_sixteen_gpus_stays_under_two_megabytes(void **state)
{
    (void)state;
    gw_timeline *timeline = plotted(140);
    for (int at_s = 140; at_s <= WEEK_S; at_s += 140) {
        gw_readings readings = {0};
        for (size_t gpu = 0; gpu < 16; gpu++) {
            for (gw_metric metric = 0; metric < GW_METRIC_COUNT; metric++)
                gw_set(&readings, metric, random_between(0, fmin(gw_metrics[metric].max, 1e5)));
            add(timeline, gpu, at_s, &readings);
        }
        gw_host_add(&timeline->host_side, at_s, &readings);
    }
    char *page = page_of(timeline);
    assert_in_range(strlen(page), 500000, 2000000);
    assert_non_null(strstr(page, "Utilisation over time: GPU 15"));
    free(page);
}

static void among_many_gpus_the_one_in_a_finding_keeps_its_row(void **state)
{
    (void)state;
    gw_timeline *timeline = plotted(1);
    for (int at_s = 1; at_s <= 120; at_s++)
        for (size_t gpu = 0; gpu < 200; gpu++)
            add_util(timeline, gpu, at_s, gpu == 137 ? 0 : 95);
    char *page = page_of(timeline);
    assert_non_null(strstr(page, "Utilisation over time: GPU 137\""));
    assert_non_null(strstr(page, "Utilisation over time: 197 other GPUs"));
    assert_non_null(strstr(page, "<code>nvidia-smi 199</code>"));
    free(page);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_is_kept_unless_asked_for),
        cmocka_unit_test(merging_keeps_the_mean_and_a_one_second_stall_in_a_week),
        cmocka_unit_test(failed_readings_and_silences_are_holes_but_rare_readings_hold),
        cmocka_unit_test(a_week_of_noise_on_sixteen_gpus_stays_under_two_megabytes),
        cmocka_unit_test(among_many_gpus_the_one_in_a_finding_keeps_its_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
