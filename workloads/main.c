#include "train.h"

#include <errno.h>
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

int must(int result, const char *what)
{
    if (result < 0)
        die(EXIT_FAILURE, "%s: %s", what, strerror(errno));
    return result;
}

static void print_row(FILE *stream, const char *name, const char *summary, const char *defaults)
{
    const size_t width = 78;
    fprintf(stream, "  %-17s %s\n", name, summary);
    while (*defaults) {
        size_t length = strnlen(defaults, width);
        while (defaults[length] && defaults[length] != ' ')
            length--;
        fprintf(stream, "  %-17s   %.*s\n", "", (int)length, defaults);
        defaults += length + (defaults[length] == ' ');
    }
}

static void print_help(FILE *stream)
{
    fputs("usage: gpuwhy-workload NAME [--seconds S] [OPTION...]\n\n"
          "Runs a job with one planted cause, on a real GPU or a simulated one.\n\n"
          "Workloads, with their options and defaults:\n",
          stream);
    for (const struct workload *row = workloads; row->name; row++)
        print_row(stream, row->name, row->summary, row->defaults);
    fputs("\nTraining jobs. With --fixed, each does the same steps without its cause:\n", stream);
    print_row(stream, "(all)", "take these options", training_defaults);
    for (const struct training *row = trainings; row->name; row++)
        print_row(stream, row->name, row->summary, row->defaults);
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
    struct options options;
    for (const struct workload *row = workloads; row->name; row++) {
        if (strcmp(row->name, argv[1]) == 0) {
            parse_options(row->name, "", row->defaults, argc - 2, argv + 2, &options);
            row->run(&options);
            return 0;
        }
    }
    for (const struct training *row = trainings; row->name; row++) {
        if (strcmp(row->name, argv[1]) == 0) {
            parse_options(row->name, training_defaults, row->defaults, argc - 2, argv + 2,
                          &options);
            train(&options, row->fix);
            return 0;
        }
    }
    die(EXIT_USAGE, "there is no workload called %s. Try --help.", argv[1]);
}
