/* Knows where a timeline and a diagnosis keep users' text. */
#include "redact/redact.h"

#include <stdlib.h>
#include <string.h>

static void add_file(gw_redaction *redaction, const char *path)
{
    gw_redaction_add(redaction, GW_SECRET_PATH, path);
    gw_redaction_add(redaction, GW_SECRET_PATH, path ? basename(path) : NULL);
}

static void add_tasks(gw_redaction *redaction, const gw_team *team)
{
    for (const gw_team_task *task = team->tasks; task < team->tasks + team->count; task++) {
        gw_redaction_add(redaction, GW_SECRET_HOST, task->host);
        add_file(redaction, task->file);
        gw_redaction_add(redaction, GW_SECRET_PATH, task->host_side.read.path);
        gw_redaction_add(redaction, GW_SECRET_PATH, task->host_side.written.path);
    }
    for (size_t i = 0; i < json_array_size(team->unused_files); i++)
        add_file(redaction, json_string_value(json_array_get(team->unused_files, i)));
}

static void redact_task(gw_redaction *redaction, gw_team_task *task)
{
    GW_REDACT(redaction, task->host);
    GW_REDACT(redaction, task->file);
    GW_REDACT(redaction, task->host_side.read.path);
    GW_REDACT(redaction, task->host_side.written.path);
}

static void add_secrets(gw_redaction *redaction, const gw_timeline *timeline)
{
    gw_redaction_add(redaction, GW_SECRET_HOST, timeline->host);
    for (size_t i = 0; i < timeline->gpu_count; i++)
        gw_redaction_add(redaction, GW_SECRET_HOST, timeline->gpus[i]->names.host);
    if (timeline->team.count)
        add_tasks(redaction, &timeline->team);
    gw_redaction_add_job(redaction, gw_env(timeline->site, "job"));
    gw_redaction_add_env(redaction, timeline->env);
    gw_redaction_add(redaction, GW_SECRET_COMMAND, timeline->command);
    for (size_t i = 0; i < timeline->process_count; i++) {
        gw_redaction_add(redaction, GW_SECRET_COMMAND, timeline->processes[i].command);
        gw_redaction_add_job(redaction, timeline->processes[i].job);
    }
    for (size_t i = 0; i < timeline->wait_count; i++)
        gw_redaction_add_paths_in(redaction, timeline->waits[i].text);
    gw_redaction_add(redaction, GW_SECRET_PATH, timeline->host_side.read.path);
    gw_redaction_add(redaction, GW_SECRET_PATH, timeline->host_side.written.path);
    for (size_t i = 0; i < timeline->stacks.count; i++) {
        const char *file = timeline->stacks.places[i].file;
        gw_redaction_add(redaction, GW_SECRET_PATH, file);
        gw_redaction_add(redaction, GW_SECRET_PATH, basename(file));
    }
    for (gw_message_kind kind = 0; kind < GW_MESSAGE_KIND_COUNT; kind++) {
        gw_redaction_add(redaction, GW_SECRET_PATH, timeline->messages.first[kind].file);
        gw_redaction_add(redaction, GW_SECRET_QUOTE, timeline->messages.first[kind].text);
    }
}

static void redact_process(gw_redaction *redaction, gw_process *process)
{
    GW_REDACT(redaction, process->name);
    GW_REDACT(redaction, process->job);
    gw_redact_json(redaction, process->env);
    json_t *command = process->command ? json_string_nocheck(process->command) : NULL;
    gw_redact_json(redaction, command);
    free(process->command);
    process->command = command ? strdup(json_string_value(command)) : NULL;
    json_decref(command);
}

static void redact_users_texts(gw_redaction *redaction, gw_timeline *timeline)
{
    GW_REDACT(redaction, timeline->command);
    GW_REDACT(redaction, timeline->host_side.read.path);
    GW_REDACT(redaction, timeline->host_side.written.path);
    GW_REDACT(redaction, timeline->traces.library);
    gw_redact_json(redaction, timeline->env);
    gw_redact_json(redaction, timeline->site);
    for (size_t i = 0; i < timeline->gpu_count; i++)
        GW_REDACT(redaction, timeline->gpus[i]->names.host);
    for (size_t i = 0; i < timeline->team.count; i++)
        redact_task(redaction, &timeline->team.tasks[i]);
    for (size_t i = 0; i < timeline->process_count; i++)
        redact_process(redaction, &timeline->processes[i]);
    for (size_t i = 0; i < timeline->wait_count; i++)
        GW_REDACT(redaction, timeline->waits[i].text);
    for (size_t i = 0; i < timeline->stacks.count; i++)
        GW_REDACT(redaction, timeline->stacks.places[i].file);
    for (gw_message_kind kind = 0; kind < GW_MESSAGE_KIND_COUNT; kind++) {
        GW_REDACT(redaction, timeline->messages.first[kind].file);
        GW_REDACT(redaction, timeline->messages.first[kind].text);
    }
}

static void redact_sentences(gw_redaction *redaction, gw_diagnosis *diagnosis,
                             gw_timeline *timeline)
{
    GW_REDACT_SENTENCE(redaction, timeline->driver.problem);
    GW_REDACT_SENTENCE(redaction, timeline->sampler_problem);
    GW_REDACT_SENTENCE(redaction, timeline->stacks.problem);
    GW_REDACT_SENTENCE(redaction, timeline->traces.problem);
    for (size_t i = 0; i < timeline->remark_count; i++)
        GW_REDACT_SENTENCE(redaction, timeline->remarks[i]);
    GW_REDACT_SENTENCE(redaction, diagnosis->verdict);
    for (size_t i = 0; i < diagnosis->unchecked_count; i++)
        GW_REDACT_SENTENCE(redaction, diagnosis->unchecked[i].reason);
    for (size_t i = 0; i < diagnosis->finding_count; i++) {
        gw_finding *finding = &diagnosis->findings[i];
        GW_REDACT_SENTENCE(redaction, finding->summary);
        GW_REDACT_SENTENCE(redaction, finding->fix);
        for (size_t line = 0; line < finding->evidence_count; line++)
            GW_REDACT_SENTENCE(redaction, finding->evidence[line]);
    }
}

void gw_redact_diagnosis(gw_redaction *redaction, gw_diagnosis *diagnosis)
{
    gw_timeline *timeline = (gw_timeline *)diagnosis->timeline;
    add_secrets(redaction, timeline);
    redact_users_texts(redaction, timeline);
    /* It points into the site, whose string may just have been replaced. */
    if (diagnosis->allocation.job)
        diagnosis->allocation.job = gw_env(timeline->site, "job");
    redact_sentences(redaction, diagnosis, timeline);
    /* Last, since no finding quotes it. */
    GW_REDACT(redaction, timeline->host);
}
