#include "import/value.h"

#include "import/cursor.h"

#include <string.h>
#include <strings.h>

bool gw_cell_is(gw_cell cell, const char *text)
{
    return strlen(text) == cell.size && strncasecmp(cell.at, text, cell.size) == 0;
}

gw_cell gw_cell_of(const char *text)
{
    return (gw_cell){text, strlen(text)};
}

const char *gw_cell_find(gw_cell cell, const char *text)
{
    return memmem(cell.at, cell.size, text, strlen(text));
}

size_t gw_cell_words(gw_cell cell, const char *marks, gw_cell *words, size_t capacity)
{
    size_t count = 0;
    for (const char *at = cell.at, *end = at + cell.size; at < end && count < capacity; at++) {
        const char *start = at;
        while (at < end && *at != ' ' && !strchr(marks, *at))
            at++;
        if (at > start)
            words[count++] = (gw_cell){start, (size_t)(at - start)};
    }
    return count;
}

bool gw_cell_is_digits(gw_cell cell)
{
    cursor in = {cell.at, cell.at + cell.size};
    uint64_t number = 0;
    return take_digits(&in, &number) && in.at == in.end;
}

void gw_copy_cell(char *to, size_t size, gw_cell cell)
{
    size = GW_MIN(cell.size, size - 1);
    if (size)
        memmove(to, cell.at, size);
    to[size] = '\0';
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
        {"Unknown Error", GW_FAILED},
        {"GPU is lost", GW_LOST},
        {"GPU requires reset", GW_LOST},
        {"Insufficient Permissions", GW_NO_PERMISSION},
        {"None", GW_UNSUPPORTED},
        {"<NA>", GW_UNSUPPORTED},
        {"[Insufficient Permissions]", GW_NO_PERMISSION},
    };
    for (size_t i = 0; i < GW_COUNT(words); i++)
        if (gw_cell_is(cell, words[i].text))
            return words[i].reason;
    return cell.at[0] == '[' && cell.at[cell.size - 1] == ']' ? GW_UNSUPPORTED : GW_NOT_READ;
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
