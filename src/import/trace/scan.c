#include "import/trace/scan.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char CUT[] = "cut off", DAMAGED[] = "damaged";

static void fail(gw_scan *scan, const char *fault)
{
    if (!scan->fault)
        scan->fault = fault;
    scan->at = scan->end;
}

static bool refill(gw_scan *scan)
{
    size_t size;
    const char *chunk = scan->lines && !scan->fault ? gw_lines_chunk(scan->lines, &size) : NULL;
    if (chunk) {
        scan->at = chunk;
        scan->end = chunk + size;
    }
    return chunk;
}

static inline int look(gw_scan *scan)
{
    return scan->at < scan->end || refill(scan) ? (unsigned char)*scan->at : EOF;
}

static inline int take(gw_scan *scan)
{
    int character = look(scan);
    if (character == EOF)
        fail(scan, CUT);
    else
        scan->at++;
    return character;
}

int gw_scan_peek(gw_scan *scan)
{
    int character;
    while ((character = look(scan)) == ' ' || character == '\n' || character == '\t' ||
           character == '\r')
        scan->at++;
    return character;
}

/* Names are for people to read, so what is escaped and not ASCII becomes a question mark. */
static int take_escaped(gw_scan *scan)
{
    int character = take(scan);
    if (character != 'u')
        return character > 0 && strchr("bfnrt", character) ? ' ' : character;
    char digits[5] = "";
    for (size_t i = 0; i < 4 && isxdigit(look(scan)); i++)
        digits[i] = (char)take(scan);
    long code = strtol(digits, NULL, 16);
    return code > 0 && code < 0x80 ? (int)code : '?';
}

/* From after the opening quote. Returns the length of what was kept. */
static size_t take_string(gw_scan *scan, char *text, size_t size)
{
    size_t length = 0;
    for (int character; (character = take(scan)) != '"' && character != EOF;) {
        if (character == '\\')
            character = take_escaped(scan);
        if (length + 1 < size)
            text[length++] = (char)character;
    }
    return length;
}

static size_t take_word(gw_scan *scan, char *text, size_t size)
{
    size_t length = 0;
    int character = look(scan);
    bool any = false;
    for (; isalnum(character) || character == '.' || character == '-' || character == '+';
         character = look(scan)) {
        if (length + 1 < size)
            text[length++] = (char)character;
        scan->at++;
        any = true;
    }
    if (!any)
        fail(scan, character == EOF ? CUT : DAMAGED);
    return length;
}

static void skip_brackets(gw_scan *scan)
{
    size_t depth = 0;
    do {
        int character = take(scan);
        if (character == '"')
            take_string(scan, NULL, 0);
        depth += character == '{' || character == '[';
        depth -= character == '}' || character == ']';
    } while (depth && !scan->fault);
}

void gw_scan_text(gw_scan *scan, char *text, size_t size)
{
    int character = gw_scan_peek(scan);
    size_t length = 0;
    if (character == '{' || character == '[') {
        skip_brackets(scan);
    } else if (character == '"') {
        scan->at++;
        length = take_string(scan, text, size);
    } else {
        length = take_word(scan, text, size);
    }
    text[length] = '\0';
}

void gw_scan_skip(gw_scan *scan)
{
    char nothing[1];
    gw_scan_text(scan, nothing, sizeof nothing);
}

long double gw_scan_number(gw_scan *scan)
{
    char text[64], *end;
    gw_scan_text(scan, text, sizeof text);
    /* Microseconds since 1970, with three decimals, are more than a double holds. */
    long double number = strtold(text, &end);
    return end == text || *end || !isfinite(number) ? NAN : number;
}

bool gw_scan_enter(gw_scan *scan, char bracket)
{
    bool entered = gw_scan_peek(scan) == bracket;
    if (entered)
        scan->at++;
    else
        gw_scan_skip(scan);
    return entered;
}

static bool has_more(gw_scan *scan, char closing)
{
    int character;
    while ((character = gw_scan_peek(scan)) == ',')
        scan->at++;
    if (character != closing && character != EOF)
        return true;
    take(scan);
    return false;
}

bool gw_scan_item(gw_scan *scan)
{
    return has_more(scan, ']');
}

static void expect(gw_scan *scan, char wanted)
{
    gw_scan_peek(scan);
    if (take(scan) != wanted)
        fail(scan, DAMAGED);
}

bool gw_scan_key(gw_scan *scan, char *key, size_t size)
{
    if (!has_more(scan, '}'))
        return false;
    expect(scan, '"');
    key[take_string(scan, key, size)] = '\0';
    expect(scan, ':');
    return !scan->fault;
}
