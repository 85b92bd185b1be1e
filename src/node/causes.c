#include "node/causes.h"

#include "diagnose/rule.h"

#include <math.h>
#include <string.h>

static const char *const DEFAULT_CAUSES[GW_POOL_COUNT] = {"working", "unexplained"};

static struct gw_cause *cause_named(gw_causes *causes, const char *name)
{
    size_t at = 0;
    while (at < causes->count && strcmp(causes->items[at].name, name) != 0)
        at++;
    if (at == causes->count && at < GW_MAX_CAUSES)
        causes->items[causes->count++] = (struct gw_cause){.name = name};
    return &causes->items[GW_MIN(at, GW_MAX_CAUSES - 1)];
}

/* Returns what is left of `gpu_s`. */
static double take_idle(struct gw_cause *cause, double gpu_s)
{
    double taken_s = fmin(gpu_s, cause->gpu_s[GW_IDLE]);
    cause->gpu_s[GW_IDLE] -= taken_s;
    return gpu_s - taken_s;
}

static void leave_out_unopened(gw_causes *causes, const gw_diagnosis *diagnosis)
{
    const gw_timeline *timeline = diagnosis->timeline;
    for (size_t gpu = 0; gpu < timeline->gpu_count; gpu++) {
        if (timeline->gpus[gpu]->job_held || !gw_is_left_empty(diagnosis, gpu))
            continue;
        double left_s = timeline->duration_s;
        for (size_t i = 0; i < diagnosis->finding_count; i++)
            if (diagnosis->findings[i].gpus[gpu] || diagnosis->findings[i].explains[gpu])
                left_s = take_idle(cause_named(causes, diagnosis->findings[i].id), left_s);
        take_idle(cause_named(causes, DEFAULT_CAUSES[GW_IDLE]), left_s);
    }
}

void gw_causes_take(gw_causes *causes, const gw_diagnosis *diagnosis)
{
    causes->count = 0;
    causes->verdicts += !diagnosis->too_short;
    for (size_t i = 0; i < diagnosis->account_count; i++) {
        const gw_booking *booking = &diagnosis->account[i];
        bool works = strcmp(booking->cause, DEFAULT_CAUSES[GW_BUSY]) == 0;
        cause_named(causes, booking->cause)->gpu_s[works ? GW_BUSY : GW_IDLE] += booking->gpu_s;
    }
    for (size_t i = 0; i < diagnosis->finding_count; i++) {
        const gw_finding *finding = &diagnosis->findings[i];
        struct gw_cause *cause = cause_named(causes, finding->id);
        cause->is_finding = true;
        cause->severity = GW_MAX(cause->severity, finding->severity);
        for (size_t gpu = 0; gpu < diagnosis->timeline->gpu_count; gpu++) {
            double busy_s = finding->booked_s[gpu][GW_WHILE_BUSY];
            cause->gpu_s[GW_BUSY] += busy_s - take_idle(cause, busy_s);
        }
    }
    leave_out_unopened(causes, diagnosis);
}

/* Gives each debt its cause's share of the pool. */
static void find_shares(gw_pool *pool, gw_pool_kind kind, const gw_causes *causes, double *shares)
{
    if (!pool->count)
        pool->debts[pool->count++].cause = DEFAULT_CAUSES[kind];
    double whole_s = 0;
    for (size_t i = 0; i < causes->count; i++)
        whole_s += fmax(causes->items[i].gpu_s[kind], 0);
    shares[0] = whole_s <= 0;
    for (const struct gw_cause *cause = causes->items; cause < causes->items + causes->count;
         cause++) {
        if (cause->gpu_s[kind] <= 0)
            continue;
        size_t at = 0;
        while (at < pool->count && strcmp(pool->debts[at].cause, cause->name) != 0)
            at++;
        if (at == pool->count && at < GW_MAX_CAUSES)
            pool->debts[pool->count++].cause = cause->name;
        shares[at % GW_MAX_CAUSES] += cause->gpu_s[kind] / whole_s;
    }
}

/* The start is over once it has a name, so later time that it took would be another cause's. */
static bool is_past(const char *cause)
{
    return strcmp(cause, "slow-start") == 0 || strcmp(cause, "start-up") == 0;
}

void gw_pool_settle(gw_pool *pool, gw_pool_kind kind, const gw_causes *causes, double most_owed_s,
                    gw_book_fn *book, void *context)
{
    double shares[GW_MAX_CAUSES] = {0}, growth_s[GW_MAX_CAUSES] = {0};
    double pending_s = pool->pending_s, all_owed_s = 0, all_growth_s = 0;
    if (pending_s <= 0)
        return;
    find_shares(pool, kind, causes, shares);
    pool->booked_s += pending_s;
    pool->pending_s = 0;
    for (size_t i = 0; i < pool->count; i++) {
        struct gw_debt *debt = &pool->debts[i];
        double change_s = shares[i] * pool->booked_s - debt->due_s;
        debt->due_s += change_s;
        debt->owed_s += change_s;
        growth_s[i] = fmax(change_s, 0);
        all_growth_s += growth_s[i];
        all_owed_s += fmax(debt->owed_s, 0);
    }
    double repaid_s = fmin(pending_s, all_owed_s);
    for (size_t i = 0; i < pool->count; i++) {
        struct gw_debt *debt = &pool->debts[i];
        double gpu_s = debt->owed_s > 0 ? repaid_s * debt->owed_s / all_owed_s : 0;
        if (growth_s[i] > 0)
            gpu_s += (pending_s - repaid_s) * growth_s[i] / all_growth_s;
        if (gpu_s > 0)
            book(context, debt->cause, gpu_s);
        double most_s = is_past(debt->cause) ? 0 : most_owed_s;
        debt->owed_s = fmax(fmin(debt->owed_s - gpu_s, most_s), -most_owed_s);
    }
}
