/* Divides each GPU's time and energy among the jobs that have it, and books them to causes. */
#ifndef GW_LEDGER_H
#define GW_LEDGER_H

#include "exporter/accounts.h"
#include "exporter/cards.h"

/* One job's time on its way to an account. */
typedef struct {
    int serial;
    const gw_job *job; /* NULL once it has ended */
    gw_account *account;
    gw_causes causes;
    gw_pool pools[GW_POOL_COUNT];
    bool opened[GW_MAX_GPUS], opened_any;
    float shares[GW_MAX_GPUS]; /* of each GPU's work, when that was last known */
    bool strays;               /* it is not where its allotment says, so only the count holds */
    double gpus, unopened; /* in the last step; a shared GPU or a MIG instance is less than one */
    /* While it may still be starting, the time of unopened GPUs waits for a name. */
    double age_s, waited_s, waiting_gpu_s;
} gw_tab;

/* A job's hold on a GPU in the last step. An unknown figure is NaN. */
typedef struct {
    gw_tab *tab;
    size_t position;
    bool present; /* it is on the GPU, which is not only held for it */
    double share; /* of the GPU's work */
    bool guessed; /* that is only an equal part */
    double memory_mib;
} gw_stake;

/* All zeros at the start. */
typedef struct {
    gw_accounts accounts;
    gw_tab **tabs;
    size_t tab_count, tab_capacity;
    gw_stake *stakes; /* in the order of the GPUs */
    size_t stake_count, stake_capacity;
    double undivided_s[GW_MAX_GPUS]; /* busy steps since each GPU's shares were last known */
    double hole_s; /* time without readings since the last update; the caller adds to it */
} gw_ledger;

/* Call after each change to the jobs, with the time since the last. */
void gw_ledger_update(gw_ledger *ledger, const gw_jobs *jobs, const gw_node *node,
                      const gw_cards *cards, double step_s);
void gw_ledger_free(gw_ledger *ledger);

/* The finding that the job's unopened GPUs amount to, or NULL. */
const char *gw_tab_finding(const gw_tab *tab);

/* Finds the stakes. */
void gw_stakes_find(gw_ledger *ledger, const gw_node *node, const gw_cards *cards, double step_s);

#endif
