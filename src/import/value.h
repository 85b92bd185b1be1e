/* Pieces of lines, and numbers as logs spell them. Written out because strtod would cost four times
 * as much as the rest of reading a row. */
#ifndef GW_VALUE_H
#define GW_VALUE_H

#include "model/metric.h"

/* A piece of a line. It is followed by a separator or the line's NUL. */
typedef struct {
    const char *at;
    size_t size;
} gw_cell;

static inline gw_cell gw_trimmed(const char *at, const char *end)
{
    while (at < end && (*at == ' ' || *at == '\t'))
        at++;
    while (end > at && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    return (gw_cell){at, (size_t)(end - at)};
}

/* From the start of one piece of a line to the end of another. */
static inline gw_cell gw_cell_span(gw_cell first, gw_cell last)
{
    return (gw_cell){first.at, (size_t)(last.at - first.at) + last.size};
}

gw_cell gw_cell_of(const char *text);
void gw_copy_cell(char *to, size_t size, gw_cell cell); /* cuts it to fit */
const char *gw_cell_find(gw_cell cell, const char *text);

/* Splits at runs of spaces and of `marks`, and stops at `capacity` words. */
size_t gw_cell_words(gw_cell cell, const char *marks, gw_cell *words, size_t capacity);

bool gw_cell_is_digits(gw_cell cell);
bool gw_cell_is(gw_cell cell, const char *text); /* in any letter case */

/* "[N/A]" and its kin: GW_NOT_READ if the cell is none of them. */
gw_reason gw_cell_missing(gw_cell cell);

/* Reads a number and leaves what follows it, such as a unit, in `cell`. With `whole`, the value
 * has no fraction of three digits, so "11,409" is in thousands. */
bool gw_cell_number(gw_cell *cell, bool whole, double *value);

#endif
