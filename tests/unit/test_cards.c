/* What the exporter remembers of a GPU. */
#include "scene.h"

/* The exporter is linked into the command alone. */
#include "exporter/cards.c" // NOLINT(bugprone-suspicious-include)

#include <stdlib.h>

/* The node's findings, as a sampler that has just started would have them. */
static const char *findings_after(const gw_cards *cards, double later_s)
{
    gw_timeline *timeline = gw_timeline_new();
    timeline->snapshot = true;
    timeline->driver = (gw_driver){.state = GW_DRIVER_OK, .gpu_count = 1};
    timeline->env = json_pack("{ss}", "CUDA_VISIBLE_DEVICES", "");
    gw_timeline_gpu(timeline, 0)->names = (gw_gpu_names){.uuid = "GPU-a", .index = {true, 0}};
    gw_cards_lend_xids(cards, gw_now_s() + later_s, timeline);
    gw_diagnosis *diagnosis = gw_diagnose(timeline);
    const char *found = "";
    for (size_t i = 0; i < diagnosis->finding_count; i++)
        if (strcmp(diagnosis->findings[i].id, "gpu-error") == 0)
            found = gw_severity_names[diagnosis->findings[i].severity];
    free(diagnosis);
    gw_timeline_free(timeline);
    return found;
}

static void hear(gw_card *card, int code)
{
    gw_readings now = {0};
    gw_set(&now, GW_XID, code);
    take_xid(card, &now);
}

static void an_xid_of_the_hardware_is_the_nodes_error_for_an_hour(void **state)
{
    (void)state;
    gw_card card = {0};
    gw_cards cards = {&card, 1, 1};
    hear(&card, 31);
    assert_string_equal(findings_after(&cards, 0), "");
    hear(&card, 48);
    for (int i = 0; i < 2 * GW_KEPT_XIDS; i++)
        hear(&card, 45);
    assert_string_equal(findings_after(&cards, 3500), "error");
    assert_string_equal(findings_after(&cards, 3700), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_xid_of_the_hardware_is_the_nodes_error_for_an_hour),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
