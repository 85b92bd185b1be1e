/* This node now: the latest reading of each GPU, and who is on it. */
#ifndef GW_NODE_H
#define GW_NODE_H

#include "diagnose/diagnose.h"
#include "node/kin.h"
#include "sampler/watch.h"

typedef struct {
    gw_tenant tenant;
    bool listed;   /* on some GPU, in its latest reading */
    double read_s; /* when `tenant` was read */
    bool measured; /* some reading has said whether it works */
    double busy_s; /* when it last worked or may have; negative if never */
    gw_tie tie;    /* as of the last gw_node_diagnose() */
} gw_resident;

typedef struct {
    gw_readings now;
    bool answered;
    double at_s;
    gw_holder *holders; /* the largest first */
    size_t holder_count, holder_capacity;
    double busy_s; /* when it last worked; negative if never */
    /* Memory in use that no living process is listed with; negative if that cannot be known. The
     * first is the lesser of the last two readings, since the list is read after the memory. */
    double unlisted_mib, last_unlisted_mib;
} gw_node_gpu;

typedef struct {
    gw_timeline *timeline; /* the names, the driver's state, and figures since the start */
    gw_watch feed;
    double at_s;
    gw_node_gpu *gpus; /* by position in the timeline */
    size_t gpu_capacity;
    gw_resident *residents;
    size_t resident_count, resident_capacity;
} gw_node;

/* Starts sampling; `interval_ms` may be GW_ONCE. False only without memory. */
bool gw_node_start(gw_node *node, const char *helper_program, int interval_ms);
/* The same with the sampler's `flags`, on a clock that may have begun with an earlier sampler. */
bool gw_node_resume(gw_node *node, const char *helper_program, int interval_ms, int flags,
                    double start_s);
void gw_node_free(gw_node *node);

/* Takes one tick, if one has arrived. See gw_feed_next(). */
bool gw_node_next(gw_node *node);

/* Drops the processes that have left the GPUs from the timeline, for a node that runs for months.
 */
void gw_node_forget_departed(gw_node *node);

/* Takes the rows of a tick that the timeline already has. */
void gw_node_take(gw_node *node, const gw_row *rows, size_t count, double at_s);

/* Starts, looks for about a second or takes one reading, and stops the sampler. `on_delay` is
 * called once if the driver is slow to start. */
bool gw_node_look(gw_node *node, const char *helper_program, bool once, void (*on_delay)(void));

/* Never NULL: a GPU that has not answered has no readings. */
const gw_node_gpu *gw_node_gpu_at(const gw_node *node, size_t position);
gw_resident *gw_node_resident(const gw_node *node, int pid);

/* A holder's share of the GPU's time; negative if unknown. */
double gw_holder_pct(const gw_node_gpu *gpu, const gw_holder *holder);

/* Is it a display or MPS server, which is nobody's job? */
bool gw_is_service(const gw_holder *holder);

/* The node's findings and verdict. The caller frees it with free(). NULL without memory. */
gw_diagnosis *gw_node_diagnose(gw_node *node);

#endif
