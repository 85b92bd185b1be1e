/* The loop: ticks and keys come in, and a frame goes out. */
#include "top/top.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

/* Looking for orphans can mean reading all of /proc, so it gets a small share of the time. */
static const double DIAGNOSIS_EVERY_S = 1.5, DIAGNOSIS_SHARE = 0.005;
static const int REDRAW_MS = 1000;

const gw_line *gw_top_chosen(const gw_top *top)
{
    return top->lines.count ? &top->lines.items[top->job_pane.cursor] : NULL;
}

void gw_top_list(gw_top *top)
{
    const gw_timeline *timeline = top->node.timeline;
    top->gpus.count = 0;
    for (size_t i = 0; i < timeline->gpu_count; i++)
        if (gw_gpu_passes(timeline, i, top->choices.filters[GW_FILTER_GPU]))
            top->gpus.at[top->gpus.count++] = (int)i;
    top->gpu_pane.cursor = GW_MAX(GW_MIN(top->gpu_pane.cursor, top->gpus.count - 1), 0);

    gw_list_jobs(&top->lines, &top->jobs, &top->node, &top->choices, (size_t)top->job_pane.rows);
    int *cursor = &top->job_pane.cursor;
    for (size_t i = 0; i < top->lines.count; i++) {
        const gw_line *line = &top->lines.items[i];
        if (line->job->serial == top->chosen_serial &&
            (line->is_job || line->tenant->pid == top->chosen_pid))
            *cursor = (int)i;
    }
    *cursor = GW_MAX(GW_MIN(*cursor, (int)top->lines.count - 1), 0);
}

static void diagnose(gw_top *top)
{
    double before_s = gw_now_s();
    free(top->diagnosis);
    top->diagnosis = gw_node_diagnose(&top->node);
    top->next_diagnosis_s =
        before_s + GW_MAX(DIAGNOSIS_EVERY_S, (gw_now_s() - before_s) / DIAGNOSIS_SHARE);
}

static void take_ticks(gw_top *top)
{
    gw_node *node = &top->node;
    while (gw_node_next(node)) {
        size_t count = node->timeline->gpu_count;
        bool room = gw_reserve(&top->histories, &top->history_capacity, count, sizeof(gw_history));
        for (size_t i = 0; room && i < count; i++)
            gw_history_add(&top->histories[i], node, i);
        gw_jobs_update(&top->jobs, node);
    }
    if (node->timeline->gpu_count && gw_now_s() >= top->next_diagnosis_s)
        diagnose(top);
    gw_top_list(top);
}

/* Without a driver or a sampler, the screen would only show what is no longer true. */
static bool has_nothing_to_show(const gw_node *node)
{
    return node->feed.sampler.fd < 0 || node->timeline->driver.state > GW_DRIVER_OK;
}

bool gw_top_run(gw_top *top, int stop_fd)
{
    while (!top->done && !has_nothing_to_show(&top->node)) {
        gw_top_draw(top);
        struct pollfd fds[] = {{stop_fd, POLLIN, 0},
                               {STDIN_FILENO, POLLIN, 0},
                               {top->node.feed.sampler.fd, POLLIN, 0}};
        poll(fds, GW_COUNT(fds), REDRAW_MS);
        if (fds[0].revents || fds[1].revents & ~POLLIN)
            return true;
        /* Keys come first: they were meant for the frame that is on the screen. */
        for (int key; !top->done && (key = gw_screen_key()) != GW_KEY_NONE;)
            gw_top_press(top, key);
        if (fds[2].revents)
            take_ticks(top);
    }
    return top->done;
}

void gw_top_free(gw_top *top)
{
    free(top->diagnosis);
    free(top->histories);
    free(top->lines.items);
    gw_jobs_free(&top->jobs);
    gw_node_free(&top->node);
}
