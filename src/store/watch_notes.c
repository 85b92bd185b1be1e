/* Notes on the watch itself: how it began, what befell it, and how it ended. */
#include "store/notes.h"

#include "base/text.h"
#include "store/note_fields.h"

json_t *gw_note_run(const char *host, const char *command, json_t *env, double interval_s)
{
    return json_pack("{ss ss so so sO sf sf}", "type", "run", "version", GPUWHY_VERSION, "host",
                     gw_json_text(host), "command", gw_json_text(command), "env", env, "interval_s",
                     interval_s, "started_unix_s", gw_to_ms(gw_wall_clock_s()));
}

static bool apply_run(const json_t *note, gw_timeline *timeline)
{
    GW_COPY(timeline->host, gw_note_text(note, "host"));
    GW_COPY(timeline->command, gw_note_text(note, "command"));
    json_decref(timeline->env);
    timeline->env = json_incref(json_object_get(note, "env"));
    timeline->interval_s = gw_note_seconds(note, "interval_s");
    double started_s = gw_note_seconds(note, "started_unix_s");
    timeline->epoch_s = started_s > 0 ? started_s + timeline->window.from_s : 0;
    return true;
}

json_t *gw_note_placement(json_t *site, const char *expected)
{
    return json_pack("{ss sO? so}", "type", "placement", "site", site, "expected",
                     gw_json_text(expected));
}

static bool apply_placement(const json_t *note, gw_timeline *timeline)
{
    json_decref(timeline->site);
    timeline->site = json_incref(json_object_get(note, "site"));
    GW_COPY(timeline->expected, gw_note_text(note, "expected"));
    return true;
}

json_t *gw_note_remark(const char *text)
{
    return json_pack("{ss so}", "type", "remark", "text", gw_json_text(text));
}

static bool apply_remark(const json_t *note, gw_timeline *timeline)
{
    gw_timeline_remark(timeline, "%s", gw_note_text(note, "text"));
    return true;
}

json_t *gw_note_attached(void)
{
    return json_pack("{ss}", "type", "attached");
}

static bool apply_attached(const json_t *note, gw_timeline *timeline)
{
    (void)note;
    timeline->attached = timeline->unfinished = true;
    return true;
}

json_t *gw_note_detached(double at_s, bool unfinished)
{
    return json_pack("{ss sf sb}", "type", "detached", "at_s", gw_to_ms(at_s), "unfinished",
                     unfinished);
}

static bool apply_detached(const json_t *note, gw_timeline *timeline)
{
    double at_s = gw_note_seconds(note, "at_s");
    timeline->unfinished = json_is_true(json_object_get(note, "unfinished"));

    if (gw_timeline_admits(timeline, &at_s))
        timeline->duration_s = GW_MAX(timeline->duration_s, at_s);
    return true;
}

json_t *gw_note_sampler_problem(const char *problem, bool crashed)
{
    return json_pack("{ss so sb}", "type", "sampler", "problem", gw_json_text(problem), "crashed",
                     crashed);
}

static bool apply_sampler_problem(const json_t *note, gw_timeline *timeline)
{
    GW_COPY(timeline->sampler_problem, gw_note_text(note, "problem"));
    timeline->sampler_crashed = json_is_true(json_object_get(note, "crashed"));
    return true;
}

json_t *gw_note_resumed(void)
{
    return json_pack("{ss}", "type", "resumed");
}

json_t *gw_note_clock(double at_s, double offset_s)
{
    return json_pack("{ss sf sf}", "type", "clock", "at_s", gw_to_ms(at_s), "offset_s",
                     gw_to_ms(offset_s));
}

static bool apply_clock(const json_t *note, gw_timeline *timeline)
{
    (void)note;
    gw_timeline_remark(timeline, "The node's wall clock stepped during the run. No figure here "
                                 "depends on it.");
    return true;
}

json_t *gw_note_ads_unread(void)
{
    return json_pack("{ss}", "type", "ads-unread");
}

static bool apply_ads_unread(const json_t *note, gw_timeline *timeline)
{
    (void)note;
    gw_timeline_remark(timeline,
                       "HTCondor's ads had not been read by the end, so only the job's "
                       "variables tell its allocation. Their file system may be hanging.");
    return true;
}

json_t *gw_note_end(double at_s, gw_ending ending)
{
    return json_pack("{ss sf si si}", "type", "end", "at_s", gw_to_ms(at_s), "status",
                     ending.status, "signal", ending.signal);
}

static bool apply_end(const json_t *note, gw_timeline *timeline)
{
    timeline->ending =
        (gw_ending){true, gw_note_integer(note, "status"), gw_note_integer(note, "signal")};
    timeline->duration_s = gw_note_seconds(note, "at_s");
    return true;
}

bool gw_note_apply_to_watch(const json_t *note, gw_timeline *timeline)
{
    static const gw_note_type types[] = {
        {"run", apply_run},
        {"sampler", apply_sampler_problem},
        {"end", apply_end},
        {"placement", apply_placement},
        {"remark", apply_remark},
        {"attached", apply_attached},
        {"detached", apply_detached},
        {"clock", apply_clock},
        {"ads-unread", apply_ads_unread},
    };
    for (size_t i = 0; i < GW_COUNT(types); i++)
        if (gw_note_is(note, types[i].type))
            return types[i].apply(note, timeline);
    return true;
}
