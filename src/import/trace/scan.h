/* JSON a value at a time, in fixed memory. Jansson wants a whole document, and refuses the stray
 * bytes, `inf` and spare commas that PyTorch writes. After a fault every call does nothing. */
#ifndef GW_SCAN_H
#define GW_SCAN_H

#include "import/lines.h"

typedef struct {
    const char *at, *end; /* the text at hand */
    gw_lines *lines;      /* where more comes from; or NULL */
    const char *fault;    /* completes "the file is ..." */
} gw_scan;

/* The next character that is not a space, without taking it; EOF at the end. */
int gw_scan_peek(gw_scan *scan);

/* Enters an object or array, by its `bracket`. Any other value is passed over, with false. */
bool gw_scan_enter(gw_scan *scan, char bracket);

/* Both move to the next value, which the caller must then take. False at the closing bracket. */
bool gw_scan_item(gw_scan *scan);
bool gw_scan_key(gw_scan *scan, char *key, size_t size);

/* Takes a string, number or word as text, cut to fit. An object or array gives "". */
void gw_scan_text(gw_scan *scan, char *text, size_t size);

/* Takes any value. NAN unless it is a number, or a string that holds one. */
long double gw_scan_number(gw_scan *scan);
void gw_scan_skip(gw_scan *scan);

#endif
