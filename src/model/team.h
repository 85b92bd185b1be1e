/* The tasks of a job whose recordings were merged into one timeline. */
#ifndef GW_TEAM_H
#define GW_TEAM_H

#include "base/text.h"
#include "model/gpu.h"
#include "model/host.h"

enum {
    GW_NO_RANK = -1
};

typedef struct {
    bool known; /* false for a log, and for a recording that was cut off */
    int status, signal;
} gw_ending;

/* One process's own name for a GPU that it holds. */
typedef struct {
    int pid;
    size_t gpu; /* as gw_stated.sampled_as counts */
    gw_ordinal ordinal;
} gw_own_ordinal;

/* What one `gpuwhy run` watched. Its times count from its own start. */
typedef struct {
    char host[64], file[256];
    int rank;
    double duration_s;
    gw_ending ending;
    bool cut;             /* its recording stops while the job goes on */
    bool names_processes; /* the driver named one of them */
    unsigned traits;
    gw_host host_side; /* its plot belongs to the timeline */
    /* Its runs of the timeline's processes and waits. PIDs are unique only within those. */
    size_t first_process, process_count, first_wait, wait_count;
    gw_own_ordinal *ordinals;
    size_t ordinal_count;
    struct gw_answers *answers; /* of the rules that concern one task alone; one block */
} gw_team_task;

/* All zeros: the timeline is not a merged one. */
typedef struct {
    gw_team_task *tasks; /* by rank, then by host */
    size_t count;
    size_t expected;     /* by the launcher's count or the files given; at least `count` */
    bool placed, shares; /* as in gw_allocation */
    bool order_guessed;
    json_t *unused_files; /* the paths of those that were unreadable or copies; may be NULL */
} gw_team;

void gw_team_free(gw_team *team);

/* "rank 3 on node2"; without a rank, "job-a.gpuwhy on node2". */
gw_phrase gw_task_label(const gw_team_task *task);

/* The ranks below `expected` that no task has, as far as there is room. Returns how many there
 * are: 0 where the tasks have no ranks. */
size_t gw_missing_ranks(const gw_team *team, int *ranks, size_t room);

/* Rising ranks as "rank 3" or "ranks 0-5, 9 and 12". Only the first `listed` are in `ranks`. */
gw_phrase gw_rank_list(const int *ranks, size_t listed, size_t count);

#endif
