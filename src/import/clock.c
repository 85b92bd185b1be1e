#include "import/clock.h"

#include "import/cursor.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <strings.h>

static const double DAY_S = 86400, HOUR_S = 3600;
/* 1 January 1970, as day_number() and as a spreadsheet count it. */
static const double EPOCH_DAY = 719528, SPREADSHEET_EPOCH_DAY = 25569;

/* Days from 1970 in the Gregorian calendar; NAN for no such date. */
static double day_number(uint64_t year, uint64_t month, uint64_t day)
{
    static const int before_month[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
    if (month < 1 || month > 12 || day < 1 || day > 31 || year < 1)
        return NAN;
    uint64_t leap_year = month > 2 ? year : year - 1;
    uint64_t leap_days = leap_year / 4 - leap_year / 100 + leap_year / 400;
    return (double)(year * 365 + leap_days + (uint64_t)before_month[month - 1] + day) - EPOCH_DAY;
}

/* Fills `days` with the month-first and the day-first reading. */
static bool take_date(cursor *in, double days[2])
{
    uint64_t first = 0, second = 0, third = 0;
    int first_digits = take_digits(in, &first);
    if (first_digits == 8) {
        days[0] = days[1] = day_number(first / 10000, first / 100 % 100, first % 100);
        return !isnan(days[0]);
    }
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

static bool take_suffix(cursor *in, uint64_t hour, gw_clock *clock, double *seconds)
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
    /* Times stay as the user sees them, and so only a change of zone counts. */
    double zone_s = sign * (double)(hours * 3600 + minutes * 60);
    if (!clock->kind)
        clock->first_zone_s = zone_s;
    *seconds -= zone_s - clock->first_zone_s;
    return in->at == in->end;
}

static bool take_time_of_day(cursor *in, gw_clock *clock, double *seconds)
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
    return in->at == in->end || take_suffix(in, hour, clock, seconds);
}

/* `date +%s`, with or without a fraction, or in milliseconds; or a spreadsheet's day number. */
static bool read_number(gw_cell cell, gw_clock *clock)
{
    double time_s;
    if (!gw_cell_number(&cell, false, &time_s) || cell.size)
        return false;
    bool in_days = time_s > 36526 && time_s < 73051 && (clock->in_days || !clock->kind);
    if (in_days)
        time_s = round((time_s - SPREADSHEET_EPOCH_DAY) * DAY_S * 1000) / 1000;
    else if (time_s >= 1e12)
        time_s /= 1000;
    if (!in_days && (time_s < 1e9 || time_s >= 1e10))
        return false;
    *clock = (gw_clock){.kind = GW_TIME_DATED, .now_s = time_s, .in_days = in_days};
    return true;
}

static inline void advance(gw_clock *clock, const double days[2], double seconds)
{
    double readings_s[2] = {days[0] * DAY_S + seconds, days[1] * DAY_S + seconds};
    double step_s[2] = {readings_s[0] - clock->readings_s[0], readings_s[1] - clock->readings_s[1]};
    int nearer = isnan(step_s[0]) || fabs(step_s[1]) < fabs(step_s[0]);
    if (!clock->has_readings || isnan(step_s[nearer])) {
        clock->now_s = readings_s[isnan(readings_s[0]) != 0];
        clock->kind = fabs(days[0] - days[1]) > 0 ? GW_TIME_OF_DAY : GW_TIME_DATED;
    } else {
        clock->now_s += step_s[nearer];
    }
    clock->has_readings = true;
    memcpy(clock->readings_s, readings_s, sizeof readings_s);
}

/* "14:05:09", or the "05:09.3" that a spreadsheet makes of a time with milliseconds. In a log with
 * dates, either is a torn cell. */
static bool read_dateless(gw_cell cell, gw_clock *clock)
{
    cursor in = {cell.at, cell.at + cell.size};
    uint64_t minute = 0, second = 0;
    double seconds, period_s = HOUR_S;
    if (clock->has_readings || clock->kind == GW_TIME_DATED)
        return false;
    if (take_two_digits(&in, 59, &minute) && take(&in, ':') && take_two_digits(&in, 59, &second) &&
        in.at < in.end && (*in.at == '.' || *in.at == ',')) {
        seconds = (double)(minute * 60 + second) + take_fraction(&in);
        if (in.at != in.end)
            return false;
    } else {
        in.at = cell.at;
        period_s = DAY_S;
        if (!take_time_of_day(&in, clock, &seconds))
            return false;
    }
    clock->now_s =
        clock->kind ? clock->now_s + remainder(seconds - clock->now_s, period_s) : seconds;
    clock->kind = period_s == DAY_S ? GW_TIME_OF_DAY : GW_TIME_ELAPSED;
    return true;
}

static uint64_t month_named(gw_cell word)
{
    static const char *const months[] = {"January",   "February", "March",    "April",
                                         "May",       "June",     "July",     "August",
                                         "September", "October",  "November", "December"};
    for (size_t i = 0; word.size >= 3 && i < GW_COUNT(months); i++)
        if (strncasecmp(word.at, months[i], word.size) == 0)
            return i + 1;
    return 0;
}

/* "Fri Dec 25 14:49:06 2026", "25-Dec-26 14:49", "December 25, 2026 2:49:06 PM". */
static bool read_worded(gw_cell cell, gw_clock *clock)
{
    gw_cell words[9], time = {0};
    size_t count = gw_cell_words(cell, "\t,-/", words, GW_COUNT(words)), numbers = 0;
    uint64_t month = 0, number[2] = {0};
    for (size_t i = 0; i < count; i++) {
        cursor digits = {words[i].at, words[i].at + words[i].size};
        if (gw_cell_find(words[i], ":") && !time.size)
            time = words[i];
        else if (time.size && (gw_cell_is(words[i], "AM") || gw_cell_is(words[i], "PM")))
            time = gw_cell_span(time, words[i]);
        else if (isalpha((unsigned char)words[i].at[0]))
            month = month ? month : month_named(words[i]);
        else if (numbers < 2 && take_digits(&digits, &number[numbers++]) > 4)
            return false;
    }
    if (!time.size || numbers < 2 || count == GW_COUNT(words))
        return false;
    bool year_first = number[0] > 31;
    uint64_t year = number[!year_first];
    double day = day_number(year < 100 ? 2000 + year : year, month, number[year_first]), seconds;
    cursor in = {time.at, time.at + time.size};
    if (isnan(day) || !take_time_of_day(&in, clock, &seconds))
        return false;
    advance(clock, (double[]){day, day}, seconds);
    return true;
}

/* Only for a time with seconds, and with neither a zone nor "PM" after it. */
static void remember_minute(gw_clock *clock, gw_cell cell, const double days[2], double seconds)
{
    const size_t size = sizeof clock->minute;
    if (cell.size < size + 3 || cell.at[size - 3] != ':' || cell.at[size] != ':' ||
        cell.at[size + 1] > '5' || strspn(cell.at + size + 1, "0123456789.") < cell.size - size - 1)
        return;
    memcpy(clock->minute, cell.at, size);
    memcpy(clock->minute_days, days, sizeof clock->minute_days);
    clock->minute_s = 60 * floor(seconds / 60);
}

bool gw_clock_read(gw_clock *clock, gw_cell cell)
{
    cursor in = {cell.at, cell.at + cell.size};
    double days[2], seconds;
    if (!take_date(&in, days))
        return read_number(cell, clock) || read_dateless(cell, clock) || read_worded(cell, clock);
    const char *date_end = in.at;
    while (take(&in, ' ') || take(&in, 'T') || take(&in, ',') || take(&in, '\t') || take(&in, '_'))
        ;
    if (in.at == date_end || !take_time_of_day(&in, clock, &seconds))
        return false;
    advance(clock, days, seconds);
    remember_minute(clock, cell, days, seconds);
    return true;
}

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

const char *gw_clock_read_on(gw_clock *clock, gw_cell text, char separator)
{
    const size_t size = sizeof clock->minute;
    if (text.size < size + 3 || memcmp(text.at, clock->minute, size) != 0)
        return NULL;
    const char *at = text.at + size;
    if (at[0] != ':' || !is_digit(at[1]) || at[1] > '5' || !is_digit(at[2]))
        return NULL;
    double seconds = clock->minute_s + ((at[1] - '0') * 10 + at[2] - '0');
    at += 3;
    if (at[0] == '.' && is_digit(at[1]) && is_digit(at[2]) && is_digit(at[3])) {
        seconds += ((at[1] - '0') * 100 + (at[2] - '0') * 10 + at[3] - '0') / 1e3;
        at += 4;
    }
    if (*at && *at != separator)
        return NULL;
    if (clock->minute_days[0] != clock->minute_days[1] ||
        clock->readings_s[0] != clock->readings_s[1] || !clock->has_readings) {
        advance(clock, clock->minute_days, seconds);
        return at;
    }
    /* With one reading of the date, this is all that advance() comes to. */
    double reading_s = clock->minute_days[0] * DAY_S + seconds;
    clock->now_s += reading_s - clock->readings_s[0];
    clock->readings_s[0] = clock->readings_s[1] = reading_s;
    return at;
}

gw_cell gw_find_date(gw_cell text)
{
    /* In "Dec 25 14:49:06 2026", the year ends 11 bytes after the first colon. */
    const char *end = text.at + text.size;
    for (const char *at = text.at; (at = memchr(at, ':', (size_t)(end - at))) && end - at >= 11;
         at++) {
        if (at[3] != ':' || at[6] != ' ' || !gw_cell_is_digits((gw_cell){at + 7, 4}))
            continue;
        for (ptrdiff_t back = 8; back <= 9 && back <= at - text.at; back++)
            if (month_named((gw_cell){at - back, 3}))
                return (gw_cell){at - back, (size_t)back + 11};
    }
    return (gw_cell){text.at, 0};
}
