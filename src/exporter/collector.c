#include "exporter/collector.h"

#include "exporter/exported.h"
#include "node/columns.h"
#include "sampler/helpers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>

static const double FIRST_RETRY_S = 1, LONGEST_RETRY_S = 30;
/* A new sampler costs the sound GPUs a sample or two, so it is tried less often while any is read.
 */
static const double LONGEST_PARTIAL_RETRY_S = 600;
/* A sampler that is stuck in the driver may never die, so those must not pile up. */
static const double FIRST_SILENCE_S = 60;
/* New MIG instances show only to a new sampler. */
static const double MIG_RENEWAL_S = 300;
/* Looking for orphans can read every process's mappings. */
static const double NODE_VERDICT_EVERY_S = 10;
static const double LONGEST_CATCH_UP_S = 1;

typedef struct {
    gw_board *board;
    const gw_exporter_options *options;
    gw_node node;
    gw_jobs jobs;
    gw_cards cards;
    gw_ledger ledger;
    gw_causes node_findings;
    char driver_version[80], problem[640], told[640];
    uint64_t sheets;
    unsigned restarts;
    int most_gpus;
    /* On gw_now_s()'s clock. `tick_s` is of the last tick that had GPUs. */
    double epoch_s, started_s, heard_s, tick_s, fine_s, next_verdict_s;
    double retry_s, silence_s;
} collector;

static double interval_s(const collector *self)
{
    return self->options->interval_ms / 1000.0;
}

static void start_sampler(collector *self)
{
    gw_node_resume(&self->node, self->options->helper_program, self->options->interval_ms,
                   GW_FOR_EXPORTER, self->epoch_s);
    self->started_s = self->heard_s = self->fine_s = gw_now_s();
}

/* Jobs and their accounts go on: the new sampler keeps the old one's clock. */
static void restart_sampler(collector *self)
{
    gw_node_free(&self->node);
    while (waitpid(-1, NULL, WNOHANG) > 0)
        ;
    self->restarts++;
    start_sampler(self);
    /* It takes a moment to find a GPU blocked, and until then the old findings stand. */
    self->next_verdict_s = self->started_s + gw_stale_s(self->options);
}

/* A job's timeline knows its GPUs by position. */
static void forget_jobs(collector *self)
{
    int last_serial = self->jobs.last_serial;
    gw_jobs_free(&self->jobs);
    self->jobs = (gw_jobs){.for_exporter = true, .last_serial = last_serial};
}

/* Returns the time that the tick stands for. Nothing is known of a hole, so that is kept apart. */
static double take_tick(collector *self)
{
    const gw_node *node = &self->node;
    self->heard_s = gw_now_s();
    if (!node->timeline->gpu_count)
        return 0;
    double at_s = self->epoch_s + node->at_s, step_s = at_s - self->tick_s;
    if (step_s <= 0 || step_s > gw_stale_s(self->options)) {
        self->ledger.hole_s += fmax(step_s - interval_s(self), 0);
        step_s = interval_s(self);
    }
    self->tick_s = at_s;
    self->most_gpus = GW_MAX(self->most_gpus, node->timeline->driver.gpu_count);
    GW_COPY(self->driver_version, node->timeline->driver.version);
    if (!gw_cards_take(&self->cards, node, step_s))
        forget_jobs(self);
    return step_s;
}

/* Following jobs can take longer than a tick on a crowded node, so they get only the last of the
 * ticks that have piled up. */
static void take_ticks(collector *self)
{
    double step_s = 0, deadline_s = gw_now_s() + LONGEST_CATCH_UP_S;
    while (gw_now_s() < deadline_s && gw_node_next(&self->node))
        step_s += take_tick(self);
    gw_cards_expire(&self->cards, gw_now_s() - gw_stale_s(self->options));
    if (step_s == 0)
        return;
    gw_jobs_update(&self->jobs, &self->node);
    gw_ledger_update(&self->ledger, &self->jobs, &self->node, &self->cards, step_s);
    gw_node_forget_departed(&self->node);
}

/* While the driver is away there are no ticks to show that a job has ended. */
static void close_books(collector *self)
{
    forget_jobs(self);
    gw_ledger_update(&self->ledger, &self->jobs, &self->node, &self->cards, 0);
}

static void find_unread_gpu(const collector *self, gw_error *problem)
{
    const gw_timeline *timeline = self->node.timeline;
    for (size_t i = 0; i < GW_MIN(self->cards.count, timeline->gpu_count); i++) {
        const gw_card *card = &self->cards.items[i];
        const char *reason = gw_why_unread(&self->node, i);
        /* A GPU may take a moment longer than the others over its first reading. */
        bool overdue = gw_now_s() - card->read_s > gw_stale_s(self->options);
        if (gw_card_is_read(card) || !gw_may_open(timeline->gpus[i]) || (!reason && !overdue))
            continue;
        gw_fail(problem, "GPU %s cannot be read: %s", gw_short_name(timeline, i).text,
                reason ? reason : gw_reason_text(GW_TIMED_OUT));
        return;
    }
}

static void find_problem(collector *self)
{
    const gw_timeline *timeline = self->node.timeline;
    gw_error problem = {""};
    /* The sampler's own words have a time, which would make each retry a line of the log. */
    if (timeline->sampler_crashed)
        gw_fail(&problem, "the sampler crashed, most likely inside the driver");
    else if (self->node.feed.sampler.fd < 0)
        gw_fail(&problem, "%s",
                timeline->sampler_problem[0] ? timeline->sampler_problem : "the sampler ended");
    else if (timeline->driver.state > GW_DRIVER_OK)
        gw_fail(&problem, "the driver cannot be used (%s): %s",
                gw_driver_state_names[timeline->driver.state], timeline->driver.problem);
    else if (timeline->driver.state == GW_DRIVER_OK && !timeline->driver.gpu_count)
        gw_fail(&problem, "the driver shows no GPU");
    else if (!timeline->gpu_count && self->restarts &&
             gw_now_s() - self->started_s < gw_stale_s(self->options))
        return; /* things stand as the last sampler left them */
    else if (!timeline->gpu_count)
        gw_fail(&problem, "the driver has not answered yet");
    else if (gw_now_s() - self->heard_s > gw_stale_s(self->options))
        gw_fail(&problem, "the sampler has fallen silent");
    else if (timeline->driver.gpu_count < self->most_gpus)
        gw_fail(&problem, "the driver shows only %d of the %d GPUs that it had",
                timeline->driver.gpu_count, self->most_gpus);
    else
        find_unread_gpu(self, &problem);
    if (strcmp(self->problem, problem.text) != 0)
        self->next_verdict_s = 0;
    GW_COPY(self->problem, problem.text);
}

static bool has_answered(const collector *self)
{
    const gw_timeline *timeline = self->node.timeline;
    return timeline->gpu_count || self->node.feed.sampler.fd < 0 ||
           (timeline->driver.state != GW_DRIVER_SILENT && !timeline->driver.gpu_count);
}

static void tell_changes(collector *self)
{
    if (strcmp(self->problem, self->told) == 0 ||
        (!has_answered(self) && gw_now_s() - self->started_s < gw_stale_s(self->options)))
        return;
    GW_COPY(self->told, self->problem);
    self->options->tell(self->problem[0] ? self->problem : "every GPU is being read again");
}

/* What a shell of ours would see is no finding of the node's, and a job's are its own. */
static void judge_node(collector *self)
{
    if (gw_now_s() < self->next_verdict_s || !has_answered(self))
        return;
    self->next_verdict_s = gw_now_s() + NODE_VERDICT_EVERY_S;
    gw_cards_lend_xids(&self->cards, gw_now_s(), self->node.timeline);
    gw_diagnosis *diagnosis = gw_node_diagnose(&self->node);
    gw_causes *findings = &self->node_findings;
    findings->count = 0;
    for (size_t i = 0; diagnosis && i < diagnosis->finding_count; i++) {
        const gw_finding *finding = &diagnosis->findings[i];
        if (!finding->of_identity)
            findings->items[findings->count++] = (struct gw_cause){
                .name = finding->id, .is_finding = true, .severity = finding->severity};
    }
    free(diagnosis);
}

static void add_ages(const collector *self, gw_sheet *sheet)
{
    for (size_t i = 0; i < self->cards.count; i++) {
        const gw_card *card = &self->cards.items[i];
        if (card->parent != i || card->names.unreachable == GW_NO_PERMISSION)
            continue;
        gw_labels labels = {0};
        gw_label(&labels, "Hostname", self->options->hostname);
        gw_label_gpu(&labels, &card->names);
        char *text = strdup(labels.text);
        if (text)
            sheet->gpus[sheet->gpu_count++] = (struct gw_sheet_gpu){text, card->read_s};
    }
}

static void post(collector *self)
{
    gw_sheet *sheet = gw_sheet_new(self->cards.count);
    if (!sheet)
        return;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    sheet->number = ++self->sheets;
    sheet->made_s = gw_now_s();
    sheet->made_unix_s = (double)now.tv_sec;
    sheet->restarts = self->restarts;
    sheet->sampled = has_answered(self);
    GW_COPY(sheet->problem, self->problem);
    add_ages(self, sheet);
    gw_accounts_turn(&self->ledger.accounts, sheet->number, gw_board_scrapes(self->board),
                     self->options->linger_s);
    gw_exported state = {
        self->options,        &self->cards,
        &self->ledger,        &self->node_findings,
        self->driver_version, sheet->made_s - self->tick_s < gw_stale_s(self->options)};
    gw_exposition out = {0};
    gw_expose_gpus(&state, &out);
    gw_expose_jobs(&state, &out);
    sheet->body = out.bytes;
    if (out.bytes.failed)
        gw_sheet_release(sheet);
    else
        gw_board_post(self->board, sheet);
}

/* After a driver is loaded, or loaded again, only a new process can use it. */
static bool needs_new_sampler(collector *self)
{
    const gw_timeline *timeline = self->node.timeline;
    double now_s = gw_now_s();
    bool any_read = false, any_blocked = false, any_mig = false;
    for (size_t i = 0; i < GW_MIN(self->cards.count, timeline->gpu_count); i++) {
        any_read |= gw_card_is_read(&self->cards.items[i]);
        any_blocked |= timeline->gpus[i]->fault.reason == GW_TIMED_OUT;
        any_mig |= self->cards.items[i].names.mig_enabled;
    }
    if (!self->problem[0]) {
        self->fine_s = now_s;
        if (now_s - self->started_s > LONGEST_RETRY_S) {
            self->retry_s = FIRST_RETRY_S;
            self->silence_s = FIRST_SILENCE_S;
        }
        return any_mig && now_s - self->started_s > MIG_RENEWAL_S;
    }
    bool stuck =
        self->node.feed.sampler.fd >= 0 &&
        (any_blocked || !has_answered(self) || now_s - self->heard_s > gw_stale_s(self->options));
    double *wait_s = stuck ? &self->silence_s : &self->retry_s;
    if (now_s - self->fine_s < *wait_s)
        return false;
    *wait_s = fmin(2 * *wait_s, stuck      ? INFINITY
                                : any_read ? LONGEST_PARTIAL_RETRY_S
                                           : LONGEST_RETRY_S);
    return true;
}

static void work(collector *self)
{
    take_ticks(self);
    double now_s = gw_now_s();
    if (self->jobs.count && now_s - self->tick_s > FIRST_SILENCE_S + gw_stale_s(self->options))
        close_books(self);
    find_problem(self);
    judge_node(self);
    post(self);
    tell_changes(self);
    if (needs_new_sampler(self))
        restart_sampler(self);
}

void *gw_collect(void *board)
{
    collector self = {.board = board,
                      .jobs.for_exporter = true,
                      .epoch_s = gw_now_s(),
                      .retry_s = FIRST_RETRY_S,
                      .silence_s = FIRST_SILENCE_S};
    self.options = self.board->options;
    start_sampler(&self);
    do {
        if (self.node.timeline)
            work(&self);
        else
            start_sampler(&self);
    } while (gw_board_rest(board, self.node.feed.sampler.fd,
                           gw_now_s() + interval_s(&self) + FIRST_RETRY_S / 2));
    gw_ledger_free(&self.ledger);
    gw_jobs_free(&self.jobs);
    gw_node_free(&self.node);
    free(self.cards.items);
    return NULL;
}
