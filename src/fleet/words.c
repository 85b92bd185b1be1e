#include "fleet/words.h"

#include "prometheus/query.h"

#include <ctype.h>
#include <string.h>

gw_phrase gw_grouped(double value, int decimals)
{
    gw_phrase plain = gw_phrasef("%.*f", decimals, value), grouped = {""};
    size_t whole = strcspn(plain.text, ".");
    for (size_t i = 0; plain.text[i]; i++)
        GW_APPENDF(grouped.text, "%s%c", i && i < whole && (whole - i) % 3 == 0 ? "," : "",
                   plain.text[i]);
    return grouped;
}

gw_phrase gw_gpu_hours(double gpu_s)
{
    double hours = gpu_s / 3600;
    return gw_grouped(hours, hours >= 999.95                     ? 0
                             : hours >= 0.995 || hours < 0.00005 ? 1
                             : hours >= 0.0995                   ? 2
                             : hours >= 0.00995                  ? 3
                                                                 : 4);
}

gw_phrase gw_energy(const json_t *wh)
{
    double value = json_number_value(wh);
    if (!json_is_number(wh))
        return (gw_phrase){""};
    return value < 999.5 ? gw_phrasef("%.*f Wh", value < 9.95, value)
                         : gw_phrasef("%s kWh", gw_grouped(value / 1000, value < 999950).text);
}

gw_phrase gw_money(const json_t *cost, const char *currency)
{
    if (!json_is_number(cost))
        return (gw_phrase){""};
    gw_phrase amount = gw_grouped(json_number_value(cost), 2);
    return isalpha((unsigned char)*currency) ? gw_phrasef("%s %s", amount.text, currency)
                                             : gw_phrasef("%s%s", currency, amount.text);
}

double gw_figure(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static gw_phrase figure_cell(const gw_fleet_table *table, const json_t *row, gw_fleet_column column)
{
    double count = gw_figure(row, column == GW_FLEET_GPUS ? "gpus" : "jobs");
    switch (column) {
    case GW_FLEET_LOST:
        return gw_gpu_hours(gw_figure(row, "lost_gpu_s"));
    case GW_FLEET_SHARE:
        return gw_phrasef("%.0f%%", 100 * gw_figure(row, "lost_share"));
    case GW_FLEET_ENERGY:
        return gw_energy(json_object_get(row, "lost_wh"));
    case GW_FLEET_COST:
        return gw_money(json_object_get(row, "lost_cost"), gw_text_at(table->report, "currency"));
    default:
        return count > 0 ? gw_grouped(count, 0) : (gw_phrase){""};
    }
}

gw_name gw_fleet_cell(const gw_fleet_table *table, size_t position, gw_fleet_column column)
{
    static const char *const keys[GW_FLEET_COLUMNS] = {"name", "user",
                                                       "node", [GW_FLEET_CAUSE] = "cause"};
    const json_t *row = json_array_get(table->rows, position);
    gw_name cell;
    GW_COPY(cell.text,
            keys[column] ? gw_text_at(row, keys[column]) : figure_cell(table, row, column).text);
    if (column == GW_FLEET_NODE && gw_figure(row, "nodes") > 1)
        GW_APPENDF(cell.text, " +%.0f", gw_figure(row, "nodes") - 1);
    if (column == GW_FLEET_NAME && !cell.text[0])
        GW_COPY(cell.text, "(unknown)");
    return cell;
}

gw_fleet_table gw_fleet_table_of(const json_t *report, size_t most_rows)
{
    const char *by = gw_text_at(report, "by");
    bool by_job = strcmp(by, "job") == 0, by_cause = strcmp(by, "cause") == 0;
    const json_t *rows = json_object_get(report, "rows");
    gw_fleet_table table = {report,
                            rows,
                            GW_MIN(json_array_size(rows), most_rows),
                            {by_job                    ? "Job"
                             : by_cause                ? "Cause"
                             : strcmp(by, "user") == 0 ? "User"
                                                       : "Node",
                             by_job ? "User" : NULL, by_job ? "Node" : NULL, "GPUs",
                             by_job ? NULL : "Jobs", "Lost GPU-h", by_cause ? "Of all" : "Lost",
                             "Energy", "Cost", by_cause ? NULL : "Main cause"}};
    for (gw_fleet_column column = 0; column < GW_FLEET_COLUMNS; column++) {
        size_t row = 0;
        while (row < table.count && !gw_fleet_cell(&table, row, column).text[0])
            row++;
        if (row == table.count)
            table.titles[column] = NULL;
    }
    return table;
}

gw_name gw_fleet_rest(const gw_fleet_table *table)
{
    gw_name sentence = {""};
    size_t count = json_array_size(table->rows) - table->count;
    double lost_s = 0;
    for (size_t i = 0; i < count; i++)
        lost_s += gw_figure(json_array_get(table->rows, table->count + i), "lost_gpu_s");
    if (count)
        GW_APPENDF(sentence.text,
                   "%s more lost %s GPU-hours. `--top N` shows more, and `--json` has all.",
                   gw_grouped((double)count, 0).text, gw_gpu_hours(lost_s).text);
    return sentence;
}

gw_name gw_fleet_scope(const json_t *report)
{
    gw_name sentence = {""};
    double from_s = 0, to_s = 0, gpus = gw_figure(report, "gpu_count");
    gw_read_timestamp(gw_text_at(report, "from"), &from_s);
    gw_read_timestamp(gw_text_at(report, "to"), &to_s);
    if (gpus > 0)
        GW_APPENDF(sentence.text, "%s GPU%s, from", gw_grouped(gpus, 0).text, gw_plural(gpus));
    GW_APPENDF(sentence.text, "%s %s to %s.", gpus > 0 ? "" : "From", gw_local_time(from_s).text,
               gw_local_time(to_s).text);
    if (gw_figure(report, "free_gpu_s") >= 1)
        GW_APPENDF(sentence.text, " Another %s GPU-hours were free, which is not counted.",
                   gw_gpu_hours(gw_figure(report, "free_gpu_s")).text);
    return sentence;
}
