#include "base/base.h"

#include <dlfcn.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

bool gw_fail(gw_error *error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(error->text, sizeof error->text, format, args);
    va_end(args);
    return false;
}

static double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

double gw_now_s(void)
{
    return seconds_on(CLOCK_MONOTONIC);
}

double gw_wall_clock_s(void)
{
    return seconds_on(CLOCK_REALTIME);
}

int gw_timeout_ms(double deadline_s)
{
    return (int)fmin(fmax(ceil((deadline_s - gw_now_s()) * 1000), 0), 3600e3);
}

bool gw_reserve(void *items, size_t *capacity, size_t count, size_t item_size)
{
    if (count <= *capacity)
        return true;
    size_t wanted = GW_MAX(count, *capacity * 2);
    char *old;
    memcpy(&old, items, sizeof old);
    char *grown = reallocarray(old, wanted, item_size);
    if (!grown)
        return false;
    memset(grown + *capacity * item_size, 0, (wanted - *capacity) * item_size);
    memcpy(items, &grown, sizeof grown);
    *capacity = wanted;
    return true;
}

bool gw_resolve(void *library, const char *name, void *function)
{
    void *symbol = dlsym(library, name);
    memcpy(function, &symbol, sizeof symbol);
    return symbol != NULL;
}

void gw_bytes_append(gw_bytes *bytes, const void *data, size_t size)
{
    if (!size)
        return;
    if (!gw_reserve(&bytes->data, &bytes->capacity, bytes->size + size, 1)) {
        bytes->failed = true;
        return;
    }
    memcpy(bytes->data + bytes->size, data, size);
    bytes->size += size;
}

void gw_bytes_drop_front(gw_bytes *bytes, size_t size)
{
    if (!size)
        return;
    memmove(bytes->data, bytes->data + size, bytes->size - size);
    bytes->size -= size;
}

void gw_bytes_free(gw_bytes *bytes)
{
    free(bytes->data);
    *bytes = (gw_bytes){0};
}
