/* The top of a page: what ran, and where its time went. */
#include "html/parts.h"

#include <string.h>
#include <time.h>

/* As in the text report, a smaller share gets no row. */
static const double LEAST_SHARE = 0.005;

static gw_phrase hosts_of(const gw_timeline *timeline)
{
    size_t count = 0;
    const char *host = timeline->host;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const char *name = timeline->gpus[i]->names.host;
        size_t first = 0;
        while (strcmp(timeline->gpus[first]->names.host, name) != 0)
            first++;
        if (name[0] && first == i && !count++)
            host = name;
    }
    return count > 1 ? gw_phrasef("%zu hosts", count) : gw_phrasef("%s", host);
}

/* A log's first sample stands for the interval before its timestamp. */
static gw_phrase start_of(const gw_timeline *timeline)
{
    gw_phrase start = {""};
    struct tm parts;
    if (timeline->dated &&
        gmtime_r(&(time_t){(time_t)(timeline->epoch_s + timeline->interval_s)}, &parts))
        strftime(start.text, sizeof start.text, "%Y-%m-%d %H:%M:%S", &parts);
    return start;
}

void gw_html_subject(const gw_html_run *run)
{
    FILE *out = run->out;
    const gw_timeline *timeline = run->diagnosis->timeline;
    const gw_allocation *allocation = &run->diagnosis->allocation;
    gw_ending ending = timeline->ending;
    if (timeline->command[0])
        gw_html(out, "<p class=\"command\"><code>%s</code></p>\n", timeline->command);
    fputs("<dl class=\"facts\">", out);
    if (!timeline->snapshot && timeline->duration_s > 0)
        gw_html_fact(out, timeline->unfinished ? "Watched for" : "Length",
                     gw_time(timeline, timeline->duration_s).text);
    gw_html_fact(out, "From", start_of(timeline).text);
    gw_html_fact(out, "On", hosts_of(timeline).text);
    if (allocation->job)
        gw_html_fact(out, "As", gw_job_label(allocation).text);
    if (ending.known)
        gw_html_fact(out, ending.signal ? "Ended by signal" : "Exit status",
                     gw_phrasef("%d", ending.signal ? ending.signal : ending.status).text);
    gw_html_fact(out, "Driver", timeline->driver.version);
    fputs("</dl>\n", out);
}

gw_phrase gw_html_percent(double share)
{
    return share > 0 && share < LEAST_SHARE ? gw_phrasef("<1%%")
                                            : gw_phrasef("%.0f%%", 100 * share);
}

/* The finding that a booking was made for; finding_count if there is none. */
static size_t finding_of(const gw_diagnosis *diagnosis, const gw_booking *booking)
{
    size_t at = 0;
    while (at < diagnosis->finding_count &&
           (strcmp(diagnosis->findings[at].id, booking->cause) != 0 ||
            diagnosis->findings[at].lost_gpu_s != booking->gpu_s))
        at++;
    return at;
}

gw_tone gw_html_tone(const gw_diagnosis *diagnosis, const char *cause)
{
    for (size_t i = 0; i < diagnosis->finding_count; i++)
        if (strcmp(diagnosis->findings[i].id, cause) == 0)
            return GW_TONE_LOSS;
    return strcmp(cause, "working") == 0 ? GW_TONE_WORK : GW_TONE_NEUTRAL;
}

static const char *meaning_of(const char *cause)
{
    static const char *const meanings[][2] = {
        {"working", "kernels ran"},
        {"start-up", "before the first work"},
        {"shut-down", "after the last work"},
        {"unexplained", "idle or not sampled, with no cause found"},
    };
    for (size_t i = 0; i < GW_COUNT(meanings); i++)
        if (strcmp(cause, meanings[i][0]) == 0)
            return meanings[i][1];
    return "";
}

void gw_html_stack(const gw_html_run *run, double width)
{
    const gw_diagnosis *diagnosis = run->diagnosis;
    fprintf(run->out, "<div class=\"stack\" aria-hidden=\"true\" style=\"width:%.1f%%\">",
            100 * width);
    for (size_t i = 0; i < diagnosis->account_count; i++) {
        const gw_booking *booking = &diagnosis->account[i];
        double share = booking->gpu_s / diagnosis->allotted_gpu_s;
        gw_phrase percent = gw_html_percent(share);
        if (share >= LEAST_SHARE)
            gw_html(run->out,
                    "<span class=\"%s\" style=\"flex-grow:%s\" title=\"%s %s\">"
                    "<span>%s</span><span>%s</span></span>",
                    gw_tone_classes[gw_html_tone(diagnosis, booking->cause)],
                    gw_phrasef("%.1f", 1000 * share).text, booking->cause, percent.text,
                    percent.text, booking->cause);
    }
    fputs("</div>\n", run->out);
}

static void put_booking(const gw_html_run *run, gw_html_table *table, const gw_booking *booking)
{
    const gw_diagnosis *diagnosis = run->diagnosis;
    size_t at = finding_of(diagnosis, booking);
    bool found = at < diagnosis->finding_count;
    double share = booking->gpu_s / diagnosis->allotted_gpu_s;
    if (share < LEAST_SHARE && !found)
        return;
    gw_html_cell_open(table);
    gw_html(run->out, "<i class=\"swatch %s\"></i>",
            gw_tone_classes[gw_html_tone(diagnosis, booking->cause)]);
    if (found)
        gw_html(run->out, "<a href=\"#%s\">%s</a>", gw_html_finding_id(run, at).text,
                booking->cause);
    else
        gw_html_text(run->out, booking->cause);
    gw_html_cell(table, gw_html_percent(share).text);
    gw_html_cell(table, gw_time(diagnosis->timeline, booking->gpu_s).text);
    gw_html_cell(table, found ? diagnosis->findings[at].summary : meaning_of(booking->cause));
}

void gw_html_account(const gw_html_run *run)
{
    static const gw_html_column columns[] = {
        {"Booked to", "term"}, {"Share", "n"}, {"GPU time", "n"}, {"", "main aside"}};
    const gw_diagnosis *diagnosis = run->diagnosis;
    if (!diagnosis->account_count || diagnosis->allotted_gpu_s <= 0)
        return;
    gw_html_section(run->out, "account", "Where the GPU time went");
    gw_html_stack(run, 1);
    gw_html_table table = gw_html_table_open(run->out, columns, GW_COUNT(columns));
    for (size_t i = 0; i < diagnosis->account_count; i++)
        put_booking(run, &table, &diagnosis->account[i]);
    gw_html_table_close(&table);
    fputs("</section>\n", run->out);
}
