/* Prometheus's text format. */
#ifndef GW_EXPOSITION_H
#define GW_EXPOSITION_H

#include "base/base.h"

typedef struct {
    const char *name, *help;
    bool is_counter;
} gw_family;

typedef struct {
    char text[2048];
    size_t length;
} gw_labels;

/* Replaces control characters, and bytes that are not UTF-8, with question marks. */
void gw_label_clean(char *value);

/* Leaves out a label whose value is empty. */
void gw_label(gw_labels *labels, const char *name, const char *value);

typedef struct {
    gw_bytes bytes;
    const char *family; /* of the last sample */
} gw_exposition;

/* The samples of a family must come together. A NaN is an absent value, and writes nothing. */
void gw_expose(gw_exposition *out, const gw_family *family, const char *labels, double value);

#endif
