/* Strings: bounded copies, figures with units, and users' text made safe. */
#ifndef GW_TEXT_H
#define GW_TEXT_H

#include "base/base.h"

#include <jansson.h>

/* Returned by value, so that it can be an argument: printf("%s", gw_seconds(t).text). */
typedef struct {
    char text[96];
} gw_phrase;

gw_phrase gw_phrasef(const char *format, ...) GW_PRINTF(1, 2);
gw_phrase gw_seconds(double seconds); /* "12ms", "4.2s", "12m 04s", "3d 02h" */
gw_phrase gw_mib(double mib);         /* "300 MiB", "38.1 GiB" */
const char *gw_plural(double count);  /* "" or "s" */

/* Both cut the text to fit. NULL copies as "". */
void gw_copy(char *to, size_t size, const char *from);
void gw_appendf(char *to, size_t size, const char *format, ...) GW_PRINTF(3, 4);
#define GW_COPY(array, from) gw_copy(array, sizeof(array), from)
#define GW_APPENDF(array, ...) gw_appendf(array, sizeof(array), __VA_ARGS__)

bool gw_starts_with(const char *text, const char *prefix);

/* Reads one character and moves past it. A byte that is not UTF-8 reads as U+FFFD. */
uint32_t gw_next_character(const char **text);

/* A JSON string of any bytes; null for NULL or "". */
json_t *gw_json_text(const char *text);

/* Appends an argument as a shell would need it typed. */
void gw_append_argument(char *to, size_t size, const char *argument);

#endif
