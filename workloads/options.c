#include "workload.h"

#include <stdlib.h>
#include <string.h>

#define DEFAULT_SECONDS 11
#define MAX_SECONDS 1e7
#define MAX_MS 1e4 /* a kernel stays bounded, whatever is asked */

enum type {
    NUMBER,
    TIME, /* seconds, or a share of --seconds */
    WHOLE,
    FLAG, /* bare, or with =0 or =1 */
    KERNEL,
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
    {"--seconds", "S", NUMBER, AT(seconds), 0, MAX_SECONDS,
     "the whole run (default 11; 13 for training)"},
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
    {"--fixed", "", FLAG, AT(fixed), 0, 1, "do the same steps without the cause"},
    {"--steps", "N", WHOLE, AT(steps), 0, 1e9, "0 for as many as fill --seconds without --fixed"},
    {"--seed", "N", WHOLE, AT(seed), 0, 1e9, "of the noise"},
    {"--noise-pct", "PCT", NUMBER, AT(noise_percent), 0, 100, "how far each step's times vary"},
    {"--gpu-ms", "MS", NUMBER, AT(gpu_ms), 0.001, MAX_MS, "kernel time in a step"},
    {"--kernels", "N", WHOLE, AT(kernel_count), 1, 1e6, "kernels in a step"},
    {"--kernel", "KIND", KERNEL, AT(kernel), 0, 0, "training, gemm, fp32 or elementwise"},
    {"--sm-pct", "PCT", NUMBER, AT(sm_percent), 0.1, 100, "share of the SMs that a kernel fills"},
    {"--host-ms", "MS", NUMBER, AT(host_ms), 0, MAX_MS, "the main thread's CPU time in a step"},
    {"--launch-us", "US", NUMBER, AT(launch_us), 0, 1e6, "its CPU time for each kernel"},
    {"--idle-ms", "MS", NUMBER, AT(idle_ms), 0, MAX_MS, "its sleep in a step, with the GPU empty"},
    {"--spin", "", FLAG, AT(spins), 0, 1, "spin while waiting for the GPU, as PyTorch does"},
    {"--read-back", "", FLAG, AT(reads_back), 0, 1, "read a number back after each kernel"},
    {"--copy-mib", "N", NUMBER, AT(copy_mib), 0, 4096, "copied to the GPU in a step"},
    {"--pinned", "", FLAG, AT(pinned), 0, 1, "copy from pinned memory"},
    {"--loaders", "N", WHOLE, AT(loaders), 0, MAX_CHILDREN, "processes that prepare batches"},
    {"--loader-threads", "", FLAG, AT(loader_threads), 0, 1, "make them threads"},
    {"--load-ms", "MS", NUMBER, AT(load_ms), 0, MAX_MS, "a loader's CPU time for a batch"},
    {"--read-ms", "MS", NUMBER, AT(read_ms), 0, MAX_MS, "the disk's time for a batch"},
    {"--iops", "N", WHOLE, AT(iops), 10, 1e6,
     "the disk's reads a second, where a cgroup can set that"},
    {"--cores", "N", WHOLE, AT(cores), 0, 1024, "keep to N cores; 0 for all"},
    {"--quota-pct", "PCT", NUMBER, AT(quota_percent), 0, 1e5,
     "a cgroup's CPU quota, of one core; 0 for none"},
    {"--save-every-s", "S", TIME, AT(save_every_s), 0, MAX_SECONDS,
     "training between checkpoints; 0 for none"},
    {"--save-s", "S", TIME, AT(save_s), 0, 3600, "time to write one"},
    {"--save-async", "", FLAG, AT(saves_async), 0, 1, "write it on another thread"},
    {"--disk-mib", "N", NUMBER, AT(disk_mib_per_s), 1, 1e5, "MiB that the disk writes in a second"},
    {"--validate-every-s", "S", TIME, AT(validate_every_s), 0, MAX_SECONDS,
     "training between validation passes; 0 for none"},
    {"--validate-s", "S", TIME, AT(validate_s), 0, MAX_SECONDS, "length of one"},
    {"--burst-s", "S", TIME, AT(burst_s), 0, MAX_SECONDS,
     "mean length of a burst of requests; 0 for steady"},
    {"--lull-s", "S", TIME, AT(lull_s), 0, MAX_SECONDS, "mean length of the lull after one"},
    {"--ranks", "N", WHOLE, AT(ranks), 1, MAX_CHILDREN,
     "processes in lock step, each on the next GPU"},
    {"--slow-rank", "N", WHOLE, AT(slow_rank), 0, MAX_CHILDREN - 1,
     "the rank that --slow-ms holds up"},
    {"--slow-ms", "MS", NUMBER, AT(slow_ms), 0, MAX_MS, "its extra CPU time in a step"},
    {"--hang-at-s", "S", TIME, AT(hang_at_s), -1, MAX_SECONDS,
     "hang from then until --seconds; -1 for never"},
};

enum {
    OPTION_COUNT = sizeof table / sizeof *table
};

void print_options(FILE *stream)
{
    for (size_t i = 0; i < OPTION_COUNT; i++)
        fprintf(stream, "  %s %-*s %s\n", table[i].name, 20 - (int)strlen(table[i].name),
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

static bool parse_kernel(const char *text, enum kernel *kind)
{
    static const char *const names[] = {[TRAINING] = "training",
                                        [TENSOR_GEMM] = "gemm",
                                        [FP32_TRAINING] = "fp32",
                                        [ELEMENTWISE] = "elementwise"};
    for (*kind = 0; *kind < sizeof names / sizeof *names; ++*kind)
        if (strcmp(names[*kind], text) == 0)
            return true;
    return false;
}

static bool parse_value(const struct option *option, const char *text, struct options *options)
{
    void *member = (char *)options + option->offset;
    struct ordinals one;
    double number;
    switch (option->type) {
    case WHOLE:
    case FLAG:
        if (!parse_number(option, text, 0, &number) || number != (int)number)
            return false;
        if (option->type == FLAG)
            *(bool *)member = number != 0;
        else
            *(int *)member = (int)number;
        return true;
    case KERNEL:
        return parse_kernel(text, member);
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

void parse_options(const char *name, const char *common, const char *own, int count,
                   char **arguments, struct options *options)
{
    const char *values[OPTION_COUNT] = {0};
    char defaults[2048], *rest;
    snprintf(defaults, sizeof defaults, "--seconds=%d %s %s", DEFAULT_SECONDS, common, own);
    for (char *word = strtok_r(defaults, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        values[find_option(word)] = word + strcspn(word, "=") + 1;

    for (int i = 0; i < count; i++) {
        size_t position = find_option(arguments[i]);
        const char *equals = strchr(arguments[i], '=');
        if (!values[position])
            die(EXIT_USAGE, "%s does not take %s. Try --help.", name, arguments[i]);
        if (!equals && table[position].type == FLAG)
            equals = "=1";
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
