/* Who has which GPU, and whose its work is. */
#include "exporter/ledger.h"

#include <math.h>

/* The job before may take a moment to leave a GPU. */
static const double SETTLED_USE_S = 3;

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

/* The driver's figures by process only divide the GPU's own. Without any, it divides evenly. */
static void divide_work(gw_stake *stakes, size_t count)
{
    double all_pct = 0, present = 0;
    for (size_t i = 0; i < count; i++) {
        all_pct += stakes[i].share;
        present += stakes[i].present;
    }
    for (size_t i = 0; i < count; i++)
        stakes[i].share = all_pct > 0   ? stakes[i].share / all_pct
                          : present > 0 ? stakes[i].present / present
                                        : 1 / (double)count;
}

static void find_on(gw_ledger *ledger, const gw_node_gpu *gpu, const gw_card *card, size_t position)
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
    if (ledger->stake_count > first)
        divide_work(ledger->stakes + first, ledger->stake_count - first);
}

static void notice_straying(gw_tab *tab, const gw_node *node, size_t gpu_count)
{
    for (size_t i = 0; i < gpu_count; i++)
        tab->strays |=
            !tab->job->allotment.gpus[i] && gw_job_is_on(tab->job, gw_node_gpu_at(node, i));
}

void gw_stakes_find(gw_ledger *ledger, const gw_node *node, const gw_cards *cards)
{
    ledger->stake_count = 0;
    for (size_t i = 0; i < ledger->tab_count; i++)
        notice_straying(ledger->tabs[i], node, cards->count);
    for (size_t i = 0; i < cards->count; i++)
        if (!cards->items[i].has_instances)
            find_on(ledger, gw_node_gpu_at(node, i), &cards->items[i], i);
}
