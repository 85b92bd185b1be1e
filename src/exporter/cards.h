/* What the exporter remembers of each GPU, through restarts of the sampler. */
#ifndef GW_CARDS_H
#define GW_CARDS_H

#include "node/node.h"

typedef struct {
    gw_gpu_names names;
    gw_readings now; /* nothing, unless it is being read */
    double read_s;   /* on gw_now_s()'s clock */
    double used_s;   /* for how long somebody has been on it without a break */
    double busy;     /* the share of the last step, or NaN */
    gw_stretch counted;
    double driver_j, guessed_j; /* the driver's last count of energy, and what has come since */
    double energy_j;            /* as exported */
    double taken_s[GW_METRIC_COUNT];
    bool hears_xids;
    double last_xid, xid_count;
    struct gw_card_xid {
        int code;    /* 0 for none */
        double at_s; /* of its last report */
    } xids[GW_KEPT_XIDS];

    /* These are its own position, but under MIG. */
    size_t parent;
    size_t unit; /* the first with its GPU instance, which stands for the rest in labels */
    bool has_instances;
    double size; /* its share of the whole GPU */
} gw_card;

/* By position on the node. All zeros at the start. */
typedef struct {
    gw_card *items;
    size_t count, capacity;
} gw_cards;

/* Takes the node's last tick. False if positions now name other GPUs than before. */
bool gw_cards_take(gw_cards *cards, const gw_node *node, double step_s);

/* Forgets the readings that were taken before `since_s`. */
void gw_cards_expire(gw_cards *cards, double since_s);

/* Gives the node's timeline the Xids that count at `now_s`, whichever sampler heard them. */
void gw_cards_lend_xids(const gw_cards *cards, double now_s, gw_timeline *timeline);

static inline bool gw_card_is_read(const gw_card *card)
{
    return card->now.known;
}

#endif
