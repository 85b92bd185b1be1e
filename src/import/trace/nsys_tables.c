#include "import/trace/nsys_tables.h"

#include <string.h>

static void note_damage(gw_export *export)
{
    if (!export->damage[0])
        GW_COPY(export->damage, sqlite3_errmsg(export->db));
}

static sqlite3_stmt *prepare(gw_export *export, const char *sql)
{
    sqlite3_stmt *rows = NULL;
    if (sqlite3_prepare_v2(export->db, sql, -1, &rows, NULL) != SQLITE_OK)
        note_damage(export);
    return rows;
}

bool gw_next_row(gw_export *export, sqlite3_stmt *rows)
{
    int status = rows ? sqlite3_step(rows) : SQLITE_DONE;
    if (status == SQLITE_ROW)
        return true;
    if (status != SQLITE_DONE)
        note_damage(export);
    sqlite3_finalize(rows);
    return false;
}

/* A view could compute rows without end, so only tables count. */
bool gw_has_table(gw_export *export, const char *table)
{
    sqlite3_stmt *rows =
        prepare(export, "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?");
    sqlite3_bind_text(rows, 1, table, -1, SQLITE_STATIC);
    bool found = false;
    while (gw_next_row(export, rows))
        found = true;
    return found;
}

static gw_phrase first_present(sqlite3_stmt *all, char *choices)
{
    for (const char *name; (name = strsep(&choices, "|"));)
        for (int i = 0; i < sqlite3_column_count(all); i++)
            if (sqlite3_stricmp(sqlite3_column_name(all, i), name) == 0)
                return gw_phrasef("\"%s\"", name);
    return gw_phrasef("NULL");
}

sqlite3_stmt *gw_select(gw_export *export, const char *table, const char *columns,
                        const char *condition)
{
    if (!gw_has_table(export, table))
        return NULL;
    sqlite3_stmt *all = prepare(export, gw_phrasef("SELECT * FROM %s", table).text);
    char sql[2048] = "", list[512], *rest = list;
    GW_COPY(list, columns);
    for (char *choices; (choices = strsep(&rest, " "));)
        GW_APPENDF(sql, "%s %s", sql[0] ? "," : "SELECT", first_present(all, choices).text);
    sqlite3_finalize(all);
    GW_APPENDF(sql, " FROM %s WHERE %s", table, condition ? condition : "1");
    return prepare(export, sql);
}

int64_t gw_integer_or(sqlite3_stmt *row, int column, int64_t fallback)
{
    int type = sqlite3_column_type(row, column);
    return type == SQLITE_INTEGER || type == SQLITE_FLOAT ? sqlite3_column_int64(row, column)
                                                          : fallback;
}

const char *gw_text_or_empty(sqlite3_stmt *row, int column)
{
    const char *text = (const char *)sqlite3_column_text(row, column);
    return text ? text : "";
}
