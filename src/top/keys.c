/* What each key does. */
#include "top/top.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <wchar.h>

enum {
    CONTROL_L = 12,
    CONTROL_U = 21,
};

static const struct {
    const char *name;
    int number;
} SIGNALS[] = {{"SIGTERM", SIGTERM}, {"SIGKILL", SIGKILL}, {"SIGINT", SIGINT},  {"SIGHUP", SIGHUP},
               {"SIGSTOP", SIGSTOP}, {"SIGCONT", SIGCONT}, {"SIGUSR1", SIGUSR1}};

const char *gw_top_signal_name(const gw_top *top)
{
    return SIGNALS[top->signal_choice].name;
}

static void offer_signal(gw_top *top)
{
    const gw_line *line = top->on_gpus ? NULL : gw_top_chosen(top);
    if (!line) {
        GW_COPY(top->message, "Choose a process first: Tab goes to the jobs.");
    } else if (line->tenant->presence != GW_PID_VISIBLE) {
        GW_APPENDF(top->message, "PID %d cannot be seen from here, so it is not signalled.",
                   line->tenant->pid);
    } else {
        top->target = *line->tenant;
        top->target.env = NULL;
        top->signal_choice = 0;
        top->question_shown = false;
        top->asking = GW_ASKS_SIGNAL;
    }
}

/* The question may have stood for long, and the PID be another process's by now. */
static void send_signal(gw_top *top)
{
    gw_proc_stat stat;
    int pid = top->target.pid;
    if (gw_presence_of(pid, &stat) != GW_PID_VISIBLE || stat.start_ticks != top->target.start_ticks)
        GW_APPENDF(top->message, "PID %d has ended already. Nothing was sent.", pid);
    else if (kill(pid, SIGNALS[top->signal_choice].number) != 0)
        GW_APPENDF(top->message, "Cannot signal PID %d: %s.", pid, strerror(errno));
    else
        GW_APPENDF(top->message, "Sent %s to PID %d.", gw_top_signal_name(top), pid);
}

static void answer_signal(gw_top *top, int key)
{
    if (!top->question_shown)
        return;
    if (key == '\t') {
        top->signal_choice = (top->signal_choice + 1) % GW_COUNT(SIGNALS);
        return;
    }
    top->asking = GW_ASKS_NOTHING;
    if (key == 'y' || key == 'Y')
        send_signal(top);
    else
        GW_COPY(top->message, "Nothing was sent.");
}

static void type_filter(gw_top *top, int key)
{
    size_t length = strlen(top->typed);
    if (key == '\n')
        GW_COPY(top->choices.filters[top->filter], top->typed);
    if (key == '\n' || key == GW_KEY_ESCAPE) {
        top->asking = GW_ASKS_NOTHING;
    } else if (key == GW_KEY_ERASE) {
        while (length && (top->typed[--length] & 0xC0) == 0x80)
            ;
        top->typed[length] = '\0';
    } else if (key == CONTROL_U) {
        top->typed[0] = '\0';
    } else if (key >= ' ' && length + MB_LEN_MAX < sizeof top->typed) {
        GW_APPENDF(top->typed, "%lc", (wint_t)key);
    }
}

static void ask_filter(gw_top *top, gw_filter filter)
{
    top->asking = GW_ASKS_FILTER;
    top->filter = filter;
    top->typed[0] = '\0';
}

/* Returns whether the key is one that moves. Listing or drawing brings the place back in range. */
static bool move(int *place, int rows, int key)
{
    const struct {
        int key, lines;
    } moves[] = {{GW_KEY_UP, -1},          {GW_KEY_DOWN, 1},         {GW_KEY_PAGE_UP, -rows},
                 {GW_KEY_PAGE_DOWN, rows}, {GW_KEY_HOME, -SHRT_MAX}, {GW_KEY_END, SHRT_MAX}};
    for (size_t i = 0; i < GW_COUNT(moves); i++) {
        if (moves[i].key == key) {
            *place = GW_MAX(GW_MIN(*place + moves[i].lines, SHRT_MAX), 0);
            return true;
        }
    }
    return false;
}

static void follow_cursor(gw_top *top)
{
    top->job_pane.cursor = GW_MAX(GW_MIN(top->job_pane.cursor, (int)top->lines.count - 1), 0);
    const gw_line *line = gw_top_chosen(top);
    top->chosen_serial = line ? line->job->serial : 0;
    top->chosen_pid = line && !line->is_job ? line->tenant->pid : 0;
}

static void show(gw_top *top, gw_showing showing)
{
    const gw_line *line = gw_top_chosen(top);
    top->showing = showing == GW_SHOWS_JOB && (top->on_gpus || !line) ? GW_SHOWS_NODE : showing;
    top->shown_serial = line ? line->job->serial : 0;
    top->text_pane.first = 0;
}

static void command(gw_top *top, int key)
{
    gw_choices *choices = &top->choices;
    switch (key) {
    case 'q':
        top->done = true;
        break;
    case '\t':
        top->on_gpus = !top->on_gpus;
        break;
    case '\n':
    case 'n':
        show(top, key == 'n' ? GW_SHOWS_NODE : GW_SHOWS_JOB);
        break;
    case '?':
    case 'h':
        show(top, GW_SHOWS_HELP);
        break;
    case 's':
        choices->order = (choices->order + 1) % GW_ORDER_COUNT;
        break;
    case 'r':
        choices->reversed = !choices->reversed;
        break;
    case 't':
        choices->trees = top->lines.unfolded ? GW_TREES_NONE : GW_TREES_ALL;
        break;
    case 'u':
    case 'g':
        ask_filter(top, key == 'u' ? GW_FILTER_USER : GW_FILTER_GPU);
        break;
    case 'j':
    case '/':
        ask_filter(top, GW_FILTER_JOB);
        break;
    case GW_KEY_ESCAPE:
        memset(choices->filters, 0, sizeof choices->filters);
        break;
    case 'k':
        offer_signal(top);
        break;
    default:
        break;
    }
}

void gw_top_press(gw_top *top, int key)
{
    gw_pane *pane = top->on_gpus ? &top->gpu_pane : &top->job_pane;
    if (key == GW_KEY_RESIZE || key == CONTROL_L) {
        gw_screen_forget();
        return;
    }
    top->message[0] = '\0';
    if (top->asking == GW_ASKS_SIGNAL) {
        answer_signal(top, key);
    } else if (top->asking == GW_ASKS_FILTER) {
        type_filter(top, key);
    } else if (top->showing != GW_SHOWS_PANES) {
        if (!move(&top->text_pane.first, top->text_pane.rows, key))
            top->showing = GW_SHOWS_PANES;
    } else if (move(&pane->cursor, pane->rows, key)) {
        follow_cursor(top);
    } else {
        command(top, key);
    }
    gw_top_list(top);
}
