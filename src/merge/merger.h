/* What the steps of a merge share. Only a few recordings are open at once. Each is reduced to a
 * part and freed, so that a GPU which many tasks saw is held only once. */
#ifndef GW_MERGER_H
#define GW_MERGER_H

#include "diagnose/answers.h"
#include "merge/merge.h"

#include <pthread.h>

/* One physical GPU, as the task that used it most saw it. */
typedef struct {
    gw_gpu *gpu;
    gw_stated stated;
    size_t owner;        /* that task's part, by `number` */
    const char *path;    /* its recording */
    size_t own_position; /* in that */
    size_t position;     /* in the merged timeline */
    gw_gpu_trace trace;
    bool traced;
} gw_seat;

/* What is kept of one recording. Until the end, it names GPUs by their seats. */
typedef struct {
    gw_team_task task;
    const char *path;
    size_t number; /* in the order of reading */
    json_t *site, *env;
    char *command;
    double started_s; /* on its node's clock; 0 if unknown */
    double late_s;    /* how much later than another task it surely began */
    int first_pid;    /* of the task's own; a sibling's may come before it */
    bool has_end;     /* though a watch that was attached does not know how the task ended */
    gw_process *processes;
    gw_wait *waits;
    int *seats; /* for each GPU of the recording, or GW_NO_GPU */
    size_t gpu_count;
} gw_part_of_job;

/* Files that one remark is about. */
typedef struct {
    size_t count;
    char names[200];
} gw_file_list;

typedef struct {
    gw_timeline *timeline;
    gw_task_reader *read;
    void *context;
    size_t path_count;
    gw_part_of_job *parts;
    size_t part_count;
    gw_seat *seats;
    size_t seat_count, seat_capacity;
    size_t *task_of; /* for each part's `number`, once the parts are in order */
    gw_file_list unread, copies;
    gw_error first_problem;
} gw_merger;

/* Each holds a whole timeline, and a login node's cores are shared. */
enum {
    GW_MOST_READERS = 4
};

typedef struct {
    const gw_merger *merger;
    const char *path;
    gw_timeline *own; /* NULL if memory ran out */
    bool was_read, aside;
    gw_error problem;
    pthread_t thread;
} gw_pending;

/* Begins as zeros, but for the first two. */
typedef struct {
    const gw_merger *merger;
    const char *const *paths;
    size_t readers, begun, taken;
    gw_pending pending[GW_MOST_READERS];
} gw_ahead;

/* ahead.c: the first gives each path's recording in turn, valid until the next call; the caller
 * frees its timeline. The second drops those that were begun and not taken. */
gw_pending *gw_ahead_next(gw_ahead *self);
void gw_ahead_stop(gw_ahead *self);

/* part.c: takes what the job's report needs out of a task's timeline. */
bool gw_add_part(gw_merger *self, const char *path, gw_timeline *own, gw_error *error);
void gw_part_free(gw_part_of_job *part);

/* kin.c: puts the parts in order of rank. False if they are not of one run of one job. */
bool gw_check_kinship(gw_merger *self, gw_error *error);

/* seats.c: the first takes a task's GPUs, the second gives all to the merged timeline. */
bool gw_take_seats(gw_merger *self, gw_part_of_job *part, gw_timeline *own,
                   const gw_diagnosis *alone, gw_error *error);
bool gw_place_seats(gw_merger *self);

/* processes.c: the first takes a task's processes and waits, the second gives all to the merged
 * timeline, and the third says whether a task's recording lists another task's process on a GPU. */
bool gw_take_processes(gw_merger *self, gw_part_of_job *part, gw_timeline *own);
bool gw_place_processes(gw_merger *self);
bool gw_is_sibling(const gw_merger *self, const gw_part_of_job *part, const gw_process *process);

/* again.c: reads a recording once more where it shares a GPU with a sibling, or the samples are
 * wanted. Call between placing the seats and the processes. */
bool gw_read_again(gw_merger *self, const gw_part_of_job *part, gw_error *error);

/* remarks.c */
void gw_pass_over(gw_merger *self, gw_file_list *why, const char *path);
void gw_remark_on_job(gw_merger *self);

#endif
