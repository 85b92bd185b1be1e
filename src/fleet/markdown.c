#include "fleet/forms.h"

#include "fleet/words.h"
#include "report/markup.h"

static void put_paragraph(FILE *out, const char *start, const char *text)
{
    if (!*text)
        return;
    fputs(start, out);
    gw_markdown_words(out, text, false);
    fputc('\n', out);
}

static void put_table(const gw_fleet_table *table, FILE *out)
{
    fputc('\n', out);
    for (gw_fleet_column column = 0; column < GW_FLEET_COLUMNS; column++)
        if (table->titles[column])
            fprintf(out, "| %s ", table->titles[column]);
    fputs("| Fix |\n", out);
    for (gw_fleet_column column = 0; column < GW_FLEET_COLUMNS; column++)
        if (table->titles[column])
            fputs(gw_is_figure(column) ? "|--:" : "|---", out);
    fputs("|---|\n", out);
    for (size_t row = 0; row < table->count; row++) {
        for (gw_fleet_column column = 0; column < GW_FLEET_COLUMNS; column++) {
            if (!table->titles[column])
                continue;
            gw_name cell = gw_fleet_cell(table, row, column);
            fputs("| ", out);
            (gw_is_figure(column) || !cell.text[0] ? gw_markdown_words
                                                   : gw_markdown_code)(out, cell.text, true);
            fputc(' ', out);
        }
        fputs("| ", out);
        gw_markdown_words(out, gw_text_at(json_array_get(table->rows, row), "fix"), true);
        fputs(" |\n", out);
    }
}

void gw_fleet_markdown(const json_t *report, size_t most_rows, FILE *out)
{
    put_paragraph(out, "### gpuwhy: ", gw_text_at(report, "verdict"));
    put_paragraph(out, "\n", gw_fleet_scope(report).text);
    gw_fleet_table table = gw_fleet_table_of(report, most_rows);
    if (table.count)
        put_table(&table, out);
    put_paragraph(out, "\n", gw_fleet_rest(&table).text);
    const json_t *notes = json_object_get(report, "notes");
    for (size_t i = 0; i < json_array_size(notes); i++)
        put_paragraph(out, i ? "- " : "\n- ", json_string_value(json_array_get(notes, i)));
}
