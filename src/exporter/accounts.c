#include "exporter/accounts.h"

#include "node/pod.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Prometheus itself gives up on a series after five minutes. */
static const double SCRAPER_GONE_S = 300;
static const char POD_LOGS[] = "/var/log/pods";

const char *const gw_job_label_names[GW_JOB_LABEL_COUNT] = {
    [GW_LABEL_JOB] = "hpc_job",
    [GW_LABEL_USER] = "user",
    [GW_LABEL_POD] = "pod",
    [GW_LABEL_NAMESPACE] = "namespace",
    [GW_LABEL_CONTAINER] = "container",
    [GW_LABEL_COMMAND] = "command",
};

static void set_label(gw_job_labels *labels, gw_job_label_kind kind, const char *value)
{
    GW_COPY(labels->values[kind], value);
    gw_label_clean(labels->values[kind]);
}

static void find_labels(const gw_tenant *root, gw_job_labels *labels)
{
    bool has_pod_uid = strchr(root->container, '-');
    set_label(labels, GW_LABEL_USER, root->user);
    if (gw_is_batch_system(root->scheduler))
        set_label(labels, GW_LABEL_JOB, root->job);
    if (has_pod_uid || strcmp(root->scheduler, "Kubernetes") == 0) {
        gw_pod pod;
        gw_pod_read(&pod, gw_phrasef("/proc/%d", root->pid).text,
                    has_pod_uid ? root->container : "", POD_LOGS);
        set_label(labels, GW_LABEL_POD, pod.name);
        set_label(labels, GW_LABEL_NAMESPACE, pod.space);
        set_label(labels, GW_LABEL_CONTAINER, pod.container);
    } else {
        set_label(labels, GW_LABEL_CONTAINER, root->container);
    }
    /* A PID would make new series with every run. */
    if (!labels->values[GW_LABEL_JOB][0] && !labels->values[GW_LABEL_POD][0] &&
        !labels->values[GW_LABEL_CONTAINER][0])
        set_label(labels, GW_LABEL_COMMAND,
                  root->presence == GW_PID_VISIBLE ? root->name : "(unseen)");
}

static gw_account *find(const gw_accounts *accounts, const gw_job_labels *labels)
{
    for (size_t i = 0; i < accounts->count; i++)
        if (memcmp(&accounts->items[i]->labels, labels, sizeof *labels) == 0)
            return accounts->items[i];
    return NULL;
}

gw_account *gw_accounts_join(gw_accounts *accounts, const gw_job *job)
{
    gw_job_labels labels = {0};
    int uid = job->root.uid;
    find_labels(&job->root, &labels);
    gw_account *account = find(accounts, &labels);
    if (!account && accounts->count >= GW_MAX_ACCOUNTS) {
        labels = (gw_job_labels){.values[GW_LABEL_COMMAND] = "(other)"};
        uid = -1;
        account = find(accounts, &labels);
    }
    if (!account) {
        if (accounts->count == GW_COUNT(accounts->items) || !(account = calloc(1, sizeof *account)))
            return NULL;
        *account = (gw_account){.labels = labels, .uid = uid};
        accounts->items[accounts->count++] = account;
        gw_account_book(account, "working", 0);
    }
    account->jobs++;
    account->final_sheet = 0;
    return account;
}

void gw_account_leave(gw_account *account)
{
    account->jobs--;
    account->ended_s = gw_now_s();
}

static bool is_for(const gw_counter *counter, const char *cause)
{
    return cause && counter->cause ? strcmp(counter->cause, cause) == 0 : cause == counter->cause;
}

void gw_account_book(void *account, const char *cause, double amount)
{
    gw_account *self = account;
    size_t at = 0;
    while (at < self->counter_count && !is_for(&self->counters[at], cause))
        at++;
    if (at == self->counter_count) {
        if (!gw_reserve(&self->counters, &self->counter_capacity, at + 1, sizeof *self->counters))
            return;
        self->counters[self->counter_count++].cause = cause;
    }
    self->counters[at].value += amount;
}

/* Returns whether all are shown. */
static bool show_counters(gw_account *account, uint64_t sheet, uint64_t scraped_sheet)
{
    bool all = true;
    for (size_t i = 0; i < account->counter_count; i++) {
        gw_counter *counter = &account->counters[i];
        if (!counter->first_sheet)
            counter->first_sheet = sheet;
        counter->shown |= counter->first_sheet <= scraped_sheet;
        all &= counter->shown;
    }
    return all;
}

static void free_account(gw_account *account)
{
    free(account->counters);
    free(account);
}

void gw_accounts_turn(gw_accounts *accounts, uint64_t sheet, gw_scrapes scrapes, double linger_s)
{
    double now_s = gw_now_s();
    if (scrapes.at_s == 0 || now_s - scrapes.at_s > SCRAPER_GONE_S)
        scrapes.sheets[0] = scrapes.sheets[1] = sheet;
    size_t kept = 0;
    for (size_t i = 0; i < accounts->count; i++) {
        gw_account *account = accounts->items[i];
        bool shown = show_counters(account, sheet, scrapes.sheets[0]);
        if (shown && !account->jobs && !account->final_sheet)
            account->final_sheet = sheet;
        /* Two scrapes, so that each of a pair of servers gets one. */
        if (account->final_sheet && account->final_sheet <= scrapes.sheets[1] &&
            now_s >= account->ended_s + linger_s)
            free_account(account);
        else
            accounts->items[kept++] = account;
    }
    accounts->count = kept;
}

void gw_accounts_free(gw_accounts *accounts)
{
    for (size_t i = 0; i < accounts->count; i++)
        free_account(accounts->items[i]);
    accounts->count = 0;
}
