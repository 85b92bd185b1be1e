#include "cli/watch/delivery.h"

#include "cli/watch/aside.h"
#include "cli/watch/chore.h"
#include "report/report.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The shorter wait is for when a file system has already kept us waiting. */
static const double FILES_WAIT_S = 3, FILES_SHORT_WAIT_S = 1;
static const int ASIDE_WAIT_S = 1;

typedef struct {
    const char *path;
    const gw_bytes *report;
} parcel;

FILE *gw_stream_into(const char *path, pid_t pid)
{
    struct stat named, opened;
    if (stat(path, &named) != 0 || !S_ISREG(named.st_mode))
        return NULL;
    for (int fd = STDERR_FILENO; fd >= STDOUT_FILENO; fd--)
        if (stat(gw_phrasef("/proc/%d/fd/%d", (int)pid, fd).text, &opened) == 0 &&
            opened.st_dev == named.st_dev && opened.st_ino == named.st_ino)
            return fd == STDERR_FILENO ? stderr : stdout;
    return NULL;
}

/* In place, not by renaming: the path may be a pipe, a device or a link. */
static int write_file(const parcel *given, FILE *own_stream)
{
    FILE *file = own_stream ? own_stream : fopen(given->path, "we");
    if (!file)
        return errno;
    size_t size = given->report->size;
    int cause = fwrite(given->report->data, 1, size, file) == size ? 0 : errno;
    return (own_stream ? fflush(file) : fclose(file)) != 0 && !cause ? errno : cause;
}

/* Opening the file that holds the job's output would empty it, so that one is left for later. */
static int write_as_chore(const void *context)
{
    const parcel *given = context;
    return gw_stream_into(given->path, getppid()) ? ENXIO : write_file(given, NULL);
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

static void write_as_for_stderr(const gw_diagnosis *diagnosis, gw_page *page, const void *context)
{
    (void)context;
    *page = gw_page_for(page->out, STDERR_FILENO);
    gw_report_text(diagnosis, page);
}

void gw_delivery_print_aside(const gw_output *output, const gw_diagnosis *diagnosis)
{
    gw_output plain = {.redact = output->redact, .write_text = write_as_for_stderr};
    gw_bytes report = {0};
    if (render(&plain, diagnosis, output->printed, &report))
        gw_aside_write(report);
    else
        gw_bytes_free(&report);
}

gw_error gw_fit_to_print(const gw_output *output, gw_error message)
{
    if (!output->redact)
        return message;
    gw_redaction redaction = gw_own_secrets();
    GW_REDACT(&redaction, message.text);
    if (redaction.failed)
        gw_fail(&message, "out of memory");
    gw_redaction_free(&redaction);
    return message;
}

static void complain_of_file(const gw_output *output, const char *path, int outcome)
{
    gw_error failure;
    gw_fail(&failure, "cannot write %s: %s", path,
            outcome == GW_CHORE_LATE ? "its file system or its reader does not answer"
                                     : strerror(outcome));
    gw_complain("%s.", gw_fit_to_print(output, failure).text);
}

gw_delivery gw_delivery_start(const gw_output *output, const gw_diagnosis *diagnosis, bool late)
{
    gw_delivery delivery = {0};
    gw_helper chores[GW_FORM_COUNT];
    for (gw_form form = 0; form < GW_FORM_COUNT; form++) {
        gw_bytes *report = &delivery.reports[form];
        if (output->paths[form] && render(output, diagnosis, form, report))
            chores[form] = gw_chore_start(write_as_chore, &(parcel){output->paths[form], report});
        else if (output->paths[form])
            delivery.outcomes[form] = ENOMEM;
    }
    double deadline_s = gw_now_s() + (late ? FILES_SHORT_WAIT_S : FILES_WAIT_S);
    for (gw_form form = 0; form < GW_FORM_COUNT; form++)
        if (output->paths[form] && !delivery.outcomes[form])
            delivery.outcomes[form] = gw_chore_await(chores[form], deadline_s);
    return delivery;
}

int gw_delivery_finish(gw_delivery *delivery, const gw_output *output,
                       const gw_diagnosis *diagnosis, FILE *stream)
{
    gw_aside_is_done(ASIDE_WAIT_S);
    bool written = true;
    for (gw_form form = 0; form < GW_FORM_COUNT; form++) {
        const char *path = output->paths[form];
        int outcome = delivery->outcomes[form];
        /* A chore has no /dev/fd/N, but for its socket. */
        if (outcome == ENOENT || outcome == ENXIO || outcome == GW_CHORE_UNDONE)
            outcome = write_file(&(parcel){path, &delivery->reports[form]},
                                 gw_stream_into(path, getpid()));
        if (outcome)
            complain_of_file(output, path, outcome);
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
