#include "workload.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

void die(int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("gpuwhy-workload: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(status);
}

static void print_help(FILE *stream)
{
    fputs("usage: gpuwhy-workload NAME [--seconds S] [OPTION...]\n\n"
          "Runs a job with one planted cause, on a real GPU or a simulated one.\n\n"
          "Workloads, with their options and defaults:\n",
          stream);
    for (const struct workload *workload = workloads; workload->name; workload++) {
        fprintf(stream, "  %-16s %s\n", workload->name, workload->summary);
        if (workload->defaults[0])
            fprintf(stream, "  %-16s   %s\n", "", workload->defaults);
    }
    fputs("\nOptions (a time that ends in % is a share of --seconds):\n", stream);
    print_options(stream);
    fputs("\nExample:\n  with-node a100 gpuwhy run -- gpuwhy-workload stalls --off-s 2\n", stream);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0) {
            print_help(stdout);
            return 0;
        }
    }
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    const struct workload *workload = workloads;
    while (workload->name && strcmp(workload->name, argv[1]) != 0)
        workload++;
    if (!workload->name)
        die(EXIT_USAGE, "there is no workload called %s. Try --help.", argv[1]);
    struct options options;
    parse_options(workload, argc - 2, argv + 2, &options);
    workload->run(&options);
    return 0;
}
