/* gpuwhy explain --finding: a section of docs/findings.md, which the build embeds. */
#include "cli/cli.h"

#include "report/page.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

static const unsigned char MANUAL[] = {
#include "findings.md.inc"
    0};

#define HEADING "\n### "

/* Markdown's hard-wrapped lines are joined, so that the page can wrap them for the terminal. */
static void put_paragraph(gw_page *page, char *text)
{
    for (char *end; (end = strchr(text, '\n'));)
        *end = ' ';
    char *label_end = gw_starts_with(text, "**") ? strstr(text + 2, "**") : NULL;
    gw_page_end(page);
    gw_page_line(page, 2, 2);
    if (label_end) {
        *label_end = '\0';
        gw_page_words(page, GW_BOLD, 0, text + 2);
        text = label_end + 2;
    }
    gw_page_words(page, GW_PLAIN, label_end != NULL, text + strspn(text, " "));
    gw_page_end(page);
}

static int put_section(const char *heading, int id_length)
{
    const char *body = heading + id_length + strspn(heading + id_length, "\n");
    const char *end = strstr(body, "\n#");
    char *text = strndup(body, end ? (size_t)(end - body) : strlen(body));
    if (!text)
        return gw_complain("out of memory.");
    gw_page page = gw_page_for(stdout, STDOUT_FILENO);
    page.width = page.width ? page.width : 100;
    gw_page_words(&page, GW_BOLD, 0, gw_phrasef("%.*s", id_length, heading).text);
    gw_page_end(&page);
    for (char *paragraph = text, *next; paragraph && *paragraph; paragraph = next) {
        if ((next = strstr(paragraph, "\n\n"))) {
            *next = '\0';
            next += 2;
        }
        put_paragraph(&page, paragraph);
    }
    free(text);
    return GW_EXIT_DONE;
}

int gw_print_finding(const char *id)
{
    char known[1024] = "";
    for (const char *at = (const char *)MANUAL; (at = strstr(at, HEADING));) {
        at += strlen(HEADING);
        size_t length = strcspn(at, "\n");
        if (strlen(id) == length && strncasecmp(at, id, length) == 0)
            return put_section(at, (int)length);
        GW_APPENDF(known, "%s%.*s", known[0] ? ", " : "", (int)length, at);
    }
    return gw_complain("there is no finding \"%.80s\". The ids are: %s.", id, known);
}
