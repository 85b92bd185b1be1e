#include "html/markup.h"

#include <stdarg.h>
#include <string.h>

static const unsigned char STYLE[] = {
#include "page.css.inc"
    0};

const char *const gw_tone_classes[] = {
    [GW_TONE_WORK] = "work", [GW_TONE_LOSS] = "loss", [GW_TONE_NEUTRAL] = "neutral"};

/* Controls, and the marks that reorder the text around them. */
static bool is_unprintable(uint32_t character)
{
    return (character < 0x20 && character != '\n' && character != '\t') ||
           (character >= 0x7F && character < 0xA0) ||
           (character >= 0x2028 && character <= 0x202E) ||
           (character >= 0x2066 && character <= 0x2069) || character == 0xFFFD;
}

void gw_html_text(FILE *out, const char *text)
{
    while (text && *text) {
        const char *start = text;
        uint32_t character = gw_next_character(&text);
        if (is_unprintable(character))
            fputs("\xEF\xBF\xBD", out);
        else if (character < 0x80 && strchr("<>&\"'", (int)character))
            fprintf(out, "&#%u;", character);
        else
            fwrite(start, 1, (size_t)(text - start), out);
    }
}

void gw_html(FILE *out, const char *markup, ...)
{
    va_list args;
    va_start(args, markup);
    for (const char *slot; (slot = strstr(markup, "%s")); markup = slot + 2) {
        fwrite(markup, 1, (size_t)(slot - markup), out);
        gw_html_text(out, va_arg(args, const char *));
    }
    fputs(markup, out);
    va_end(args);
}

/* A verdict is worded to follow "gpuwhy:". A host's or a library's name keeps its case. */
void gw_html_sentence(FILE *out, const char *text)
{
    static const char WORDS[] =
        " a all an both in it its no none nothing one only the there these this ";
    size_t letters = strspn(text, "abcdefghijklmnopqrstuvwxyz");
    if (text[letters] == ' ' && strstr(WORDS, gw_phrasef(" %.*s ", (int)letters, text).text))
        fputc(*text++ - 'a' + 'A', out);
    gw_html_text(out, text);
}

void gw_html_open(FILE *out, const char *kind, const char *heading)
{
    gw_html(out,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
            "style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:; "
            "base-uri 'none'; form-action 'none'\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
            "<meta name=\"color-scheme\" content=\"light dark\">\n"
            "<link rel=\"icon\" href=\"data:,\">\n<title>gpuwhy: %s</title>\n<style>\n",
            heading);
    fputs((const char *)STYLE, out);
    gw_html(out, "</style>\n</head>\n<body>\n<main>\n<p class=\"brand\"><b>gpuwhy</b> %s</p>\n<h1>",
            kind);
    gw_html_sentence(out, heading);
    fputs("</h1>\n", out);
}

void gw_html_close(FILE *out)
{
    fputs("<footer>Made by gpuwhy " GPUWHY_VERSION ".</footer>\n</main>\n</body>\n</html>\n", out);
}

void gw_html_section(FILE *out, const char *id, const char *heading)
{
    gw_html(out, "<section id=\"%s\">\n<h2>%s</h2>\n", id, heading);
}

void gw_html_fact(FILE *out, const char *name, const char *value)
{
    if (value && *value)
        gw_html(out, "<div><dt>%s</dt><dd>%s</dd></div>", name, value);
}

static const char *style_of(const gw_html_column *column)
{
    return column->style ? column->style : "";
}

gw_html_table gw_html_table_open(FILE *out, const gw_html_column *columns, size_t count)
{
    fputs("<table>\n<thead><tr>", out);
    for (size_t i = 0; i < count; i++)
        if (columns[i].title)
            gw_html(out, "<th scope=\"col\" class=\"%s\">%s", style_of(&columns[i]),
                    columns[i].title);
    fputs("</thead>\n<tbody>", out);
    return (gw_html_table){out, columns, count, 0};
}

bool gw_html_cell_open(gw_html_table *table)
{
    const gw_html_column *column = &table->columns[table->next];
    if (!table->next)
        fputs("\n<tr>", table->out);
    table->next = (table->next + 1) % table->count;
    if (column->title)
        gw_html(table->out, "<td class=\"%s\" data-title=\"%s\">", style_of(column), column->title);
    return column->title;
}

void gw_html_cell(gw_html_table *table, const char *text)
{
    if (!gw_html_cell_open(table))
        return;
    if (text)
        gw_html_text(table->out, text);
    else
        fputs("<span class=\"unknown\" title=\"not known\">&ndash;</span>", table->out);
}

void gw_html_table_close(gw_html_table *table)
{
    fputs("\n</tbody>\n</table>\n", table->out);
}

void gw_html_bar(FILE *out, double share, gw_tone tone)
{
    fprintf(out, "<span class=\"bar\"><i class=\"%s\" style=\"width:%.1f%%\"></i></span>",
            gw_tone_classes[tone], share > 0 ? 100 * GW_MIN(share, 1) : 0);
}
