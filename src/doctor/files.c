#include "doctor/files.h"

#include "base/message.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* rpm waits for its lock while an upgrade runs. */
static const double PROGRAM_WAIT_S = 5;
static const size_t MAX_TEXT_BYTES = 64 << 20;

gw_path gw_pathf(const char *format, ...)
{
    gw_path path;
    va_list args;
    va_start(args, format);
    vsnprintf(path.text, sizeof path.text, format, args);
    va_end(args);
    return path;
}

bool gw_exists(const char *folder, const char *name)
{
    return access(gw_pathf("%s%s", folder, name).text, F_OK) == 0;
}

glob_t gw_glob(const char *folder, const char *pattern)
{
    gw_path whole = {""};
    for (const char *at = folder; *at; at++)
        GW_APPENDF(whole.text, "%s%c", strchr("*?[]{},\\", *at) ? "\\" : "", *at);
    GW_APPENDF(whole.text, "%s", pattern);
    glob_t found = {0};
    if (glob(whole.text, GLOB_BRACE, NULL, &found) != 0)
        found.gl_pathc = 0;
    return found;
}

static char *as_string(gw_bytes *bytes, bool whole)
{
    gw_bytes_append(bytes, "", 1);
    if (whole && !bytes->failed)
        return (char *)bytes->data;
    gw_bytes_free(bytes);
    return NULL;
}

char *gw_slurp(const char *folder, const char *name)
{
    gw_path path = gw_pathf("%s%s", folder, name);
    struct stat status;
    FILE *file =
        stat(path.text, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path.text, "re") : NULL;
    if (!file)
        return NULL;
    gw_bytes bytes = {0};
    char block[1 << 14];
    while (bytes.size < MAX_TEXT_BYTES && !bytes.failed && !feof(file) && !ferror(file))
        gw_bytes_append(&bytes, block, fread(block, 1, sizeof block, file));
    fclose(file);
    return as_string(&bytes, true);
}

gw_phrase gw_first_line(const char *folder, const char *name)
{
    char *text = gw_slurp(folder, name);
    gw_phrase line = gw_phrasef("%.*s", text ? (int)strcspn(text, "\n") : 0, text ? text : "");
    free(text);
    return line;
}

char *gw_next_stanza(char **text)
{
    char *stanza = *text, *end = stanza ? strstr(stanza, "\n\n") : NULL;
    *text = end ? end + 2 : NULL;
    if (end)
        *end = '\0';
    return stanza;
}

gw_path gw_stanza_field(const char *stanza, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = stanza; *at; at += *at == '\n') {
        const char *line = at;
        at = strchrnul(line, '\n');
        if (strncasecmp(line, name, length) != 0 || line[length] != ':')
            continue;
        const char *value = line + length + 1 + strspn(line + length + 1, " \t");
        while (at > value && isspace((unsigned char)at[-1]))
            at--;
        return gw_pathf("%.*s", (int)(at - value), value);
    }
    return (gw_path){""};
}

char *gw_output_of(char *const argv[])
{
    /* The shell searches the PATH and connects the socket. An ordinary user's PATH lacks sbin. */
    char *words[16] = {"sh", "-c", "PATH=$PATH:/usr/sbin:/sbin; exec \"$@\" >&3", "sh"};
    for (size_t i = 0; argv[i] && i + 5 < GW_COUNT(words); i++)
        words[i + 4] = argv[i];
    gw_helper program;
    gw_error ignored; /* the fact is then unknown */
    if (!gw_helper_start(&program, "/bin/sh", words, false, &ignored))
        return NULL;
    gw_bytes bytes = {0};
    gw_arrival arrival = GW_MESSAGE_LATE;
    double deadline_s = gw_now_s() + PROGRAM_WAIT_S;
    for (char byte;
         gw_now_s() < deadline_s &&
         (arrival = gw_message_await(program.fd, &byte, 1, deadline_s)) == GW_MESSAGE_CAME;)
        gw_bytes_append(&bytes, &byte, 1);
    gw_helper_abandon(&program);
    return as_string(&bytes, arrival == GW_MESSAGE_NEVER && bytes.size);
}

gw_phrase gw_driver_version_at(const char *text)
{
    const char *digits = "0123456789";
    bool fits = strspn(text, digits) == 3 && text[3] == '.' && strspn(text + 4, digits);
    return gw_phrasef("%.*s", fits ? (int)GW_MIN(strspn(text, "0123456789."), 24) : 0, text);
}
