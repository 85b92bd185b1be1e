#include "exporter/exposition.h"

#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    LONGEST_VALUE = 128
};

void gw_label_clean(char *value)
{
    for (const char *next = value; *value; value += next - value) {
        uint32_t character = gw_next_character(&next);
        if (character < ' ' || (character >= 0x7F && character < 0xA0) || character == 0xFFFD)
            memset(value, '?', (size_t)(next - value));
    }
}

void gw_label(gw_labels *labels, const char *name, const char *value)
{
    char clean[LONGEST_VALUE];
    GW_COPY(clean, value);
    gw_label_clean(clean);
    if (!clean[0] ||
        labels->length + strlen(name) + 2 * strlen(clean) + sizeof ",=\"\"" > sizeof labels->text)
        return;
    char *to = labels->text + labels->length;
    to = stpcpy(stpcpy(stpcpy(to, labels->length ? "," : ""), name), "=\"");
    for (const char *from = clean; *from; *to++ = *from++)
        if (*from == '"' || *from == '\\')
            *to++ = '\\';
    labels->length = (size_t)(stpcpy(to, "\"") - labels->text);
}

static void put(gw_exposition *out, const char *const texts[], size_t count)
{
    for (size_t i = 0; i < count; i++)
        gw_bytes_append(&out->bytes, texts[i], strlen(texts[i]));
}

void gw_expose(gw_exposition *out, const gw_family *family, const char *labels, double value)
{
    if (isnan(value))
        return;
    const char *name = family->name, *type = family->is_counter ? " counter\n" : " gauge\n";
    const char *const head[] = {"# HELP ", name, " ", family->help, "\n# TYPE ", name, type};
    if (out->family != name)
        put(out, head, GW_COUNT(head));
    out->family = name;
    char number[32];
    snprintf(number, sizeof number, "%.15g", fabs(value) < 1e9 ? round(value * 1e4) / 1e4 : value);
    const char *const line[] = {name, "{", labels, "} ", number, "\n"};
    put(out, line, GW_COUNT(line));
}
