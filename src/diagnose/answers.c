#include "diagnose/answers.h"

#include "diagnose/rule.h"

#include <stdlib.h>
#include <string.h>

enum {
    OTHERS_IN_EVIDENCE = 2,
};

static const char *const OWN_RULES[] = {
    "driver-missing", "driver-mismatch",    "device-denied",  "gpu-error", "bad-visible-devices",
    "no-gpu-visible", "outside-allocation", "order-mismatch", "wrong-gpu", "out-of-memory",
};

typedef struct {
    gw_finding finding;
    bool explains[GW_MAX_GPUS];
    int positions[GW_MAX_GPUS];
    size_t gpu_count;
} answer;

struct gw_answers {
    char reasons[GW_COUNT(OWN_RULES)][sizeof((gw_unchecked){0}).reason];
    size_t count;
    answer found[];
};

static int row_of(const char *id)
{
    for (size_t i = 0; i < GW_COUNT(OWN_RULES); i++)
        if (strcmp(OWN_RULES[i], id) == 0)
            return (int)i;
    return -1;
}

gw_answers *gw_answers_of(const gw_diagnosis *alone)
{
    size_t count = 0;
    for (size_t i = 0; i < alone->finding_count; i++)
        count += row_of(alone->findings[i].id) >= 0;
    gw_answers *answers = calloc(1, sizeof *answers + count * sizeof(answer));
    for (size_t i = 0; answers && i < alone->finding_count; i++) {
        if (row_of(alone->findings[i].id) < 0)
            continue;
        answer *kept = &answers->found[answers->count++];
        kept->finding = alone->findings[i];
        memcpy(kept->explains, kept->finding.explains, alone->timeline->gpu_count);
    }
    /* A task that was too short to judge leaves no doubt about the others. */
    for (size_t i = 0; answers && !alone->too_short && i < alone->unchecked_count; i++)
        if (row_of(alone->unchecked[i].id) >= 0)
            GW_COPY(answers->reasons[row_of(alone->unchecked[i].id)], alone->unchecked[i].reason);
    return answers;
}

void gw_answers_place(gw_answers *answers, const int *positions, size_t count)
{
    for (size_t i = 0; i < answers->count; i++) {
        memcpy(answers->found[i].positions, positions, count * sizeof *positions);
        answers->found[i].gpu_count = count;
    }
}

static const answer *answer_of(const gw_team_task *task, const char *id)
{
    for (size_t i = 0; i < task->answers->count; i++)
        if (strcmp(task->answers->found[i].finding.id, id) == 0)
            return &task->answers->found[i];
    return NULL;
}

bool gw_task_answers(const gw_team_task *task, const gw_finding *finding)
{
    const answer *own = answer_of(task, finding->id);
    return own && own->finding.severity >= finding->severity;
}

static void add_gpus(const gw_diagnosis *diagnosis, gw_finding *finding, const answer *own)
{
    const gw_timeline *timeline = diagnosis->timeline;
    for (size_t i = 0; i < own->gpu_count; i++) {
        for (size_t at = 0; own->finding.gpus[i] && at < timeline->gpu_count; at++) {
            if ((int)timeline->stated[at].sampled_as != own->positions[i])
                continue;
            finding->gpus[at] = true;
            if (own->explains[i])
                gw_involve_idle(diagnosis, finding, at);
        }
    }
    for (size_t i = 0; i < own->finding.pid_count; i++)
        gw_add_pid(finding, own->finding.pids[i]);
}

static void take_words(gw_finding *finding, const gw_finding *own)
{
    finding->headline = own->headline;
    finding->speedup_max = own->speedup_max < 0 ? GW_NO_SPEEDUP : 0;
    for (size_t i = 0; i < own->evidence_count; i++)
        gw_evidence(finding, "%s", own->evidence[i]);
    for (size_t i = 0; i < own->span_count; i++)
        gw_add_span(finding, own->spans[i].from_s, own->spans[i].to_s);
    /* The task's own estimate does not hold for the job. */
    const char *estimate = strstr(own->fix, " At best ");
    GW_APPENDF(finding->fix, "%.*s",
               (int)(estimate ? (size_t)(estimate - own->fix) : strlen(own->fix)), own->fix);
}

static bool has_evidence(const gw_finding *finding, const char *text)
{
    for (size_t i = 0; i < finding->evidence_count; i++)
        if (strstr(finding->evidence[i], text))
            return true;
    return false;
}

/* The first task with the worst answer speaks for all that have one as bad. */
static void join(const gw_diagnosis *diagnosis, gw_finding *finding, const gw_team_task *first)
{
    const gw_team *team = &diagnosis->timeline->team;
    const gw_finding *lead = &answer_of(first, finding->id)->finding;
    size_t count = 0, quoted = 0;
    take_words(finding, lead);
    for (const gw_team_task *task = first; task < team->tasks + team->count; task++) {
        const answer *own = answer_of(task, finding->id);
        if (!own || own->finding.severity < lead->severity)
            continue;
        add_gpus(diagnosis, finding, own);
        count++;
        if (own->finding.evidence_count && quoted < OTHERS_IN_EVIDENCE &&
            !has_evidence(finding, own->finding.evidence[0])) {
            gw_evidence(finding, "For %s: %s", gw_task_label(task).text, own->finding.evidence[0]);
            quoted++;
        }
    }
    finding->severity = lead->severity;
    finding->of_tasks = true;
    gw_summarise(finding, "for %s, %s", gw_task_label(first).text, lead->summary);
    if (count == 1)
        return;
    GW_APPENDF(finding->summary, "; likewise for %zu more task%s", count - 1,
               gw_plural((double)count - 1));
    if (first->rank != GW_NO_RANK)
        gw_evidence(finding, "This holds for %s.", gw_rank_subject(diagnosis, finding).text);
}

bool gw_decide_from_tasks(const gw_diagnosis *diagnosis, gw_finding *finding, const char **reason)
{
    const gw_team *team = &diagnosis->timeline->team;
    int row = team->count ? row_of(finding->id) : -1;
    if (row < 0)
        return false;
    const gw_team_task *first = NULL;
    gw_severity worst = GW_INFO;
    for (const gw_team_task *task = team->tasks; task < team->tasks + team->count; task++) {
        const answer *own = answer_of(task, finding->id);
        if (own && (!first || own->finding.severity > worst)) {
            first = task;
            worst = own->finding.severity;
        }
        if (!*reason && task->answers->reasons[row][0])
            *reason = task->answers->reasons[row];
    }
    if (first)
        join(diagnosis, finding, first);
    return true;
}
