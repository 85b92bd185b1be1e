#include "import/roster.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static void learn(char *name, size_t size, gw_cell cell)
{
    if (!name[0])
        gw_copy_cell(name, size, cell);
}

void gw_learn_names(gw_gpu_names *names, const gw_log_row *row)
{
    if (!names->index.known)
        names->index = (gw_smi_index){row->index >= 0, row->index};
    if (!names->minor.known && row->minor >= 0)
        names->minor = (gw_minor){true, row->minor};
    names->mig_enabled |= row->mig_enabled;
    learn(names->uuid, sizeof names->uuid, row->text[GW_TEXT_UUID]);
    learn(names->pci_bus_id, sizeof names->pci_bus_id, row->text[GW_TEXT_BUS_ID]);
    learn(names->host, sizeof names->host, row->text[GW_TEXT_HOST]);
    learn(names->name, sizeof names->name, row->text[GW_TEXT_NAME]);
}

typedef enum {
    DIFFERENT,
    UNKNOWN,
    SAME
} likeness;

/* The table shortens a long name with dots, and newer drivers put "NVIDIA" before it. */
static bool may_be_one_model(const char *a, const char *b)
{
    a += gw_starts_with(a, "NVIDIA ") ? strlen("NVIDIA ") : 0;
    b += gw_starts_with(b, "NVIDIA ") ? strlen("NVIDIA ") : 0;
    return strncmp(a, b, GW_MIN(strcspn(a, "."), strcspn(b, "."))) == 0;
}

/* The strongest id that both have decides: a container numbers its GPUs anew. */
static likeness compare(const gw_feed *feed, size_t position, const gw_gpu_names *given, int serial)
{
    const gw_gpu_names *own = &feed->timeline->gpus[position]->names;
    int own_serial = feed->gpus[position].serial;
    bool same;
    if (own->host[0] && given->host[0] && strcmp(own->host, given->host) != 0)
        return DIFFERENT;
    if (own->uuid[0] && given->uuid[0])
        same = strcmp(own->uuid, given->uuid) == 0;
    else if (!may_be_one_model(own->name, given->name))
        same = false;
    else if (own->pci_bus_id[0] && given->pci_bus_id[0])
        same = gw_has_pci(own, given->pci_bus_id);
    else if (own->index.known && given->index.known)
        same = own->index.value == given->index.value;
    else if (own_serial >= 0 && serial >= 0)
        same = own_serial == serial;
    else
        return UNKNOWN;
    return same ? SAME : DIFFERENT;
}

/* Among the GPUs that `file` has fed, or among the others. */
static int find_only(const gw_feed *feed, const char *file, bool of_file, const gw_log_row *row,
                     likeness least)
{
    gw_gpu_names given = {0};
    gw_learn_names(&given, row);
    int found = GW_NO_POSITION, count = 0;
    for (size_t i = 0; i < feed->timeline->gpu_count; i++) {
        if ((feed->gpus[i].file == file) == of_file &&
            compare(feed, i, &given, row->serial) >= least) {
            found = (int)i;
            count++;
        }
    }
    return count == 1 ? found : GW_NO_POSITION;
}

int gw_roster_find(const gw_feed *feed, const char *file, const gw_log_row *row, bool alone)
{
    likeness least = alone && feed->timeline->gpu_count == 1 ? UNKNOWN : SAME;
    int position = find_only(feed, file, true, row, least);
    return position != GW_NO_POSITION ? position : find_only(feed, file, false, row, least);
}

bool gw_roster_enter(gw_feed *feed, const char *file, const gw_pace *pace, const gw_log_row *row,
                     int *position, gw_error *error)
{
    gw_timeline *timeline = feed->timeline;
    *position = find_only(feed, file, false, row, gw_row_has_id(row) ? SAME : UNKNOWN);
    if (*position != GW_NO_POSITION && pace->use_times &&
        row->time_s + pace->offset_s <= feed->gpus[*position].at_s) {
        /* At the same time, only a UUID tells one GPU in two logs from the GPUs of two nodes. */
        bool proved = row->text[GW_TEXT_UUID].size && timeline->gpus[*position]->names.uuid[0];
        *position = GW_NO_POSITION;
        if (proved)
            return true;
    }
    if (*position == GW_NO_POSITION)
        *position = (int)timeline->gpu_count;
    gw_gpu *gpu = gw_timeline_gpu(timeline, (size_t)*position);
    if (!gpu)
        return gw_fail(error, "it names more than %d GPUs; split it by node", GW_MAX_GPUS);
    if (!gpu->samples)
        gpu->step_s = pace->interval_s;
    gw_learn_names(&gpu->names, row);
    feed->gpus[*position].file = file;
    feed->gpus[*position].serial = row->serial;
    return true;
}

static bool needs_file_names(const gw_feed *feed)
{
    const gw_timeline *timeline = feed->timeline;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const gw_gpu_names *a = &timeline->gpus[i]->names;
        for (size_t other = 0; other < i; other++) {
            const gw_gpu_names *b = &timeline->gpus[other]->names;
            if (feed->gpus[i].file != feed->gpus[other].file && !a->host[0] && !b->host[0] &&
                a->index.value == b->index.value &&
                (a->index.known || strcmp(a->pci_bus_id, b->pci_bus_id) == 0))
                return true;
        }
    }
    return false;
}

static void name_by_files(gw_feed *feed)
{
    gw_timeline *timeline = feed->timeline;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        gw_gpu_names *names = &timeline->gpus[i]->names;
        gw_cell file = gw_cell_of(feed->gpus[i].file);
        /* The end of a path is what differs. */
        size_t over = file.size - GW_MIN(file.size, sizeof names->host - 1);
        learn(names->host, sizeof names->host, (gw_cell){file.at + over, file.size - over});
    }
    gw_timeline_remark(timeline, "Several files have GPUs under the same number. They are taken "
                                 "for different GPUs, each with its file's name for a host.");
}

static int by_names(const void *a, const void *b, void *timeline)
{
    gw_gpu *const *gpus = ((gw_timeline *)timeline)->gpus;
    const gw_gpu_names *first = &gpus[*(const size_t *)a]->names;
    const gw_gpu_names *second = &gpus[*(const size_t *)b]->names;
    int order = strcmp(first->host, second->host);
    if (!order)
        order =
            (first->index.value > second->index.value) - (first->index.value < second->index.value);
    return order ? order : strcmp(first->pci_bus_id, second->pci_bus_id);
}

void gw_roster_tidy(gw_feed *feed)
{
    gw_timeline *timeline = feed->timeline;
    if (needs_file_names(feed))
        name_by_files(feed);
    uint64_t most = 0;
    for (size_t i = 0; i < timeline->gpu_count; i++)
        most = GW_MAX(most, feed->gpus[i].moments);
    size_t kept[GW_MAX_GPUS], count = 0;
    bool ordered = true;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const gw_gpu_names *names = &timeline->gpus[i]->names;
        if (timeline->source == GW_SOURCE_GPU_LOG && most >= GW_ROWS_TO_JUDGE &&
            feed->gpus[i].moments <= GW_TORN_ROWS) {
            timeline->skipped_lines += feed->gpus[i].moments;
            continue;
        }
        ordered &= names->index.known || names->pci_bus_id[0];
        kept[count++] = i;
    }
    if (ordered)
        qsort_r(kept, count, sizeof kept[0], by_names, timeline);
    gw_timeline_keep(timeline, kept, count);
}
