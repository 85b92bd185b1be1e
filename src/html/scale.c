#include "html/scale.h"

#include <math.h>
#include <string.h>

static const double MOST_TICKS = 8;

static double first_not_under(double value, const double *steps, size_t count, double unit)
{
    size_t at = 0;
    while (at + 1 < count && steps[at] * unit < value)
        at++;
    return steps[at] * unit;
}

double gw_round_up(double value)
{
    static const double steps[] = {1, 1.5, 2, 3, 4, 5, 6, 8, 10};
    return first_not_under(value, steps, GW_COUNT(steps), pow(10, floor(log10(value))));
}

static double decimal_step(double least)
{
    static const double steps[] = {1, 2, 5, 10};
    return first_not_under(least, steps, GW_COUNT(steps), pow(10, floor(log10(least))));
}

double gw_tick_step(double axis_s, bool untimed)
{
    static const double steps_s[] = {1,   2,   5,    10,   15,   30,    60,    120,   300,
                                     600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400};
    double least_s = axis_s / MOST_TICKS;
    if (untimed)
        return decimal_step(fmax(least_s, 1));
    if (least_s < 1)
        return decimal_step(least_s);
    return least_s > 86400 ? 86400 * decimal_step(least_s / 86400)
                           : first_not_under(least_s, steps_s, GW_COUNT(steps_s), 1);
}

gw_phrase gw_tick_label(double at_s, double step_s, bool untimed)
{
    static const struct {
        long long length_s;
        char letter;
    } units[] = {{86400, 'd'}, {3600, 'h'}, {60, 'm'}, {1, 's'}};
    if (untimed || at_s == 0)
        return gw_phrasef("%.0f", at_s);
    if (step_s < 1)
        return step_s < 0.1 ? gw_phrasef("%gms", 1000 * at_s) : gw_phrasef("%gs", at_s);
    gw_phrase label = {""};
    long long rest_s = llround(at_s);
    for (size_t i = 0; i < GW_COUNT(units); rest_s %= units[i++].length_s)
        if (rest_s >= units[i].length_s)
            GW_APPENDF(label.text, "%s%lld%c", label.text[0] ? " " : "", rest_s / units[i].length_s,
                       units[i].letter);
    return label;
}

gw_phrase gw_amount(double value, const char *unit)
{
    if (strcmp(unit, "MiB") == 0)
        return gw_mib(value);
    if (strcmp(unit, "Wh") == 0 && value >= 1000)
        return gw_phrasef("%.1f kWh", value / 1000);
    if (strcmp(unit, "cores") == 0 && value == 1)
        unit = "core";
    return gw_phrasef("%.*f%s%s", value < 9.95 && fabs(value - round(value)) >= 0.05, value,
                      *unit == '%' ? "" : " ", unit);
}
