#include "exporter/ledger.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* PyTorch takes about ten seconds to reach its GPU, and longer from a network file system. */
static const double START_UP_S = 30;
/* How far the counters go to make up for the past. More would hide what the job does now. */
static const double MOST_OWED_S = 120;
/* A process that has just ended is listed for a moment, with a PID that cannot be looked up. */
static const double SHORTEST_UNSEEN_S = 3;

static const char *unopened_cause(const gw_tab *tab)
{
    return tab->opened_any ? "unused-gpus" : "never-used";
}

static bool is_starting(const gw_tab *tab)
{
    return tab->age_s < START_UP_S && !tab->causes.verdicts;
}

const char *gw_tab_finding(const gw_tab *tab)
{
    return tab->unopened > 0 && !is_starting(tab) ? unopened_cause(tab) : NULL;
}

static void book(const gw_tab *tab, const char *cause, double amount)
{
    if (amount > 0)
        gw_account_book(tab->account, cause, amount);
}

static void name_waiting_time(gw_tab *tab)
{
    double lost_s = fmin(tab->unopened * tab->waited_s, tab->waiting_gpu_s);
    book(tab, unopened_cause(tab), lost_s);
    /* Rounding must not make a series. */
    if (tab->waiting_gpu_s - lost_s > 1e-6)
        book(tab, "start-up", tab->waiting_gpu_s - lost_s);
    tab->waited_s = tab->waiting_gpu_s = 0;
}

static void settle(gw_tab *tab, gw_pool_kind kind)
{
    gw_pool_settle(&tab->pools[kind], kind, &tab->causes, MOST_OWED_S * fmax(tab->gpus, 1),
                   gw_account_book, tab->account);
}

static void close_tab(gw_tab *tab)
{
    name_waiting_time(tab);
    settle(tab, GW_BUSY);
    settle(tab, GW_IDLE);
    gw_account_leave(tab->account);
    free(tab);
}

static gw_tab *tab_of(gw_ledger *ledger, const gw_job *job, const gw_node *node)
{
    for (size_t i = 0; i < ledger->tab_count; i++)
        if (ledger->tabs[i]->serial == job->serial)
            return ledger->tabs[i];
    if (job->is_service ||
        (job->root.presence == GW_PID_ABSENT && node->at_s < job->start_s + SHORTEST_UNSEEN_S))
        return NULL;
    gw_tab *tab = calloc(1, sizeof *tab);
    if (!tab ||
        !gw_reserve(&ledger->tabs, &ledger->tab_capacity, ledger->tab_count + 1,
                    sizeof(gw_tab *)) ||
        !(tab->account = gw_accounts_join(&ledger->accounts, job))) {
        free(tab);
        return NULL;
    }
    tab->serial = job->serial;
    tab->age_s = fmax(gw_tenant_age_s(&job->root), 0);
    return ledger->tabs[ledger->tab_count++] = tab;
}

static void match_tabs(gw_ledger *ledger, const gw_jobs *jobs, const gw_node *node)
{
    for (size_t i = 0; i < ledger->tab_count; i++)
        ledger->tabs[i]->job = NULL;
    for (size_t i = 0; i < jobs->count; i++) {
        gw_tab *tab = tab_of(ledger, jobs->items[i], node);
        if (tab) {
            book(tab, "unmeasured", tab->gpus * ledger->hole_s);
            tab->job = jobs->items[i];
            tab->gpus = tab->unopened = 0;
        }
    }
    size_t kept = 0;
    for (size_t i = 0; i < ledger->tab_count; i++) {
        if (ledger->tabs[i]->job)
            ledger->tabs[kept++] = ledger->tabs[i];
        else
            close_tab(ledger->tabs[i]);
    }
    ledger->tab_count = kept;
    ledger->hole_s = 0;
}

/* Each of a GPU's jobs has its own work, and an equal part of the idle time. */
static void book_stake(const gw_stake *stake, const gw_cards *cards, int sharers, double step_s)
{
    gw_tab *tab = stake->tab;
    const gw_card *card = &cards->items[stake->position];
    bool measured = gw_has(&card->now, GW_UTIL_PCT);
    double busy = measured ? card->size * card->busy * stake->share : 0;
    double idle = card->size * (measured ? 1 - card->busy : 1) / sharers;
    tab->gpus += busy + idle;
    if (!tab->opened[stake->position] && card->used_s == 0 && gw_has(&card->now, GW_HOLDER_COUNT)) {
        tab->unopened += busy + idle;
    } else if (measured) {
        tab->pools[GW_BUSY].pending_s += busy * step_s;
        tab->pools[GW_IDLE].pending_s += idle * step_s;
    } else {
        book(tab, "unmeasured", idle * step_s);
    }
    book(tab, NULL,
         gw_value_or(&cards->items[card->parent].now, GW_POWER_W, 0) * (busy + idle) * step_s);
}

/* GPUs that were allotted but cannot be named are unopened as far as the node has empty ones. */
static void count_unnamed(const gw_ledger *ledger, gw_tab *tab, const gw_cards *cards)
{
    bool taken[GW_MAX_GPUS] = {0}, held[GW_MAX_GPUS] = {0};
    int unnamed = tab->job->allotment.count, empty = 0;
    for (const gw_stake *stake = ledger->stakes; stake < ledger->stakes + ledger->stake_count;
         stake++) {
        unnamed -= stake->tab == tab;
        taken[stake->position] = true;
        held[stake->position] |= stake->tab->job->allotment.count > 0;
    }
    for (size_t i = 0; i < cards->count; i++) {
        const gw_card *card = &cards->items[i];
        /* Use by no job with an allotment may be this one's. */
        unnamed -= card->used_s > 0 && !held[i] && !card->has_instances;
        empty += !taken[i] && card->size == 1 && !card->names.mig_enabled &&
                 gw_has(&card->now, GW_HOLDER_COUNT);
    }
    unnamed = GW_MAX(GW_MIN(unnamed, empty), 0);
    tab->unopened += unnamed;
    tab->gpus += unnamed;
}

static void advance(gw_tab *tab, double step_s)
{
    const gw_job *job = tab->job;
    tab->age_s += step_s;
    tab->waited_s += step_s;
    tab->waiting_gpu_s += tab->unopened * step_s;
    if (tab->unopened == 0 || !is_starting(tab))
        name_waiting_time(tab);
    bool judged = job->causes.verdicts != tab->causes.verdicts;
    tab->causes = job->causes;
    /* Idle time waits for the first verdict, which may know why. */
    if (judged || !job->causes.verdicts)
        settle(tab, GW_BUSY);
    if (judged || !job->timeline)
        settle(tab, GW_IDLE);
}

void gw_ledger_update(gw_ledger *ledger, const gw_jobs *jobs, const gw_node *node,
                      const gw_cards *cards, double step_s)
{
    match_tabs(ledger, jobs, node);
    gw_stakes_find(ledger, node, cards, step_s);
    int sharers[GW_MAX_GPUS] = {0};
    for (size_t i = 0; i < ledger->stake_count; i++)
        sharers[ledger->stakes[i].position]++;
    for (size_t i = 0; i < ledger->stake_count; i++)
        book_stake(&ledger->stakes[i], cards, sharers[ledger->stakes[i].position], step_s);
    for (size_t i = 0; i < ledger->tab_count; i++) {
        count_unnamed(ledger, ledger->tabs[i], cards);
        advance(ledger->tabs[i], step_s);
    }
}

void gw_ledger_free(gw_ledger *ledger)
{
    for (size_t i = 0; i < ledger->tab_count; i++)
        free(ledger->tabs[i]);
    free(ledger->tabs);
    free(ledger->stakes);
    gw_accounts_free(&ledger->accounts);
}
