#include "prometheus/sheet.h"

#include <stdlib.h>
#include <string.h>

int gw_name_find(const gw_names *names, const char *text)
{
    const json_t *number = json_object_get(names->numbers, text);
    return number ? (int)json_integer_value(number) : -1;
}

int gw_name_number(gw_names *names, const char *text)
{
    int number = gw_name_find(names, text);
    if (number >= 0)
        return number;
    if (!names->numbers)
        *names = (gw_names){json_object(), json_array()};
    number = (int)json_array_size(names->texts);
    return json_array_append_new(names->texts, json_string_nocheck(text)) == 0 &&
                   json_object_set_new_nocheck(names->numbers, text, json_integer(number)) == 0
               ? number
               : -1;
}

const char *gw_name_text(const gw_names *names, int number)
{
    return number < 0 ? "" : json_string_value(json_array_get(names->texts, (size_t)number));
}

size_t gw_name_count(const gw_names *names)
{
    return json_array_size(names->texts);
}

void gw_names_free(gw_names *names)
{
    json_decref(names->numbers);
    json_decref(names->texts);
    *names = (gw_names){0};
}

/* The server sorts labels by name. */
static gw_bytes key_of_labels(const json_t *labels)
{
    gw_bytes key = {0};
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)labels, name, value) {
        if (strcmp(name, "__name__") == 0)
            continue;
        gw_bytes_append(&key, name, strlen(name));
        gw_bytes_append(&key, "\xff", 1);
        gw_bytes_append(&key, gw_text_at(labels, name), json_string_length(value));
        gw_bytes_append(&key, "\xff", 1);
    }
    gw_bytes_append(&key, "", 1);
    return key;
}

static int number_by_labels(gw_names *keys, const json_t *labels)
{
    gw_bytes key = key_of_labels(labels);
    int number = key.failed ? -1 : gw_name_number(keys, (char *)key.data);
    gw_bytes_free(&key);
    return number;
}

static int find_by_labels(const gw_names *keys, const json_t *labels)
{
    gw_bytes key = key_of_labels(labels);
    int number = key.failed ? -1 : gw_name_find(keys, (char *)key.data);
    gw_bytes_free(&key);
    return number;
}

gw_line *gw_sheet_line(gw_sheet *sheet, json_t *labels)
{
    if (!gw_reserve(&sheet->lines, &sheet->capacity, sheet->count + 1, sizeof(gw_line)))
        return NULL;
    int number = sheet->key_of ? gw_name_number(&sheet->keys, sheet->key_of(labels).text)
                               : number_by_labels(&sheet->keys, labels);
    if (number == (int)sheet->count)
        sheet->lines[sheet->count++] = (gw_line){.labels = json_incref(labels), .last = -1};
    return number < 0 ? NULL : &sheet->lines[number];
}

gw_line *gw_sheet_find(const gw_sheet *sheet, const json_t *labels)
{
    int number = sheet->key_of ? gw_name_find(&sheet->keys, sheet->key_of(labels).text)
                               : find_by_labels(&sheet->keys, labels);
    return number < 0 ? NULL : &sheet->lines[number];
}

double *gw_sheet_cells(const gw_sheet *sheet, gw_line *line, int step)
{
    if (!line)
        return NULL;
    size_t width = (size_t)sheet->columns;
    if (!line->cells || step < line->first || step > line->last) {
        int first = line->cells ? GW_MIN(line->first, step) : step;
        int last = line->cells ? GW_MAX(line->last, step) : step;
        size_t count = (size_t)(last - first + 1) * width;
        double *cells = malloc(count * sizeof *cells);
        if (!cells)
            return NULL;
        for (size_t i = 0; i < count; i++)
            cells[i] = NAN;
        if (line->cells)
            memcpy(cells + (size_t)(line->first - first) * width, line->cells,
                   (size_t)(line->last - line->first + 1) * width * sizeof *cells);
        free(line->cells);
        *line = (gw_line){line->labels, first, last, cells};
    }
    return line->cells + (size_t)(step - line->first) * width;
}

typedef struct {
    gw_sheet *sheet;
    int column;
} filling;

static bool take(void *context, json_t *labels, const gw_point *points, size_t count)
{
    const filling *fill = context;
    gw_sheet *sheet = fill->sheet;
    gw_line *line = gw_sheet_line(sheet, labels);
    /* From the last, so that the line grows once. */
    for (size_t n = 0; n <= count; n++) {
        const gw_point *point = &points[n ? n - 1 : count - 1];
        int step = gw_step_at(&sheet->grid, point->at_s - sheet->grid.step_s / 2);
        if (step == sheet->grid.count)
            continue;
        double *cells = gw_sheet_cells(sheet, line, step);
        if (!cells)
            return false;
        cells[fill->column] = fmax(cells[fill->column], point->value);
    }
    return true;
}

bool gw_sheet_fill(gw_sheet *sheet, gw_prometheus *prometheus, int column, gw_aggregate query,
                   const gw_grid *grid)
{
    return gw_query_steps(prometheus, query, grid, (gw_receiver){take, &(filling){sheet, column}});
}

bool gw_uuids_repeat(const gw_sheet *sheet)
{
    gw_names gpus = {0};
    size_t *longest =
        calloc(sheet->count + 1, sizeof *longest); /* each GPU's longest line, plus one */
    bool repeat = false;
    for (size_t i = 0; longest && !repeat && i < sheet->count; i++) {
        const gw_line *line = &sheet->lines[i];
        gw_name key = gw_gpu_of(line->labels, false);
        GW_APPENDF(key.text, " %s", gw_text_at(line->labels, "job"));
        int number = *gw_text_at(line->labels, "UUID") ? gw_name_number(&gpus, key.text) : -1;
        if (number < 0)
            continue;
        const gw_line *other = longest[number] ? &sheet->lines[longest[number] - 1] : line;
        /* An exporter that comes back under a new name shares at most a step with the old one. */
        repeat =
            (GW_MIN(line->last, other->last) > GW_MAX(line->first, other->first) ||
             (line->first == other->first && line->last == other->last)) &&
            strcmp(gw_gpu_of(line->labels, true).text, gw_gpu_of(other->labels, true).text) != 0;
        if (other == line || line->last - line->first > other->last - other->first)
            longest[number] = i + 1;
    }
    free(longest);
    gw_names_free(&gpus);
    return repeat;
}

void gw_sheet_free(gw_sheet *sheet)
{
    for (size_t i = 0; i < sheet->count; i++) {
        json_decref(sheet->lines[i].labels);
        free(sheet->lines[i].cells);
    }
    free(sheet->lines);
    gw_names_free(&sheet->keys);
    sheet->lines = NULL;
    sheet->count = sheet->capacity = 0;
}

void gw_choose(gw_choice *choice, const char *value)
{
    char literal[sizeof choice->values] = "|";
    gw_append_literal(literal, sizeof literal, value, true);
    GW_APPENDF(literal, "|");
    if (!choice->all && !strstr(choice->values, literal))
        GW_APPENDF(choice->values, "%s", literal + (choice->values[0] != '\0'));
    choice->all |= !*value || strlen(choice->values) == sizeof choice->values - 1;
}

gw_selector gw_selector_of(const char *matchers, const char *label, const gw_choice *choice)
{
    gw_selector selector = {"{"};
    GW_APPENDF(selector.text, "%s", matchers);
    if (!choice->all && choice->values[0])
        GW_APPENDF(selector.text, ",%s=~\"%.*s\"", label, (int)strlen(choice->values) - 2,
                   choice->values + 1);
    GW_APPENDF(selector.text, "}");
    return selector;
}
