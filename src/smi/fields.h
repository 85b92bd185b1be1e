/* Everything that `smi` can show. One row says how a field is named, read, written and explained.
 */
#ifndef GW_SMI_FIELDS_H
#define GW_SMI_FIELDS_H

#include "base/text.h"

#include <stdio.h>

typedef struct gw_smi_gpu gw_smi_gpu;
typedef struct gw_smi_field gw_smi_field;

typedef struct {
    int status; /* NVML's */
    unsigned long long number;
    char text[1024];
} gw_smi_value;

typedef enum {
    GW_AS_TEXT,
    GW_AS_NUMBER,
    GW_AS_PERCENT,
    GW_AS_MIB,   /* of bytes */
    GW_AS_WATTS, /* of milliwatts */
    GW_AS_MHZ,
    GW_AS_CELSIUS,
    GW_AS_LANES,
    GW_AS_PSTATE,
    GW_AS_HEX_2,
    GW_AS_HEX_4,
    GW_AS_HEX_8,
    GW_AS_HEX_16,
    GW_AS_ENABLED,
    GW_AS_YES,
    GW_AS_ACTIVE,
    GW_AS_ON,
    GW_AS_COMPUTE_MODE,
    GW_AS_OPERATION_MODE,
    GW_AS_BRAND,
    GW_AS_ARCHITECTURE,
} gw_smi_format;

/* Returns NVML's status, and on success has filled `number` or `text`. */
typedef int gw_smi_reader(gw_smi_gpu *, const gw_smi_field *, gw_smi_value *);

struct gw_smi_field {
    const char *name, *alias;
    gw_smi_format format;
    gw_smi_reader *read;
    size_t function; /* where in gw_nvml, for the readers that serve many functions */
    unsigned argument;
    const char *help; /* NULL for what only -q shows */
};

/* Each ends with a row without a name. */
extern const gw_smi_field gw_smi_gpu_fields[], gw_smi_app_fields[], gw_smi_clock_fields[];

/* The table for a gw_smi_action that queries or explains one. */
const gw_smi_field *gw_smi_fields_of(unsigned action);

/* What a user may ask for under that name or alias, or NULL. */
const gw_smi_field *gw_smi_find(const gw_smi_field *table, const char *name);

void gw_smi_write_help(const gw_smi_field *table, FILE *out);

typedef enum {
    GW_SMI_IN_CSV,
    GW_SMI_IN_BARE_CSV, /* nounits */
    GW_SMI_IN_REPORT,
} gw_smi_place;

/* Asks the driver, and leaves in `text` what nvidia-smi would write there. */
void gw_smi_show(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_place place,
                 gw_smi_value *value);

/* The same for a row of gw_smi_gpu_fields, as -q shows it. */
gw_smi_value gw_smi_get(gw_smi_gpu *gpu, const char *name);

/* The unit that a CSV header gives, or NULL. */
const char *gw_smi_unit(const gw_smi_field *field);

/* Turns control characters into '?': users' text must not forge a row or steer a terminal. */
void gw_smi_defuse(char *text, bool keep_lines);

/* nvidia-smi's words for a status. */
const char *gw_smi_status_text(int status);

#endif
