/* The counters of each job, by its labels, from before their first scrape to after their last. */
#ifndef GW_ACCOUNTS_H
#define GW_ACCOUNTS_H

#include "exporter/board.h"
#include "node/jobs.h"

enum {
    GW_MAX_ACCOUNTS = 256 /* past this, jobs share one more */
};

typedef enum {
    GW_LABEL_JOB,
    GW_LABEL_USER,
    GW_LABEL_POD,
    GW_LABEL_NAMESPACE,
    GW_LABEL_CONTAINER,
    GW_LABEL_COMMAND,
    GW_JOB_LABEL_COUNT
} gw_job_label_kind;

extern const char *const gw_job_label_names[GW_JOB_LABEL_COUNT];

typedef struct {
    char values[GW_JOB_LABEL_COUNT][128];
} gw_job_labels;

typedef struct {
    const char *cause; /* NULL for the energy */
    double value;
    uint64_t first_sheet; /* 0 until it has been on one */
    bool shown;           /* until then it reads 0, since Prometheus cannot count a first value */
} gw_counter;

typedef struct {
    gw_job_labels labels;
    int uid;
    gw_counter *counters;
    size_t counter_count, counter_capacity;
    int jobs; /* that book to it now */
    double ended_s;
    uint64_t final_sheet; /* the first with its last values; 0 while they may change */
} gw_account;

/* All zeros at the start. */
typedef struct {
    gw_account *items[GW_MAX_ACCOUNTS + 1];
    size_t count;
} gw_accounts;

/* The job's account, which stays until it has been left. NULL without memory. */
gw_account *gw_accounts_join(gw_accounts *accounts, const gw_job *job);
void gw_account_leave(gw_account *account);

/* A gw_book_fn. With a NULL cause it books joules. */
void gw_account_book(void *account, const char *cause, double amount);

/* Call before each sheet is made: shows new counters, and closes ended jobs' accounts. */
void gw_accounts_turn(gw_accounts *accounts, uint64_t sheet, gw_scrapes scrapes, double linger_s);

void gw_accounts_free(gw_accounts *accounts);

#endif
