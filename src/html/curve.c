#include "html/curve.h"

#include <math.h>
#include <stdlib.h>

enum {
    COLUMNS = 400,   /* about two pixels each, so that one short dip shows */
    TICKS = 1 << 24, /* the data's unit of time is the axis divided by this */
    SUMMARY_CELLS = 1024,
    BARE_EDGE = 15, /* the part of a step before the first sample, or after the last, is no hole */
};

/* Walks a line, merging the points that lie within one column. */
typedef struct {
    const gw_curve *curve;
    double column_s;
    size_t next;
    gw_plot_point point;
    bool after_hole;
} walk;

static walk walk_of(const gw_curve *curve, size_t columns)
{
    return (walk){.curve = curve, .column_s = columns ? curve->axis_s / (double)columns : 0};
}

static walk walk_columns(const gw_curve *curve)
{
    return walk_of(curve, GW_MIN(COLUMNS, curve->most_points));
}

static bool advance(walk *at)
{
    const gw_plot_line *line = at->curve->line;
    if (at->next == line->count)
        return false;
    at->after_hole = !at->next || line->points[at->next].from_s - at->point.to_s > at->column_s / 2;
    at->point = line->points[at->next++];
    if (at->column_s <= 0)
        return true;
    double end_s = (floor(at->point.from_s / at->column_s) + 1) * at->column_s;
    for (; at->next < line->count; at->next++) {
        const gw_plot_point *more = &line->points[at->next];
        if ((more->from_s + more->to_s) / 2 >= end_s ||
            more->from_s - at->point.to_s > at->column_s / 2)
            break;
        gw_plot_merge(&at->point, more);
    }
    return true;
}

static long x_of(const gw_curve *curve, double at_s)
{
    double share = (at_s + curve->offset_s) / curve->axis_s;
    return lround(GW_CHART_WIDTH * fmin(fmax(share, 0), 1));
}

static long y_of(const gw_curve *curve, double value)
{
    return lround(GW_CHART_HEIGHT * (1 - fmin(value / curve->top, 1)));
}

static void put_steps(const gw_curve *curve, bool closed, FILE *out)
{
    long x = 0, y = 0;
    bool open = false;
    for (walk at = walk_columns(curve);;) {
        bool more = advance(&at);
        long level = y_of(curve, at.point.mean);
        if (open && (!more || at.after_hole))
            fprintf(out, closed ? "H%ldV%d" : "H%ld", x, GW_CHART_HEIGHT);
        if (!more)
            return;
        long from = x_of(curve, at.point.from_s);
        if (at.after_hole && closed)
            fprintf(out, "M%ld %dV%ld", from, GW_CHART_HEIGHT, level);
        else if (at.after_hole)
            fprintf(out, "M%ld %ld", from, level);
        else if (level != y)
            fprintf(out, "H%ldV%ld", from, level);
        open = true;
        x = GW_MAX(x_of(curve, at.point.to_s), from + 1);
        y = level;
    }
}

static void put_band(const gw_curve *curve, FILE *out)
{
    bool any = false;
    for (walk at = walk_columns(curve); advance(&at);) {
        long high = y_of(curve, at.point.max), low = y_of(curve, at.point.min);
        long from = x_of(curve, at.point.from_s), width = x_of(curve, at.point.to_s) - from;
        if (low - high < 2)
            continue;
        fprintf(out, "%sM%ld %ldh%ldV%ldH%ld", any ? "" : "<path class=\"band\" d=\"", from, high,
                GW_MAX(width, 2), low, from);
        any = true;
    }
    if (any)
        fputs("\"/>", out);
}

void gw_curve_draw(const gw_curve *curve, bool filled, FILE *out)
{
    if (filled) {
        fputs("<path class=\"area\" d=\"", out);
        put_steps(curve, true, out);
        fputs("\"/>", out);
    }
    put_band(curve, out);
    fputs("<path class=\"mean\" d=\"", out);
    put_steps(curve, false, out);
    fputs("\"/>", out);
}

bool gw_curve_draw_ground(const gw_curve *curve, double end_s, FILE *out)
{
    bool any = false;
    long x = 0;
    fprintf(out, "<path class=\"ground\" d=\"M0 0H%dV%dH0", GW_CHART_WIDTH, GW_CHART_HEIGHT);
    for (walk at = walk_columns(curve);;) {
        bool more = advance(&at);
        long from = x_of(curve, more ? at.point.from_s : end_s - curve->offset_s);
        if (from - x > (more && x ? 1 : BARE_EDGE)) {
            fprintf(out, "M%ld 0H%ldV%dH%ld", x, from, GW_CHART_HEIGHT, x);
            any = true;
        }
        if (!more)
            break;
        x = x_of(curve, at.point.to_s);
    }
    fputs("\"/>", out);
    return any;
}

/* Five bits to a character, lowest first, with the sign in the lowest bit and 32 for "more". */
static void put_number(long long number, FILE *out)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    unsigned long long rest = 2 * (unsigned long long)llabs(number) + (number < 0);
    do {
        fputc(digits[(rest & 31) | (rest > 31 ? 32 : 0)], out);
        rest >>= 5;
    } while (rest);
}

/* For each point: the gap before it, the changes of its length and its mean, and how far the
 * minimum and the maximum are from the mean. */
void gw_curve_encode(const gw_curve *curve, double quantum, FILE *out)
{
    size_t most = curve->most_points;
    long long end = 0, length = 0, level = 0;
    double per_s = TICKS / curve->axis_s;
    for (walk at = walk_of(curve, curve->line->count > most ? most : 0); advance(&at);) {
        long long from = llround((at.point.from_s + curve->offset_s) * per_s);
        long long to = llround((at.point.to_s + curve->offset_s) * per_s);
        long long mean = llround(at.point.mean / quantum);
        put_number(from - end, out);
        put_number(to - from - length, out);
        put_number(mean - level, out);
        put_number(mean - llround(at.point.min / quantum), out);
        put_number(llround(at.point.max / quantum) - mean, out);
        end = to;
        length = to - from;
        level = mean;
    }
}

gw_plot_point gw_line_whole(const gw_plot_line *line)
{
    gw_plot_point whole = line->points[0];
    for (size_t i = 1; i < line->count; i++)
        gw_plot_merge(&whole, &line->points[i]);
    return whole;
}

static void spread(gw_plot_point point, double offset_s, double cell_s, gw_plot_point *cells)
{
    double from_s = point.from_s + offset_s, to_s = point.to_s + offset_s;
    for (size_t i = (size_t)fmax(from_s / cell_s, 0);
         i < SUMMARY_CELLS && (double)i * cell_s < to_s; i++) {
        point.from_s = (float)((double)i * cell_s);
        point.to_s = (float)((double)(i + 1) * cell_s);
        point.known_s = (float)(fmin(to_s, point.to_s) - fmax(from_s, point.from_s));
        if (cells[i].known_s > 0 && point.known_s > 0)
            gw_plot_merge(&cells[i], &point);
        else if (point.known_s > 0)
            cells[i] = point;
    }
}

bool gw_lines_summarise(const gw_plot *const *plots, size_t count, int line, double axis_s,
                        gw_plot_line *into)
{
    gw_plot_point *cells = calloc(SUMMARY_CELLS, sizeof *cells);
    if (!cells)
        return false;
    for (size_t i = 0; i < count; i++)
        for (size_t at = 0; at < plots[i]->lines[line].count; at++)
            spread(plots[i]->lines[line].points[at], plots[i]->offset_s, axis_s / SUMMARY_CELLS,
                   cells);
    *into = (gw_plot_line){.points = cells, .capacity = SUMMARY_CELLS};
    for (size_t i = 0; i < SUMMARY_CELLS; i++)
        if (cells[i].known_s > 0)
            cells[into->count++] = cells[i];
    return true;
}
