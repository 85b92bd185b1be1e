/* Messages and option parsing that the commands share. */
#include "cli/command.h"

#include "base/text.h"
#include "report/page.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_OPTIONS = 40
};

int gw_complain(const char *format, ...)
{
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    gw_page page = gw_page_for(stderr, STDERR_FILENO);
    page.width = 0;
    gw_page_words(&page, GW_PLAIN, 0, "gpuwhy:");
    gw_page_words(&page, GW_PLAIN, 1, text);
    gw_page_end(&page);
    fflush(stderr);
    return GW_EXIT_USAGE;
}

static int refuse(const gw_command *command, int id, char **argv)
{
    const char *word = argv[optind - 1];
    gw_phrase letter = gw_phrasef("-%c", optopt);
    if (optopt > 0 && optopt < GW_OPTION_JSON && !gw_starts_with(word, "--"))
        word = letter.text;
    return gw_complain(id == ':' ? "%s needs a value. See `gpuwhy %s%s--help`."
                                 : "unknown option %s. See `gpuwhy %s%s--help`.",
                       word, command->name ? command->name : "", command->name ? " " : "");
}

/* Like getopt's own state, this is of the one command line that a process has. */
static struct {
    const char *values[MAX_OPTIONS];
    size_t value_count, argument_count;
    char **arguments;
} named;

const char *gw_named_file(size_t position)
{
    if (position < named.value_count)
        return named.values[position];
    position -= named.value_count;
    return position < named.argument_count ? named.arguments[position] : NULL;
}

void gw_name_file(const char *path)
{
    if (path && named.value_count < MAX_OPTIONS)
        named.values[named.value_count++] = path;
}

static void note_file(const gw_command *command, int id, const char *value)
{
    const gw_option *option;
    for (size_t i = 0; value && (option = gw_option_at(command, i)); i++)
        if (option->id == id && (strstr(option->value, "FILE") || strstr(option->value, "DIR")))
            gw_name_file(value);
}

int gw_parse_options(const gw_command *command, int argc, char **argv,
                     bool (*take)(void *context, int id, const char *value), void *context)
{
    struct option known[MAX_OPTIONS + 2] = {{"help", no_argument, NULL, 'h'}};
    char letters[2 * MAX_OPTIONS + 4];
    GW_COPY(letters, command->arguments == GW_TAKES_COMMAND || !command->name ? "+:h" : ":h");
    const gw_option *option;
    for (size_t i = 0; i < MAX_OPTIONS && (option = gw_option_at(command, i)); i++) {
        int needs = !option->value            ? no_argument
                    : option->value[0] == '[' ? optional_argument
                                              : required_argument;
        known[i + 1] = (struct option){option->name, needs, NULL, option->id};
        if (option->id < GW_OPTION_JSON)
            GW_APPENDF(letters, "%c%s", option->id, option->value ? ":" : "");
    }
    for (int id; (id = getopt_long(argc, argv, letters, known, NULL)) != -1;) {
        if (id == 'h') {
            gw_print_help(command);
            return GW_EXIT_DONE;
        }
        if (id == '?' || id == ':')
            return refuse(command, id, argv);
        bool apart = optarg && optarg == argv[optind - 1];
        /* `run -o -- python` must not record to a file called "--". */
        if (apart && strcmp(optarg, "--") == 0) {
            optind--;
            optopt = 0;
            return refuse(command, ':', argv);
        }
        /* `--html job-*.gpuwhy` must not write over the first recording. */
        if (id == GW_OPTION_HTML && apart && !strcasestr(optarg, ".htm"))
            return gw_complain("--html would write to \"%s\". Name the page as --html=FILE.",
                               optarg);
        note_file(command, id, optarg);
        if (!take(context, id, optarg))
            return GW_EXIT_USAGE;
    }
    named.arguments = argv + optind;
    named.argument_count = command->arguments == GW_TAKES_FILES ? (size_t)(argc - optind) : 0;
    return GW_GO_ON;
}

bool gw_parse_integer(const char *option, const char *text, long min, long max, int *value)
{
    char *end;
    errno = 0;
    long number = strtol(text, &end, 10);
    if (end == text || *end || errno || number < min || number > max) {
        gw_complain("%s takes a whole number from %ld to %ld, not \"%s\".", option, min, max, text);
        return false;
    }
    *value = (int)number;
    return true;
}

bool gw_parse_duration(const char *option, const char *text, double *seconds)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"", 1},     {"s", 1},    {"sec", 1},   {"m", 60},
                 {"min", 60}, {"h", 3600}, {"d", 86400}, {"w", 7 * 86400}};
    const double year_s = 365 * 86400.0;
    const char *at = text;
    for (*seconds = 0; isdigit((unsigned char)*at);) {
        char *unit;
        double number = strtod(at, &unit);
        size_t length = strcspn(unit, "0123456789"), row = 0;
        while (row < GW_COUNT(units) && (strlen(units[row].name) != length ||
                                         strncasecmp(unit, units[row].name, length) != 0))
            row++;
        if (row == GW_COUNT(units) || (!length && at != text))
            break;
        *seconds += number * units[row].seconds;
        at = unit + length;
    }
    if (!*at && *seconds >= 1 && *seconds <= year_s)
        return true;
    gw_complain(
        "%s takes a time from a second to a year, such as 30, 90s, 10m or 1h30m, not \"%s\".",
        option, text);
    return false;
}
