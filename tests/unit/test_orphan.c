/* Which memory is an orphan's, on nodes that a test machine cannot be. */
#include "scene.h"

#include "node/orphan.h"

#include <stdlib.h>

typedef struct {
    const char *name, *driver;
    double unlisted_mib, util_pct; /* a negative utilisation is unknown */
    int holder;                    /* a PID, or 0 */
    gw_presence presence;
    gw_owner owner;
    gw_tie holder_tie;
    bool managed, in_namespace;
    gw_suspect suspect;
} situation;

/* Returns "yes" with the PIDs, "no" or "cannot tell". */
static gw_phrase decide(situation given)
{
    gw_timeline *timeline = gw_timeline_new();
    GW_COPY(timeline->driver.version, given.driver ? given.driver : "570.86.15");
    gw_gpu_names *names = &gw_timeline_gpu(timeline, 0)->names;
    GW_COPY(names->name, given.name);
    names->minor = (gw_minor){true, 2};
    double busy_s = given.util_pct > 0 ? 0 : -1;
    gw_holder holder = {.pid = given.holder};
    gw_set(&holder.readings, GW_OWNER, given.owner ? given.owner : GW_OWNER_OTHER);
    gw_set(&holder.readings, GW_MEMORY_USED_MIB, 500);
    gw_node_gpu gpu = {.answered = true,
                       .holders = &holder,
                       .holder_count = given.holder != 0,
                       .busy_s = busy_s,
                       .unlisted_mib = given.unlisted_mib};
    gw_set(&gpu.now, GW_MEMORY_TOTAL_MIB, 81920);
    gw_set(&gpu.now, GW_UTIL_PCT, given.util_pct);
    gw_resident resident = {.tenant = {.pid = given.holder, .presence = given.presence},
                            .measured = given.util_pct >= 0,
                            .busy_s = busy_s,
                            .tie = given.holder_tie};
    gw_node node = {.timeline = timeline,
                    .gpus = &gpu,
                    .gpu_capacity = 1,
                    .residents = &resident,
                    .resident_count = given.holder != 0};
    gw_survey survey = {.sees_all_pids = !given.in_namespace,
                        .suspects = &given.suspect,
                        .suspect_count = given.suspect.pid != 0,
                        .may_have_more = {&given.holder, given.managed}};
    gw_diagnosis *diagnosis = calloc(1, sizeof *diagnosis);
    diagnosis->timeline = timeline;
    gw_finding *finding = diagnosis->findings;
    const char *doubt = gw_rule_orphan(&node, &survey, diagnosis, finding);
    gw_phrase answer = gw_phrasef(finding->summary[0] ? "yes" : doubt ? "cannot tell" : "no");
    for (size_t i = 0; i < finding->pid_count; i++)
        GW_APPENDF(answer.text, " %d", finding->pids[i]);
    free(diagnosis);
    gw_timeline_free(timeline);
    return answer;
}

#define EXPECT(answer, ...) assert_string_equal(decide((situation){__VA_ARGS__}).text, answer)
#define LISTED .holder = 7, .presence = GW_PID_VISIBLE

static void a_listed_process_needs_a_lost_job_and_no_work(void **state)
{
    (void)state;
    EXPECT("no", LISTED);
    EXPECT("no", LISTED, .holder_tie = GW_DETACHED_FORK);
    EXPECT("yes 7", LISTED, .holder_tie = GW_LONE_FORK);
    EXPECT("no", LISTED, .holder_tie = GW_LONE_FORK, .util_pct = -1);
    EXPECT("yes 7", LISTED, .holder_tie = GW_LONE_WORKER, .util_pct = -1);
    EXPECT("no", LISTED, .holder_tie = GW_JOB_UNSEEN, .util_pct = 90);
    EXPECT("yes 7", LISTED, .holder_tie = GW_JOB_ENDED, .util_pct = 90);
}

static void servers_are_no_orphans(void **state)
{
    (void)state;
    EXPECT("no", LISTED, .holder_tie = GW_LONE_FORK, .owner = GW_OWNER_DISPLAY);
    EXPECT("no", LISTED, .holder_tie = GW_LONE_FORK, .owner = GW_OWNER_MPS_SERVER,
           .unlisted_mib = 9000);
}

static void the_drivers_reserve_is_no_orphan(void **state)
{
    (void)state;
    EXPECT("no", .unlisted_mib = 1300);
    EXPECT("no", .unlisted_mib = 5000, .driver = "470.82.01", .suspect = {9, "", GW_LONE_FORK, 0});
    EXPECT("yes", .unlisted_mib = 20000, .driver = "470.82.01");
    EXPECT("yes", .unlisted_mib = 5000);
    EXPECT("no", .unlisted_mib = -1);
}

static void unlisted_memory_may_have_a_living_owner(void **state)
{
    (void)state;
    EXPECT("cannot tell", .unlisted_mib = 9000, .in_namespace = true);
    EXPECT("cannot tell", .unlisted_mib = 9000, .in_namespace = true, .holder = 7);
    EXPECT("cannot tell", .unlisted_mib = 9000, .util_pct = 80);
    EXPECT("cannot tell", .unlisted_mib = 9000, .util_pct = -1);
    EXPECT("cannot tell", .unlisted_mib = 9000, .suspect = {9, "", GW_ATTENDED, 0});
    EXPECT("cannot tell", .unlisted_mib = 9000, LISTED, .managed = true);
    EXPECT("cannot tell", .unlisted_mib = 9000, .name = "NVIDIA GH200 480GB");
    EXPECT("cannot tell", .unlisted_mib = 9000, .in_namespace = true,
           .suspect = {9, "", GW_DETACHED_FORK, 0});
    EXPECT("cannot tell", .unlisted_mib = 9000, .util_pct = 80,
           .suspect = {9, "", GW_LONE_FORK, 0});
}

static void a_keeper_is_named_only_for_a_gpu_that_it_has_open(void **state)
{
    (void)state;
    EXPECT("yes 9", .unlisted_mib = 400, .suspect = {9, "", GW_LONE_FORK, 1 << 2});
    EXPECT("yes 9", .unlisted_mib = 9000, .holder = 7, .suspect = {9, "", GW_DETACHED_FORK, 0});
    EXPECT("yes 9", .unlisted_mib = 9000, LISTED, .util_pct = 80,
           .suspect = {9, "", GW_LONE_FORK, 0});
    EXPECT("yes", .unlisted_mib = 9000, .suspect = {9, "", GW_LONE_FORK, 1 << 0});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_listed_process_needs_a_lost_job_and_no_work),
        cmocka_unit_test(servers_are_no_orphans),
        cmocka_unit_test(the_drivers_reserve_is_no_orphan),
        cmocka_unit_test(unlisted_memory_may_have_a_living_owner),
        cmocka_unit_test(a_keeper_is_named_only_for_a_gpu_that_it_has_open),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
