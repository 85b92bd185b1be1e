/* Answers to several queries over one grid, joined by series: a column for each query. */
#ifndef GW_SHEET_H
#define GW_SHEET_H

#include "prometheus/labels.h"
#include "prometheus/query.h"

#include <math.h>

/* Numbers for strings, from 0 in the order in which they came. All zeros is empty. */
typedef struct {
    json_t *numbers, *texts;
} gw_names;

/* -1 without memory. */
int gw_name_number(gw_names *names, const char *text);
/* -1 if it has none. */
int gw_name_find(const gw_names *names, const char *text);
/* "" for -1. */
const char *gw_name_text(const gw_names *names, int number);
size_t gw_name_count(const gw_names *names);
void gw_names_free(gw_names *names);

typedef struct {
    json_t *labels;
    int first, last; /* steps; -1 is the time before the grid */
    double *cells;
} gw_line;

typedef struct {
    gw_grid grid;
    int columns;
    /* Series with the same key share a line, where the larger value counts. NULL: all labels. */
    gw_name (*key_of)(const json_t *labels);
    gw_names keys;
    gw_line *lines;
    size_t count, capacity;
} gw_sheet;

/* NaN where there is no value. */
static inline double gw_cell_at(const gw_sheet *sheet, const gw_line *line, int step, int column)
{
    return line && line->cells && step >= line->first && step <= line->last
               ? line->cells[(step - line->first) * sheet->columns + column]
               : NAN;
}

/* Finds or adds a line, which moves the others. NULL without memory. */
gw_line *gw_sheet_line(gw_sheet *sheet, json_t *labels);
/* NULL if there is none. */
gw_line *gw_sheet_find(const gw_sheet *sheet, const json_t *labels);
/* A step's columns, added if need be. NULL without memory, or without a line. */
double *gw_sheet_cells(const gw_sheet *sheet, gw_line *line, int step);

/* `grid` is the sheet's own, or one whose steps end where some of those do. */
bool gw_sheet_fill(gw_sheet *sheet, gw_prometheus *prometheus, int column, gw_aggregate query,
                   const gw_grid *grid);

/* Does one scrape job see a UUID on two hosts at once, as it does on simulated or cloned nodes? */
bool gw_uuids_repeat(const gw_sheet *sheet);

void gw_sheet_free(gw_sheet *sheet);

/* A selector for the series of `metric` whose label has one of the values added. It takes in all
 * series where that cannot be said in a short query. */
typedef struct {
    char values[1500];
    bool all;
} gw_choice;

typedef struct {
    char text[4000];
} gw_selector;

void gw_choose(gw_choice *choice, const char *value);
/* `matchers` are what stands between a selector's braces. */
gw_selector gw_selector_of(const char *matchers, const char *label, const gw_choice *choice);

#endif
