#include "prometheus/query.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

gw_phrase gw_local_time(double epoch_s)
{
    gw_phrase phrase = {""};
    struct tm parts;
    if (localtime_r(&(time_t){(time_t)epoch_s}, &parts))
        strftime(phrase.text, sizeof phrase.text, "%Y-%m-%d %H:%M %Z", &parts);
    return phrase;
}

gw_phrase gw_utc_time(double epoch_s)
{
    gw_phrase phrase = {""};
    struct tm parts;
    if (gmtime_r(&(time_t){(time_t)epoch_s}, &parts))
        strftime(phrase.text, sizeof phrase.text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return phrase;
}

bool gw_read_timestamp(const char *text, double *epoch_s)
{
    /* A smaller number is a length of time. */
    static const double EARLIEST_S = 1e9, LATEST_S = 1e10;
    char *end;
    *epoch_s = floor(strtod(text, &end));
    if (!*end)
        return *epoch_s >= EARLIEST_S && *epoch_s < LATEST_S;
    struct tm parts = {.tm_isdst = -1};
    const char *rest = strptime(text, "%Y-%m-%d", &parts);
    if (rest && (*rest == 'T' || *rest == ' '))
        rest = strptime(rest + 1, "%H:%M", &parts);
    if (rest && *rest == ':')
        rest = strptime(rest + 1, "%S", &parts);
    if (rest && *rest == '.')
        rest += 1 + strspn(rest + 1, "0123456789");
    bool zoned = rest && *rest;
    if (zoned)
        rest = strcmp(rest, " UTC") == 0 ? "" : strptime(rest, "%z", &parts);
    if (!rest || *rest)
        return false;
    long zone_s = parts.tm_gmtoff;
    *epoch_s = (double)(zoned ? timegm(&parts) - zone_s : mktime(&parts));
    return *epoch_s >= EARLIEST_S && *epoch_s < LATEST_S;
}
