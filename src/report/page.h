/* Text laid out for a terminal. Whatever passes through here stays text: control characters in a
 * command line or a GPU's name cannot reach the terminal. */
#ifndef GW_PAGE_H
#define GW_PAGE_H

#include "base/base.h"

#include <stdio.h>

typedef enum {
    GW_PLAIN,
    GW_BOLD,
    GW_DIM,
    GW_YELLOW,
    GW_RED,
} gw_style;

typedef struct {
    FILE *out;
    int width; /* 0: never wrap */
    bool colour, utf8;
    int column, indent;
} gw_page;

/* Follows the terminal behind `fd`, COLUMNS, NO_COLOR, TERM and the locale's variables. */
gw_page gw_page_for(FILE *out, int fd);

/* Would it move the cursor or reorder the text around it, or is it no character at all? */
bool gw_is_control(uint32_t character);

/* Starts a line at `indent`; what wraps goes on at `hanging`. */
void gw_page_line(gw_page *page, int indent, int hanging);
/* Adds words after `gap` spaces, wrapping between them. */
void gw_page_words(gw_page *page, gw_style style, int gap, const char *text);
/* The same, but moves the text to a new line whole rather than break it. */
void gw_page_item(gw_page *page, gw_style style, int gap, const char *text);
void gw_page_end(gw_page *page);

#endif
