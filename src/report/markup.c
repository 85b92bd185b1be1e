#include "report/markup.h"

#include "base/text.h"
#include "report/page.h"

#include <string.h>

static void put(FILE *out, const char *text, size_t size, bool in_table)
{
    for (const char *end = text + size; text < end;) {
        const char *start = text;
        if (gw_is_control(gw_next_character(&text)))
            fputc('?', out);
        else
            fprintf(out, in_table && *start == '|' ? "\\%.*s" : "%.*s", (int)(text - start), start);
    }
}

/* The fence is longer than any run of backticks inside. */
static void put_code(FILE *out, const char *text, size_t size, bool in_table)
{
    size_t fence = 1;
    for (size_t i = 0, run = 0; i < size; i++) {
        run = text[i] == '`' ? run + 1 : 0;
        fence = GW_MAX(fence, run + 1);
    }
    for (size_t i = 0; i < fence; i++)
        fputc('`', out);
    fputs(fence > 1 ? " " : "", out);
    put(out, text, size, in_table);
    fputs(fence > 1 ? " " : "", out);
    for (size_t i = 0; i < fence; i++)
        fputc('`', out);
}

void gw_markdown_code(FILE *out, const char *text, bool in_table)
{
    if (text && *text)
        put_code(out, text, strlen(text), in_table);
}

/* A backslash would not stop @name, #12 or an address from becoming a link; a code span does. */
static void put_word(FILE *out, const char *word, size_t size, bool in_table)
{
    bool special = strcspn(word, "`*_[]<>|@#&~$\\") < size || memmem(word, size, "://", 3) ||
                   memmem(word, size, "www.", 4);
    size_t from = strspn(word, "(\""), to = size;
    while (to > from && strchr(".,;:)\"", word[to - 1]))
        to--;
    if (!special || to <= from) {
        put(out, word, size, in_table);
        return;
    }
    put(out, word, from, in_table);
    put_code(out, word + from, to - from, in_table);
    put(out, word + to, size - to, in_table);
}

void gw_markdown_words(FILE *out, const char *text, bool in_table)
{
    while (text && *text) {
        size_t lead = strspn(text, " (");
        put(out, text, lead, in_table);
        text += lead;
        const char *close = *text == '`' ? strchr(text + 1, '`') : NULL;
        if (close && close > text + 1 && strchr(" .,;:)", close[1])) {
            put_code(out, text + 1, (size_t)(close - text) - 1, in_table);
            size_t tail = strspn(close + 1, ".,;:)");
            put(out, close + 1, tail, in_table);
            text = close + 1 + tail;
        } else {
            size_t size = strcspn(text, " ");
            put_word(out, text, size, in_table);
            text += size;
        }
    }
}
