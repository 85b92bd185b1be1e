#include "smi/request.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const int DEFAULT_LOOP_MS = 5000;
static const long MAX_MHZ = 100000;

#define SEE_HELP " Please run 'nvidia-smi -h' for help.\n"

bool gw_smi_next_item(const char **list, gw_phrase *item)
{
    if (!*list)
        return false;
    const char *start = *list + strspn(*list, " "), *end = strchrnul(start, ',');
    *list = *end ? end + 1 : NULL;
    while (end > start && end[-1] == ' ')
        end--;
    *item = gw_phrasef("%.*s", (int)GW_MIN(end - start, INT_MAX), start);
    return true;
}

static bool is_number(const char *text, long max, long *number)
{
    char *end;
    *number = strtol(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end && *number <= max;
}

static bool take_columns(gw_smi_request *request, const char *value, gw_error *error)
{
    const gw_smi_field *table = gw_smi_fields_of(request->action);
    for (gw_phrase name; gw_smi_next_item(&value, &name);) {
        if (!name.text[0] && !value && request->column_count)
            break;
        const gw_smi_field *field = gw_smi_find(table, name.text);
        if (!field)
            return gw_fail(error, "Field \"%s\" is not a valid field to query.\n\n", name.text);
        if (request->column_count == GW_SMI_MAX_COLUMNS)
            return gw_fail(error, "At most %d fields can be queried.\n", GW_SMI_MAX_COLUMNS);
        request->columns[request->column_count++] = field;
    }
    return true;
}

static bool take_format(gw_smi_request *request, const char *value, gw_error *error)
{
    for (gw_phrase word; gw_smi_next_item(&value, &word);) {
        if (strcasecmp(word.text, "noheader") == 0)
            request->no_header = true;
        else if (strcasecmp(word.text, "nounits") == 0)
            request->no_units = true;
        else if (strcasecmp(word.text, "csv") != 0)
            return gw_fail(error, "Format modifier is not recognized.\n");
    }
    return true;
}

static bool take_parts(gw_smi_request *request, const char *value, gw_error *error)
{
    static const struct {
        const char *name;
        unsigned part;
    } parts[] = {
#define PART(name) {#name, GW_SMI_##name}
        PART(MEMORY),
        PART(UTILIZATION),
        PART(ECC),
        PART(TEMPERATURE),
        PART(POWER),
        PART(CLOCK),
        PART(COMPUTE),
        PART(PIDS),
        PART(PERFORMANCE),
        PART(SUPPORTED_CLOCKS),
        PART(PAGE_RETIREMENT),
        PART(ROW_REMAPPER),
        PART(ENCODER_STATS),
    };
    for (gw_phrase word; gw_smi_next_item(&value, &word);) {
        size_t row = 0;
        while (row < GW_COUNT(parts) && strcasecmp(word.text, parts[row].name) != 0)
            row++;
        if (row == GW_COUNT(parts))
            return gw_fail(error, "Failed to parse --display/-d flags\n");
        request->parts |= parts[row].part;
    }
    return true;
}

static bool take_ids(gw_smi_request *request, const char *value, gw_error *error)
{
    request->ids = value;
    return *value || gw_fail(error, "Missing value for --id argument." SEE_HELP);
}

static bool take_path(gw_smi_request *request, const char *value, gw_error *error)
{
    request->path = value;
    return *value || gw_fail(error, "Missing value for --filename argument." SEE_HELP);
}

static bool take_period(gw_smi_request *request, const char *value, int unit_ms, gw_error *error)
{
    long number;
    if (!is_number(value, INT_MAX / unit_ms, &number) || !number)
        return gw_fail(error, "Invalid loop interval \"%.80s\"." SEE_HELP, value);
    request->loop_ms = (int)number * unit_ms;
    return true;
}

static bool take_seconds(gw_smi_request *request, const char *value, gw_error *error)
{
    request->loop_ms = DEFAULT_LOOP_MS;
    return !value || take_period(request, value, 1000, error);
}

static bool take_ms(gw_smi_request *request, const char *value, gw_error *error)
{
    request->loop_ms = DEFAULT_LOOP_MS;
    return !value || take_period(request, value, 1, error);
}

static bool take_clocks(gw_smi_request *request, const char *value, gw_error *error)
{
    long mhz[2] = {0};
    size_t count = 0;
    bool valid = true;
    const char *rest = value;
    for (gw_phrase word; valid && gw_smi_next_item(&rest, &word); count++)
        valid = count < GW_COUNT(mhz) && is_number(word.text, MAX_MHZ, &mhz[count]);
    request->min_mhz = (unsigned)mhz[0];
    request->max_mhz = (unsigned)mhz[count == 2];
    return (valid && request->min_mhz <= request->max_mhz) ||
           gw_fail(error, "Invalid value \"%.80s\" for --lock-gpu-clocks." SEE_HELP, value);
}

typedef struct {
    const char *letters, *word;
    gw_smi_action action; /* GW_SMI_TABLE for an option that chooses none */
    bool (*take)(gw_smi_request *, const char *value, gw_error *);
    bool optional;
} option;

static const option OPTIONS[] = {
    {"-L", "--list-gpus", GW_SMI_LIST, NULL, false},
    {"-q", "--query", GW_SMI_REPORT, NULL, false},
    {"-a", NULL, GW_SMI_REPORT, NULL, false},
    {NULL, "--query-gpu", GW_SMI_GPUS, take_columns, false},
    {NULL, "--query-compute-apps", GW_SMI_APPS, take_columns, false},
    {NULL, "--query-supported-clocks", GW_SMI_CLOCKS, take_columns, false},
    {"-lgc", "--lock-gpu-clocks", GW_SMI_LOCK, take_clocks, false},
    {"-rgc", "--reset-gpu-clocks", GW_SMI_RESET, NULL, false},
    {NULL, "--version", GW_SMI_VERSION, NULL, false},
    {"-h", "--help", GW_SMI_HELP, NULL, false},
    {NULL, "--help-query-gpu", GW_SMI_HELP_GPUS, NULL, false},
    {NULL, "--help-query-compute-apps", GW_SMI_HELP_APPS, NULL, false},
    {NULL, "--help-query-supported-clocks", GW_SMI_HELP_CLOCKS, NULL, false},
    {NULL, "--format", GW_SMI_TABLE, take_format, false},
    {"-d", "--display", GW_SMI_TABLE, take_parts, false},
    {"-i", "--id", GW_SMI_TABLE, take_ids, false},
    {"-f", "--filename", GW_SMI_TABLE, take_path, false},
    {"-l", "--loop", GW_SMI_TABLE, take_seconds, true},
    {"-lms", "--loop-ms", GW_SMI_TABLE, take_ms, true},
};

static bool is_named(const char *argument, const char *name)
{
    return name && gw_starts_with(argument, name) && strcspn(argument, "=") == strlen(name);
}

/* getopt cannot do this: -lms is one option, and -l takes a separate value only if there is one. */
static const option *find_option(const char *argument, const char **value)
{
    const char *equals = strchr(argument, '=');
    *value = equals ? equals + 1 : NULL;
    for (const option *row = OPTIONS; row < OPTIONS + GW_COUNT(OPTIONS); row++) {
        if (is_named(argument, row->letters) || is_named(argument, row->word))
            return row->take || !*value ? row : NULL;
        if (row->letters && row->take && gw_starts_with(argument, row->letters) &&
            isdigit((unsigned char)argument[strlen(row->letters)])) {
            *value = argument + strlen(row->letters);
            return row;
        }
    }
    return NULL;
}

static bool refuse_unknown(const char *argument, gw_error *error)
{
    return gw_fail(error, "ERROR: Option %.200s is not recognized. Please run 'nvidia-smi -h'.\n\n",
                   argument);
}

bool gw_smi_parse(char *const *arguments, gw_smi_request *request, gw_smi_refusal *refusal)
{
    *request = (gw_smi_request){0};
    refusal->unsupported = NULL;
    gw_error *error = &refusal->text;
    const char *format = NULL;
    for (; *arguments; arguments++) {
        const char *argument = *arguments, *value;
        const option *row = find_option(argument, &value);
        if (!row) {
            refusal->unsupported = argument;
            return refuse_unknown(argument, error);
        }
        if (row->take && !value && arguments[1] && arguments[1][0] != '-')
            value = *++arguments;
        if (row->take && !value && !row->optional)
            return gw_fail(error, "ERROR: Option %s is missing its value." SEE_HELP "\n", argument);
        if (row->action && request->action)
            return gw_fail(error,
                           "ERROR: Option %.200s is not valid for this command." SEE_HELP "\n",
                           argument);
        request->action = row->action ? row->action : request->action;
        format = row->take == take_format ? argument : format;
        if (row->take && !row->take(request, value, error)) {
            refusal->unsupported = row->take == take_parts ? value : NULL;
            return false;
        }
    }
    if (format && !request->column_count)
        return refuse_unknown(format, error);
    bool sets = request->action == GW_SMI_LOCK || request->action == GW_SMI_RESET;
    if ((request->parts && request->action != GW_SMI_REPORT) || (sets && request->loop_ms))
        return gw_fail(error, "Invalid combination of input arguments." SEE_HELP "\n");
    request->parts = request->parts ? request->parts : GW_SMI_WHOLE;
    return true;
}
