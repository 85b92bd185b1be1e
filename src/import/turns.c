#include "import/turns.h"

#include <math.h>
#include <string.h>

/* nvidia-smi stamps the rows of a round milliseconds apart, more on a busy driver. */
static const double SHORTEST_PAUSE_S = 0.0015, LONGEST_PAUSE_S = 0.7, SAME_MOMENT_S = 0.02;
static const double SLOWEST_ROW_S = 0.3;
/* The share of rounds that must be of one size. */
static const double AGREEMENT = 0.8;
/* More GPUs than any node has, so a longer run of rows is a run of samples. */
static const int MOST_GPUS = 16;

typedef struct {
    int size;
    double share;
} commonest;

/* Rounds end at a pause in time, or with `pause_s` of 0 at a header. */
static commonest commonest_round(const gw_log_row *rows, size_t count, double pause_s)
{
    size_t rounds_of[GW_MAX_TURNS + 1] = {0}, first = 0, counted = 0;
    for (size_t i = 1; i <= count; i++) {
        bool ends = i == count || (pause_s > 0 ? fabs(rows[i].time_s - rows[i - 1].time_s) > pause_s
                                               : rows[i].after_header);
        if (!ends)
            continue;
        if (i == count && !first)
            return (commonest){0};
        /* The last round may be cut short. */
        if (i < count || i - first > (size_t)MOST_GPUS) {
            rounds_of[i - first <= (size_t)MOST_GPUS ? i - first : 0] += i - first;
            counted += i - first;
        }
        first = i;
    }
    int best = 1;
    for (int size = 2; size <= MOST_GPUS; size++)
        if (rounds_of[size] > rounds_of[best])
            best = size;
    return (commonest){best, counted ? (double)rounds_of[best] / (double)counted : 0};
}

static bool by_times(const gw_log_row *rows, size_t count, int given, gw_turns *turns)
{
    double best_share = AGREEMENT, shortest_s = 0, longest_s = 0;
    for (int step = 0; SHORTEST_PAUSE_S * pow(1.5, step) < LONGEST_PAUSE_S; step++) {
        double pause_s = SHORTEST_PAUSE_S * pow(1.5, step);
        commonest round = commonest_round(rows, count, pause_s);
        if (round.size < 2 || round.share < best_share || (given && round.size != given))
            continue;
        if (round.share > best_share || round.size != turns->count)
            shortest_s = pause_s;
        longest_s = pause_s;
        best_share = round.share;
        turns->count = round.size;
    }
    turns->pause_s = sqrt(shortest_s * longest_s);
    if (longest_s > 0)
        return true;
    double span_s = fabs(rows[count - 1].time_s - rows[0].time_s);
    if (count <= (size_t)MOST_GPUS && span_s < SAME_MOMENT_S * (double)count)
        turns->count = (int)count;
    /* One row to each moment is one GPU. */
    return turns->count > 1 || commonest_round(rows, count, SAME_MOMENT_S).share > AGREEMENT ||
           count == 1;
}

/* How unlike each row is to the one `lag` before it, in what changes slowly on one GPU. */
static double unlikeness(const gw_log_row *rows, size_t count, size_t lag)
{
    static const gw_metric slow[] = {GW_MEMORY_USED_MIB, GW_MEMORY_TOTAL_MIB, GW_POWER_LIMIT_W};
    double sum = 0;
    for (size_t i = lag; i < count; i++) {
        const gw_log_row *row = &rows[i], *before = &rows[i - lag];
        for (size_t m = 0; m < GW_COUNT(slow); m++)
            if (gw_has(&row->readings, slow[m]) && gw_has(&before->readings, slow[m]))
                sum += fabs(row->readings.value[slow[m]] - before->readings.value[slow[m]]);
        gw_cell name = row->text[GW_TEXT_NAME], other = before->text[GW_TEXT_NAME];
        if (name.size != other.size || (name.size && memcmp(name.at, other.at, name.size) != 0))
            sum += GW_DESKTOP_MIB;
    }
    return sum / (double)(count - lag);
}

static int by_values(const gw_log_row *rows, size_t count)
{
    for (size_t lag = 2; lag <= (size_t)MOST_GPUS && lag * 3 <= count; lag++)
        if (unlikeness(rows, count, lag) < 0.2 * unlikeness(rows, count, 1))
            return (int)lag;
    return 1;
}

gw_turns gw_find_turns(const gw_log_row *rows, size_t count, int given)
{
    gw_turns turns = {1, GW_TURNS_KNOWN, 0};
    bool settled = rows[0].has_time && by_times(rows, count, given, &turns);
    if (given)
        return (gw_turns){given, GW_TURNS_KNOWN, turns.pause_s};
    int period = by_values(rows, count);
    /* A slow nvidia-smi in a tight loop spaces its rows evenly, and times then show nothing. */
    bool dense = count > 1 && fabs(rows[1].time_s - rows[0].time_s) < SLOWEST_ROW_S;
    if (settled && dense && turns.count % period != 0)
        return (gw_turns){period, GW_TURNS_BY_VALUES, 0};
    if (settled) {
        turns.basis = dense && turns.count == 1 ? GW_TURNS_ASSUMED : GW_TURNS_KNOWN;
        return turns;
    }
    commonest block = commonest_round(rows, count, 0);
    if (block.share >= AGREEMENT)
        return (gw_turns){block.size, GW_TURNS_KNOWN, 0};
    if (rows[0].gpu_count > 0 && rows[0].gpu_count <= GW_MAX_TURNS)
        return (gw_turns){rows[0].gpu_count, GW_TURNS_KNOWN, 0};
    return (gw_turns){period, period > 1 ? GW_TURNS_BY_VALUES : GW_TURNS_ASSUMED, 0};
}
