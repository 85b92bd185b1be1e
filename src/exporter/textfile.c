#include "exporter/textfile.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    char path[PATH_MAX], draft[PATH_MAX + 8];
    FILE *file;
} textfile;

static bool complain(const textfile *self, gw_error *error)
{
    return gw_fail(error, "cannot write %.800s: %s", self->path, strerror(errno));
}

/* node_exporter reads only names that end in .prom, so it passes over the draft. */
static bool begin(textfile *self, const char *given, gw_error *error)
{
    struct stat status;
    bool is_folder = stat(given, &status) == 0 && S_ISDIR(status.st_mode);
    snprintf(self->path, sizeof self->path, "%s%s", given, is_folder ? "/gpuwhy.prom" : "");
    if (stat(self->path, &status) == 0 && !S_ISREG(status.st_mode))
        return gw_fail(error, "will not replace %.800s, which is no plain file", self->path);
    snprintf(self->draft, sizeof self->draft, "%s.XXXXXX", self->path);
    int fd = mkostemp(self->draft, O_CLOEXEC);
    if (fd < 0)
        return complain(self, error);
    if (fchmod(fd, 0644) == 0 && (self->file = fdopen(fd, "w")))
        return true;
    complain(self, error);
    close(fd);
    unlink(self->draft);
    return false;
}

bool gw_textfile_check(const char *given, gw_error *error)
{
    textfile self = {0};
    if (!begin(&self, given, error))
        return false;
    fclose(self.file);
    unlink(self.draft);
    return true;
}

static bool put(const gw_bytes *bytes, FILE *file)
{
    return !bytes->failed && (!bytes->size || fwrite(bytes->data, bytes->size, 1, file) == 1);
}

static bool replace(gw_board *board, gw_error *error)
{
    textfile self = {0};
    if (!begin(&self, board->options->textfile, error))
        return false;
    gw_exposition head = {0};
    gw_sheet *sheet = gw_board_read(board, false, &head);
    bool written = put(&head.bytes, self.file) && (!sheet || put(&sheet->body, self.file));
    gw_sheet_release(sheet);
    gw_bytes_free(&head.bytes);
    if (fclose(self.file) == 0 && written && rename(self.draft, self.path) == 0)
        return true;
    complain(&self, error);
    unlink(self.draft);
    return false;
}

void *gw_textfile_keep(void *board)
{
    const gw_exporter_options *options = ((gw_board *)board)->options;
    bool failing = false;
    do {
        gw_error error;
        bool failed = !replace(board, &error);
        if (failed != failing)
            options->tell(failed ? error.text : "the text file is being written again");
        failing = failed;
    } while (gw_board_rest(board, -1, gw_now_s() + options->interval_ms / 1000.0));
    return NULL;
}
