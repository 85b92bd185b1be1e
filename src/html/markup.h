/* The parts that every page is made of. page.css styles them. */
#ifndef GW_HTML_MARKUP_H
#define GW_HTML_MARKUP_H

#include "base/text.h"

#include <stdio.h>

/* Writes any bytes as text, fit for an element or a quoted attribute. NULL is "". */
void gw_html_text(FILE *out, const char *text);

/* The same, with a capital first letter. */
void gw_html_sentence(FILE *out, const char *text);

/* Writes `markup` with each %s replaced by the next argument as text. It knows no other
 * conversion: figures go through gw_phrasef(), and a percent sign is written as it is. */
void gw_html(FILE *out, const char *markup, ...) GW_PRINTF(2, 3);

/* Everything up to the heading. `kind` is a word or two beside the product's name. */
void gw_html_open(FILE *out, const char *kind, const char *heading);
void gw_html_close(FILE *out);

/* Starts a section, which the caller ends with </section>. */
void gw_html_section(FILE *out, const char *id, const char *heading);

/* One pair of a <dl class="facts">. An empty or NULL value writes nothing. */
void gw_html_fact(FILE *out, const char *name, const char *value);

typedef struct {
    const char *title; /* NULL leaves the column out, and its cells with it */
    const char
        *style; /* "n" for figures, "code", "main" for the one that takes the room; or NULL */
} gw_html_column;

/* On a phone each row becomes a block, with the titles beside the figures. */
typedef struct {
    FILE *out;
    const gw_html_column *columns;
    size_t count, next;
} gw_html_table;

gw_html_table gw_html_table_open(FILE *out, const gw_html_column *columns, size_t count);
/* Starts the next cell, and a row where one is due. The caller then writes what is in it, unless
 * this returns false for a column that is left out. */
bool gw_html_cell_open(gw_html_table *table);
/* A whole cell. NULL is unknown, and shows as a dash. */
void gw_html_cell(gw_html_table *table, const char *text);
void gw_html_table_close(gw_html_table *table);

typedef enum {
    GW_TONE_WORK,    /* solid */
    GW_TONE_LOSS,    /* striped */
    GW_TONE_NEUTRAL, /* grey */
} gw_tone;

extern const char *const gw_tone_classes[];

/* A bar for a cell, filled to `share` of 1. It repeats a figure that stands beside it. */
void gw_html_bar(FILE *out, double share, gw_tone tone);

#endif
