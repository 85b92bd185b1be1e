#include "model/plots.h"

#include <stdlib.h>
#include <string.h>

enum {
    PARTS_IN_FULL = 32,
    FEWEST_POINTS = 512,
};

bool gw_timeline_plot(gw_timeline *timeline)
{
    if (!timeline->host_side.plot)
        timeline->host_side.plot = calloc(1, sizeof(gw_plot));
    return timeline->host_side.plot;
}

static void prepare(gw_plot *plot, double offset_s, size_t most)
{
    plot->offset_s += offset_s;
    for (gw_plot_line *line = plot->lines; line < plot->lines + GW_PLOT_LINE_COUNT; line++) {
        if (line->count <= most)
            continue;
        gw_plot_shrink(line, most);
        /* realloc() would leave gaps that are just too small for the next part's lines. */
        gw_plot_point *smaller = malloc(line->count * sizeof *smaller);
        if (smaller) {
            memcpy(smaller, line->points, line->count * sizeof *smaller);
            free(line->points);
            line->points = smaller;
            line->capacity = line->count;
        }
    }
}

void gw_plots_carry(gw_timeline *into, gw_timeline *from, double offset_s, size_t parts)
{
    gw_plot *host = from->host_side.plot, **end = &into->host_side.plot;
    if (!host || !*end)
        return;
    size_t most = GW_MAX(GW_PLOT_POINTS * PARTS_IN_FULL / GW_MAX(parts, 1), FEWEST_POINTS);
    for (size_t i = 0; i < from->gpu_count; i++)
        if (from->gpus[i] && from->gpus[i]->plot)
            prepare(from->gpus[i]->plot, offset_s, most);
    for (gw_plot *task = host; task; task = task->next)
        prepare(task, offset_s, most);
    while (*end)
        end = &(*end)->next;
    *end = host;
    from->host_side.plot = NULL;
}
