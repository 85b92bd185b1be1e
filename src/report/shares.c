#include "report/shares.h"

#include <math.h>

static bool rounds_to(double share, const json_t *entry, const char *key)
{
    return fabs(share - json_number_value(json_object_get(entry, key))) <= 0.00051;
}

static void sharpen(json_t *entry, const char *key, double share)
{
    if (json_is_number(json_object_get(entry, key)) && rounds_to(share, entry, key))
        json_object_set_new(entry, key, json_real(share));
}

/* Under --redact two places may have one name, so their shares tell them apart. */
static void sharpen_place(const gw_stacks *stacks, json_t *entry)
{
    json_int_t line = json_integer_value(json_object_get(entry, "line"));
    for (const gw_place *place = stacks->places; place < stacks->places + stacks->count; place++) {
        double idle = stacks->idle > 0 ? place->idle / stacks->idle : 0;
        double busy = stacks->busy > 0 ? place->busy / stacks->busy : 0;
        if (place->line == line && rounds_to(idle, entry, "idle_share")) {
            sharpen(entry, "idle_share", idle);
            sharpen(entry, "working_share", busy);
            return;
        }
    }
}

void gw_report_exact_shares(const gw_diagnosis *diagnosis, const gw_comparison *comparison,
                            json_t *report)
{
    json_t *account = json_object_get(report, "account");
    for (size_t i = 0; i < diagnosis->account_count; i++)
        sharpen(json_array_get(account, i), "share",
                diagnosis->account[i].gpu_s / diagnosis->allotted_gpu_s);
    json_t *places = json_object_get(json_object_get(report, "stacks"), "places");
    for (size_t i = 0; i < json_array_size(places); i++)
        sharpen_place(&diagnosis->timeline->stacks, json_array_get(places, i));
    json_t *causes = json_object_get(json_object_get(report, "comparison"), "causes");
    for (size_t i = 0; comparison && i < comparison->change_count; i++)
        for (int side = 0; side < 2; side++)
            sharpen(json_object_get(json_array_get(causes, i), side ? "after" : "before"), "share",
                    comparison->changes[i].share[side]);
}
