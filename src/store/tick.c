#include "store/tick.h"

#include <string.h>

enum {
    MAX_FINER = 128
};

static void apply_job_row(gw_timeline *timeline, gw_seam *seam, const gw_sample *moment,
                          const gw_readings *job)
{
    double at_s = moment->at_s;
    gw_resume_host(seam, timeline, at_s);
    if (!gw_timeline_admits(timeline, &at_s))
        return;
    gw_host *host = &timeline->host_side;
    host->oom_kills =
        GW_MAX(host->oom_kills, seam->oom_kills + (int)gw_value_or(job, GW_OOM_KILLS, 0));
    if (moment->after_end) {
        if (!timeline->attached)
            timeline->left_running = (int)gw_value_or(job, GW_PROCESS_COUNT, 0);
        return;
    }
    gw_host_add(host, at_s, job);
    if (!timeline->ending.known)
        timeline->duration_s = GW_MAX(timeline->duration_s, at_s);
    if (gw_has(job, GW_CPU_S) && seam->job_cpu_s + job->value[GW_CPU_S] >= timeline->job_cpu_s) {
        timeline->job_cpu_s = seam->job_cpu_s + job->value[GW_CPU_S];
        timeline->job_cpu_at_s = moment->at_s;
    }
}

static void apply_totals(gw_timeline *timeline, const gw_seam *seam, const gw_row *row)
{
    gw_process *process = gw_timeline_find_process(timeline, row->subject);
    if (!process)
        return;
    process->metered = true;
    process->cpu_s = gw_value_or(&row->readings, GW_CPU_S, -1);
    process->thread_cpu_s = gw_value_or(&row->readings, GW_THREAD_CPU_S, -1);
    process->queued_s = gw_value_or(&row->readings, GW_QUEUED_S, -1);
    process->read_mib = gw_value_or(&row->readings, GW_READ_MIB, -1);
    process->written_mib = gw_value_or(&row->readings, GW_WRITTEN_MIB, -1);
    gw_resume_totals(seam, process);
}

static size_t gather_finer(const gw_row *rows, size_t count, int gpu, double *finer_pct)
{
    size_t found = 0;
    for (size_t i = 0; i < count && found < MAX_FINER; i++)
        if (rows[i].kind == GW_ROW_FINER && rows[i].subject == gpu &&
            gw_has(&rows[i].readings, GW_UTIL_PCT))
            finer_pct[found++] = rows[i].readings.value[GW_UTIL_PCT];
    return found;
}

/* A holder has few of the values, which are most of a row. */
static void copy_holder(gw_holder *holder, const gw_row *row)
{
    holder->pid = row->subject;
    memcpy(&holder->readings, &row->readings, offsetof(gw_readings, value));
    for (uint64_t known = row->readings.known; known; known &= known - 1)
        holder->readings.value[__builtin_ctzll(known)] =
            row->readings.value[__builtin_ctzll(known)];
}

/* A GPU that fails takes its job with it, so only the look after the end may show that. */
static bool shows_failure(const gw_readings *readings)
{
    gw_reason reason = readings->reason[GW_UTIL_PCT];
    return !gw_has(readings, GW_UTIL_PCT) && !gw_has(readings, GW_MEMORY_USED_MIB) &&
           (reason == GW_LOST || reason == GW_FAILED);
}

static bool apply(const gw_row *rows, size_t count, gw_sample moment, gw_holder *holders,
                  gw_seam *seam, gw_timeline *timeline)
{
    size_t first_finer = count;
    for (size_t i = 0; i < count; i++) {
        if (rows[i].kind == GW_ROW_JOB) {
            apply_job_row(timeline, seam, &moment, &rows[i].readings);
            moment.host = gw_has(&rows[i].readings, GW_FEEDER_CORES) ? &rows[i].readings : NULL;
        } else if (rows[i].kind == GW_ROW_PROCESS) {
            apply_totals(timeline, seam, &rows[i]);
        } else if (rows[i].kind == GW_ROW_FINER) {
            first_finer = GW_MIN(first_finer, i);
        }
    }
    double finer_pct[MAX_FINER];
    for (size_t i = 0; i < count; i++) {
        if (rows[i].kind != GW_ROW_GPU)
            continue;
        gw_sample sample = moment;
        sample.gpu = (size_t)rows[i].subject;
        sample.readings = &rows[i].readings;
        sample.finer_pct = finer_pct;
        sample.finer_count =
            gather_finer(rows + first_finer, count - first_finer, rows[i].subject, finer_pct);
        sample.holders = holders;
        for (; i + 1 < count && rows[i + 1].kind == GW_ROW_HOLDER; i++)
            copy_holder(&holders[sample.holder_count++], &rows[i + 1]);
        if (!gw_timeline_gpu(timeline, sample.gpu))
            return false;
        gw_resume_gpu(seam, timeline, sample.gpu, sample.at_s);
        if (sample.after_end && shows_failure(sample.readings)) {
            sample.after_end = false;
            sample.at_s = GW_MIN(sample.at_s, timeline->duration_s);
        }
        gw_timeline_add_sample(timeline, &sample);
    }
    return true;
}

bool gw_apply_tick(const gw_row *rows, size_t count, gw_sample moment, gw_holder *holders,
                   gw_timeline *timeline)
{
    return apply(rows, count, moment, holders, &(gw_seam){0}, timeline);
}

bool gw_apply_decoded(gw_stream *stream, gw_sample moment, gw_timeline *timeline)
{
    gw_resume_tick(&stream->seam, timeline, moment.at_s);
    return apply(stream->decoded, stream->decoded_count, moment, stream->holders, &stream->seam,
                 timeline);
}
