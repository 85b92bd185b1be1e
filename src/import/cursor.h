/* Steps through a cell. For value.c and clock.c. */
#ifndef GW_CURSOR_H
#define GW_CURSOR_H

#include "base/base.h"

typedef struct {
    const char *at, *end;
} cursor;

static inline bool take(cursor *in, char character)
{
    bool found = in->at < in->end && *in->at == character;
    in->at += found;
    return found;
}

/* Appends digits to `number`, and returns how many. */
static inline int take_digits(cursor *in, uint64_t *number)
{
    const char *start = in->at;
    uint64_t value = *number;
    for (; in->at < in->end && (unsigned)(*in->at - '0') < 10; in->at++)
        value = value * 10 + (uint64_t)(*in->at - '0');
    *number = value;
    return (int)(in->at - start);
}

static inline double take_fraction(cursor *in)
{
    static const double scales[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9};
    cursor digits = {in->at + 1, in->at + GW_MIN(in->end - in->at, (ptrdiff_t)GW_COUNT(scales))};
    uint64_t fraction = 0, finer = 0;
    if (in->at == in->end || (*in->at != '.' && *in->at != ','))
        return 0;
    int count = take_digits(&digits, &fraction);
    if (count) {
        in->at = digits.at;
        take_digits(in, &finer);
    }
    return (double)fraction / scales[count];
}

#endif
