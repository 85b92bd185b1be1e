#include "node/node.h"

#include "node/feed.h"
#include "sched/site.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A process can change its title, or execute another program. */
static const double READ_AGAIN_S = 30;
/* A screen, or a process that only polls, flickers within this. */
static const double NOISE_PCT = 2;

bool gw_node_start(gw_node *node, const char *helper_program, int interval_ms)
{
    return gw_node_resume(node, helper_program, interval_ms, 0, gw_now_s());
}

bool gw_node_resume(gw_node *node, const char *helper_program, int interval_ms, int flags,
                    double start_s)
{
    gw_timeline *timeline = gw_timeline_new();
    *node = (gw_node){.timeline = timeline, .feed.sampler.fd = -1};
    if (!timeline)
        return false;
    gethostname(timeline->host, sizeof timeline->host - 1);
    timeline->env = gw_own_env();
    timeline->interval_s = GW_MAX(interval_ms, 0) / 1000.0;
    gw_feed_start(&node->feed, timeline, helper_program, interval_ms, flags, start_s);
    timeline->site = gw_site_read(getpid(), timeline->env);
    return true;
}

void gw_node_free(gw_node *node)
{
    gw_feed_stop(&node->feed);
    for (size_t i = 0; i < node->gpu_capacity; i++)
        free(node->gpus[i].holders);
    for (size_t i = 0; i < node->resident_count; i++)
        gw_tenant_free(&node->residents[i].tenant);
    free(node->gpus);
    free(node->residents);
    gw_timeline_free(node->timeline);
}

const gw_node_gpu *gw_node_gpu_at(const gw_node *node, size_t position)
{
    static const gw_node_gpu silent = {.busy_s = -1, .unlisted_mib = -1};
    return position < node->gpu_capacity && node->gpus[position].answered ? &node->gpus[position]
                                                                          : &silent;
}

gw_resident *gw_node_resident(const gw_node *node, int pid)
{
    for (size_t i = 0; i < node->resident_count; i++)
        if (node->residents[i].tenant.pid == pid)
            return &node->residents[i];
    return NULL;
}

bool gw_is_service(const gw_holder *holder)
{
    return gw_owner_of(holder) == GW_OWNER_DISPLAY || gw_owner_of(holder) == GW_OWNER_MPS_SERVER;
}

double gw_holder_pct(const gw_node_gpu *gpu, const gw_holder *holder)
{
    double device_pct = gw_value_or(&gpu->now, GW_UTIL_PCT, -1);
    if (device_pct == 0 || gpu->holder_count == 1)
        return device_pct;
    return gw_value_or(&holder->readings, GW_UTIL_PCT, -1);
}

static double holder_mib(const gw_holder *holder)
{
    return gw_value_or(&holder->readings, GW_MEMORY_USED_MIB, -1);
}

static int largest_first(const void *a, const void *b)
{
    const gw_holder *first = a, *second = b;
    double more_mib = holder_mib(second) - holder_mib(first);
    return more_mib != 0 ? (more_mib > 0 ? 1 : -1) : first->pid - second->pid;
}

/* Returns how many rows after the GPU's own were its holders. */
static size_t take_gpu(gw_node *node, const gw_row *rows, size_t count)
{
    size_t holders = 0, position = (size_t)rows->subject;
    while (holders + 1 < count && rows[holders + 1].kind == GW_ROW_HOLDER)
        holders++;
    if (!gw_reserve(&node->gpus, &node->gpu_capacity, position + 1, sizeof *node->gpus))
        return holders;
    gw_node_gpu *gpu = &node->gpus[position];
    if (!gw_reserve(&gpu->holders, &gpu->holder_capacity, holders + 1, sizeof *gpu->holders))
        return holders;
    if (!gpu->answered)
        gpu->busy_s = gpu->last_unlisted_mib = -1;
    gpu->answered = true;
    gpu->at_s = node->at_s;
    gpu->now = rows->readings;
    if (gw_value_or(&gpu->now, GW_UTIL_PCT, 0) > NOISE_PCT)
        gpu->busy_s = node->at_s;
    gpu->holder_count = holders;
    for (size_t i = 0; i < holders; i++)
        gpu->holders[i] = (gw_holder){rows[i + 1].subject, rows[i + 1].readings};
    qsort(gpu->holders, holders, sizeof *gpu->holders, largest_first);
    return holders;
}

static bool has_changed(const gw_node *node, const gw_resident *resident)
{
    gw_proc_stat stat;
    gw_presence presence = gw_presence_of(resident->tenant.pid, &stat);
    return presence != resident->tenant.presence || node->at_s > resident->read_s + READ_AGAIN_S ||
           (presence == GW_PID_VISIBLE && stat.start_ticks != resident->tenant.start_ticks);
}

static gw_resident *admit(gw_node *node, int pid)
{
    gw_resident *resident = gw_node_resident(node, pid);
    if (resident && (resident->listed || !has_changed(node, resident))) {
        resident->listed = true;
        return resident;
    }
    if (!resident) {
        if (!gw_reserve(&node->residents, &node->resident_capacity, node->resident_count + 1,
                        sizeof *resident))
            return NULL;
        resident = &node->residents[node->resident_count++];
        *resident = (gw_resident){.busy_s = -1};
    }
    gw_tenant_free(&resident->tenant);
    gw_tenant_read(&resident->tenant, pid);
    resident->read_s = node->at_s;
    resident->listed = true;
    return resident;
}

static void count_holders(gw_node *node, gw_node_gpu *gpu)
{
    bool known = gw_has(&gpu->now, GW_MEMORY_USED_MIB) && gw_has(&gpu->now, GW_HOLDER_COUNT);
    double unlisted_mib = gw_value_or(&gpu->now, GW_MEMORY_USED_MIB, 0);
    for (const gw_holder *holder = gpu->holders; holder < gpu->holders + gpu->holder_count;
         holder++) {
        gw_resident *resident = admit(node, holder->pid);
        if (!resident || resident->tenant.presence == GW_PID_ABSENT)
            continue;
        known &= holder_mib(holder) >= 0;
        unlisted_mib -= holder_mib(holder);
        double share_pct = gw_holder_pct(gpu, holder);
        resident->measured |= gw_has(&gpu->now, GW_UTIL_PCT);
        if (share_pct > NOISE_PCT || (share_pct < 0 && gpu->busy_s == gpu->at_s))
            resident->busy_s = gpu->at_s;
    }
    if (gpu->at_s != node->at_s)
        return;
    unlisted_mib = known ? GW_MAX(unlisted_mib, 0) : -1;
    gpu->unlisted_mib =
        gpu->last_unlisted_mib < 0 ? unlisted_mib : GW_MIN(unlisted_mib, gpu->last_unlisted_mib);
    gpu->last_unlisted_mib = unlisted_mib;
}

void gw_node_take(gw_node *node, const gw_row *rows, size_t count, double at_s)
{
    node->at_s = at_s;
    for (size_t i = 0; i < count; i++)
        if (rows[i].kind == GW_ROW_GPU)
            i += take_gpu(node, rows + i, count - i);
    for (size_t i = 0; i < node->resident_count; i++)
        node->residents[i].listed = false;
    for (size_t i = 0; i < node->gpu_capacity; i++)
        if (node->gpus[i].answered)
            count_holders(node, &node->gpus[i]);
    size_t kept = 0;
    for (size_t i = 0; i < node->resident_count; i++) {
        if (node->residents[i].listed)
            memmove(&node->residents[kept++], &node->residents[i], sizeof *node->residents);
        else
            gw_tenant_free(&node->residents[i].tenant);
    }
    node->resident_count = kept;
}

void gw_node_forget_departed(gw_node *node)
{
    gw_timeline *timeline = node->timeline;
    size_t kept = 0;
    for (size_t i = 0; i < timeline->process_count; i++) {
        gw_process *process = &timeline->processes[i];
        if (gw_node_resident(node, process->pid)) {
            memmove(&timeline->processes[kept++], process, sizeof *process);
        } else {
            free(process->command);
            free(process->uses);
            json_decref(process->env);
        }
    }
    timeline->process_count = kept;
}

bool gw_node_next(gw_node *node)
{
    if (!gw_feed_next(&node->feed))
        return false;
    const gw_stream *stream = &node->feed.stream;
    gw_node_take(node, stream->decoded, stream->decoded_count, (double)stream->at_ms / 1000);
    return true;
}
