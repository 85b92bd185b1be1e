#include "import/value.h"

#include <math.h>
#include <string.h>
#include <strings.h>

typedef struct {
    const char *at, *end;
} cursor;

bool gw_cell_is(gw_cell cell, const char *text)
{
    return strlen(text) == cell.size && strncasecmp(cell.at, text, cell.size) == 0;
}

gw_reason gw_cell_missing(gw_cell cell)
{
    static const struct {
        const char *text;
        gw_reason reason;
    } words[] = {
        {"", GW_UNSUPPORTED},
        {"N/A", GW_UNSUPPORTED},
        {"#N/A", GW_UNSUPPORTED},
        {"NA", GW_UNSUPPORTED},
        {"NaN", GW_UNSUPPORTED},
        {"null", GW_UNSUPPORTED},
        {"-", GW_UNSUPPORTED},
        {"Not Supported", GW_UNSUPPORTED},
        {"[GPU is lost]", GW_LOST},
        {"[GPU requires reset]", GW_LOST},
        {"[Unknown Error]", GW_FAILED},
        {"ERR!", GW_FAILED},
        {"[Insufficient Permissions]", GW_NO_PERMISSION},
    };
    for (size_t i = 0; i < GW_COUNT(words); i++)
        if (gw_cell_is(cell, words[i].text))
            return words[i].reason;
    return cell.at[0] == '[' && cell.at[cell.size - 1] == ']' ? GW_UNSUPPORTED : GW_NOT_READ;
}

static bool take(cursor *in, char character)
{
    bool found = in->at < in->end && *in->at == character;
    in->at += found;
    return found;
}

/* Appends digits to `number`, and returns how many. */
static int take_digits(cursor *in, uint64_t *number)
{
    const char *start = in->at;
    uint64_t value = *number;
    for (; in->at < in->end && (unsigned)(*in->at - '0') < 10; in->at++)
        value = value * 10 + (uint64_t)(*in->at - '0');
    *number = value;
    return (int)(in->at - start);
}

static double take_fraction(cursor *in)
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

static void take_thousands(cursor *in, uint64_t *number)
{
    static const char *const marks[] = {",", ".", " ", "'", "\xC2\xA0", "\xE2\x80\xAF"};
    for (size_t i = 0; i < GW_COUNT(marks); i++) {
        size_t size = strlen(marks[i]);
        if ((size_t)(in->end - in->at) < size + 3 || memcmp(in->at, marks[i], size) != 0)
            continue;
        cursor group = {in->at + size, in->end};
        uint64_t longer = *number;
        if (take_digits(&group, &longer) == 3) {
            *number = longer;
            in->at = group.at;
        }
        return;
    }
}

bool gw_cell_number(gw_cell *cell, bool whole, double *value)
{
    cursor in = {cell->at, cell->at + cell->size};
    uint64_t number = 0;
    int digits = take_digits(&in, &number);
    if (!digits || digits > 18)
        return false;
    if (whole && digits <= 3 && number && in.end - in.at > 3)
        take_thousands(&in, &number);
    *value = (double)number + take_fraction(&in);
    while (take(&in, ' '))
        ;
    *cell = (gw_cell){in.at, (size_t)(in.end - in.at)};
    return true;
}

/* Days from an arbitrary origin in the Gregorian calendar; NAN for no such date. */
static double day_number(uint64_t year, uint64_t month, uint64_t day)
{
    static const int before_month[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
    if (month < 1 || month > 12 || day < 1 || day > 31 || year < 1)
        return NAN;
    uint64_t leap_year = month > 2 ? year : year - 1;
    uint64_t leap_days = leap_year / 4 - leap_year / 100 + leap_year / 400;
    return (double)(year * 365 + leap_days + (uint64_t)before_month[month - 1] + day);
}

/* Fills `days` with the month-first and the day-first reading. */
static bool take_date(cursor *in, double days[2])
{
    uint64_t first = 0, second = 0, third = 0;
    int first_digits = take_digits(in, &first);
    char mark = (char)(in->at < in->end ? *in->at : '\0');
    if ((mark != '/' && mark != '-' && mark != '.') || !take(in, mark) ||
        take_digits(in, &second) > 2 || !take(in, mark))
        return false;
    int third_digits = take_digits(in, &third);
    if (first_digits == 4 && third_digits <= 2) {
        days[0] = days[1] = day_number(first, second, third);
    } else if (first_digits <= 2 && (third_digits == 4 || third_digits == 2)) {
        uint64_t year = third_digits == 2 ? 2000 + third : third;
        days[0] = day_number(year, first, second);
        days[1] = day_number(year, second, first);
    } else {
        return false;
    }
    return !isnan(days[0]) || !isnan(days[1]);
}

static bool take_two_digits(cursor *in, uint64_t limit, uint64_t *number)
{
    cursor pair = {in->at, in->at + GW_MIN(in->end - in->at, 2)};
    bool valid = take_digits(&pair, number) == 2 && *number <= limit;
    in->at = pair.at;
    return valid;
}

static bool take_suffix(cursor *in, uint64_t hour, double *seconds)
{
    take(in, ' ');
    gw_cell rest = {in->at, (size_t)(in->end - in->at)};
    if (gw_cell_is(rest, "AM") || gw_cell_is(rest, "PM")) {
        *seconds += 3600 * ((gw_cell_is(rest, "PM") ? 12 : 0) - (hour == 12 ? 12 : 0));
        return hour <= 12;
    }
    if (gw_cell_is(rest, "Z") || gw_cell_is(rest, "UTC"))
        return true;
    int sign = take(in, '+') ? 1 : take(in, '-') ? -1 : 0;
    uint64_t hours = 0, minutes = 0;
    if (!sign || !take_two_digits(in, 14, &hours))
        return false;
    take(in, ':');
    if (in->at < in->end && !take_two_digits(in, 59, &minutes))
        return false;
    *seconds -= sign * (double)(hours * 3600 + minutes * 60);
    return in->at == in->end;
}

static bool take_time_of_day(cursor *in, double *seconds)
{
    uint64_t hour = 0, minute = 0, second = 0;
    int digits = take_digits(in, &hour);
    if (!digits || digits > 2 || hour > 23 || !take(in, ':') || !take_two_digits(in, 59, &minute))
        return false;
    double fraction = 0;
    if (take(in, ':')) {
        if (!take_two_digits(in, 60, &second))
            return false;
        fraction = take_fraction(in);
    }
    *seconds = (double)(hour * 3600 + minute * 60 + second) + fraction;
    return in->at == in->end || take_suffix(in, hour, seconds);
}

/* `date +%s`, with or without a fraction, or in milliseconds. */
static bool read_unix_time(gw_cell cell, double *time_s)
{
    if (!gw_cell_number(&cell, false, time_s) || cell.size)
        return false;
    if (*time_s >= 1e12)
        *time_s /= 1000;
    return *time_s >= 1e9 && *time_s < 1e10;
}

bool gw_cell_time(gw_cell cell, gw_clock *clock, double *time_s)
{
    cursor in = {cell.at, cell.at + cell.size};
    double days[2], seconds;
    if (!take_date(&in, days))
        return read_unix_time(cell, time_s);
    if (!take(&in, 'T') && !take(&in, ' '))
        return false;
    take(&in, ' ');
    if (!take_time_of_day(&in, &seconds))
        return false;

    double readings_s[2] = {days[0] * 86400 + seconds, days[1] * 86400 + seconds};
    double step_s[2] = {readings_s[0] - clock->readings_s[0], readings_s[1] - clock->readings_s[1]};
    int nearer = isnan(step_s[0]) || fabs(step_s[1]) < fabs(step_s[0]);
    if (!clock->started || isnan(step_s[nearer]))
        clock->now_s = readings_s[isnan(readings_s[0]) != 0];
    else
        clock->now_s += step_s[nearer];
    clock->started = true;
    memcpy(clock->readings_s, readings_s, sizeof readings_s);
    *time_s = clock->now_s;
    return true;
}
