/* Merging the recordings of a job's tasks. */
#include "scene.h"

#include "../merge/made_job.h"
#include "merge/merge.h"
#include "model/plots.h"
#include "report/report.h"
#include "store/stream.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_FILES = GW_MAX_TEAM_GPUS + 1
};

/* What became of the recordings. A rank counts from 1 here, so that 0 is none. */
typedef struct {
    made_job job;
    int missing, unreadable, cut, copied;
    double cut_s;
    const made_job *last_is_of;
    bool shuffled, plots;
} files;

static gw_timeline *timeline;
static gw_diagnosis *diagnosis;
static json_t *report;
static gw_error error;

static bool read_made(void *context, const char *path, gw_timeline *own, gw_error *problem)
{
    const files *given = context;
    int rank = (int)strtol(path + strlen("job-"), NULL, 10);
    if (rank + 1 == given->unreadable)
        return gw_fail(problem, "%s is empty", path);
    bool is_other = given->last_is_of && rank == given->job.tasks - 1;
    gw_bytes bytes = made_stream(is_other ? given->last_is_of : &given->job, rank,
                                 rank + 1 == given->cut ? given->cut_s : 0);
    gw_stream stream = {0};
    gw_record record;
    for (size_t at = 0; at < bytes.size; at += record.size) {
        assert_int_equal(gw_record_next(bytes.data + at, bytes.size - at, &record),
                         GW_RECORD_WHOLE);
        assert_true(gw_stream_read(&stream, &record, own));
    }
    gw_stream_free(&stream);
    gw_bytes_free(&bytes);
    return true;
}

static int forget(void **state)
{
    (void)state;
    json_decref(report);
    free(diagnosis);
    gw_timeline_free(timeline);
    report = NULL, diagnosis = NULL, timeline = NULL;
    return 0;
}

static bool merge(files given)
{
    static char names[MOST_FILES][24];
    static const char *paths[MOST_FILES];
    size_t count = 0;
    for (int rank = 0; rank < given.job.tasks + (given.copied > 0); rank++) {
        snprintf(names[count], sizeof names[0], rank < given.job.tasks ? "job-%d" : "job-%d.copy",
                 rank < given.job.tasks ? rank : given.copied - 1);
        paths[count] = names[count];
        count += rank + 1 != given.missing;
    }
    for (size_t i = count; given.shuffled && i > 1; i--) {
        size_t other = (size_t)random_between(0, (double)i);
        const char *path = paths[other];
        paths[other] = paths[i - 1];
        paths[i - 1] = path;
    }
    forget(NULL);
    timeline = gw_timeline_new();
    assert_true(!given.plots || gw_timeline_plot(timeline));
    if (!gw_merge(paths, count, read_made, &given, timeline, &error))
        return false;
    diagnosis = gw_diagnose(timeline);
    report = gw_report_json(diagnosis, NULL);
    double booked_s = 0;
    for (size_t i = 0; i < diagnosis->account_count; i++)
        booked_s += diagnosis->account[i].gpu_s;
    assert_true(fabs(booked_s - diagnosis->allotted_gpu_s) < 1e-6);
    return true;
}

static const char *findings_in(files given)
{
    assert_true(merge(given));
    return findings_of(diagnosis);
}

static made_job healthy(int nodes, int per_node, made_sight sight)
{
    return (made_job){nodes * per_node, per_node, per_node, .seconds = 30, .sight = sight};
}

static made_job with_slow(made_job job, int first, int count)
{
    job.first_slow = first;
    job.slow_count = count;
    return job;
}

static void assert_json(const json_t *value, const char *expected)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
    assert_string_equal(text, expected);
    free(text);
}

static const json_t *first_finding(const char *key)
{
    return json_object_get(json_array_get(json_object_get(report, "findings"), 0), key);
}

static bool has_note(const char *words)
{
    for (size_t i = 0; i < timeline->remark_count; i++)
        if (strstr(timeline->remarks[i], words))
            return true;
    return false;
}

static void a_gpu_that_all_tasks_see_is_one_and_siblings_are_no_strangers(void **state)
{
    (void)state;
    made_job job = healthy(2, 4, SEES_WHOLE_NODE);
    job.unscheduled = job.unranked = true;
    assert_string_equal(findings_in((files){.job = job}), "");
    assert_int_equal(timeline->team.count, 8);
    job.unranked = false;
    assert_string_equal(findings_in((files){.job = job}), "");
    assert_int_equal(timeline->gpu_count, 8);
    assert_int_equal(timeline->process_count, 8);
    assert_true(diagnosis->allotted_gpu_s == 8 * 30);
    const json_t *process = json_array_get(json_object_get(report, "processes"), 6);
    const json_t *use = json_array_get(json_object_get(process, "gpus"), 0);
    assert_json(json_object_get(process, "host"), "\"node1\"");
    assert_json(json_object_get(process, "rank"), "6");
    assert_json(json_object_get(use, "gpu"), "6");
    assert_json(json_object_get(use, "cuda"), "2");
}

static void the_straggler_is_named_with_its_own_host_figures(void **state)
{
    (void)state;
    made_job job = with_slow(healthy(2, 4, SEES_WHOLE_NODE), 6, 1);
    assert_string_equal(findings_in((files){.job = job}), "straggler:warning");
    assert_string_equal(diagnosis->findings->summary,
                        "the other ranks wait for rank 6, which has GPU 2 on node1 (PID 1002)");
    assert_string_equal(diagnosis->findings->evidence[1],
                        "While it rested, its task had loaders that could not keep up: 1.98 cores "
                        "for loading, where the other had 0.40.");
    assert_true(fabs(diagnosis->findings->speedup_max - 2) < 0.1);
}

static void under_device_cgroups_a_gpu_goes_by_its_device_file(void **state)
{
    (void)state;
    assert_true(merge((files){.job = with_slow(healthy(2, 4, SEES_OWN_GPU), 6, 1)}));
    assert_non_null(strstr(diagnosis->findings->summary, "GPU /dev/nvidia2 on node1"));
}

static void a_slow_node_is_one_finding(void **state)
{
    (void)state;
    made_job job = with_slow(healthy(2, 8, SEES_OWN_GPU), 8, 8);
    assert_string_equal(findings_in((files){.job = job}), "straggler:warning");
    assert_string_equal(diagnosis->findings->summary,
                        "the other ranks wait for ranks 8-15, with 8 GPUs on node1");
}

static bool has_straggler(made_job job)
{
    return strstr(findings_in((files){.job = job}), "straggler");
}

static void a_rank_that_spins_for_all_the_others_is_not_blamed(void **state)
{
    (void)state;
    made_job job = with_slow(healthy(2, 2, SEES_OWN_GPU), 0, 3);
    job.sleeps = true;
    assert_false(has_straggler(job));
}

static void ranks_that_wait_on_the_host_have_a_straggler_too(void **state)
{
    (void)state;
    for (made_barrier barrier = PEERS_REST; barrier <= PEERS_REST_FOR_GPU; barrier++) {
        made_job job = with_slow(healthy(2, 2, SEES_OWN_GPU), 2, 1);
        job.barrier = barrier;
        assert_string_equal(findings_in((files){.job = job}), "straggler:warning");
        assert_json(first_finding("ranks"), "[2]");
        assert_true(fabs(diagnosis->findings->speedup_max - 2) < 0.1);
        assert_true(fabs(diagnosis->findings->lost_gpu_s - (barrier == PEERS_REST ? 60 : 45)) < 3);
        assert_non_null(strstr(diagnosis->findings->fix,
                               barrier == PEERS_REST ? "more loaders" : "Give every rank"));
        job.slow_count = 2;
        assert_true(merge((files){.job = job}));
        assert_string_equal(diagnosis->findings->headline, "One node holds up the others.");
        job.slow_count = 0;
        assert_false(has_straggler(job));
        job = with_slow(job, 0, 3);
        assert_false(has_straggler(job));
    }
}

static void resting_tasks_need_a_sign_that_they_are_in_lock_step(void **state)
{
    (void)state;
    made_job job = with_slow(healthy(2, 2, SEES_OWN_GPU), 1, 1);
    job.barrier = PEERS_REST_FOR_GPU;
    job.own_commands = true;
    assert_false(has_straggler(job));
    job.peers_block_s = 0.6;
    assert_false(has_straggler(job));
    job.peers_block_s = job.seconds;
    assert_string_equal(findings_in((files){.job = job}), "straggler:warning");
    job.tasks = 2;
    assert_false(has_straggler(job));
    job.own_commands = false;
    assert_string_equal(findings_in((files){.job = job}), "straggler:info");
}

static void two_unranked_tasks_with_different_commands_may_each_run_a_model(void **state)
{
    (void)state;
    made_job job = with_slow(healthy(2, 1, SEES_OWN_GPU), 1, 1);
    assert_string_equal(findings_in((files){.job = job}), "straggler:warning");
    job.own_commands = true;
    assert_string_equal(findings_in((files){.job = job}), "straggler:warning");
    job.unranked = true;
    assert_string_equal(findings_in((files){.job = job}), "straggler:info");
}

static void the_verdict_counts_only_the_nodes_of_its_gpus(void **state)
{
    (void)state;
    assert_true(merge((files){healthy(2, 2, SEES_OWN_GPU), .missing = 4, .cut = 3, .cut_s = 3}));
    assert_non_null(strstr(diagnosis->verdict, "2 GPUs worked"));
}

static void a_cut_in_an_earlier_phase_makes_no_finding(void **state)
{
    (void)state;
    made_job job = healthy(2, 2, SEES_OWN_GPU);
    job.seconds = 300;
    job.light_start_s = 15;
    assert_string_equal(findings_in((files){job, .cut = 2, .cut_s = 15}), "");
    assert_true(has_note("rank 1 on node0 is cut off or damaged (job-1). It stops at 15"));
    job.light_start_s = 0;
    job.start_s = 20;
    assert_string_equal(findings_in((files){job, .cut = 2, .cut_s = 15}), "");
    assert_string_equal(findings_in((files){job, .cut = 2, .cut_s = 26}), "");
}

static void without_the_straggler_nobody_else_is_blamed(void **state)
{
    (void)state;
    made_job job = with_slow(healthy(2, 2, SEES_WHOLE_NODE), 2, 1);
    assert_string_equal(findings_in((files){job, .unreadable = 3}), "");
    assert_true(is_unchecked(diagnosis, "straggler"));
    assert_true(has_note("Not used: job-2 is empty."));
    assert_true(has_note("The recording of rank 2 is missing, so this covers 3 of 4 tasks."));
}

static void ranks_that_all_spin_hang_as_one(void **state)
{
    (void)state;
    made_job job = healthy(3, 2, SEES_OWN_GPU);
    job.hang_at_s = 10;
    assert_string_equal(findings_in((files){job, .cut = 4, .cut_s = 9}), "hang:warning");
    assert_json(first_finding("ranks"), "[0,1,2,4,5]");
    assert_string_equal(
        diagnosis->findings->evidence[3],
        "At 9.0s, the recording of rank 3 on node1 stops: the others may wait for it.");
}

static void a_gpu_that_no_task_uses_is_unused(void **state)
{
    (void)state;
    made_job job = healthy(2, 2, SEES_WHOLE_NODE);
    job.tasks = 3;
    assert_string_equal(findings_in((files){.job = job}), "unused-gpus:warning");
    assert_json(first_finding("gpus"), "[3]");
    assert_true(diagnosis->findings->lost_gpu_s == 30 && diagnosis->allotted_gpu_s == 4 * 30);
}

static void ranks_on_one_gpu_share_it_and_all_their_work_is_the_jobs(void **state)
{
    (void)state;
    made_job job = healthy(2, 2, SEES_WHOLE_NODE);
    job.crowded = true;
    assert_string_equal(findings_in((files){job, .plots = true}), "ranks-share-gpu:warning");
    assert_json(first_finding("gpus"), "[0,2]");
    assert_true(diagnosis->account[0].gpu_s > 0.97 * 2 * 30);
    const gw_plot *plot = timeline->gpus[2]->plot;
    assert_true(plot->host && plot->lines[GW_PLOT_LINE_JOB_UTIL].points[9].mean > 95);
    assert_true(merge((files){job, .missing = 1}));
    assert_true(diagnosis->account[0].gpu_s > 0.97 * 2 * 30);
    job.gpus_per_node = 1;
    assert_string_equal(findings_in((files){.job = job}), "ranks-share-gpu:info");
}

static void a_stranger_is_told_from_a_sibling(void **state)
{
    (void)state;
    made_job job = healthy(2, 2, SEES_WHOLE_NODE);
    job.stranger = job.unscheduled = true;
    assert_string_equal(findings_in((files){.job = job}), "shared-gpu:warning");
    assert_json(first_finding("gpus"), "[0,2]");
    assert_int_equal(json_array_size(json_object_get(report, "other_processes")), 2);
}

static void what_each_task_shows_alone_is_one_finding(void **state)
{
    (void)state;
    made_job job = healthy(3, 2, SEES_WHOLE_NODE);
    job.visible = "0,1,7";
    assert_string_equal(findings_in((files){.job = job}), "bad-visible-devices:warning");
    assert_json(first_finding("ranks"), "[0,1,2,3,4,5]");
}

static void a_copy_counts_once_and_another_job_is_refused(void **state)
{
    (void)state;
    made_job job = healthy(2, 2, SEES_OWN_GPU), other = job;
    assert_string_equal(findings_in((files){job, .copied = 2}), "");
    assert_true(has_note("Counted once: job-1.copy") && timeline->team.count == 4);
    other.job = "4243";
    assert_false(merge((files){job, .last_is_of = &other}));
    assert_non_null(strstr(error.text, "job-0 and job-3 are of different jobs, 4242 and 4243"));
}

static void a_task_that_begins_late_neither_ends_early_nor_has_a_skewed_clock(void **state)
{
    (void)state;
    for (int nodes = 1; nodes <= 2; nodes++) {
        made_job job = healthy(nodes, 2 / nodes, SEES_OWN_GPU), last = job;
        last.seconds = 18;
        last.late_s = 12;
        assert_true(merge((files){job, .last_is_of = &last}));
        assert_true(has_note("began without rank 1") && has_note("which came 12s later"));
        assert_false(has_note("went on without") || has_note("clock skew"));
        last.late_s = 100;
        last.seconds = job.seconds;
        assert_true(merge((files){job, .last_is_of = &last}));
        assert_int_equal(has_note("began without"), nodes == 1);
        assert_int_equal(has_note("clock skew"), nodes == 2);
        last.late_s = 0;
        last.seconds = 18;
        assert_true(merge((files){job, .last_is_of = &last}));
        assert_true(has_note("went on without rank 1") && !has_note("began without"));
    }
}

static void there_is_room_for_4096_gpus_and_a_message_beyond(void **state)
{
    (void)state;
    made_job job = with_slow(healthy(130, 8, SEES_OWN_GPU), 1033, 1);
    job.seconds = 10;
    assert_string_equal(findings_in((files){.job = job}), "straggler:warning");
    assert_json(first_finding("gpus"), "[1033]");
    job = (made_job){512, 1, 8, .seconds = 0.2, .sight = SEES_WHOLE_NODE};
    assert_true(merge((files){.job = job}));
    job.tasks++;
    assert_false(merge((files){.job = job}));
    assert_non_null(strstr(error.text, "more than the 4096 GPUs"));
    job.tasks += 8; /* later recordings are being read when the merge fails */
    assert_false(merge((files){.job = job}));
    assert_non_null(strstr(error.text, "more than the 4096 GPUs"));
}

static moment rests_on_gpu_1(const scene *setting, size_t gpu, double at_s)
{
    (void)setting, (void)at_s;
    return (moment){gpu ? 50 : 100, 9000, 0};
}

static void with_sm_activity(const scene *setting, size_t gpu, double at_s, gw_readings *readings)
{
    (void)at_s;
    gw_set(readings, GW_SM_ACTIVE_PCT, gpu ? 45 : setting->a);
    gw_set(readings, GW_DRAM_PCT, 20);
    gw_set(readings, GW_MEMORY_UTIL_PCT, 20);
}

static void two_processes_that_do_unlike_work_are_not_in_lock_step(void **state)
{
    (void)state;
    scene pair = {rests_on_gpu_1, .gpu_at = with_sm_activity, .a = 47, .seconds = 30,
                  .gpus = 2,      .rank_on_each = true};
    assert_string_equal(findings_of(play(pair)), "straggler:warning");
    const gw_timeline *played = play(pair)->timeline;
    for (size_t i = 0; i < played->process_count; i++) {
        free(played->processes[i].command);
        played->processes[i].command = strdup(i % 2 ? "python train.py" : "python serve.py");
    }
    forget(NULL);
    diagnosis = gw_diagnose(played);
    assert_string_equal(findings_of(diagnosis), "straggler:info");
    pair.a = 15;
    assert_string_equal(play(pair)->findings->id, "small-kernels");
}

static moment one_gpu_after_the_other(const scene *setting, size_t gpu, double at_s)
{
    bool its_turn = (at_s < setting->seconds / 2) == (gpu == 0);
    return (moment){its_turn ? (gpu ? 50 : 100) : 0, its_turn ? 9000 : 0, 0};
}

static void gpus_that_never_work_at_once_do_not_wait_for_each_other(void **state)
{
    (void)state;
    scene turns = {one_gpu_after_the_other, .gpu_at = with_sm_activity, .a = 47, .seconds = 60,
                   .gpus = 2};
    assert_null(strstr(findings_of(play(turns)), "straggler"));
}

static int below(int count)
{
    return (int)random_between(0, count);
}

static files any_files(void)
{
    files given = {.job = healthy(2 + below(3), 2 + below(3), (made_sight)below(2))};
    made_job *job = &given.job;
    *job = with_slow(*job, below(job->tasks), below(2));
    job->seconds = 15;
    job->unranked = below(4) == 0;
    job->unscheduled = below(2);
    job->skew_s = below(2) * random_between(-7200, 7200);
    int other = 1 + (job->first_slow + 1 + below(job->tasks - 1)) % job->tasks;
    int *fates[] = {&given.missing, &given.unreadable, &given.cut};
    *fates[below(3)] = below(4) ? other : 0;
    if (below(4) == 0)
        given.cut = job->first_slow + 1;
    given.cut_s = random_between(given.cut == other ? 0.1 : 10, 15);
    return given;
}

static void neither_order_nor_skew_nor_a_hole_changes_who_is_slow(void **state)
{
    (void)state;
    for (int turn = 0; turn < 60; turn++) {
        files given = any_files();
        const made_job *job = &given.job;
        assert_string_equal(findings_in(given), job->slow_count ? "straggler:warning" : "");
        assert_true(diagnosis->allotted_gpu_s <= job->tasks * job->seconds + 1e-6);
        for (size_t i = 0; job->slow_count && i < timeline->gpu_count; i++) {
            const gw_gpu_names *names = &timeline->gpus[i]->names;
            long node = strtol(names->host + strlen("node"), NULL, 10);
            assert_int_equal(diagnosis->findings->gpus[i],
                             node * job->tasks_per_node + names->minor.value == job->first_slow);
        }
        json_t *findings = json_incref(json_object_get(report, "findings"));
        given.shuffled = true;
        given.job.skew_s = 0;
        assert_true(merge(given));
        assert_true(json_equal(findings, json_object_get(report, "findings")));
        json_decref(findings);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gpu_that_all_tasks_see_is_one_and_siblings_are_no_strangers),
        cmocka_unit_test(the_straggler_is_named_with_its_own_host_figures),
        cmocka_unit_test(under_device_cgroups_a_gpu_goes_by_its_device_file),
        cmocka_unit_test(a_slow_node_is_one_finding),
        cmocka_unit_test(a_rank_that_spins_for_all_the_others_is_not_blamed),
        cmocka_unit_test(ranks_that_wait_on_the_host_have_a_straggler_too),
        cmocka_unit_test(resting_tasks_need_a_sign_that_they_are_in_lock_step),
        cmocka_unit_test(two_unranked_tasks_with_different_commands_may_each_run_a_model),
        cmocka_unit_test(the_verdict_counts_only_the_nodes_of_its_gpus),
        cmocka_unit_test(gpus_that_never_work_at_once_do_not_wait_for_each_other),
        cmocka_unit_test(a_cut_in_an_earlier_phase_makes_no_finding),
        cmocka_unit_test(without_the_straggler_nobody_else_is_blamed),
        cmocka_unit_test(ranks_that_all_spin_hang_as_one),
        cmocka_unit_test(a_gpu_that_no_task_uses_is_unused),
        cmocka_unit_test(ranks_on_one_gpu_share_it_and_all_their_work_is_the_jobs),
        cmocka_unit_test(a_stranger_is_told_from_a_sibling),
        cmocka_unit_test(what_each_task_shows_alone_is_one_finding),
        cmocka_unit_test(a_copy_counts_once_and_another_job_is_refused),
        cmocka_unit_test(a_task_that_begins_late_neither_ends_early_nor_has_a_skewed_clock),
        cmocka_unit_test(there_is_room_for_4096_gpus_and_a_message_beyond),
        cmocka_unit_test(two_processes_that_do_unlike_work_are_not_in_lock_step),
        cmocka_unit_test(neither_order_nor_skew_nor_a_hole_changes_who_is_slow),
    };
    return cmocka_run_group_tests(tests, NULL, forget);
}
