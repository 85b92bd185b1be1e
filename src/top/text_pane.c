/* What fills the screen in place of the panes: a job's report, the node's, or the help. */
#include "top/top.h"

#include "node/report.h"
#include "report/report.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const char HELP[] =
    "Keys\n"
    "  Up, Down, PgUp, PgDn, Home, End   move\n"
    "  Tab     go between the GPUs and the jobs\n"
    "  Enter   the job's verdict with its evidence; on a GPU, the node's report\n"
    "  n       the node's report: every name of each GPU, and the findings\n"
    "  s, r    sort by the next key; reverse\n"
    "  u       filter by user\n"
    "  j or /  filter by job id, container, PID or a part of the command\n"
    "  g       filter by GPU: nvidia-smi's indices, 3:1 for a MIG instance, UUIDs\n"
    "  Esc     clear the filters\n"
    "  t       unfold or fold the jobs' process trees\n"
    "  k       send a signal to the chosen process, after asking\n"
    "  q       quit\n"
    "\n"
    "Figures\n"
    "  util    the share of the time in which any kernel ran\n"
    "  SM      how much of the GPU worked (Hopper and later); util far above it\n"
    "          means kernels that leave most of the GPU empty\n"
    "  mem     GPU memory.   CPU  100% is one core.   rd/s, wr/s  storage\n"
    "  -       unknown, which is not zero\n"
    "A job's line has the sums of its processes, and its verdict since top began.\n";

static void put_paragraph(gw_page *page, const char *label, const char *text)
{
    gw_page_line(page, 0, 2);
    gw_page_words(page, GW_PLAIN, 0, label);
    gw_page_words(page, GW_PLAIN, *label != '\0', text);
    gw_page_end(page);
}

static void write_job(const gw_job *job, gw_page *page)
{
    const gw_tenant *root = &job->root;
    gw_phrase place = gw_tenant_place(root);
    char label[256] = "";
    GW_APPENDF(label, "PID %d%s%s%s%s:", root->pid, root->user[0] ? " of " : "", root->user,
               place.text[0] ? ", " : "", place.text);
    put_paragraph(page, label, gw_tenant_command(root));
    gw_page_end(page);
    gw_diagnosis *diagnosis = job->timeline ? gw_diagnose(job->timeline) : NULL;
    if (diagnosis && job->confined)
        diagnosis->view = (gw_cuda_view){0}; /* its own ordinals are not known */
    if (diagnosis)
        gw_report_text(diagnosis, page);
    else
        put_paragraph(page, "There is no verdict:", job->why_unjudged);
    free(diagnosis);
}

static void write_text(const gw_top *top, gw_page *page)
{
    if (top->showing == GW_SHOWS_HELP) {
        fputs(HELP, page->out);
        return;
    }
    if (top->showing == GW_SHOWS_NODE) {
        if (top->diagnosis)
            gw_node_write_latest(top->diagnosis, page, &top->node);
        return;
    }
    for (size_t i = 0; i < top->jobs.count; i++) {
        if (top->jobs.items[i]->serial == top->shown_serial) {
            write_job(top->jobs.items[i], page);
            return;
        }
    }
    put_paragraph(page, "", "This job has ended, or has left the GPUs.");
}

/* The report is laid out without colour, so its headings are known by how they begin. */
static gw_ink ink_for(const char *line)
{
    if (gw_starts_with(line, "  ") && isdigit((unsigned char)line[2]) && line[3] == '.')
        return GW_INK_WARNING;
    return gw_starts_with(line, "gpuwhy:") || !strchr(line, ' ') ? GW_INK_BOLD : GW_INK_PLAIN;
}

void gw_draw_text(gw_top *top, gw_area area)
{
    const gw_screen *screen = &top->screen;
    char *text = NULL;
    size_t size = 0;
    gw_page page = {open_memstream(&text, &size), area.columns, .utf8 = screen->utf8};
    if (!page.out)
        return;
    write_text(top, &page);
    fclose(page.out);
    int count = 0;
    for (size_t i = 0; i < size; i++)
        count += text[i] == '\n';
    gw_pane *pane = &top->text_pane;
    pane->cursor = pane->first;
    gw_scroll(screen, pane, count, area);
    char *rest = text;
    for (int i = 0; rest && i < pane->first + pane->rows; i++) {
        const char *line = strsep(&rest, "\n");
        if (i >= pane->first)
            gw_put(screen, area.row + 1 + i - pane->first, 0, area.columns, ink_for(line), line);
    }
    free(text);
}
