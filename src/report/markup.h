/* Text in Markdown. Whatever passes through here stays text: it makes no link, mention, tag or
 * table cell of its own. */
#ifndef GW_MARKUP_H
#define GW_MARKUP_H

#include "base/base.h"

#include <stdio.h>

/* Prose, in which `this` is code. NULL writes nothing. */
void gw_markdown_words(FILE *out, const char *text, bool in_table);

void gw_markdown_code(FILE *out, const char *text, bool in_table);

#endif
