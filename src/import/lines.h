/* A file as lines of text, through gzip and a byte-order mark, in fixed memory. */
#ifndef GW_LINES_H
#define GW_LINES_H

#include "base/base.h"

#include <iconv.h>
#include <stdatomic.h>
#include <zlib.h>

enum {
    GW_LONGEST_LINE_MIB = 2 /* minified XML of 16 GPUs fits */
};

/* How far reading has come, for another thread to show. */
typedef struct {
    _Atomic(const char *) name;
    atomic_llong done, size; /* bytes of the file; 0 where that is not known */
} gw_progress;

typedef struct {
    const char *name; /* for messages */
    uint64_t number;  /* of the last line given out */
    uint64_t overlong;
    bool unterminated;     /* the last line given out had no end, so it may have been cut */
    bool decorated;        /* a line may have colour codes or no-break spaces */
    bool strict;           /* an overlong line ends the reading */
    gw_progress *progress; /* may be NULL */
    char problem[160];     /* set if reading stopped before the end */

    gzFile file;
    long long size;
    bool at_end, wide, after_return;
    iconv_t decoder;
    char *text, *raw;
    size_t start, end, raw_size;
} gw_lines;

bool gw_lines_open(gw_lines *lines, const char *path, gw_error *error);
void gw_lines_close(gw_lines *lines);

/* These two are for before the first line is taken. */
bool gw_lines_begin_with(const gw_lines *lines, const char *magic);
bool gw_lines_compressed(const gw_lines *lines);

/* The text that is at hand before the first line is taken: up to 64 KiB, with no NUL at its end. */
const char *gw_lines_peek(const gw_lines *lines, size_t *size);

/* For a reader that does not go by lines: the next piece of text, valid until the next call; NULL
 * at the end. */
const char *gw_lines_chunk(gw_lines *lines, size_t *size);

/* The next line without its end or any NULs, valid until the next call; NULL at the end. Lines
 * that are too long are counted and passed over. */
char *gw_lines_next(gw_lines *lines);

#endif
