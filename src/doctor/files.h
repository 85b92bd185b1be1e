/* Files under a root that is chosen at run time, and the output of programs. */
#ifndef GW_DOCTOR_FILES_H
#define GW_DOCTOR_FILES_H

#include "base/text.h"

#include <glob.h>
#include <limits.h>

typedef struct {
    char text[PATH_MAX];
} gw_path;

gw_path gw_pathf(const char *format, ...) GW_PRINTF(1, 2);

/* Below, `folder` is taken as it is, and `name` or `pattern` begins with a slash. */
bool gw_exists(const char *folder, const char *name);

/* The matches in order of name. The caller calls globfree(). Braces list alternatives. */
glob_t gw_glob(const char *folder, const char *pattern);

/* A whole plain file as a string, or NULL. The caller frees it. */
char *gw_slurp(const char *folder, const char *name);

/* Its first line, or "". */
gw_phrase gw_first_line(const char *folder, const char *name);

/* Cuts the next stanza off the text of a Debian control file. NULL at the end. */
char *gw_next_stanza(char **text);
/* The first line of a stanza's field, or "". */
gw_path gw_stanza_field(const char *stanza, const char *name);

/* What a program on the PATH prints within a few seconds, or NULL. The caller frees it. */
char *gw_output_of(char *const argv[]);

/* The driver version, such as 550.54.15, with which `text` begins; or "". */
gw_phrase gw_driver_version_at(const char *text);

#endif
