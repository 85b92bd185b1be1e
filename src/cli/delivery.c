#include "cli/delivery.h"

#include "cli/chore.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const double FILES_WAIT_S = 3;

typedef struct {
    const char *path;
    const gw_bytes *report;
} parcel;

/* In place, not by renaming: the path may be a pipe, a device or a link. */
static int write_file(const void *context)
{
    const parcel *given = context;
    FILE *file = fopen(given->path, "we");
    if (!file)
        return errno;
    size_t size = given->report->size;
    int cause = fwrite(given->report->data, 1, size, file) == size ? 0 : errno;
    return fclose(file) != 0 && !cause ? errno : cause;
}

static gw_output only_printed(const gw_output *output, gw_form form)
{
    gw_output printed = *output;
    memset((void *)printed.paths, 0, sizeof printed.paths);
    printed.printed = form;
    return printed;
}

static bool render(const gw_output *output, const gw_diagnosis *diagnosis, gw_form form,
                   gw_bytes *report)
{
    char *text = NULL;
    FILE *memory = open_memstream(&text, &report->size);
    if (!memory)
        return false;
    gw_output printed = only_printed(output, form);
    bool made = gw_output_report(&printed, diagnosis, memory) != GW_EXIT_USAGE;
    made &= fclose(memory) == 0;
    report->data = (uint8_t *)text;
    return made;
}

gw_delivery gw_delivery_start(const gw_output *output, const gw_diagnosis *diagnosis)
{
    gw_delivery delivery = {0};
    gw_helper chores[GW_FORM_COUNT];
    for (gw_form form = 0; form < GW_FORM_COUNT; form++) {
        gw_bytes *report = &delivery.reports[form];
        if (output->paths[form] && render(output, diagnosis, form, report))
            chores[form] = gw_chore_start(write_file, &(parcel){output->paths[form], report});
        else if (output->paths[form])
            delivery.outcomes[form] = ENOMEM;
    }
    double deadline_s = gw_now_s() + FILES_WAIT_S;
    for (gw_form form = 0; form < GW_FORM_COUNT; form++)
        if (output->paths[form] && !delivery.outcomes[form])
            delivery.outcomes[form] = gw_chore_await(chores[form], deadline_s);
    return delivery;
}

int gw_delivery_finish(gw_delivery *delivery, const gw_output *output,
                       const gw_diagnosis *diagnosis, FILE *stream)
{
    bool written = true;
    for (gw_form form = 0; form < GW_FORM_COUNT; form++) {
        const char *path = output->paths[form];
        int outcome = delivery->outcomes[form];
        /* A chore has no /dev/fd/N, but for its socket. */
        if (outcome == ENOENT || outcome == ENXIO || outcome == GW_CHORE_UNDONE)
            outcome = write_file(&(parcel){path, &delivery->reports[form]});
        if (outcome)
            gw_complain("cannot write %s: %s.", path,
                        outcome == GW_CHORE_LATE ? "its file system or its reader does not answer"
                                                 : strerror(outcome));
        written &= !outcome;
        gw_bytes_free(&delivery->reports[form]);
    }
    gw_output printed = only_printed(output, output->printed);
    int status = gw_output_report(&printed, diagnosis, stream);
    return written ? status : GW_EXIT_USAGE;
}

void gw_mention(const char *format, ...)
{
    struct pollfd listener = {STDERR_FILENO, POLLOUT, 0};
    if (poll(&listener, 1, 0) <= 0)
        return;
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);

    sigset_t raised, before;
    sigemptyset(&raised);
    sigaddset(&raised, SIGPIPE);
    sigaddset(&raised, SIGXFSZ);
    sigaddset(&raised, SIGTTOU);
    sigprocmask(SIG_BLOCK, &raised, &before);
    gw_complain("%s", text);
    sigdelset(&raised, SIGTTOU);
    while (ferror(stderr) && sigtimedwait(&raised, NULL, &(struct timespec){0}) > 0)
        ;
    clearerr(stderr);
    sigprocmask(SIG_SETMASK, &before, NULL);
}
