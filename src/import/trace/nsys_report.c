/* Only nsys can read a .nsys-rep, so it is asked to export one. */
#include "import/trace/readers.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    char folder[PATH_MAX], output[PATH_MAX + 16], log[PATH_MAX + 16];
} scratch;

static bool ask_for_export(const char *report, const char *why, gw_error *error)
{
    char output[PATH_MAX], command[sizeof error->text] = "nsys export --type sqlite --output";
    char again[sizeof error->text] = "gpuwhy explain";
    const char *dot = strrchr(report, '.');
    int stem = (int)(dot && !strchr(dot, '/') ? (size_t)(dot - report) : strlen(report));
    snprintf(output, sizeof output, "%.*s.sqlite", stem, report);
    gw_append_argument(command, sizeof command, output);
    gw_append_argument(command, sizeof command, report);
    gw_append_argument(again, sizeof again, output);
    return gw_fail(error, "%s is an Nsight Systems report, and %s. Run `%s`, and then `%s`", report,
                   why, command, again);
}

/* Returns an errno, and with 0 sets `status`. */
static int run_nsys(const char *report, scratch *files, int *status)
{
    char input[PATH_MAX + 2];
    snprintf(input, sizeof input, "%s%s", report[0] == '-' ? "./" : "", report);
    char *argv[] = {"nsys", "export", "--type", "sqlite", "--output", files->output, input, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, files->log, O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    pid_t pid;
    int cause = posix_spawnp(&pid, argv[0], &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    /* Where SIGCHLD is ignored there is no status, and the output alone tells. */
    *status = 0;
    while (!cause && waitpid(pid, status, 0) < 0 && errno == EINTR)
        ;
    return cause;
}

static void last_words(const char *log, char *words, size_t size)
{
    gw_lines lines;
    gw_error ignored;
    gw_copy(words, size, "it gave no reason");
    if (!gw_lines_open(&lines, log, &ignored))
        return;
    for (const char *line; (line = gw_lines_next(&lines));)
        if (line[0])
            gw_copy(words, size, line);
    gw_lines_close(&lines);
    for (char *at = words; *at; at++)
        if ((unsigned char)*at < ' ' || (unsigned char)*at > '~')
            *at = '?';
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    remove(path);
    return 0;
}

bool gw_nsys_read_report(const char *path, gw_profile *profile, gw_timeline *timeline,
                         gw_error *error)
{
    scratch files;
    snprintf(files.folder, sizeof files.folder, "%s/gpuwhy-XXXXXX", gw_scratch_folder());
    if (!mkdtemp(files.folder))
        return ask_for_export(path, "there is no temporary folder to export it into", error);
    snprintf(files.output, sizeof files.output, "%s/report.sqlite", files.folder);
    snprintf(files.log, sizeof files.log, "%s/log", files.folder);
    int status;
    bool read;
    if (run_nsys(path, &files, &status) != 0) {
        read = ask_for_export(path, "nsys, which alone can read it, is not on the PATH", error);
    } else if (status != 0 || access(files.output, R_OK) != 0) {
        char words[200], why[256];
        last_words(files.log, words, sizeof words);
        snprintf(why, sizeof why, "nsys could not export it (%s)", words);
        read = ask_for_export(path, why, error);
    } else {
        read = gw_nsys_read(files.output, profile, timeline, error);
    }
    nftw(files.folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    return read;
}
