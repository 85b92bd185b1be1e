/* The jobs' counters, GPUs, hosts and findings. Several jobs can have one account, and then share
 * its series. */
#include "exporter/exported.h"

#include <math.h>
#include <string.h>

#define MIB GW_BYTES_PER_MIB

// clang-format off
static const gw_family
    SECONDS = {"gpuwhy_job_gpu_seconds_total", "The job's GPU time, by what it went to.", true},
    ENERGY = {"gpuwhy_job_energy_joules_total", "The job's share of its GPUs' energy.", true},
    HAS_GPU = {"gpuwhy_job_gpu_info", "A GPU that the job holds or was allotted.", false},
    UTILIZATION = {"gpuwhy_job_gpu_utilization_ratio", "The job's part of a GPU's utilisation.", false},
    MEMORY = {"gpuwhy_job_gpu_memory_bytes", "The job's memory on a GPU.", false},
    FINDING = {"gpuwhy_finding", "A current finding, of a job or of the node.", false};

static const struct host_row {
    gw_metric metric;
    bool adds_up;
    double scale;
    gw_family family;
} HOST_ROWS[] = {
    {GW_FEEDER_CORES, true, 1, {"gpuwhy_job_feeder_cores", "CPU use of the job's processes that hold a GPU.", false}},
    {GW_THREAD_CORES, false, 1, {"gpuwhy_job_feeding_thread_cores", "CPU use of the busiest thread that feeds a GPU.", false}},
    {GW_LOADER_CORES, true, 1, {"gpuwhy_job_loader_cores", "CPU use of the job's other processes and threads.", false}},
    {GW_QUEUED_CORES, true, 1, {"gpuwhy_job_queued_cores", "The job's tasks that waited for a core.", false}},
    {GW_ALLOWED_CORES, false, 1, {"gpuwhy_job_allowed_cores", "The cores that the job may run on.", false}},
    {GW_BLOCKED_TASKS, true, 1, {"gpuwhy_job_blocked_tasks", "The job's tasks that wait for a file system.", false}},
    {GW_READ_MIB_S, true, MIB, {"gpuwhy_job_read_bytes_per_second", "What the job reads from storage.", false}},
    {GW_WRITTEN_MIB_S, true, MIB, {"gpuwhy_job_written_bytes_per_second", "What the job writes to storage.", false}},
    {GW_HOST_MEMORY_MIB, false, MIB, {"gpuwhy_job_host_memory_bytes", "The job's memory on the host.", false}},
};
// clang-format on

/* `account` may be NULL. */
static void label_job(gw_labels *labels, const gw_exported *state, const gw_account *account)
{
    labels->length = 0;
    labels->text[0] = '\0';
    gw_label(labels, "Hostname", state->options->hostname);
    for (size_t kind = 0; account && kind < GW_JOB_LABEL_COUNT; kind++)
        gw_label(labels, gw_job_label_names[kind], account->labels.values[kind]);
}

static void expose_counters(const gw_exported *state, const gw_family *family, gw_exposition *out)
{
    const gw_accounts *accounts = &state->ledger->accounts;
    for (size_t i = 0; i < accounts->count; i++) {
        const gw_account *account = accounts->items[i];
        for (size_t at = 0; at < account->counter_count; at++) {
            const gw_counter *counter = &account->counters[at];
            if (family != (counter->cause ? &SECONDS : &ENERGY))
                continue;
            gw_labels labels;
            label_job(&labels, state, account);
            gw_label(&labels, "cause", counter->cause);
            gw_expose(out, family, labels.text, counter->shown ? counter->value : 0);
        }
    }
}

static bool are_one_series(const gw_exported *state, const gw_stake *a, const gw_stake *b)
{
    const gw_card *cards = state->cards->items;
    return a->tab->account == b->tab->account && cards[a->position].unit == cards[b->position].unit;
}

static double stake_value(const gw_exported *state, const gw_stake *stake, const gw_family *family)
{
    const gw_card *card = &state->cards->items[stake->position];
    double util_pct = gw_value_or(&card->now, GW_UTIL_PCT, NAN);
    if (family == &UTILIZATION)
        return stake->guessed && util_pct > 0 ? NAN : util_pct / 100 * stake->share;
    return gw_card_is_read(card) ? stake->memory_mib * MIB : NAN;
}

static void expose_stakes(const gw_exported *state, const gw_family *family, gw_exposition *out)
{
    const gw_ledger *ledger = state->ledger;
    for (size_t i = 0; i < ledger->stake_count; i++) {
        const gw_stake *stake = &ledger->stakes[i];
        double value = 0;
        bool first = true;
        for (size_t other = 0; first && other < ledger->stake_count; other++) {
            if (are_one_series(state, stake, &ledger->stakes[other])) {
                first = other >= i;
                value += stake_value(state, &ledger->stakes[other], family);
            }
        }
        if (!first)
            continue;
        gw_labels labels;
        label_job(&labels, state, stake->tab->account);
        gw_label_gpu(&labels, &state->cards->items[stake->position].names);
        gw_expose(out, family, labels.text, family == &HAS_GPU ? 1 : value);
    }
}

static void expose_host(const gw_exported *state, const struct host_row *row, gw_exposition *out)
{
    const gw_ledger *ledger = state->ledger;
    for (size_t i = 0; i < ledger->accounts.count; i++) {
        const gw_account *account = ledger->accounts.items[i];
        double value = NAN;
        for (size_t at = 0; at < ledger->tab_count; at++) {
            const gw_readings *host = &ledger->tabs[at]->job->host;
            if (ledger->tabs[at]->account != account || !gw_has(host, row->metric))
                continue;
            double own = host->value[row->metric];
            value = row->adds_up && !isnan(value) ? value + own : fmax(value, own);
        }
        if (isnan(value))
            continue;
        gw_labels labels;
        label_job(&labels, state, account);
        gw_expose(out, &row->family, labels.text, value * row->scale);
    }
}

static void add_finding(gw_causes *findings, const char *id, gw_severity severity)
{
    size_t at = 0;
    while (at < findings->count && strcmp(findings->items[at].name, id) != 0)
        at++;
    if (at < findings->count)
        findings->items[at].severity = GW_MAX(findings->items[at].severity, severity);
    else if (at < GW_MAX_CAUSES)
        findings->items[findings->count++] =
            (struct gw_cause){.name = id, .is_finding = true, .severity = severity};
}

static void expose_findings(const gw_exported *state, const gw_account *account,
                            const gw_causes *findings, gw_exposition *out)
{
    for (size_t i = 0; i < findings->count; i++) {
        gw_labels labels;
        label_job(&labels, state, account);
        gw_label(&labels, "id", findings->items[i].name);
        gw_label(&labels, "severity", gw_severity_names[findings->items[i].severity]);
        gw_expose(out, &FINDING, labels.text, 1);
    }
}

static void expose_job_findings(const gw_exported *state, const gw_account *account,
                                gw_exposition *out)
{
    gw_causes findings = {0};
    for (size_t i = 0; i < state->ledger->tab_count; i++) {
        const gw_tab *tab = state->ledger->tabs[i];
        if (tab->account != account || tab->gpus == 0)
            continue;
        for (size_t at = 0; at < tab->causes.count; at++)
            if (tab->causes.items[at].is_finding)
                add_finding(&findings, tab->causes.items[at].name, tab->causes.items[at].severity);
        if (gw_tab_finding(tab))
            add_finding(&findings, gw_tab_finding(tab), GW_WARNING);
    }
    expose_findings(state, account, &findings, out);
}

void gw_expose_jobs(const gw_exported *state, gw_exposition *out)
{
    expose_counters(state, &SECONDS, out);
    expose_counters(state, &ENERGY, out);
    expose_findings(state, NULL, state->node_findings, out);
    if (!state->current)
        return;
    for (size_t i = 0; i < state->ledger->accounts.count; i++)
        expose_job_findings(state, state->ledger->accounts.items[i], out);
    expose_stakes(state, &HAS_GPU, out);
    expose_stakes(state, &UTILIZATION, out);
    expose_stakes(state, &MEMORY, out);
    for (size_t i = 0; i < GW_COUNT(HOST_ROWS); i++)
        expose_host(state, &HOST_ROWS[i], out);
}
