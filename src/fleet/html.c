#include "fleet/forms.h"

#include "fleet/words.h"
#include "html/markup.h"
#include "prometheus/causes.h"

#include <ctype.h>
#include <string.h>

/* `this` is code. */
static void put_prose(FILE *out, const char *text)
{
    for (bool code = false; *text; code = !code) {
        gw_name part = {""};
        size_t length = strcspn(text, "`");
        GW_APPENDF(part.text, "%.*s", (int)length, text);
        gw_html(out, code ? "<code>%s</code>" : "%s", part.text);
        text += length + (text[length] != '\0');
    }
}

static gw_tone tone_of(const char *cause)
{
    return strcmp(cause, "working") == 0 ? GW_TONE_WORK
           : gw_cause_of(cause)          ? GW_TONE_LOSS
                                         : GW_TONE_NEUTRAL;
}

static void put_account(FILE *out, const json_t *total)
{
    static const gw_html_column columns[] = {
        {"Went to", "main"}, {"GPU-hours", "n"}, {"Share", "n"}};
    const json_t *account = json_object_get(total, "account");
    gw_html_section(out, "time", "Where the time went");
    fputs("<div class=\"stack\" aria-hidden=\"true\">", out);
    for (size_t i = 0; i < json_array_size(account); i++) {
        const json_t *booking = json_array_get(account, i);
        double share_pct = 100 * gw_figure(booking, "gpu_s") / gw_figure(total, "gpu_s");
        const char *cause = gw_text_at(booking, "cause");
        gw_html(out,
                "<span class=\"%s\" style=\"flex-grow:%s\"><span>%s</span><span>%s</span></span>",
                gw_tone_classes[tone_of(cause)], gw_phrasef("%.2f", share_pct).text,
                gw_phrasef("%.0f%%", share_pct).text, cause);
    }
    fputs("</div>\n<details><summary>Each cause in GPU-hours</summary>\n", out);
    gw_html_table table = gw_html_table_open(out, columns, GW_COUNT(columns));
    for (size_t i = 0; i < json_array_size(account); i++) {
        const json_t *booking = json_array_get(account, i);
        const char *cause = gw_text_at(booking, "cause");
        double gpu_s = gw_figure(booking, "gpu_s");
        gw_html_cell_open(&table);
        gw_html(out, "<i class=\"swatch %s\"></i>%s", gw_tone_classes[tone_of(cause)], cause);
        gw_html_cell(&table, gw_gpu_hours(gpu_s).text);
        gw_html_cell(&table, gw_phrasef("%.0f%%", 100 * gpu_s / gw_figure(total, "gpu_s")).text);
    }
    gw_html_table_close(&table);
    fputs("</details></section>\n", out);
}

static void put_cause(FILE *out, const json_t *row, bool with_id)
{
    const char *severity = gw_text_at(row, "severity"), *fix = gw_text_at(row, "fix");
    if (with_id)
        gw_html(out, "<span class=\"%s\">%s</span>",
                *fix && *severity ? gw_phrasef("severity %s", severity).text : "whole",
                gw_text_at(row, "cause"));
    fputs(with_id ? "<small>" : "", out);
    put_prose(out, fix);
    fputs(with_id ? "</small>" : "", out);
}

static void put_ranking(FILE *out, const gw_fleet_table *rows)
{
    gw_html_column columns[GW_FLEET_COLUMNS];
    for (gw_fleet_column column = 0; column < GW_FLEET_COLUMNS; column++)
        columns[column] =
            (gw_html_column){rows->titles[column], gw_is_figure(column)      ? "n"
                                                   : column == GW_FLEET_NAME ? "code"
                                                                             : "name"};
    columns[GW_FLEET_CAUSE] =
        (gw_html_column){rows->titles[GW_FLEET_CAUSE] ? "Main cause, and its fix" : "Fix", "main"};
    gw_html_section(out, "ranking", gw_phrasef("Waste by %s", gw_text_at(rows->report, "by")).text);
    gw_html_table table = gw_html_table_open(out, columns, GW_FLEET_COLUMNS);
    double most_s = gw_figure(json_array_get(rows->rows, 0), "lost_gpu_s");
    for (size_t i = 0; i < rows->count; i++) {
        const json_t *row = json_array_get(rows->rows, i);
        for (gw_fleet_column column = 0; column < GW_FLEET_COLUMNS; column++) {
            gw_name cell = gw_fleet_cell(rows, i, column);
            if (column != GW_FLEET_CAUSE && column != GW_FLEET_LOST && column != GW_FLEET_NAME) {
                gw_html_cell(&table, cell.text[0] ? cell.text : NULL);
                continue;
            }
            gw_html_cell_open(&table);
            if (column == GW_FLEET_CAUSE)
                put_cause(out, row, rows->titles[GW_FLEET_CAUSE]);
            else
                gw_html(out, column == GW_FLEET_NAME ? "<b>%s</b>" : "%s", cell.text);
            if (column == GW_FLEET_LOST)
                gw_html_bar(out, most_s > 0 ? gw_figure(row, "lost_gpu_s") / most_s : 0,
                            tone_of(gw_text_at(row, "cause")));
        }
    }
    gw_html_table_close(&table);
    fputs("<p class=\"hint\">", out);
    put_prose(out, gw_fleet_rest(rows).text);
    fputs("</p></section>\n", out);
}

void gw_fleet_html(const json_t *report, size_t most_rows, FILE *out)
{
    gw_name heading;
    GW_COPY(heading.text, gw_text_at(report, "verdict"));
    heading.text[0] = (char)toupper((unsigned char)heading.text[0]);
    gw_html_open(out, "fleet", heading.text);
    gw_html(out, "<p>%s</p>\n", gw_fleet_scope(report).text);
    const json_t *total = json_object_get(report, "total"),
                 *notes = json_object_get(report, "notes");
    if (gw_figure(total, "gpu_s") > 0)
        put_account(out, total);
    gw_fleet_table table = gw_fleet_table_of(report, most_rows);
    if (table.count)
        put_ranking(out, &table);
    if (json_array_size(notes)) {
        gw_html_section(out, "notes", "Notes");
        fputs("<ul>", out);
        for (size_t i = 0; i < json_array_size(notes); i++) {
            fputs("<li>", out);
            put_prose(out, json_string_value(json_array_get(notes, i)));
            fputs("</li>", out);
        }
        fputs("</ul></section>\n", out);
    }
    gw_html_close(out);
}
