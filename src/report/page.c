#include "report/page.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const int NARROWEST = 20, WIDEST = 4096;

static bool is_set(const char *value)
{
    return value && *value;
}

/* The name decides, since a cluster often lacks the locale that a user's terminal asks for. */
static bool locale_is_utf8(void)
{
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < GW_COUNT(variables); i++) {
        const char *name = getenv(variables[i]);
        if (is_set(name))
            return strcasestr(name, "utf-8") || strcasestr(name, "utf8");
    }
    return false;
}

gw_page gw_page_for(FILE *out, int fd)
{
    const char *term = getenv("TERM"), *columns = getenv("COLUMNS");
    struct winsize size = {0};
    long width = ioctl(fd, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
    if (columns && strtol(columns, NULL, 10) > 0)
        width = strtol(columns, NULL, 10);
    return (gw_page){
        .out = out,
        .width = width ? (int)GW_MIN(GW_MAX(width, NARROWEST), WIDEST) : 0,
        .colour = isatty(fd) && !is_set(getenv("NO_COLOR")) && !(term && strcmp(term, "dumb") == 0),
        .utf8 = locale_is_utf8(),
    };
}

bool gw_is_control(uint32_t character)
{
    bool reorders = (character >= 0x2028 && character <= 0x202E) ||
                    (character >= 0x2066 && character <= 0x2069);
    return character < 0x20 || (character >= 0x7F && character < 0xA0) || reorders ||
           character == 0xFFFD;
}

/* From the East Asian scripts on, most characters take two columns. Too many only wraps early. */
static int columns_of(const gw_page *page, const char *text, size_t size)
{
    int columns = 0;
    for (const char *end = text + size; text < end;) {
        uint32_t character = gw_next_character(&text);
        columns += page->utf8 && character >= 0x2E80 && !gw_is_control(character) ? 2 : 1;
    }
    return columns;
}

static void wrap(gw_page *page)
{
    fprintf(page->out, "\n%*s", page->indent, "");
    page->column = page->indent;
}

static void put(gw_page *page, const char *text, size_t size)
{
    for (const char *end = text + size; text < end;) {
        const char *start = text;
        uint32_t character = gw_next_character(&text);
        int columns = columns_of(page, start, (size_t)(text - start));
        if (page->width && page->column + columns > page->width)
            wrap(page);
        if (gw_is_control(character) || (character >= 0x80 && !page->utf8))
            fputc('?', page->out);
        else
            fwrite(start, 1, (size_t)(text - start), page->out);
        page->column += columns;
    }
}

static void make_room(gw_page *page, int gap, int columns)
{
    if (page->width && page->column > page->indent && page->column + gap + columns > page->width) {
        wrap(page);
    } else {
        fprintf(page->out, "%*s", gap, "");
        page->column += gap;
    }
}

static void set_style(const gw_page *page, gw_style style, bool on)
{
    static const char *const codes[] = {
        [GW_BOLD] = "1", [GW_DIM] = "2", [GW_YELLOW] = "1;33", [GW_RED] = "1;31"};
    if (page->colour && style != GW_PLAIN)
        fprintf(page->out, "\033[%sm", on ? codes[style] : "0");
}

void gw_page_words(gw_page *page, gw_style style, int gap, const char *text)
{
    set_style(page, style, true);
    while (*text) {
        size_t size = strcspn(text, " ");
        make_room(page, gap, columns_of(page, text, size));
        put(page, text, size);
        gap = (int)strspn(text + size, " ");
        text += size + (size_t)gap;
    }
    set_style(page, style, false);
}

void gw_page_item(gw_page *page, gw_style style, int gap, const char *text)
{
    make_room(page, gap, columns_of(page, text, strlen(text)));
    gw_page_words(page, style, 0, text);
}

void gw_page_line(gw_page *page, int indent, int hanging)
{
    fprintf(page->out, "%*s", indent, "");
    page->column = indent;
    page->indent = hanging;
}

void gw_page_end(gw_page *page)
{
    fputc('\n', page->out);
    page->column = 0;
}
