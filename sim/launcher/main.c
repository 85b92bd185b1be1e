#include "launcher/launcher.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* As env(1) has them, to stay apart from the command's own statuses. */
enum {
    EXIT_LAUNCHER_FAILED = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

static const char usage[] =
    "usage: with-node NODE COMMAND [ARGUMENT...]\n"
    "\n"
    "Runs COMMAND on a simulated NVIDIA driver. NODE is a JSON file, or the name of one in the\n"
    "nodes folder beside this program: a100, a100x4, geforce, h100, h100x8,\n"
    "h100x8-timed, mig, old-driver.\n"
    "\n"
    "Each call makes a fresh node. With " SIM_STATE_VARIABLE "=FILE, the first call creates\n"
    "FILE and later calls join that node. docs/simulator.md describes node files.\n";

void die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("with-node: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _exit(EXIT_LAUNCHER_FAILED);
}

static void find_own_folder(char folder[PATH_MAX])
{
    char *slash = realpath("/proc/self/exe", folder) ? strrchr(folder, '/') : NULL;
    if (!slash)
        die("cannot find my own folder: %s", strerror(errno));
    *slash = '\0';
}

static void load_node(const char *folder, const char *name, struct sim_node *node)
{
    char shipped[PATH_MAX];
    struct stat status;
    snprintf(shipped, sizeof shipped, "%s/nodes/%s.json", folder, name);
    if (!strchr(name, '/') && access(shipped, F_OK) == 0)
        parse_node(shipped, node);
    else if (stat(name, &status) == 0 && !S_ISDIR(status.st_mode))
        parse_node(name, node);
    else
        die("%s is neither a file nor a node in %s/nodes", name, folder);
}

static void put_on_library_path(const char *folder)
{
    const char *before = getenv("LD_LIBRARY_PATH");
    bool has_others = before && *before;
    char *path;
    if (asprintf(&path, "%s%s%s", folder, has_others ? ":" : "", has_others ? before : "") < 0)
        die("out of memory");
    setenv("LD_LIBRARY_PATH", path, 1);
    free(path);
}

int main(int argc, char **argv)
{
    if (argc == 2 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)) {
        fputs(usage, stdout);
        return 0;
    }
    int first = argc > 2 && strcmp(argv[2], "--") == 0 ? 3 : 2;
    if (argc <= first) {
        fputs(usage, stderr);
        return EXIT_LAUNCHER_FAILED;
    }
    static struct sim_node node;
    char folder[PATH_MAX];
    find_own_folder(folder);
    load_node(folder, argv[1], &node);
    share_node(&node);
    put_on_library_path(folder);
    execvp(argv[first], argv + first);
    int error = errno;
    fprintf(stderr, "with-node: cannot run %s: %s\n", argv[first], strerror(error));
    return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}
