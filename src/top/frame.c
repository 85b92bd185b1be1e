/* A frame: who gets which rows, the GPUs' pane, and the lines at the top and the bottom. */
#include "top/top.h"

#include "node/columns.h"

#include <string.h>

static const int FEWEST_ROWS = 8, FEWEST_COLUMNS = 40;
/* With a row for their captions or titles. */
static const int LEAST_GRAPH_ROWS = 3, MOST_GRAPH_ROWS = 9, LEAST_JOB_ROWS = 3;
static const int NARROWEST_TREND = 10, WIDE = 120;
static const char OTHER_SIGNAL[] = ", Tab: other signal";

gw_ink gw_ink_of(gw_severity severity)
{
    return severity == GW_ERROR     ? GW_INK_ERROR
           : severity == GW_WARNING ? GW_INK_WARNING
                                    : GW_INK_BOLD;
}

static void put_right(const gw_screen *screen, int row, gw_ink ink, const char *text)
{
    int length = (int)strlen(text);
    gw_put(screen, row, GW_MAX(screen->columns - length, 0), length, ink, text);
}

void gw_scroll(const gw_screen *screen, gw_pane *pane, int count, gw_area area)
{
    pane->rows = GW_MAX(area.rows - 1, 1);
    pane->first = GW_MAX(GW_MIN(pane->first, pane->cursor), pane->cursor - pane->rows + 1);
    pane->first = GW_MAX(GW_MIN(pane->first, count - pane->rows), 0);
    if (count > pane->rows)
        put_right(
            screen, area.row, GW_INK_DIM,
            gw_phrasef("  %d-%d of %d", pane->first + 1, pane->first + pane->rows, count).text);
}

static void draw_title(const gw_top *top)
{
    const gw_screen *screen = &top->screen;
    const gw_timeline *timeline = top->node.timeline;
    char choices[400] = "";
    for (gw_filter filter = 0; filter < GW_FILTER_COUNT; filter++)
        if (top->choices.filters[filter][0])
            GW_APPENDF(choices, "  %s=%s", gw_filter_names[filter], top->choices.filters[filter]);
    bool filtered = choices[0];
    GW_APPENDF(choices, "  by %s%s", gw_order_names[top->choices.order],
               top->choices.reversed ? ", reversed" : "");
    int at = gw_put(screen, 0, 0, screen->columns, GW_INK_TITLE, "gpuwhy top  ");
    at = gw_put(screen, 0, at, screen->columns, GW_INK_BOLD, timeline->host);
    if (timeline->driver.version[0])
        gw_put(screen, 0, at, screen->columns, GW_INK_DIM,
               gw_phrasef("  driver %s", timeline->driver.version).text);
    put_right(screen, 0, filtered ? GW_INK_WARNING : GW_INK_DIM, choices);
}

static void draw_gpu(const gw_top *top, const gw_table *table, int row, size_t position)
{
    const gw_screen *screen = &top->screen;
    const gw_node_gpu *gpu = gw_node_gpu_at(&top->node, position);
    const char *unread = gw_why_unread(&top->node, position);
    char line[256];
    gw_table_line(table, (int)position, line, sizeof line);
    gw_put(screen, row, 0, table->width, unread ? GW_INK_ERROR : GW_INK_PLAIN, line);
    gw_area trend = {row, table->width + 2, 1, screen->columns - table->width - 2};
    if (unread)
        gw_put(screen, row, trend.column, trend.columns, GW_INK_ERROR,
               gw_starts_with(unread, "the ") ? unread + strlen("the ") : unread);
    else if (!gw_has(&gpu->now, GW_UTIL_PCT) && gpu->holder_count)
        gw_put(
            screen, row, trend.column, trend.columns, GW_INK_PLAIN,
            gw_phrasef("%zu process%s", gpu->holder_count, gpu->holder_count > 1 ? "es" : "").text);
    else if (position < top->history_capacity)
        gw_draw_trend(screen, trend, &top->histories[position]);
}

static void draw_gpus(gw_top *top, gw_area area)
{
    const gw_screen *screen = &top->screen;
    gw_table table = {.node = &top->node};
    unsigned unwanted = 1U << GW_COLUMN_CUDA | 1U << GW_COLUMN_DEVICE;
    if (screen->columns < WIDE)
        unwanted |= 1U << GW_COLUMN_BUS | 1U << GW_COLUMN_UUID;
    gw_table_fit(&table, GW_ALL_COLUMNS & ~unwanted, screen->columns - NARROWEST_TREND - 2);
    char titles[256];
    gw_table_line(&table, GW_NO_GPU, titles, sizeof titles);
    gw_put(screen, area.row, 0, area.columns, GW_INK_TITLE, titles);
    gw_pane *pane = &top->gpu_pane;
    double trend_s = (screen->columns - table.width - 2) * top->node.timeline->interval_s;
    if (top->gpus.count < area.rows)
        put_right(screen, area.row, GW_INK_DIM,
                  gw_phrasef("last %s", gw_seconds(trend_s).text).text);
    gw_scroll(screen, pane, top->gpus.count, area);
    for (int i = pane->first; i < GW_MIN(top->gpus.count, pane->first + pane->rows); i++) {
        int row = area.row + 1 + i - pane->first;
        draw_gpu(top, &table, row, (size_t)top->gpus.at[i]);
        if (top->on_gpus && i == pane->cursor)
            gw_highlight(&(gw_screen){.columns = table.width + 1}, row);
    }
    if (!top->gpus.count)
        gw_put(screen, area.row + 1, 0, area.columns, GW_INK_DIM,
               "No GPU matches. Esc clears the filters.");
}

/* The graphs, and the GPUs' pane with them, follow the chosen job. */
static void follow_job(gw_top *top)
{
    const gw_line *line = top->on_gpus ? NULL : gw_top_chosen(top);
    for (int i = 0; line && i < top->gpus.count; i++)
        if (top->gpus.at[i] == line->first_gpu)
            top->gpu_pane.cursor = i;
}

static void draw_finding(const gw_top *top, int row)
{
    const gw_finding *first = top->diagnosis->findings;
    const gw_screen *screen = &top->screen;
    int at = gw_put(screen, row, 0, screen->columns, gw_ink_of(first->severity),
                    gw_phrasef("%s: ", first->id).text);
    gw_put(screen, row, at, screen->columns, GW_INK_PLAIN, first->summary);
    size_t count = top->diagnosis->finding_count;
    put_right(screen, row, GW_INK_DIM,
              count > 1 ? gw_phrasef("  n: all %zu", count).text : "  n: more");
}

static void draw_panes(gw_top *top, gw_area area)
{
    if (top->diagnosis && top->diagnosis->finding_count &&
        top->diagnosis->findings[0].severity > GW_INFO) {
        draw_finding(top, area.row++);
        area.rows--;
    }
    follow_job(top);
    gw_area gpus = area, graphs = area, jobs = area;
    gpus.rows = 1 + GW_MAX(GW_MIN(top->gpus.count, (area.rows - 1) * 2 / 5), 1);
    int rest = area.rows - gpus.rows;
    graphs.row = gpus.row + gpus.rows;
    graphs.rows = GW_MIN(GW_MIN((rest + 1) / 3, MOST_GRAPH_ROWS), rest - LEAST_JOB_ROWS);
    if (graphs.rows < LEAST_GRAPH_ROWS || !top->gpus.count)
        graphs.rows = 0;
    /* Where there is room, the three parts stand apart. */
    int spare = rest - graphs.rows - GW_MAX((int)top->jobs.count + 1, LEAST_JOB_ROWS);
    int gap = graphs.rows && (spare >= 2 || rest > 2 * MOST_GRAPH_ROWS);
    graphs.row += gap;
    jobs.row = graphs.row + graphs.rows + gap;
    jobs.rows = area.row + area.rows - jobs.row;
    draw_gpus(top, gpus);
    size_t position = (size_t)top->gpus.at[top->gpu_pane.cursor];
    if (graphs.rows && position < top->history_capacity)
        gw_draw_graphs(&top->screen, graphs, &top->histories[position], &top->node, position);
    gw_draw_jobs(top, jobs);
}

/* The last that fit are left out, so those that matter most come first. */
static void draw_hints(const gw_top *top, int row)
{
    static const char *const panes[] = {"?",   "help", "q", "quit",   "Enter", "why",
                                        "Tab", "pane", "s", "sort",   "u/j/g", "filter",
                                        "t",   "tree", "k", "signal", NULL};
    static const char *const text[] = {"Esc", "back", "Up/Down", "scroll", NULL};
    const gw_screen *screen = &top->screen;
    int at = 0;
    for (const char *const *hint = top->showing == GW_SHOWS_PANES ? panes : text;
         *hint && at + (int)(strlen(hint[0]) + strlen(hint[1])) < screen->columns; hint += 2) {
        at = gw_put(screen, row, at, screen->columns, GW_INK_TITLE, hint[0]);
        at = gw_put(screen, row, at + 1, screen->columns, GW_INK_DIM, hint[1]) + 2;
    }
}

static void draw_footer(const gw_top *top)
{
    static const char *const prompts[GW_FILTER_COUNT] = {
        "User (empty for all): ", "Job id, PID or part of a command: ", "GPUs, as in 0,2 or 3:1: "};
    const gw_screen *screen = &top->screen;
    int row = screen->rows - 1, at;
    if (top->asking == GW_ASKS_FILTER) {
        at = gw_put(screen, row, 0, screen->columns, GW_INK_TITLE, prompts[top->filter]);
        at = gw_put(screen, row, at, screen->columns, GW_INK_PLAIN, top->typed);
        gw_put(screen, row, at, 1, GW_INK_BOLD, "_");
    } else if (top->asking == GW_ASKS_SIGNAL) {
        gw_phrase question = gw_phrasef("Send %s to PID %d (%s, of %s)? ", gw_top_signal_name(top),
                                        top->target.pid, top->target.name, top->target.user);
        if ((int)(strlen(question.text) + strlen("y/n")) > screen->columns)
            question = gw_phrasef("Send %s to PID %d? ", gw_top_signal_name(top), top->target.pid);
        at = gw_put(screen, row, 0, screen->columns, GW_INK_WARNING, question.text);
        at = gw_put(screen, row, at, screen->columns, GW_INK_PLAIN, "y/n");
        if (at + (int)strlen(OTHER_SIGNAL) <= screen->columns)
            gw_put(screen, row, at, screen->columns, GW_INK_PLAIN, OTHER_SIGNAL);
    } else if (top->message[0]) {
        gw_put(screen, row, 0, screen->columns, GW_INK_BOLD, top->message);
    } else {
        draw_hints(top, row);
    }
}

void gw_top_draw(gw_top *top)
{
    gw_screen *screen = &top->screen;
    gw_screen_begin(screen);
    gw_area body = {1, 0, screen->rows - 2, screen->columns};
    if (screen->rows < FEWEST_ROWS || screen->columns < FEWEST_COLUMNS) {
        /* A question that cannot be read must not be answered. */
        top->asking = GW_ASKS_NOTHING;
        gw_put(screen, 0, 0, screen->columns, GW_INK_PLAIN,
               gw_phrasef("Needs %dx%d; q quits", FEWEST_COLUMNS, FEWEST_ROWS).text);
        gw_screen_show();
        return;
    }
    draw_title(top);
    if (top->showing != GW_SHOWS_PANES)
        gw_draw_text(top, body);
    else if (top->node.timeline->gpu_count)
        draw_panes(top, body);
    else
        gw_put(screen, 2, 0, screen->columns, GW_INK_PLAIN,
               top->node.timeline->driver.state == GW_DRIVER_OK &&
                       !top->node.timeline->driver.gpu_count
                   ? "The driver shows no GPU here."
                   : "Waiting for the NVIDIA driver.");
    draw_footer(top);
    top->question_shown = top->asking == GW_ASKS_SIGNAL;
    gw_screen_show();
}
