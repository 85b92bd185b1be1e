#include "top/list.h"

#include "node/columns.h"
#include "sched/members.h"

#include <stdlib.h>
#include <string.h>

const char *const gw_order_names[GW_ORDER_COUNT] = {"gpu",  "util", "memory", "cpu",
                                                    "user", "age",  "verdict"};
const char *const gw_filter_names[GW_FILTER_COUNT] = {"user", "job", "gpu"};

bool gw_gpu_passes(const gw_timeline *timeline, size_t position, const char *filter)
{
    const gw_gpu_names *names = &timeline->gpus[position]->names;
    gw_phrase words = gw_phrasef("%s", filter);
    char *rest = words.text;
    for (const char *word; (word = strsep(&rest, ", "));)
        if (strcmp(word, gw_short_name(timeline, position).text) == 0 ||
            strcmp(word, gw_phrasef("%d", names->index.value).text) == 0 ||
            (*word && (gw_has_uuid(names, word) || gw_starts_with(names->parent_uuid, word))))
            return true;
    return !*filter;
}

static bool is_lines(const gw_line *line, int pid)
{
    return line->is_job ? gw_pids_have(&line->job->holders, pid) : pid == line->tenant->pid;
}

static void add_to(double *sum, double value)
{
    if (value >= 0)
        *sum = GW_MAX(*sum, 0) + value;
}

/* Returns whether it is there. Its share stays negative if any part of it is unknown. */
static bool add_gpu(gw_line *line, const gw_node_gpu *gpu, double *share_pct)
{
    size_t own = 0;
    bool known = true;
    for (size_t i = 0; i < gpu->holder_count; i++) {
        if (!is_lines(line, gpu->holders[i].pid))
            continue;
        own++;
        known &= gw_holder_pct(gpu, &gpu->holders[i]) >= 0;
        add_to(share_pct, gw_holder_pct(gpu, &gpu->holders[i]));
        add_to(&line->memory_mib, gw_value_or(&gpu->holders[i].readings, GW_MEMORY_USED_MIB, -1));
    }
    if (own == gpu->holder_count || !known)
        *share_pct = own == gpu->holder_count ? gw_value_or(&gpu->now, GW_UTIL_PCT, -1) : -1;
    return own;
}

/* Neighbours read as "0-3". Returns whether one of its GPUs passes the filter. */
static bool add_gpus(gw_line *line, const gw_node *node, const char *filter)
{
    const gw_timeline *timeline = node->timeline;
    int measured = 0, last = GW_NO_GPU;
    size_t run_end = 0;
    bool passes = !*filter;
    line->first_gpu = GW_NO_GPU;
    line->util_pct = line->memory_mib = -1;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        double share_pct = -1;
        if (!add_gpu(line, gw_node_gpu_at(node, i), &share_pct))
            continue;
        passes |= gw_gpu_passes(timeline, i, filter);
        measured += share_pct >= 0;
        add_to(&line->util_pct, GW_MIN(share_pct, 100));
        bool adjoins = last != GW_NO_GPU && last + 1 == (int)i;
        if (adjoins)
            line->gpus.text[run_end] = '\0';
        GW_APPENDF(line->gpus.text, "%s%s",
                   adjoins             ? "-"
                   : last != GW_NO_GPU ? ","
                                       : "",
                   gw_short_name(timeline, i).text);
        if (!adjoins)
            run_end = strlen(line->gpus.text);
        if (last == GW_NO_GPU)
            line->first_gpu = (int)i;
        last = (int)i;
    }
    line->util_pct /= GW_MAX(measured, 1);
    return passes;
}

static void add_host_use(gw_line *line, const gw_member *members, size_t count)
{
    line->cores = line->read_mib_s = line->written_mib_s = -1;
    for (size_t i = 0; i < count; i++) {
        add_to(&line->cores, members[i].cores);
        add_to(&line->read_mib_s, members[i].read_mib_s);
        add_to(&line->written_mib_s, members[i].written_mib_s);
    }
}

static void append(gw_lines *lines, const gw_line *line)
{
    if (gw_reserve(&lines->items, &lines->capacity, lines->count + 1, sizeof *line))
        lines->items[lines->count++] = *line;
}

static bool is_named(const gw_job *job, const char *name)
{
    for (size_t i = 0; i < job->member_count; i++)
        if (strcmp(name, gw_phrasef("%d", job->members[i].tenant.pid).text) == 0 ||
            (name[strspn(name, "0123456789")] && strstr(job->members[i].tenant.command, name)))
            return true;
    return !*name || gw_names_job(name, job->root.job) || gw_names_job(name, job->root.container);
}

static bool is_of_user(const gw_job *job, const char *user)
{
    return !*user || strcmp(user, job->root.user) == 0 ||
           strcmp(user, gw_phrasef("%d", job->root.uid).text) == 0;
}

/* The greater comes first. */
static double rank(const gw_line *line, gw_order order)
{
    const double ranks[GW_ORDER_COUNT] = {
        [GW_BY_GPU] = line->first_gpu == GW_NO_GPU ? -GW_MAX_GPUS : -line->first_gpu,
        [GW_BY_UTIL] = line->util_pct,
        [GW_BY_MEMORY] = line->memory_mib,
        [GW_BY_CPU] = line->cores,
        [GW_BY_AGE] = line->tenant->start_ticks ? 1 / (double)line->tenant->start_ticks : -1,
        [GW_BY_VERDICT] = line->job->finding_id ? 1.0 + line->job->severity : 0,
    };
    return ranks[order];
}

static int compare(const void *a, const void *b, void *context)
{
    const gw_line *first = a, *second = b;
    const gw_choices *choices = context;
    double lead = rank(second, choices->order) - rank(first, choices->order);
    int order = choices->order == GW_BY_USER ? strcmp(first->tenant->user, second->tenant->user)
                                             : (lead > 0) - (lead < 0);
    order = order ? order : first->job->serial - second->job->serial;
    return choices->reversed ? -order : order;
}

/* Its parent's place among the members, which is before its own; -1 for a root. */
static int parent_of(const gw_job *job, int member)
{
    int at = member - 1;
    while (at >= 0 && job->members[at].tenant.pid != job->members[member].parent_pid)
        at--;
    return at;
}

static void add_children(gw_lines *lines, const gw_job *job, const gw_node *node,
                         const int *parents, int parent, const char *branches)
{
    int last = (int)job->member_count - 1;
    while (last > parent && parents[last] != parent)
        last--;
    for (int i = parent + 1; i <= last; i++) {
        if (parents[i] != parent)
            continue;
        gw_line line = {.job = job, .tenant = &job->members[i].tenant};
        GW_APPENDF(line.branches, "%s%c", branches, i == last ? '`' : '+');
        add_gpus(&line, node, "");
        add_host_use(&line, &job->members[i], 1);
        append(lines, &line);
        add_children(lines, job, node, parents, i,
                     gw_phrasef("%s%c", branches, i == last ? ' ' : '|').text);
    }
}

static void add_tree(gw_lines *lines, const gw_job *job, const gw_node *node)
{
    int parents[GW_MAX_MEMBERS] = {0};
    for (int member = 0; member < (int)job->member_count; member++)
        parents[member] = parent_of(job, member);
    add_children(lines, job, node, parents, -1, "");
}

void gw_list_jobs(gw_lines *lines, const gw_jobs *jobs, const gw_node *node,
                  const gw_choices *choices, size_t room)
{
    gw_lines heads = {0};
    for (size_t i = 0; i < jobs->count; i++) {
        const gw_job *job = jobs->items[i];
        gw_line line = {.job = job, .tenant = &job->root, .is_job = true};
        add_host_use(&line, job->members, job->member_count);
        if (add_gpus(&line, node, choices->filters[GW_FILTER_GPU]) &&
            is_of_user(job, choices->filters[GW_FILTER_USER]) &&
            is_named(job, choices->filters[GW_FILTER_JOB]))
            append(&heads, &line);
    }
    if (heads.count)
        qsort_r(heads.items, heads.count, sizeof *heads.items, compare, (void *)choices);
    lines->count = 0;
    lines->unfolded = true;
    for (size_t i = 0; i < heads.count; i++) {
        const gw_job *job = heads.items[i].job;
        append(lines, &heads.items[i]);
        /* A tree may scroll, but not push another job off the screen. */
        bool fits =
            heads.count == 1 || lines->count + job->member_count + heads.count - i - 1 <= room;
        if (job->member_count < 2)
            continue;
        if (choices->trees == GW_TREES_ALL || (choices->trees == GW_TREES_IF_ROOM && fits))
            add_tree(lines, job, node);
        else
            lines->unfolded = false;
    }
    free(heads.items);
}
