/* The stream's facts that are not readings, as JSON objects. Each maker returns a new reference. */
#ifndef GW_NOTES_H
#define GW_NOTES_H

#include "model/timeline.h"

json_t *gw_note_run(const char *host, const char *command, json_t *env, double interval_s);
json_t *gw_note_placement(json_t *site, const char *expected);
json_t *gw_note_cuda_order(json_t *uuids);
json_t *gw_note_driver(const gw_driver *driver);
json_t *gw_note_gpu(size_t position, const gw_gpu_names *names);
json_t *gw_note_process(const gw_process *process);
json_t *gw_note_wait(const gw_wait *wait);
json_t *gw_note_storage(const gw_storage *file, bool written);
json_t *gw_note_stack(const gw_place *place, double at_s, double util_pct);
json_t *gw_note_stacks_problem(const char *problem);
/* A sentence on the data, for the end of the report. */
json_t *gw_note_remark(const char *text);
json_t *gw_note_attached(void);
json_t *gw_note_sampler_problem(const char *problem, bool crashed);
/* The ticks that follow are a new sampler's: see resume.h. */
json_t *gw_note_resumed(void);
/* The wall clock was set, by this much since the start. */
json_t *gw_note_clock(double at_s, double offset_s);
json_t *gw_note_ads_unread(void);
json_t *gw_note_end(double at_s, gw_ending ending);
/* The end of a watch that was attached, and so cannot know how the job ended. */
json_t *gw_note_detached(double at_s, bool unfinished);

/* The type "trace", which store/trace_notes.c makes and reads. */
bool gw_note_apply_trace(const json_t *note, gw_timeline *timeline);

bool gw_note_is(const json_t *note, const char *type);

typedef enum {
    GW_GPU_FITS, /* or the note is of another type */
    GW_GPU_IS_NAMELESS,
    GW_GPU_IS_ANOTHER
} gw_gpu_match;

/* Holds a "gpu" note against the GPU that the timeline has at its position. */
gw_gpu_match gw_note_match_gpu(const json_t *note, const gw_timeline *timeline);

/* Notes and keys from a later version are passed over. */
bool gw_note_apply(const json_t *note, gw_timeline *timeline);

#endif
