#include "import/log/draft.h"

static void close_row(gw_open_row *open, gw_sink *sink)
{
    if (open->open)
        gw_emit(sink, &open->row);
    open->open = false;
}

static void open_row(gw_open_row *open, const gw_open_row *like)
{
    if (like && like->open)
        open->row = like->row;
    else
        gw_row_clear(&open->row);
    gw_row_keep(&open->row, open->text);
    open->open = true;
}

void gw_draft_close(gw_draft *draft, gw_sink *sink)
{
    close_row(&draft->gpu, sink);
    close_row(&draft->process, sink);
}

void gw_draft_look(gw_draft *draft, gw_sink *sink)
{
    gw_draft_close(draft, sink);
    open_row(&draft->heading, NULL);
}

void gw_draft_gpu(gw_draft *draft, gw_sink *sink)
{
    gw_draft_close(draft, sink);
    open_row(&draft->gpu, &draft->heading);
}

void gw_draft_process(gw_draft *draft, gw_sink *sink)
{
    close_row(&draft->process, sink);
    open_row(&draft->process, draft->gpu.open ? &draft->gpu : &draft->heading);
    draft->process.row.readings = (gw_readings){0};
    draft->process.row.of_process = true;
}

void gw_draft_put(gw_draft *draft, gw_open_row *into, gw_column column, gw_cell cell)
{
    if (into->open && gw_row_put(&into->row, column, cell, &draft->clock) &&
        column.kind == GW_COLUMN_TEXT)
        gw_row_keep(&into->row, into->text);
}
