/* The jobs' pane. */
#include "top/top.h"

#include <string.h>

/* Below these widths, the columns for I/O and for the age are left out. */
static const int WITH_IO = 78, WITH_AGE = 110;
static const int USER_COLUMNS = 8, GPU_COLUMNS = 5;

typedef struct {
    const char *pid, *user, *gpus, *util, *memory, *cpu, *read, *written, *age;
} cells;

static int put_cells(const gw_screen *screen, int row, gw_ink ink, cells text)
{
    char figures[128] = "";
    gw_put(screen, row, 0, 7, ink, gw_phrasef("%7s", text.pid).text);
    gw_put(screen, row, 8, USER_COLUMNS, ink, text.user);
    GW_APPENDF(figures, "%-*.*s%s%4s %5s %5s", GPU_COLUMNS - 1, GPU_COLUMNS - 1, text.gpus,
               strlen(text.gpus) >= (size_t)GPU_COLUMNS ? "+" : " ", text.util, text.memory,
               text.cpu);
    if (screen->columns >= WITH_IO)
        GW_APPENDF(figures, " %5s %5s", text.read, text.written);
    if (screen->columns >= WITH_AGE)
        GW_APPENDF(figures, " %8s", text.age);
    return gw_put(screen, row, 9 + USER_COLUMNS, screen->columns, ink, figures) + 2;
}

static gw_phrase size_text(double mib)
{
    if (mib < 0.0005)
        return gw_phrasef(mib < 0 ? "-" : "0");
    if (mib < 0.976)
        return gw_phrasef("%.0fK", mib * 1024);
    return mib < 999.5 ? gw_phrasef("%.0fM", mib) : gw_phrasef("%.*fG", mib < 102348, mib / 1024);
}

static gw_phrase percent_text(double percent)
{
    return percent < 0 ? gw_phrasef("-") : gw_phrasef("%.0f%%", percent);
}

static int put_branches(const gw_screen *screen, int row, int at, const char *branches)
{
    static const char kinds[] = "|+` ";
    static const char *const lines[] = {"│ ", "├ ", "└ ", "  "};
    static const char *const ascii[] = {"| ", "|-", "`-", "  "};
    for (; *branches; branches++)
        at = gw_put(screen, row, at, 2, GW_INK_DIM,
                    (screen->utf8 ? lines : ascii)[strchr(kinds, *branches) - kinds]);
    return at;
}

/* The folder of the program says least, and would take the room. */
static const char *short_command(const gw_tenant *tenant)
{
    const char *command = gw_tenant_command(tenant);
    const char *slash = memrchr(command, '/', strcspn(command, " "));
    return slash && tenant->command[0] && *command != '\'' ? slash + 1 : command;
}

static int put_verdict(const gw_top *top, int row, int at, const gw_job *job)
{
    const gw_screen *screen = &top->screen;
    const char *word = job->finding_id ? job->finding_id : job->state;
    gw_ink ink = job->finding_id ? gw_ink_of(job->severity) : job->fine ? GW_INK_GOOD : GW_INK_DIM;
    for (size_t i = 0; top->diagnosis && i < top->diagnosis->finding_count; i++) {
        const gw_finding *finding = &top->diagnosis->findings[i];
        for (size_t p = 0; strcmp(finding->id, "orphan") == 0 && p < finding->pid_count; p++) {
            if (gw_pids_have(&job->holders, finding->pids[p])) {
                word = finding->id;
                ink = gw_ink_of(finding->severity);
            }
        }
    }
    at = gw_put(screen, row, at, screen->columns, ink, word) + 2;
    gw_phrase place = gw_tenant_place(&job->root);
    if (!place.text[0])
        return at;
    if (screen->columns < WITH_AGE)
        place = gw_phrasef("%.12s", job->root.job[0] ? job->root.job : job->root.scheduler);
    return gw_put(screen, row, at, screen->columns, GW_INK_PLAIN,
                  gw_phrasef("[%s] ", place.text).text);
}

static void draw_line(const gw_top *top, int row, const gw_line *line)
{
    const gw_screen *screen = &top->screen;
    bool on_gpu = line->first_gpu != GW_NO_GPU;
    double age_s = gw_tenant_age_s(line->tenant);
    gw_ink ink = line->is_job ? GW_INK_BOLD : GW_INK_PLAIN;
    bool same_user = !line->is_job && line->tenant->uid == line->job->root.uid;
    int at = put_cells(
        screen, row, ink,
        (cells){gw_phrasef("%d", line->tenant->pid).text, same_user ? "" : line->tenant->user,
                line->gpus.text, on_gpu ? percent_text(line->util_pct).text : "",
                on_gpu ? size_text(line->memory_mib).text : "",
                percent_text(100 * line->cores).text, size_text(line->read_mib_s).text,
                size_text(line->written_mib_s).text, age_s < 0 ? "-" : gw_seconds(age_s).text});
    at = line->is_job ? put_verdict(top, row, at, line->job)
                      : put_branches(screen, row, at, line->branches);
    gw_put(screen, row, at, screen->columns, GW_INK_PLAIN, short_command(line->tenant));
}

static const char *why_empty(const gw_top *top)
{
    if (top->jobs.count)
        return "No job matches. Esc clears the filters.";
    for (size_t i = 0; i < top->node.timeline->gpu_count; i++) {
        const gw_node_gpu *gpu = gw_node_gpu_at(&top->node, i);
        if (gpu->unlisted_mib >= GW_DESKTOP_MIB ||
            gw_value_or(&gpu->now, GW_UTIL_PCT, 0) > GW_PAUSE_PCT)
            return "A GPU is in use, but the driver names no process (as in a container).";
    }
    return "The driver lists no process on a GPU.";
}

void gw_draw_jobs(gw_top *top, gw_area area)
{
    const gw_screen *screen = &top->screen;
    gw_pane *pane = &top->job_pane;
    int count = (int)top->lines.count;
    int at = put_cells(screen, area.row, GW_INK_TITLE,
                       (cells){"PID", "user", "GPU", "util", "mem", "CPU", "rd/s", "wr/s", "for"});
    gw_put(screen, area.row, at, area.columns, GW_INK_TITLE, "verdict, job");
    gw_scroll(screen, pane, count, area);
    for (int i = pane->first; i < GW_MIN(count, pane->first + pane->rows); i++) {
        int row = area.row + 1 + i - pane->first;
        draw_line(top, row, &top->lines.items[i]);
        if (!top->on_gpus && i == pane->cursor)
            gw_highlight(screen, row);
    }
    if (!count)
        gw_put(screen, area.row + 1, 0, area.columns, GW_INK_DIM, why_empty(top));
}
