/* The report for people. */
#include "report/report.h"

#include "identity/lookup.h"

#include <math.h>
#include <string.h>

enum {
    SPARK_COLUMNS = 32,
    MOST_BYSTANDERS = 8,
    FIRST_EVIDENCE = 4, /* lines of a large job's first finding, and of each later one */
    LATER_EVIDENCE = 2,
};

void gw_report_names(const gw_diagnosis *diagnosis, size_t position, bool in_full, gw_page *page)
{
    const gw_gpu_names *names = &diagnosis->timeline->gpus[position]->names;
    gw_ordinal ordinal = diagnosis->view.ordinals[position];
    gw_ordinal tensorflow = gw_tensorflow_number(diagnosis->timeline, &diagnosis->view, position);
    bool whole = !gw_is_instance(names);
    gw_phrase parts[7];
    size_t count = 0;
    if (ordinal.known)
        parts[count++] =
            gw_phrasef("cuda:%d%s", ordinal.value, diagnosis->view.guessed ? " (a guess)" : "");
    if (tensorflow.known && (in_full || diagnosis->timeline->job_traits & GW_TRAIT_TENSORFLOW))
        parts[count++] = gw_phrasef("/gpu:%d", tensorflow.value);
    if (names->index.known)
        parts[count++] =
            gw_phrasef("%snvidia-smi %d", whole ? "" : "a part of ", names->index.value);
    if (names->minor.known && whole)
        parts[count++] = gw_phrasef("/dev/nvidia%d", names->minor.value);
    if (names->pci_bus_id[0] && whole)
        parts[count++] = gw_phrasef(
            "%s", names->pci_bus_id + (gw_starts_with(names->pci_bus_id, "00000000:") ? 4 : 0));
    if (names->uuid[0])
        parts[count++] = gw_phrasef("%.*s", in_full ? (int)sizeof names->uuid : 12, names->uuid);
    if (diagnosis->allocation.names[position][0])
        parts[count++] = gw_phrasef("HTCondor's %s", diagnosis->allocation.names[position]);
    if (!count)
        parts[count++] = gw_gpu_label(diagnosis->timeline, position);

    for (size_t i = 0; i < count; i++)
        gw_page_item(page, GW_PLAIN, i > 0 || in_full,
                     gw_phrasef("%s%s", i ? "= " : "", parts[i].text).text);
    if (names->name[0])
        gw_page_item(page, GW_BOLD, 3, names->name);
    if (names->host[0])
        gw_page_item(page, GW_PLAIN, 3, names->host);
    int rank = diagnosis->timeline->team.count ? gw_rank_of_gpu(diagnosis, position) : GW_NO_RANK;
    if (rank != GW_NO_RANK)
        gw_page_item(page, GW_PLAIN, 3, gw_phrasef("rank %d", rank).text);
}

static void put_names(const gw_diagnosis *diagnosis, size_t position, gw_page *page)
{
    gw_page_line(page, 2, 4);
    gw_report_names(diagnosis, position, false, page);
    if (diagnosis->allocation.job && !diagnosis->timeline->team.count)
        gw_page_item(page, GW_PLAIN, 3, gw_job_label(&diagnosis->allocation).text);
    gw_page_end(page);
}

/* A stretch without samples is blank, never the lowest bar. */
static void put_sparkline(const gw_series *series, double full, double duration_s, double step_s,
                          gw_page *page)
{
    static const char *const blocks[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const ascii[] = {"_", ".", ":", "-", "=", "+", "*", "#"};
    int columns = page->width ? GW_MIN(SPARK_COLUMNS, page->width - 14) : SPARK_COLUMNS;
    double finest_s = GW_MAX(1.25 * step_s, series->bucket_s);
    columns = (int)GW_MAX(GW_MIN(columns, floor(duration_s / finest_s)), 1);
    double column_s = (duration_s + series->bucket_s / 2) / columns;
    char line[SPARK_COLUMNS * 4 + 1] = "";
    for (int i = 0; i < columns; i++) {
        gw_stat stat = gw_series_between(series, i * column_s, (i + 1) * column_s);
        int level = stat.count ? (int)GW_MIN(ceil(gw_stat_mean(&stat) / full * 7 - 0.1), 7) : 0;
        GW_APPENDF(line, "%s", !stat.count ? " " : page->utf8 ? blocks[level] : ascii[level]);
    }
    gw_page_item(page, GW_PLAIN, 1, line);
}

static bool has_only_siblings(const gw_timeline *timeline, size_t position)
{
    bool any = false;
    for (size_t i = 0; i < timeline->process_count; i++) {
        const gw_process *process = &timeline->processes[i];
        for (size_t u = 0; u < process->use_count; u++) {
            if (process->uses[u].gpu != position || process->uses[u].is_service)
                continue;
            if (!(process->traits & GW_TRAIT_SIBLING))
                return false;
            any = true;
        }
    }
    return any;
}

static void put_utilisation(const gw_diagnosis *diagnosis, const gw_use *use, gw_page *page)
{
    const gw_activity *activity =
        use->activity->samples && !use->inseparable ? use->activity : &use->gpu->device;
    const gw_stat *all = &use->gpu->stats[GW_UTIL_PCT];
    gw_page_words(page, GW_PLAIN, 0, "util");
    if (!all->count) {
        gw_page_item(page, GW_PLAIN, 1, "unknown");
        return;
    }
    const gw_stretch *whole = &activity->whole;
    bool ran = diagnosis->timeline->source == GW_SOURCE_RUN;
    double mean_pct =
        ran && whole->length_s > 0 ? 100 * whole->busy_s / whole->length_s : gw_stat_mean(all);
    if (all->count > 1)
        put_sparkline(&activity->util_pct, 100, diagnosis->timeline->duration_s, use->gpu->step_s,
                      page);
    gw_page_item(page, GW_BOLD, 2, gw_phrasef("%.0f%%", mean_pct).text);
    if (ran && activity != &use->gpu->job && use->gpu->others_held_s > 0 &&
        use->claim == GW_NOT_THE_JOBS)
        gw_page_item(page, GW_PLAIN, 1,
                     has_only_siblings(diagnosis->timeline, (size_t)(use - diagnosis->uses))
                         ? "(another task's)"
                         : "(other people's)");
    else if (use->inseparable)
        gw_page_item(page, GW_PLAIN, 1, "(with others')");
    else if (activity == &use->gpu->job && use->gpu->others_held_s > 0)
        gw_page_item(page, GW_PLAIN, 1,
                     gw_phrasef("(%.0f%% with others')", gw_stat_mean(all)).text);
}

/* Weighted as the utilisation beside it is. */
static void put_sm_activity(const gw_diagnosis *diagnosis, const gw_use *use, gw_page *page)
{
    const gw_stat *all = &use->gpu->stats[GW_SM_ACTIVE_PCT];
    const gw_weighted *timed = &use->gpu->effort.sm_pct;
    if (!all->count)
        return;
    double mean_pct = diagnosis->timeline->source == GW_SOURCE_RUN && timed->length_s > 0
                          ? gw_weighted_mean(timed)
                          : gw_stat_mean(all);
    gw_page_item(page, GW_PLAIN, 3,
                 gw_phrasef("SM activity %.*f%%%s",
                            mean_pct > 0 && mean_pct<9.95, mean_pct, use->gpu->others_busy_s> 0
                                ? " (with others')"
                                : "")
                     .text);
}

static gw_phrase energy_text(const gw_diagnosis *diagnosis, const gw_gpu *gpu)
{
    double energy_wh = gw_energy_wh(&gpu->effort, gpu->observed_s);
    if (energy_wh < 0.05 || diagnosis->timeline->untimed)
        return (gw_phrase){""};
    return energy_wh < 1000 ? gw_phrasef(", %.*f Wh", energy_wh < 9.95, energy_wh)
                            : gw_phrasef(", %.1f kWh", energy_wh / 1000);
}

static void put_figures(const gw_diagnosis *diagnosis, const gw_use *use, gw_page *page)
{
    const gw_gpu *gpu = use->gpu;
    const gw_stat *memory =
        use->activity->memory.count ? &use->activity->memory : &gpu->stats[GW_MEMORY_USED_MIB];
    const gw_stat *total = &gpu->stats[GW_MEMORY_TOTAL_MIB], *power = &gpu->stats[GW_POWER_W];
    gw_page_line(page, 2, 4);
    put_utilisation(diagnosis, use, page);
    put_sm_activity(diagnosis, use, page);
    if (memory->count && total->count)
        gw_page_item(
            page, GW_PLAIN, 3,
            gw_phrasef("memory %s of %s", gw_mib(memory->max).text, gw_mib(total->max).text).text);
    else if (memory->count)
        gw_page_item(page, GW_PLAIN, 3, gw_phrasef("memory %s", gw_mib(memory->max).text).text);
    if (power->count)
        gw_page_item(
            page, GW_PLAIN, 3,
            gw_phrasef("%.0f W%s", gw_stat_mean(power), energy_text(diagnosis, gpu).text).text);
    gw_page_end(page);
}

static void put_team(const gw_diagnosis *diagnosis, gw_page *page)
{
    gw_positions shown;
    gw_report_pick_gpus(diagnosis, &shown);
    gw_report_team(diagnosis, page);
    for (int i = 0; i < shown.count; i++) {
        size_t position = (size_t)shown.at[i];
        put_names(diagnosis, position, page);
        if (diagnosis->uses[position].gpu->samples)
            put_figures(diagnosis, &diagnosis->uses[position], page);
        if (!i)
            gw_report_trace(diagnosis, position, page);
    }
}

/* The job's GPUs. If it had none, those that it could have had. */
static void put_gpus(const gw_diagnosis *diagnosis, gw_page *page)
{
    const gw_timeline *timeline = diagnosis->timeline;
    gw_claim best = GW_NOT_THE_JOBS;
    for (size_t i = 0; i < timeline->gpu_count; i++)
        best = GW_MAX(best, diagnosis->uses[i].claim);
    size_t shown = 0;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        if ((use->claim < best && !diagnosis->allocation.allotted[i]) ||
            (best == GW_NOT_THE_JOBS &&
             (shown == MOST_BYSTANDERS ||
              (diagnosis->view.count && !diagnosis->view.ordinals[i].known))))
            continue;
        shown++;
        put_names(diagnosis, i, page);
        if (use->gpu->samples &&
            (best != GW_NOT_THE_JOBS || use->gpu->others_held_s > 0 || shown == 1))
            put_figures(diagnosis, use, page);
        gw_report_trace(diagnosis, i, page);
    }
}

static void put_account(const gw_diagnosis *diagnosis, gw_page *page)
{
    if (diagnosis->account_count < 2)
        return;
    gw_page_end(page);
    gw_page_line(page, 2, 9);
    gw_page_words(page, GW_PLAIN, 0, "time");
    for (size_t i = 0; i < diagnosis->account_count; i++) {
        const gw_booking *booking = &diagnosis->account[i];
        double share_pct = 100 * booking->gpu_s / diagnosis->allotted_gpu_s;
        if (share_pct >= 0.5)
            gw_page_item(page, GW_PLAIN, 3,
                         gw_phrasef("%s %.0f%%", booking->cause, share_pct).text);
    }
    gw_page_end(page);
    gw_report_host(diagnosis, page);
}

static void put_paragraph(gw_page *page, int indent, gw_style style, const char *label,
                          const char *text)
{
    gw_page_line(page, indent, indent + (indent < 5 ? 2 : 0));
    gw_page_words(page, style, 0, label);
    gw_page_words(page, GW_PLAIN, *label != '\0', text);
    gw_page_end(page);
}

static void put_finding(const gw_diagnosis *diagnosis, size_t rank, gw_page *page)
{
    static const gw_style styles[] = {
        [GW_INFO] = GW_BOLD, [GW_WARNING] = GW_YELLOW, [GW_ERROR] = GW_RED};
    const gw_finding *finding = &diagnosis->findings[rank];
    gw_phrase label = gw_phrasef("%s", gw_severity_names[finding->severity]);
    if (finding->lost_gpu_s > 0 && !diagnosis->timeline->untimed)
        GW_APPENDF(label.text, ", cost %s of GPU time", gw_seconds(finding->lost_gpu_s).text);
    gw_page_end(page);
    gw_page_line(page, 2, 5);
    gw_page_words(page, styles[finding->severity], 0,
                  gw_phrasef("%zu. %s:", rank + 1, finding->id).text);
    gw_page_words(page, GW_PLAIN, 1, finding->summary);
    gw_page_item(page, GW_DIM, 3, gw_phrasef("[%s]", label.text).text);
    gw_page_end(page);
    size_t shown = finding->evidence_count;
    if (gw_report_is_large(diagnosis))
        shown = GW_MIN(shown, rank ? LATER_EVIDENCE : FIRST_EVIDENCE);
    for (size_t i = 0; i < shown; i++)
        put_paragraph(page, 5, GW_PLAIN, "", finding->evidence[i]);
    if (shown < finding->evidence_count)
        put_paragraph(page, 5, GW_DIM, "", "(--json has more.)");
    put_paragraph(page, 5, GW_BOLD, "Fix:", finding->fix);
}

/* A healthy job needs no list of the causes that could not be looked for, and an idle GPU none of
 * those that only a busy one can have. */
static bool is_worth_saying(const gw_diagnosis *diagnosis, const gw_unchecked *entry)
{
    static const char *const OF_BUSY_GPUS[] = {"hang", "throttled", "slow-link", "oversized"};
    if (strcmp(entry->id, "straggler") == 0 && gw_has_holes(diagnosis->timeline))
        return true;
    return !entry->of_cause ||
           (diagnosis->finding_count && diagnosis->findings[0].severity > GW_INFO &&
            gw_wants_cause(diagnosis) &&
            !gw_is_among(entry->id, OF_BUSY_GPUS, GW_COUNT(OF_BUSY_GPUS)));
}

static const char *short_reason(const gw_unchecked *entry)
{
    return entry->of_cause && strstr(entry->reason, "--trace") &&
                   !gw_starts_with(entry->reason, "--trace")
               ? "needs --trace"
               : entry->reason;
}

/* One line for each reason. A whole list of ids would read like a list of findings. */
static size_t put_unchecked(const gw_diagnosis *diagnosis, gw_page *page)
{
    const gw_unchecked *entries = diagnosis->unchecked;
    size_t lines = 0;
    for (size_t i = 0; i < diagnosis->unchecked_count; i++) {
        char ids[512] = "", line[800];
        size_t count = 0;
        bool first = true, only_causes = true;
        for (size_t other = 0; other < diagnosis->unchecked_count; other++) {
            if (strcmp(short_reason(&entries[other]), short_reason(&entries[i])) != 0 ||
                !is_worth_saying(diagnosis, &entries[other]))
                continue;
            first &= other >= i;
            only_causes &= entries[other].of_cause;
            GW_APPENDF(ids, "%s%s", count++ ? ", " : "", entries[other].id);
        }
        if (!first || !is_worth_saying(diagnosis, &entries[i]))
            continue;
        snprintf(line, sizeof line, "%s (%s)",
                 count > 3 && !only_causes ? "how the GPUs were used" : ids,
                 short_reason(&entries[i]));
        if (!lines++ && diagnosis->finding_count)
            gw_page_end(page);
        put_paragraph(page, 2, GW_DIM, "not checked:", line);
    }
    return lines;
}

static void put_note(void *page, const char *note)
{
    put_paragraph(page, 2, GW_DIM, "note:", note);
}

static void count_note(void *count, const char *note)
{
    (void)note;
    ++*(size_t *)count;
}

void gw_report_verdict(const gw_diagnosis *diagnosis, gw_page *page)
{
    gw_page_line(page, 0, 2);
    gw_page_words(page, GW_BOLD, 0, "gpuwhy:");
    gw_page_words(page, GW_BOLD, 1, diagnosis->verdict);
    gw_page_end(page);
}

void gw_report_findings(const gw_diagnosis *diagnosis, gw_page *page)
{
    for (size_t i = 0; i < diagnosis->finding_count; i++)
        put_finding(diagnosis, i, page);
    gw_report_stacks(diagnosis, page);
    size_t notes = 0;
    gw_report_notes(diagnosis, count_note, &notes);
    if (!put_unchecked(diagnosis, page) && diagnosis->finding_count && notes)
        gw_page_end(page);
    gw_report_notes(diagnosis, put_note, page);
}

void gw_report_text(const gw_diagnosis *diagnosis, gw_page *page)
{
    gw_report_verdict(diagnosis, page);
    if (diagnosis->finding_count && diagnosis->timeline->gpu_count)
        gw_page_end(page);
    (diagnosis->timeline->team.count ? put_team : put_gpus)(diagnosis, page);
    if (diagnosis->finding_count)
        put_account(diagnosis, page);
    gw_report_findings(diagnosis, page);
}
