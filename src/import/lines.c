#include "import/lines.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LONGEST_LINE = GW_LONGEST_LINE_MIB << 20,
    CHUNK = 64 << 10,
    TEXT_SIZE = LONGEST_LINE + 2 * CHUNK + 1,
};

static size_t read_raw(gw_lines *lines, char *into, size_t size)
{
    int count = gzread(lines->file, into, (unsigned)size);
    if (lines->progress) {
        lines->progress->name = lines->name;
        lines->progress->size = lines->size;
        lines->progress->done = lines->size ? gzoffset(lines->file) : 0;
    }
    if (count > 0)
        return (size_t)count;
    int status;
    gzerror(lines->file, &status);
    if (status != Z_OK)
        GW_COPY(lines->problem, status == Z_ERRNO       ? strerror(errno)
                                : status == Z_BUF_ERROR ? "its gzip stream is cut off"
                                                        : "its gzip stream is damaged");
    lines->at_end = true;
    return 0;
}

static size_t decode(gw_lines *lines, char *into)
{
    char *from = lines->raw, *to = into;
    size_t room = 2 * CHUNK;
    while (iconv(lines->decoder, &from, &lines->raw_size, &to, &room) == (size_t)-1 &&
           errno == EILSEQ) {
        from += 2;
        lines->raw_size -= 2;
    }
    memmove(lines->raw, from, lines->raw_size);
    return (size_t)(to - into);
}

/* Several writers on one file leave runs of NULs, and every kind of line end becomes "\n". */
static size_t tidy(gw_lines *lines, char *text, size_t size)
{
    lines->decorated = lines->decorated || memchr(text, '\033', size) || memchr(text, 0xC2, size);
    if (!lines->after_return && !memchr(text, '\0', size) && !memchr(text, '\r', size))
        return size;
    size_t kept = 0;
    for (size_t i = 0; i < size; i++) {
        char byte = text[i];
        if (!byte)
            continue;
        if (!lines->after_return || (byte != '\n' && byte != '\r'))
            text[kept++] = (char)(byte == '\r' ? '\n' : byte);
        lines->after_return = byte == '\r';
    }
    return kept;
}

static void fill(gw_lines *lines)
{
    lines->end -= lines->start;
    memmove(lines->text, lines->text + lines->start, lines->end);
    lines->start = 0;
    char *into = lines->text + lines->end;
    size_t size;
    if (lines->wide) {
        if (lines->raw_size < CHUNK)
            lines->raw_size +=
                read_raw(lines, lines->raw + lines->raw_size, CHUNK - lines->raw_size);
        size = decode(lines, into);
    } else {
        size = read_raw(lines, into, CHUNK);
    }
    lines->end += tidy(lines, into, size);
}

static bool read_start(gw_lines *lines, gw_error *error)
{
    const char *start = lines->raw;
    size_t size = read_raw(lines, lines->raw, CHUNK);
    if (!size && lines->problem[0])
        return gw_fail(error, "cannot read %s: %s", lines->name, lines->problem);
    if (size >= 2 && (!memcmp(start, "\xFF\xFE", 2) || !memcmp(start, "\xFE\xFF", 2))) {
        lines->decoder = iconv_open("UTF-8", "UTF-16");
        if ((intptr_t)lines->decoder == -1)
            return gw_fail(error, "%s is UTF-16, which this system cannot convert", lines->name);
        lines->wide = true;
        lines->raw_size = size;
        return true;
    }
    size_t mark = size >= 3 && !memcmp(start, "\xEF\xBB\xBF", 3) ? 3 : 0;
    memcpy(lines->text, start + mark, size - mark);
    lines->end = tidy(lines, lines->text, size - mark);
    return true;
}

bool gw_lines_open(gw_lines *lines, const char *path, gw_error *error)
{
    bool is_stdin = strcmp(path, "-") == 0;
    *lines = (gw_lines){.name = is_stdin ? "standard input" : path};
    int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return gw_fail(error, "cannot read %s: %s", lines->name, strerror(errno));
    struct stat status;
    lines->size = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
    lines->file = gzdopen(fd, "rb");
    lines->text = malloc(TEXT_SIZE);
    lines->raw = malloc(CHUNK);
    if (!lines->file)
        close(fd);
    if (lines->file && lines->text && lines->raw ? read_start(lines, error)
                                                 : gw_fail(error, "out of memory"))
        return true;
    gw_lines_close(lines);
    return false;
}

void gw_lines_close(gw_lines *lines)
{
    if (lines->file)
        gzclose(lines->file);
    if (lines->wide)
        iconv_close(lines->decoder);
    free(lines->text);
    free(lines->raw);
}

bool gw_lines_begin_with(const gw_lines *lines, const char *magic)
{
    return lines->end >= strlen(magic) && memcmp(lines->text, magic, strlen(magic)) == 0;
}

bool gw_lines_compressed(const gw_lines *lines)
{
    return !gzdirect(lines->file);
}

const char *gw_lines_peek(const gw_lines *lines, size_t *size)
{
    *size = lines->end;
    return lines->text;
}

const char *gw_lines_chunk(gw_lines *lines, size_t *size)
{
    while (lines->start == lines->end && !lines->at_end)
        fill(lines);
    const char *chunk = lines->text + lines->start;
    *size = lines->end - lines->start;
    lines->start = lines->end;
    return *size ? chunk : NULL;
}

char *gw_lines_next(gw_lines *lines)
{
    for (bool overlong = false;;) {
        char *line = lines->text + lines->start;
        size_t size = lines->end - lines->start;
        char *end = memchr(line, '\n', size);
        if (end || (lines->at_end && size)) {
            lines->unterminated = !end;
            lines->start += end ? (size_t)(end - line) + 1 : size;
            lines->number++;
            *(end ? end : line + size) = '\0';
            if (!overlong)
                return line;
            overlong = false;
        } else if (lines->at_end) {
            return NULL;
        } else {
            if (size > LONGEST_LINE) {
                lines->overlong += !overlong;
                overlong = true;
                lines->start = lines->end;
                if (lines->strict)
                    return NULL;
            }
            fill(lines);
        }
    }
}
