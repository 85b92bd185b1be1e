/* Errors, clocks and the small helpers that every layer uses. */
#ifndef GW_BASE_H
#define GW_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GW_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define GW_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define GW_MIN(a, b) ((a) < (b) ? (a) : (b))
#define GW_MAX(a, b) ((a) > (b) ? (a) : (b))

/* A failing function fills its caller's error with a sentence. */
typedef struct {
    char text[1024];
} gw_error;

/* Always returns false, so that a function can end with `return gw_fail(...)`. */
bool gw_fail(gw_error *error, const char *format, ...) GW_PRINTF(2, 3);

/* Seconds on a clock that never steps and that all processes of a node share. */
double gw_now_s(void);

/* Seconds from 1970, on a clock that may step: for dates, never for lengths. */
double gw_wall_clock_s(void);

/* Milliseconds until a gw_now_s() deadline, as poll() wants them. */
int gw_timeout_ms(double deadline_s);

/* Makes room for `count` items in the array that `items` points to. New room is zeroed. */
bool gw_reserve(void *items, size_t *capacity, size_t count, size_t item_size);

/* Stores a symbol of a dlopen()ed library in the function pointer at `function`. */
bool gw_resolve(void *library, const char *name, void *function);

typedef struct {
    uint8_t *data;
    size_t size, capacity;
    bool failed; /* an append ran out of memory */
} gw_bytes;

void gw_bytes_append(gw_bytes *bytes, const void *data, size_t size);
void gw_bytes_drop_front(gw_bytes *bytes, size_t size);
void gw_bytes_free(gw_bytes *bytes);

#endif
