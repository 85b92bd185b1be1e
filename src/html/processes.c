/* The process tree. */
#include "html/parts.h"

#include "report/report.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_ROWS = 64,
    MOST_ROWS_OF_TASKS = 16, /* in a large merged job, whose tasks are much alike */
    MOST_MINOR_CHILDREN = 8, /* of one parent, with no GPU in their branch */
    DEEPEST_INDENT = 8,
    LONGEST_COMMAND = 240,
    MOST_GPUS_NAMED = 8,
};

typedef enum {
    MINOR,
    ON_A_GPU, /* itself, or a descendant */
    IN_A_FINDING,
} weight;

typedef struct node {
    const json_t *entry;
    json_int_t pid, parent_pid;
    struct node *parent;
    weight weight;
    bool shown;
    size_t minor_children;
} node;

typedef struct {
    const gw_html_run *run;
    node *nodes, *end;
    gw_html_table table;
    bool several_hosts;
} tree;

static json_int_t number_at(const json_t *entry, const char *key)
{
    return json_integer_value(json_object_get(entry, key));
}

static bool on_one_host(const json_t *a, const json_t *b)
{
    return json_equal(json_object_get(a, "host"), json_object_get(b, "host"));
}

static bool lists(const json_t *list, const json_t *value)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_equal(json_array_get(list, i), value))
            return true;
    return false;
}

/* PIDs repeat between the hosts of a merged job. */
static bool is_in_a_finding(const json_t *report, const json_t *entry)
{
    const json_t *findings = json_object_get(report, "findings");
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i),
                     *hosts = json_object_get(finding, "hosts");
        if (lists(json_object_get(finding, "pids"), json_object_get(entry, "pid")) &&
            (!hosts || lists(hosts, json_object_get(entry, "host"))))
            return true;
    }
    return false;
}

static bool descends_from(const node *one, const node *ancestor)
{
    while (one && one != ancestor)
        one = one->parent;
    return one;
}

/* A PID can be used again, so the parent is the nearest in the list, and never a descendant. */
static void link_up(tree *self)
{
    for (node *one = self->nodes; one < self->end; one++) {

        for (node *other = self->nodes; other < self->end && !(one->parent && other > one); other++)
            if (other->pid == one->parent_pid && on_one_host(one->entry, other->entry) &&
                !descends_from(other, one))
                one->parent = other;
        self->several_hosts |= !on_one_host(one->entry, self->nodes->entry);
    }
    for (node *one = self->nodes; one < self->end; one++) {
        weight own = is_in_a_finding(self->run->report, one->entry)         ? IN_A_FINDING
                     : json_array_size(json_object_get(one->entry, "gpus")) ? ON_A_GPU
                                                                            : MINOR;
        for (node *up = one; up && up->weight < own; up = up->parent)
            up->weight = own;
    }
}

/* Returns how many are left out. */
static size_t choose(tree *self)
{
    size_t count = 0,
           most = gw_report_is_large(self->run->diagnosis) ? MOST_ROWS_OF_TASKS : MOST_ROWS;
    for (int level = IN_A_FINDING; level >= MINOR; level--) {
        for (node *one = self->nodes; one < self->end && count < most; one++) {
            if ((int)one->weight != level || one->shown ||
                (level == MINOR && one->parent &&
                 one->parent->minor_children++ >= MOST_MINOR_CHILDREN))
                continue;
            for (node *up = one; up && !up->shown; up = up->parent, count++)
                up->shown = true;
        }
    }
    return (size_t)(self->end - self->nodes) - count;
}

static void put_command(FILE *out, const char *command)
{
    const char *end = command;
    for (int i = 0; i < LONGEST_COMMAND && *end; i++)
        gw_next_character(&end);
    char cut[4 * LONGEST_COMMAND + 1] = "";
    GW_APPENDF(cut, "%.*s", (int)(end - command), command);
    gw_html(out, "<code>%s%s</code>", cut, *end ? "…" : "");
}

static void put_uses(tree *self, const json_t *uses)
{
    const gw_timeline *timeline = self->run->diagnosis->timeline;
    FILE *out = self->run->out;
    if (!gw_html_cell_open(&self->table))
        return;
    for (size_t i = 0; i < GW_MIN(json_array_size(uses), MOST_GPUS_NAMED); i++) {
        const json_t *use = json_array_get(uses, i),
                     *memory = json_object_get(use, "memory_used_max_mib");
        size_t position = (size_t)number_at(use, "gpu");
        bool listed =
            json_array_size(json_object_get(self->run->report, "gpus")) == timeline->gpu_count &&
            position < timeline->gpu_count;
        gw_phrase text = listed ? gw_gpu_label(timeline, position)
                                : gw_phrasef("GPU %lld", (long long)number_at(use, "index"));
        if (json_is_number(json_object_get(use, "cuda")) && !strstr(text.text, "cuda:"))
            GW_APPENDF(text.text, " as cuda:%lld", (long long)number_at(use, "cuda"));
        if (json_is_number(memory))
            GW_APPENDF(text.text, ", %s", gw_mib(json_number_value(memory)).text);
        gw_html(out, "<span class=\"whole\">%s%s</span> ", text.text,
                i + 1 < json_array_size(uses) ? ";" : "");
    }
    if (json_array_size(uses) > MOST_GPUS_NAMED)
        fprintf(out, "and %zu more", json_array_size(uses) - MOST_GPUS_NAMED);
}

static void put_total(tree *self, const json_t *entry, const char *key, gw_phrase (*text)(double))
{
    const json_t *value = json_object_get(entry, key);
    gw_html_cell(&self->table, json_is_number(value) ? text(json_number_value(value)).text : NULL);
}

static void put_row(tree *self, const node *one, int depth)
{
    FILE *out = self->run->out;
    const json_t *entry = one->entry;
    const char *command = gw_text_at(entry, "command"), *role = gw_text_at(entry, "role");
    const char *details[] = {
        role && strcmp(role, "other") != 0 ? role : NULL, gw_text_at(entry, "user"),
        self->several_hosts ? gw_text_at(entry, "host") : NULL, gw_text_at(entry, "container")};
    gw_html_cell_open(&self->table);
    fprintf(out, "<span class=\"branch%s\" style=\"--depth:%d\">", depth ? " child" : "",
            GW_MIN(depth, DEEPEST_INDENT));
    if (command)
        put_command(out, command);
    else
        fputs("command not known", out);
    fprintf(out, " <span class=\"hint whole\">PID %lld", (long long)number_at(entry, "pid"));
    for (size_t i = 0; i < GW_COUNT(details); i++)
        if (details[i])
            gw_html(out, ", %s", details[i]);
    if (json_is_integer(json_object_get(entry, "rank")))
        fprintf(out, ", rank %lld", (long long)number_at(entry, "rank"));
    if (!role && gw_text_at(entry, "job"))
        gw_html(out, ", job %s", gw_text_at(entry, "job"));
    fputs("</span></span>", out);
    put_uses(self, json_object_get(entry, "gpus"));
    put_total(self, entry, "cpu_s", gw_seconds);
    put_total(self, entry, "read_mib", gw_mib);
    put_total(self, entry, "written_mib", gw_mib);
    put_total(self, entry, "running_s", gw_seconds);
}

static const node *next_child(const tree *self, const node *parent, const node *from)
{
    while (from < self->end && !(from->shown && from->parent == parent))
        from++;
    return from < self->end ? from : NULL;
}

static void put_rows(tree *self)
{
    int depth = 0;
    for (const node *one = next_child(self, NULL, self->nodes); one;) {
        put_row(self, one, depth++);
        const node *next = next_child(self, one, self->nodes);
        for (; !next && one; one = one->parent, depth--)
            next = next_child(self, one->parent, one + 1);
        one = next;
    }
}

static const char *if_any(const tree *self, const char *key, const char *title)
{
    for (const node *one = self->nodes; one < self->end; one++) {
        const json_t *value = json_object_get(one->entry, key);
        if (one->shown && (json_number_value(value) >= 0.5 || json_array_size(value)))
            return title;
    }
    return NULL;
}

static bool put_tree(const gw_html_run *run, const char *key, const char *heading)
{
    const json_t *entries = json_object_get(run->report, key);
    size_t count = json_array_size(entries);
    if (!count)
        return true;
    tree self = {.run = run, .nodes = calloc(count, sizeof(node))};
    if (!self.nodes)
        return false;
    self.end = self.nodes + count;
    for (size_t i = 0; i < count; i++) {
        const json_t *entry = json_array_get(entries, i);
        self.nodes[i] = (node){.entry = entry,
                               .pid = number_at(entry, "pid"),
                               .parent_pid = number_at(entry, "parent_pid")};
    }
    link_up(&self);
    size_t left = choose(&self);
    const gw_html_column columns[] = {{"Process", "main half"},
                                      {if_any(&self, "gpus", "Holds"), "wide"},
                                      {if_any(&self, "cpu_s", "CPU time"), "n"},
                                      {if_any(&self, "read_mib", "Read"), "n"},
                                      {if_any(&self, "written_mib", "Wrote"), "n"},
                                      {if_any(&self, "running_s", "Running for"), "n"}};
    gw_html_section(run->out, key, heading);
    self.table = gw_html_table_open(run->out, columns, GW_COUNT(columns));
    put_rows(&self);
    gw_html_table_close(&self.table);
    if (left)
        fprintf(run->out, "<p class=\"hint\">%zu more %s in the JSON report.</p>\n", left,
                left == 1 ? "is" : "are");
    fputs("</section>\n", run->out);
    free(self.nodes);
    return true;
}

bool gw_html_processes(const gw_html_run *run)
{
    return put_tree(run, "processes", "Processes") &&
           put_tree(run, "other_processes", "Other processes on the GPUs");
}
