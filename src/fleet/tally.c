#include "fleet/tally.h"

#include <stdlib.h>

/* A finding that has less of a row's loss than this is not what the row is about. */
static const double MAIN_SHARE = 0.1;

static void add(gw_waste *tally, const gw_fleet *fleet, const gw_fleet_booking *booking,
                bool is_work, int severity)
{
    const gw_fleet_run *run = &fleet->runs[booking->run];
    tally->run_count += tally->last_run != booking->run + 1 && (run->job >= 0 || run->served);
    tally->last_run = booking->run + 1;
    tally->gpu_s += booking->gpu_s;
    tally->cause_s[booking->cause] += booking->gpu_s;
    tally->severity[booking->cause] = GW_MAX(tally->severity[booking->cause], severity);
    tally->any_metered |= booking->metered_s > 0;
    if (is_work)
        return;
    tally->lost_s += booking->gpu_s;
    tally->lost_joules += booking->joules;
    tally->metered_s += booking->metered_s;
}

static void add_run(gw_wastes *tallies, const gw_fleet *fleet, gw_grouping by,
                    const gw_fleet_booking *from, const gw_fleet_booking *to)
{
    int working = gw_name_find(&fleet->causes, "working");
    gw_waste own = {0};
    for (const gw_fleet_booking *booking = from; booking < to; booking++)
        add(&own, fleet, booking, true, 0);
    for (const gw_fleet_booking *booking = from; booking < to; booking++) {
        gw_severity severity;
        bool found = gw_cause_severity(gw_cause_of(gw_name_text(&fleet->causes, booking->cause)),
                                       own.cause_s[booking->cause] / own.gpu_s, &severity);
        if (fleet->runs[booking->run].glimpsed)
            severity = GW_INFO;
        int keys[GW_BY_COUNT] = {booking->run, fleet->runs[booking->run].owner, booking->cause,
                                 booking->host};
        gw_waste *row = &tallies->rows[keys[by] + 1];
        row->key = keys[by];
        bool is_work = booking->cause == working;
        add(&tallies->all, fleet, booking, is_work, found ? (int)severity + 1 : 0);
        if (by != GW_BY_CAUSE || !is_work)
            add(row, fleet, booking, is_work, found ? (int)severity + 1 : 0);
    }
}

static int by_loss(const void *first, const void *second)
{
    const gw_waste *a = first, *b = second;
    return a->lost_s != b->lost_s ? (a->lost_s < b->lost_s) - (a->lost_s > b->lost_s)
                                  : a->key - b->key;
}

bool gw_tally_fleet(const gw_fleet *fleet, gw_grouping by, gw_wastes *tallies)
{
    size_t keys[GW_BY_COUNT] = {fleet->run_count, gw_name_count(&fleet->users),
                                gw_name_count(&fleet->causes), gw_name_count(&fleet->hosts)};
    *tallies = (gw_wastes){.rows = calloc(keys[by] + 1, sizeof(gw_waste))};
    if (!tallies->rows)
        return false;
    for (size_t from = 0, to = 0; from < fleet->booking_count; from = to) {
        while (to < fleet->booking_count && fleet->bookings[to].run == fleet->bookings[from].run)
            to++;
        add_run(tallies, fleet, by, fleet->bookings + from, fleet->bookings + to);
    }
    for (size_t i = 0; i <= keys[by]; i++)
        if (tallies->rows[i].gpu_s > 0)
            tallies->rows[tallies->count++] = tallies->rows[i];
    qsort(tallies->rows, tallies->count, sizeof(gw_waste), by_loss);
    return true;
}

int gw_main_cause(const gw_fleet *fleet, const gw_waste *tally)
{
    int finding = -1, any = -1, working = gw_name_find(&fleet->causes, "working");
    for (int cause = 0; cause < (int)gw_name_count(&fleet->causes); cause++) {
        double gpu_s = tally->cause_s[cause];
        if (cause == working || gpu_s <= 0)
            continue;
        if (any < 0 || gpu_s > tally->cause_s[any])
            any = cause;
        if (tally->severity[cause] && (finding < 0 || gpu_s > tally->cause_s[finding]))
            finding = cause;
    }
    return finding >= 0 && tally->cause_s[finding] >= MAIN_SHARE * tally->lost_s ? finding : any;
}
