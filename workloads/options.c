#include "workload.h"

#include <stdlib.h>
#include <string.h>

#define DEFAULT_SECONDS 11
#define MAX_SECONDS 1e7

enum type {
    NUMBER,
    TIME, /* seconds, or a share of --seconds */
    ORDINAL,
    ORDINALS,
    WAIT,
};

struct option {
    const char *name, *value_name;
    enum type type;
    size_t offset;
    double min, max;
    const char *help;
};

#define AT(member) offsetof(struct options, member)
static const struct option table[] = {
    {"--seconds", "S", NUMBER, AT(seconds), 0, MAX_SECONDS, "the whole run (default 11)"},
    {"--device", "N", ORDINAL, AT(device), 0, 0, "the CUDA ordinal to work on"},
    {"--util", "PCT", NUMBER, AT(util_percent), 0, 100, "share of the time with work, while on"},
    {"--memory-pct", "PCT", NUMBER, AT(memory_percent), 0, 100, "share of GPU memory to hold"},
    {"--start-s", "S", TIME, AT(start_s), 0, MAX_SECONDS, "idle time before the work"},
    {"--tail-s", "S", TIME, AT(tail_s), 0, MAX_SECONDS, "idle time after the work"},
    {"--on-s", "S", TIME, AT(on_s), 0.025, MAX_SECONDS, "length of each stretch of work"},
    {"--off-s", "S", TIME, AT(off_s), 0, MAX_SECONDS, "length of each gap"},
    {"--rate-mib", "N", NUMBER, AT(rate_mib), 0, 1e6, "leak N MiB a second, and exit 0 if it fits"},
    {"--work-on", "LIST", ORDINALS, AT(work_on), 0, 0, "ordinals to work on, such as 0,2"},
    {"--context-on", "LIST", ORDINALS, AT(context_on), 0, 0, "ordinals that get a bare context"},
    {"--wait", "HOW", WAIT, AT(wait), 0, 0,
     "sleep, pipe, lock, futex, socket, terminal, stop or spin"},
};

enum {
    OPTION_COUNT = sizeof table / sizeof *table
};

void print_options(FILE *stream)
{
    for (size_t i = 0; i < OPTION_COUNT; i++)
        fprintf(stream, "  %s %-*s %s\n", table[i].name, 18 - (int)strlen(table[i].name),
                table[i].value_name, table[i].help);
}

static bool parse_number(const struct option *option, const char *text, double whole_s,
                         double *number)
{
    char *end;
    *number = strtod(text, &end);
    if (end == text)
        return false;
    if (option->type == TIME && *end == '%') {
        *number *= whole_s / 100;
        end++;
    }
    return !*end && *number >= option->min && *number <= option->max;
}

static bool parse_ordinals(const char *text, struct ordinals *ordinals)
{
    for (ordinals->count = 0; *text;) {
        char *end;
        long ordinal = strtol(text, &end, 10);
        if (end == text || (*end && *end != ',') || ordinal < 0 || ordinal >= MAX_DEVICES ||
            ordinals->count == MAX_DEVICES)
            return false;
        ordinals->list[ordinals->count++] = (int)ordinal;
        text = end + (*end == ',');
    }
    return true;
}

static bool parse_value(const struct option *option, const char *text, struct options *options)
{
    void *member = (char *)options + option->offset;
    struct ordinals one;
    switch (option->type) {
    case ORDINAL:
        if (!parse_ordinals(text, &one) || one.count != 1)
            return false;
        *(int *)member = one.list[0];
        return true;
    case ORDINALS:
        return parse_ordinals(text, member);
    case WAIT:
        options->wait = waits;
        while (options->wait->name && strcmp(options->wait->name, text) != 0)
            options->wait++;
        return options->wait->name != NULL;
    default:
        return parse_number(option, text, options->seconds, member);
    }
}

/* The position in the table of --name or --name=value. */
static size_t find_option(const char *argument)
{
    size_t length = strcspn(argument, "=");
    for (size_t i = 0; i < OPTION_COUNT; i++)
        if (strlen(table[i].name) == length && strncmp(table[i].name, argument, length) == 0)
            return i;
    die(EXIT_USAGE, "unknown option %s. Try --help.", argument);
}

void parse_options(const struct workload *workload, int count, char **arguments,
                   struct options *options)
{
    const char *values[OPTION_COUNT] = {0};
    char defaults[256], *rest;
    snprintf(defaults, sizeof defaults, "--seconds=%d %s", DEFAULT_SECONDS, workload->defaults);
    for (char *word = strtok_r(defaults, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        values[find_option(word)] = word + strcspn(word, "=") + 1;

    for (int i = 0; i < count; i++) {
        size_t position = find_option(arguments[i]);
        const char *equals = strchr(arguments[i], '=');
        if (!values[position])
            die(EXIT_USAGE, "%s does not take %s. Try --help.", workload->name, arguments[i]);
        if (!equals && i + 1 == count)
            die(EXIT_USAGE, "%s needs a value", arguments[i]);
        values[position] = equals ? equals + 1 : arguments[++i];
    }

    *options = (struct options){0};
    for (size_t i = 0; i < OPTION_COUNT; i++)
        if (values[i] && !parse_value(&table[i], values[i], options))
            die(EXIT_USAGE, "bad value \"%s\" for %s (%s)", values[i], table[i].name,
                table[i].help);
    if (options->start_s + options->tail_s > options->seconds)
        die(EXIT_USAGE, "--start-s and --tail-s are part of --seconds, and must fit in it");
}
