/* run --expect: did the job work on the GPUs that the user named? */
#include "diagnose/rule.h"

#include "identity/lookup.h"

#include <string.h>

/* A name is read as the job would read it; failing that, as `gpuwhy which` would where the job
 * was started. */
static int resolve(const gw_diagnosis *diagnosis, const char *name, gw_error *error)
{
    const gw_timeline *timeline = diagnosis->timeline;
    gw_naming naming = {timeline, &diagnosis->view, &diagnosis->allocation, true};
    int position = gw_lookup(&naming, name, error);
    if (position >= 0)
        return position;
    gw_cuda_view outside;
    gw_cuda_view_of(timeline, timeline->env, &outside);
    naming = (gw_naming){timeline, &outside, &diagnosis->allocation, false};
    return gw_lookup(&naming, name, error);
}

static bool is_part_of(const gw_gpu_names *part, const gw_gpu_names *whole)
{
    return part == whole || (gw_is_instance(part) && strcmp(part->parent_uuid, whole->uuid) == 0);
}

/* False if it cannot be told which GPU a name means. */
static bool find_expected(const gw_diagnosis *diagnosis, bool *expected, gw_finding *finding)
{
    const gw_timeline *timeline = diagnosis->timeline;
    char names[sizeof timeline->expected], *rest = names;
    GW_COPY(names, timeline->expected);
    for (const char *name; (name = strsep(&rest, ","));) {
        gw_error error;
        int position = resolve(diagnosis, name, &error);
        if (position == GW_UNSURE_GPU)
            return false;
        if (position == GW_NO_GPU) {
            gw_evidence(finding, "--expect: %s.", error.text);
            continue;
        }
        for (size_t i = 0; i < timeline->gpu_count; i++)
            expected[i] |= is_part_of(&timeline->gpus[i]->names, &timeline->gpus[position]->names);
        gw_evidence(finding, "%s is %s.", name,
                    gw_in_cuda_terms(diagnosis, &diagnosis->view, (size_t)position).text);
    }
    return true;
}

const char *gw_check_expectation(const gw_diagnosis *diagnosis, gw_finding *finding)
{
    const gw_timeline *timeline = diagnosis->timeline;
    bool expected[GW_MAX_GPUS] = {0}, any_works = false, any_held = false, holds_expected = false;
    if (!find_expected(diagnosis, expected, finding))
        return "it cannot be told which GPU --expect names; give its UUID or PCI address";
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        any_works |= diagnosis->uses[i].works;
        any_held |= gw_is_ours(&diagnosis->uses[i]);
        holds_expected |= expected[i] && gw_is_ours(&diagnosis->uses[i]);
    }
    if (!any_held)
        return "the job was seen on no GPU";
    bool wrong = false;
    for (size_t i = 0; i < timeline->gpu_count; i++) {
        const gw_use *use = &diagnosis->uses[i];
        if (expected[i] || !(any_works ? use->works : gw_is_ours(use) && !holds_expected))
            continue;
        wrong = true;
        gw_involve(diagnosis, finding, i, GW_WARNING, 0);
        gw_evidence(finding, "The job %s %s.", any_works ? "worked on" : "held",
                    gw_in_cuda_terms(diagnosis, &diagnosis->view, i).text);
    }
    if (!wrong)
        return NULL;
    gw_summarise(finding, "the job ran on %s, but was expected on %s",
                 gw_subject(diagnosis, finding).text, timeline->expected);
    if (gw_may_have_narrowed(timeline, &diagnosis->view))
        gw_evidence(
            finding,
            "If the program sets CUDA_VISIBLE_DEVICES itself, its own ordinals differ from these.");
    for (size_t i = 0; any_works && i < timeline->gpu_count; i++)
        if (expected[i] && gw_unused_s(diagnosis, i) > 0)
            gw_involve_idle(diagnosis, finding, i);
    return NULL;
}
