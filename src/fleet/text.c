#include "fleet/forms.h"

#include "fleet/words.h"

#include <string.h>

static const int GAP = 2, WIDEST_NAME = 48;

static void put_paragraph(gw_page *page, int indent, gw_style style, const char *label,
                          const char *text)
{
    if (!*text)
        return;
    gw_page_line(page, indent, indent + 2);
    gw_page_words(page, style, 0, label);
    gw_page_words(page, style == GW_BOLD && !indent ? GW_BOLD : GW_PLAIN, *label != '\0', text);
    gw_page_end(page);
}

static int width_of(const char *text)
{
    int width = 0;
    for (; *text; width++)
        gw_next_character(&text);
    return width;
}

static gw_name cell_or_title(const gw_fleet_table *table, const json_t *row, size_t position,
                             gw_fleet_column column)
{
    gw_name cell;
    GW_COPY(cell.text, table->titles[column]);
    if (row)
        cell = gw_fleet_cell(table, position, column);
    if (!cell.text[0])
        GW_COPY(cell.text, "-");
    return cell;
}

/* A narrow terminal loses the columns that matter least. */
static void lay_out(gw_fleet_table *table, const gw_page *page, int *widths)
{
    static const gw_fleet_column spared[] = {GW_FLEET_NODE, GW_FLEET_GPUS, GW_FLEET_JOBS};
    int total = 0;
    for (gw_fleet_column column = 0; column < GW_FLEET_COLUMNS; column++) {
        widths[column] = table->titles[column] ? width_of(table->titles[column]) : 0;
        for (size_t row = 0; table->titles[column] && row < table->count; row++)
            widths[column] =
                GW_MAX(widths[column],
                       GW_MIN(width_of(gw_fleet_cell(table, row, column).text), WIDEST_NAME));
        total += widths[column] ? widths[column] + GAP : 0;
    }
    for (size_t i = 0; i < GW_COUNT(spared) && page->width && total > page->width; i++) {
        total -= widths[spared[i]] ? widths[spared[i]] + GAP : 0;
        table->titles[spared[i]] = NULL;
    }
}

/* Past the last row come the titles. */
static void put_row(const gw_fleet_table *table, const int *widths, size_t position, gw_page *page)
{
    const json_t *row = position < table->count ? json_array_get(table->rows, position) : NULL;
    const char *severity = gw_text_at(row, "severity");
    gw_style alarm = strcmp(severity, "error") == 0     ? GW_RED
                     : strcmp(severity, "warning") == 0 ? GW_YELLOW
                                                        : GW_PLAIN;
    int gap = 0;
    gw_page_line(page, 2, 4);
    for (gw_fleet_column column = 0; column < GW_FLEET_COLUMNS; column++) {
        if (!table->titles[column])
            continue;
        gw_name cell = cell_or_title(table, row, position, column);
        int room = GW_MAX(widths[column] - width_of(cell.text), 0);
        gw_style style = !row                       ? GW_DIM
                         : column == GW_FLEET_NAME  ? GW_BOLD
                         : column == GW_FLEET_CAUSE ? alarm
                                                    : GW_PLAIN;
        gw_page_item(page, style, gap + (gw_is_figure(column) ? room : 0), cell.text);
        gap = GAP + (gw_is_figure(column) ? 0 : room);
    }
    gw_page_end(page);
    put_paragraph(page, 4, GW_DIM, "Fix:", gw_text_at(row, "fix"));
}

static void put_account(const json_t *total, gw_page *page)
{
    const json_t *account = json_object_get(total, "account");
    if (!json_array_size(account))
        return;
    gw_page_line(page, 2, 9);
    gw_page_words(page, GW_PLAIN, 0, "time");
    for (size_t i = 0; i < json_array_size(account); i++) {
        const json_t *booking = json_array_get(account, i);
        double share_pct = 100 * gw_figure(booking, "gpu_s") / gw_figure(total, "gpu_s");
        if (share_pct >= 0.5)
            gw_page_item(page, GW_PLAIN, 3,
                         gw_phrasef("%s %.0f%%", gw_text_at(booking, "cause"), share_pct).text);
    }
    gw_page_end(page);
}

void gw_fleet_text(const json_t *report, size_t most_rows, gw_page *page)
{
    put_paragraph(page, 0, GW_BOLD, "gpuwhy:", gw_text_at(report, "verdict"));
    gw_page_end(page);
    put_paragraph(page, 2, GW_PLAIN, "", gw_fleet_scope(report).text);
    put_account(json_object_get(report, "total"), page);

    gw_fleet_table table = gw_fleet_table_of(report, most_rows);
    int widths[GW_FLEET_COLUMNS];
    lay_out(&table, page, widths);
    if (table.count) {
        gw_page_end(page);
        put_row(&table, widths, table.count, page);
    }
    for (size_t i = 0; i < table.count; i++)
        put_row(&table, widths, i, page);
    put_paragraph(page, 2, GW_PLAIN, "", gw_fleet_rest(&table).text);

    const json_t *notes = json_object_get(report, "notes");
    if (json_array_size(notes))
        gw_page_end(page);
    for (size_t i = 0; i < json_array_size(notes); i++)
        put_paragraph(page, 2, GW_DIM, "note:", json_string_value(json_array_get(notes, i)));
}
