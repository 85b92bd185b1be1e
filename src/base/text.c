#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    REPLACEMENT = 0xFFFD
};

gw_phrase gw_phrasef(const char *format, ...)
{
    gw_phrase phrase;
    va_list args;
    va_start(args, format);
    vsnprintf(phrase.text, sizeof phrase.text, format, args);
    va_end(args);
    return phrase;
}

gw_phrase gw_seconds(double seconds)
{
    if (seconds > 0 && seconds < 0.0995)
        return gw_phrasef("%.*fms", seconds < 0.00995, seconds * 1000);
    if (seconds < 9.95)
        return gw_phrasef("%.1fs", seconds);
    long long s = llround(fmin(seconds, 1e15));
    if (s < 60)
        return gw_phrasef("%llds", s);
    if (s < 3600)
        return gw_phrasef("%lldm %02llds", s / 60, s % 60);
    if (s < 86400)
        return gw_phrasef("%lldh %02lldm", s / 3600, s / 60 % 60);
    return gw_phrasef("%lldd %02lldh", s / 86400, s / 3600 % 24);
}

gw_phrase gw_mib(double mib)
{
    return mib < 1024 ? gw_phrasef("%.0f MiB", mib) : gw_phrasef("%.1f GiB", mib / 1024);
}

const char *gw_plural(double count)
{
    return count == 1 ? "" : "s";
}

void gw_copy(char *to, size_t size, const char *from)
{
    snprintf(to, size, "%s", from ? from : "");
}

void gw_appendf(char *to, size_t size, const char *format, ...)
{
    size_t used = strlen(to);
    va_list args;
    va_start(args, format);
    vsnprintf(to + used, size - used, format, args);
    va_end(args);
}

bool gw_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

uint32_t gw_next_character(const char **text)
{
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    const unsigned char *at = (const unsigned char *)(*text)++;
    if (at[0] < 0x80)
        return at[0];
    if (at[0] < 0xC0 || at[0] > 0xF4)
        return REPLACEMENT;
    int more = 1 + (at[0] >= 0xE0) + (at[0] >= 0xF0);
    uint32_t character = at[0] & (0x3FU >> more);
    for (int i = 1; i <= more; i++) {
        if ((at[i] & 0xC0) != 0x80)
            return REPLACEMENT;
        character = character << 6 | (at[i] & 0x3F);
    }
    if (character < smallest[more] || character > 0x10FFFF || (character & ~0x7FFU) == 0xD800)
        return REPLACEMENT;
    *text += more;
    return character;
}

json_t *gw_json_text(const char *text)
{
    if (!text || !*text)
        return json_null();
    gw_bytes clean = {0};
    while (*text) {
        const char *start = text;
        if (gw_next_character(&text) == REPLACEMENT)
            gw_bytes_append(&clean, "\xEF\xBF\xBD", 3);
        else
            gw_bytes_append(&clean, start, (size_t)(text - start));
    }
    json_t *string = json_stringn((const char *)clean.data, clean.size);
    gw_bytes_free(&clean);
    return string ? string : json_null();
}

void gw_append_argument(char *to, size_t size, const char *argument)
{
    bool plain = *argument != '\0';
    for (const char *at = argument; *at; at++)
        plain = plain && (isalnum((unsigned char)*at) || *at & 0x80 || strchr("+,-./:=@_%", *at));
    gw_appendf(to, size, "%s%s", *to ? " " : "", plain ? argument : "'");
    if (plain)
        return;
    for (const char *at = argument; *at && strlen(to) + 1 < size; at++)
        gw_appendf(to, size, "%.*s", *at == '\'' ? 4 : 1, *at == '\'' ? "'\\''" : at);
    gw_appendf(to, size, "'");
}
