/* One short look at the node, and when to end it. */
#include "node/feed.h"
#include "node/node.h"
#include "sampler/helpers.h"

#include <poll.h>

static const int INTERVAL_MS = 200;
static const double LOOK_S = 0.95;
/* A silent GPU has this long to answer, which leaves time to report it within five seconds. */
static const double PATIENCE_S = 2.9;
/* Past the time in which a blocked GPU is reported, so that only a slow start is announced. */
static const double DELAY_S = 4;

/* `first_s` is when the first GPU answered. */
static bool has_seen_enough(const gw_node *node, double first_s)
{
    if (node->at_s >= first_s + PATIENCE_S)
        return true;
    for (size_t i = 0; i < node->timeline->gpu_count; i++) {
        const gw_gpu *gpu = node->timeline->gpus[i];
        if (!gw_is_instance(&gpu->names) &&
            (gpu->last_s < first_s + LOOK_S || gpu->fault.reason == GW_TIMED_OUT))
            return false;
    }
    return true;
}

static bool has_no_gpu(const gw_driver *driver)
{
    return driver->state != GW_DRIVER_SILENT && !driver->gpu_count;
}

static void sample(gw_node *node, bool once, void (*on_delay)(void))
{
    gw_watch *feed = &node->feed;
    const gw_timeline *timeline = node->timeline;
    double first_s = -1;
    double deadline_s = feed->start_s + GW_ONCE_DRIVER_WAIT_S + (once ? PATIENCE_S : 0);
    while (feed->sampler.fd >= 0 && gw_now_s() < deadline_s) {
        poll(&(struct pollfd){feed->sampler.fd, POLLIN, 0}, 1, INTERVAL_MS);
        while (gw_node_next(node)) {
            if (first_s < 0 && timeline->driver.state == GW_DRIVER_OK)
                first_s = node->at_s;
            /* All that can follow the one reading is CUDA's order, and a guess will do for that. */
            if (once)
                deadline_s = gw_now_s() + LOOK_S;
            if (!once && (has_no_gpu(&timeline->driver) ||
                          (timeline->gpu_count && has_seen_enough(node, first_s))))
                return;
        }
        if (on_delay && first_s < 0 && gw_now_s() > feed->start_s + DELAY_S) {
            on_delay();
            on_delay = NULL;
        }
    }
}

bool gw_node_look(gw_node *node, const char *helper_program, bool once, void (*on_delay)(void))
{
    if (!gw_node_start(node, helper_program, once ? GW_ONCE : INTERVAL_MS))
        return false;
    sample(node, once, on_delay);
    gw_feed_stop(&node->feed);
    return true;
}
