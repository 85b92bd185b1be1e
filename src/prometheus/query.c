#include "prometheus/query.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_POINTS = 11000, /* of a series in one answer: Prometheus refuses more */
    LONGEST_QUERY = 8192,
    ANSWERS_TO_GROW = 16,
    MOST_SILENCES = 3, /* timeouts in a row, after which a smaller query will not help */
};

typedef enum {
    ANSWERED,
    TOO_MUCH,
    TOO_SLOW,
    FAILED,
} outcome;

static void keep_warnings(gw_prometheus *prometheus, const json_t *warnings)
{
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        const char *said = json_string_value(json_array_get(warnings, i));
        /* Advice on the query's style says nothing about the data. */
        if (!said || gw_starts_with(said, "PromQL ") ||
            prometheus->warning_count == GW_MAX_WARNINGS)
            continue;
        char *kept = prometheus->warnings[prometheus->warning_count];
        gw_client_quote(prometheus->client, said, kept, sizeof prometheus->warnings[0]);
        size_t same = 0;
        while (strcmp(prometheus->warnings[same], kept) != 0)
            same++;
        prometheus->warning_count += same == prometheus->warning_count;
    }
}

static bool deliver(const json_t *result, gw_receiver receiver)
{
    gw_point *points = NULL;
    size_t capacity = 0;
    bool taken = true;
    for (size_t i = 0; taken && i < json_array_size(result); i++) {
        const json_t *series = json_array_get(result, i);
        const json_t *values = json_object_get(series, "values");
        json_t *labels = json_object_get(series, "metric");
        size_t count = 0;
        taken = gw_reserve(&points, &capacity, json_array_size(values) + 1, sizeof *points);
        for (size_t v = 0; taken && v < json_array_size(values); v++) {
            const json_t *pair = json_array_get(values, v);
            const char *text = json_string_value(json_array_get(pair, 1));
            points[count] = (gw_point){json_number_value(json_array_get(pair, 0)),
                                       text ? strtod(text, NULL) : NAN};
            count += isfinite(points[count].value) &&
                     (!count || points[count].at_s > points[count - 1].at_s);
        }
        if (count && json_is_object(labels))
            taken = receiver.take(receiver.context, labels, points, count);
    }
    free(points);
    return taken;
}

/* Thanos and Mimir have limits of their own, and word them their own way. */
static outcome refusal(gw_prometheus *prometheus, long status, const json_t *answer)
{
    const char *name = gw_client_name(prometheus->client);
    const char *said = json_string_value(json_object_get(answer, "error"));
    gw_error *error = prometheus->error;
    char quote[300] = "";
    if (said)
        gw_client_quote(prometheus->client, said, quote, sizeof quote);
    if (status == 401 || status == 403) {
        gw_fail(error,
                "%s refused access (HTTP %ld). Give a bearer token that may query it with "
                "--token-file",
                name, status);
        return FAILED;
    }
    const char *words = said ? said : "";
    if (!status || status == 504 || strstr(words, "timed out") || strstr(words, "deadline")) {
        gw_fail(error, "%s did not answer in time, even for a shorter stretch%s%s%s", name,
                said ? ": " : "", quote, status ? "" : ". --timeout allows more");
        return TOO_SLOW;
    }
    if (strstr(words, "too many") || strstr(words, "exceed") || strstr(words, "limit")) {
        gw_fail(error, "even the smallest query passes a limit of %s: %s", name, quote);
        return TOO_MUCH;
    }
    if (said)
        gw_fail(error, "%s refused a query (HTTP %ld): %s", name, status, quote);
    else if (status >= 500 || status == 429)
        gw_fail(error, "%s cannot answer now (HTTP %ld)", name, status);
    else
        gw_fail(error,
                "%s does not answer as Prometheus does (HTTP %ld). Give the address that "
                "/api/v1/query follows, with any path prefix",
                name, status);
    return FAILED;
}

static outcome receive(gw_prometheus *prometheus, gw_receiver receiver)
{
    const gw_response *response = gw_client_receive(prometheus->client, prometheus->error);
    if (!response)
        return FAILED;
    const gw_bytes *body = &response->body;
    json_t *answer =
        response->status && body->size ? json_loadb((char *)body->data, body->size, 0, NULL) : NULL;
    const json_t *result = json_object_get(json_object_get(answer, "data"), "result");
    outcome got = ANSWERED;
    if (response->status / 100 != 2 || !json_is_array(result) || json_object_get(answer, "error")) {
        got = refusal(prometheus, response->status, answer);
    } else {
        keep_warnings(prometheus, json_object_get(answer, "warnings"));
        if (!deliver(result, receiver)) {
            gw_fail(prometheus->error, "out of memory");
            got = FAILED;
        }
    }
    json_decref(answer);
    prometheus->too_much = got == TOO_MUCH;
    if (got != ANSWERED)
        gw_client_cancel(prometheus->client);
    return got;
}

/* Prometheus 2 takes in both ends of a range, which would count a sample on a bound twice. */
static gw_phrase range_of(double length_s)
{
    return gw_phrasef("[%.0fms]", fmax(round(1000 * length_s) - 1, 1));
}

/* Halves the part, or quarters it after a timeout, which is dear. False if it is time to give up.
 */
static bool shrink(outcome got, double *part, int *silences)
{
    if (got == FAILED || *part <= 1 || (got == TOO_SLOW && ++*silences > MOST_SILENCES))
        return false;
    *part = ceil(*part / (got == TOO_SLOW ? 4 : 2));
    return true;
}

static bool send_steps(gw_prometheus *prometheus, const char *text, const gw_grid *grid, int first,
                       int count)
{
    gw_phrase start = gw_phrasef("%.3f", gw_step_end_s(grid, first));
    gw_phrase end = gw_phrasef("%.3f", gw_step_end_s(grid, GW_MIN(first + count, grid->count) - 1));
    gw_phrase step = gw_phrasef("%.0fms", 1000 * grid->step_s);
    const char *parameters[] = {"query",  text,   "start",   start.text, "end",
                                end.text, "step", step.text, NULL};
    return gw_client_send(prometheus->client, "/api/v1/query_range", parameters, prometheus->error);
}

typedef struct {
    gw_receiver receiver;
    double at_s;
} last_of_step;

static bool take_last(void *context, json_t *labels, const gw_point *points, size_t count)
{
    const last_of_step *step = context;
    gw_point last = {step->at_s, points[count - 1].value};
    return step->receiver.take(step->receiver.context, labels, &last, 1);
}

/* A step whose samples pass the limit can still be read raw, in parts. */
static bool read_last(gw_prometheus *prometheus, gw_aggregate query, const gw_grid *grid, int step,
                      gw_receiver receiver)
{
    double to_s = gw_step_end_s(grid, step);
    return prometheus->too_much && strcmp(query.function, "last_over_time") == 0 &&
           gw_query_samples(prometheus, query.selector, to_s - grid->step_s, to_s,
                            (gw_receiver){take_last, &(last_of_step){receiver, to_s}});
}

bool gw_query_steps(gw_prometheus *prometheus, gw_aggregate query, const gw_grid *grid,
                    gw_receiver receiver)
{
    char text[LONGEST_QUERY] = "";
    GW_APPENDF(text, "%s(%s%s)%s", query.function, query.selector,
               range_of(grid->step_s + query.overlap_s).text, query.filter ? query.filter : "");
    double most = fmin(ceil(grid->count / fmax(query.parts, 1)), MOST_POINTS), part = most;
    int answers = 0; /* in a row */
    for (int first = 0, next = 0, silences = 0, at_once = GW_CLIENT_AT_ONCE; first < grid->count;) {
        for (; next < grid->count && next < first + at_once * part; next += (int)part)
            if (!send_steps(prometheus, text, grid, next, (int)part))
                return false;
        outcome got = receive(prometheus, receiver);
        if (got == ANSWERED) {
            first += (int)part;
            silences = 0;
            /* The stretch that was too much may be over. */
            if (++answers == ANSWERS_TO_GROW && part < most && at_once > 1) {
                gw_client_cancel(prometheus->client);
                part = fmin(2 * part, most);
                next = first;
                answers = 0;
            }
            continue;
        }
        answers = 0;
        /* A server that is slow gets one at a time. */
        at_once = got == TOO_SLOW ? 1 : at_once;
        next = first;
        part = GW_MIN(part, grid->count - first);
        if (shrink(got, &part, &silences))
            continue;
        if (!read_last(prometheus, query, grid, first, receiver))
            return false;
        next = ++first;
    }
    return true;
}

/* Holds the parts of a query's series until they are whole. */
typedef struct {
    json_t *labels;
    gw_point *points;
    size_t count, capacity;
} held_series;

typedef struct {
    json_t *positions; /* by labels */
    held_series *series;
    size_t count, capacity;
} holding;

static bool hold(void *context, json_t *labels, const gw_point *points, size_t count)
{
    holding *held = context;
    char *key = json_dumps(labels, JSON_COMPACT);
    const json_t *known = key ? json_object_get(held->positions, key) : NULL;
    size_t at = known ? (size_t)json_integer_value(known) : held->count;
    bool placed = key && gw_reserve(&held->series, &held->capacity, at + 1, sizeof(held_series)) &&
                  json_object_set_new(held->positions, key, json_integer((json_int_t)at)) == 0;
    free(key);
    if (!placed)
        return false;
    held_series *series = &held->series[at];
    if (at == held->count)
        held->series[held->count++].labels = json_incref(labels);
    if (!gw_reserve(&series->points, &series->capacity, series->count + count, sizeof *points))
        return false;
    memcpy(series->points + series->count, points, count * sizeof *points);
    series->count += count;
    return true;
}

static bool ask_for_samples(gw_prometheus *prometheus, const char *selector, double from_s,
                            double to_s, holding *held)
{
    double part_s = to_s - from_s;
    for (int silences = 0; from_s < to_s - 1e-4;) {
        part_s = GW_MIN(part_s, to_s - from_s);
        char text[LONGEST_QUERY] = "";
        GW_APPENDF(text, "%s%s", selector, range_of(part_s).text);
        gw_phrase at = gw_phrasef("%.3f", from_s + part_s);
        const char *parameters[] = {"query", text, "time", at.text, NULL};
        if (!gw_client_send(prometheus->client, "/api/v1/query", parameters, prometheus->error))
            return false;
        outcome got = receive(prometheus, (gw_receiver){hold, held});
        if (got == ANSWERED)
            from_s += part_s, silences = 0;
        else if (!shrink(got, &part_s, &silences))
            return false;
    }
    return true;
}

bool gw_query_samples(gw_prometheus *prometheus, const char *selector, double from_s, double to_s,
                      gw_receiver receiver)
{
    holding held = {.positions = json_object()};
    bool done = ask_for_samples(prometheus, selector, from_s, to_s, &held);
    for (held_series *series = held.series; series < held.series + held.count; series++) {
        if (done && !receiver.take(receiver.context, series->labels, series->points, series->count))
            done = gw_fail(prometheus->error, "out of memory");
        json_decref(series->labels);
        free(series->points);
    }
    free(held.series);
    json_decref(held.positions);
    return done;
}

/* The server rounds times to milliseconds. */
int gw_step_at(const gw_grid *grid, double at_s)
{
    return (int)fmax(fmin(ceil((at_s - grid->from_s - 1e-4) / grid->step_s) - 1, grid->count), -1);
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Missed scrapes only lengthen gaps, so it is taken from the shorter half. */
double gw_interval_s(const gw_point *points, size_t count)
{
    double gaps_s[63];
    size_t gaps = 0;
    for (size_t i = 1; i < count && gaps < GW_COUNT(gaps_s); i += 1 + count / GW_COUNT(gaps_s))
        gaps_s[gaps++] = points[i].at_s - points[i - 1].at_s;
    if (!gaps)
        return 0;
    qsort(gaps_s, gaps, sizeof *gaps_s, by_value);
    double low_s = gaps_s[gaps / 4], sum_s = 0, near = 0;
    for (size_t i = 0; i < gaps; i++)
        if (fabs(gaps_s[i] - low_s) < low_s / 2)
            sum_s += gaps_s[i], near++;
    return fmax(round(1000 * sum_s / near), 1) / 1000;
}

void gw_append_literal(char *to, size_t size, const char *text, bool in_regex)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (in_regex && strchr("\\.+*?()|[]{}^$", *at))
            gw_appendf(to, size, "\\\\");
        gw_appendf(to, size,
                   *at < ' '                   ? "\\x%02x"
                   : *at == '"' || *at == '\\' ? "\\%c"
                                               : "%c",
                   *at);
    }
}
