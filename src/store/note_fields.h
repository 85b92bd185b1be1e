/* What the readers and makers of notes share. A key that is missing reads as empty or zero. */
#ifndef GW_NOTE_FIELDS_H
#define GW_NOTE_FIELDS_H

#include "model/timeline.h"

#include <math.h>

typedef struct {
    const char *type;
    bool (*apply)(const json_t *, gw_timeline *);
} gw_note_type;

/* The types of store/watch_notes.c. It passes over any other. */
bool gw_note_apply_to_watch(const json_t *note, gw_timeline *timeline);

static inline const char *gw_note_text(const json_t *note, const char *key)
{
    const char *text = json_string_value(json_object_get(note, key));
    return text ? text : "";
}

static inline int gw_note_integer(const json_t *note, const char *key)
{
    return (int)json_integer_value(json_object_get(note, key));
}

static inline double gw_note_seconds(const json_t *note, const char *key)
{
    return fmin(fmax(json_number_value(json_object_get(note, key)), 0), 4e9);
}

static inline double gw_to_ms(double seconds)
{
    return round(seconds * 1000) / 1000;
}

#endif
