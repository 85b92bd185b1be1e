/* Who has which GPU, and whose its work is. */
#include "exporter/ledger.h"

#include <math.h>

/* The job before may take a moment to leave a GPU. */
static const double SETTLED_USE_S = 3;
/* Figures by process are slow to read, so even a shared GPU has them only every second or two. */
static const double SHARES_HOLD_S = 5;

static bool is_unseen(const gw_tab *tab)
{
    return tab->job->root.presence != GW_PID_VISIBLE;
}

static bool is_held_for(const gw_tab *tab, size_t position)
{
    const gw_allotment *allotment = &tab->job->allotment;
    return allotment->count &&
           (tab->opened[position] || (allotment->gpus[position] && !tab->strays));
}

static gw_stake *add_stake(gw_ledger *ledger, gw_tab *tab, size_t position)
{
    if (!gw_reserve(&ledger->stakes, &ledger->stake_capacity, ledger->stake_count + 1,
                    sizeof *ledger->stakes))
        return NULL;
    gw_stake *stake = &ledger->stakes[ledger->stake_count++];
    *stake = (gw_stake){.tab = tab, .position = position};
    return stake;
}

static void add_own_use(gw_stake *stake, const gw_node_gpu *gpu)
{
    for (const gw_holder *holder = gpu->holders; holder < gpu->holders + gpu->holder_count;
         holder++) {
        if (!gw_pids_have(&stake->tab->job->holders, holder->pid))
            continue;
        stake->present = true;
        stake->share += gw_value_or(&holder->readings, GW_UTIL_PCT, 0);
        stake->memory_mib += gw_value_or(&holder->readings, GW_MEMORY_USED_MIB, NAN);
    }
}

/* Returns the sum of the shares. Between the driver's figures, the last ones stand. */
static double hold_shares(gw_stake *stakes, size_t count, double *undivided_s, double busy_step_s)
{
    double all = 0, held = 0;
    for (size_t i = 0; i < count; i++)
        all += stakes[i].share;
    *undivided_s = all > 0 ? 0 : *undivided_s + busy_step_s;
    for (gw_stake *stake = stakes; stake < stakes + count; stake++) {
        float *last = &stake->tab->shares[stake->position];
        if (all > 0)
            *last = (float)stake->share;
        else if (stake->present && *undivided_s <= SHARES_HOLD_S)
            held += stake->share = *last;
    }
    return all + held;
}

/* The driver's figures by process only divide the GPU's own. Without any, it divides evenly. */
static void divide_work(gw_stake *stakes, size_t count, double all)
{
    double present = 0;
    for (size_t i = 0; i < count; i++)
        present += stakes[i].present;
    const gw_account *account = NULL;
    bool several = false;
    for (gw_stake *stake = stakes; stake < stakes + count; stake++) {
        stake->share = all > 0       ? stake->share / all
                       : present > 0 ? stake->present / present
                                     : 1 / (double)count;
        if (all <= 0 && stake->share > 0) {
            several |= account && account != stake->tab->account;
            account = stake->tab->account;
        }
    }
    for (size_t i = 0; i < count; i++)
        stakes[i].guessed = several && stakes[i].share > 0;
}

static void find_on(gw_ledger *ledger, const gw_node_gpu *gpu, const gw_card *card, size_t position,
                    double step_s)
{
    size_t first = ledger->stake_count;
    bool reserved = false;
    for (size_t i = 0; i < ledger->tab_count; i++)
        reserved |= is_held_for(ledger->tabs[i], position);
    for (size_t i = 0; i < ledger->tab_count; i++) {
        gw_tab *tab = ledger->tabs[i];
        /* Where the driver's PIDs are not ours, the work is that of the job that has the GPU. */
        bool on_it = gw_job_is_on(tab->job, gpu) && !(reserved && is_unseen(tab));
        gw_stake *stake =
            on_it || is_held_for(tab, position) ? add_stake(ledger, tab, position) : NULL;
        if (!stake)
            continue;
        add_own_use(stake, gpu);
        if (!stake->present && (card->used_s > 0 || !gw_has(&card->now, GW_HOLDER_COUNT)))
            stake->memory_mib = NAN;
        /* A job may have a daemon do its work, so anybody's lasting use counts. */
        tab->opened[position] |= on_it || card->used_s >= SETTLED_USE_S;
        tab->opened_any |= tab->opened[position];
    }
    size_t count = ledger->stake_count - first;
    if (!count)
        return;
    gw_stake *stakes = ledger->stakes + first;
    bool busy = gw_value_or(&card->now, GW_UTIL_PCT, 0) > 0;
    divide_work(stakes, count,
                hold_shares(stakes, count, &ledger->undivided_s[position], busy ? step_s : 0));
}

static void notice_straying(gw_tab *tab, const gw_node *node, size_t gpu_count)
{
    for (size_t i = 0; i < gpu_count; i++)
        tab->strays |=
            !tab->job->allotment.gpus[i] && gw_job_is_on(tab->job, gw_node_gpu_at(node, i));
}

void gw_stakes_find(gw_ledger *ledger, const gw_node *node, const gw_cards *cards, double step_s)
{
    ledger->stake_count = 0;
    for (size_t i = 0; i < ledger->tab_count; i++)
        notice_straying(ledger->tabs[i], node, cards->count);
    for (size_t i = 0; i < cards->count; i++)
        if (!cards->items[i].has_instances)
            find_on(ledger, gw_node_gpu_at(node, i), &cards->items[i], i, step_s);
}
