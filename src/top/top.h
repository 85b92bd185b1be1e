/* `gpuwhy top`: its state, and the parts that share it. */
#ifndef GW_TOP_H
#define GW_TOP_H

#include "top/graph.h"
#include "top/list.h"

typedef enum {
    GW_SHOWS_PANES,
    GW_SHOWS_HELP,
    GW_SHOWS_JOB,
    GW_SHOWS_NODE,
} gw_showing;

typedef enum {
    GW_ASKS_NOTHING,
    GW_ASKS_FILTER,
    GW_ASKS_SIGNAL,
} gw_asking;

typedef struct {
    int cursor, first; /* the chosen line, and the topmost shown */
    int rows;          /* as last drawn */
} gw_pane;

typedef struct {
    gw_node node;
    gw_jobs jobs;
    gw_diagnosis *diagnosis; /* the node's; NULL before the first tick */
    double next_diagnosis_s;
    gw_history *histories; /* by position */
    size_t history_capacity;

    gw_screen screen;
    gw_choices choices;
    gw_lines lines;
    gw_positions gpus; /* those that pass the filter */
    gw_pane gpu_pane, job_pane, text_pane;
    bool on_gpus;                  /* the pane that the arrows move in */
    int chosen_serial, chosen_pid; /* the cursor follows these; a PID of 0 is the job's own line */
    gw_showing showing;
    int shown_serial;

    gw_asking asking;
    gw_filter filter;
    char typed[96];
    gw_tenant target;
    size_t signal_choice;
    bool question_shown; /* a key from before that, as in pasted text, is no answer to it */
    char message[256];
    bool done;
} gw_top;

/* Runs until the user ends it, or `stop_fd` or the end of the terminal does. The node is started
 * and the screen is open. False if it ended because the GPUs cannot be read. */
bool gw_top_run(gw_top *top, int stop_fd);
void gw_top_free(gw_top *top);

/* Lists the GPUs and jobs again, and keeps the cursor on what it was on. */
void gw_top_list(gw_top *top);
const gw_line *gw_top_chosen(const gw_top *top);

void gw_top_press(gw_top *top, int key);
/* The name of the signal that is being offered. */
const char *gw_top_signal_name(const gw_top *top);

void gw_top_draw(gw_top *top);
void gw_draw_jobs(gw_top *top, gw_area area);
void gw_draw_text(gw_top *top, gw_area area);

/* Scrolls so that the cursor shows, and writes which lines do at the end of the title's row. */
void gw_scroll(const gw_screen *screen, gw_pane *pane, int count, gw_area area);

gw_ink gw_ink_of(gw_severity severity);

#endif
