#include "exporter/cards.h"

#include <math.h>
#include <string.h>

static const double LONGEST_KEPT_S = 130;
/* Long enough to be noticed. A GPU that stays sick reports again, or cannot be read. */
static const double XID_COUNTS_S = 3600;

/* A GPU that does not answer has no names, and keeps those that it had. */
static bool take_names(gw_card *card, const gw_gpu_names *names)
{
    bool same =
        !names->uuid[0] || !card->names.uuid[0] || strcmp(names->uuid, card->names.uuid) == 0;
    if (!same || card->read_s == 0)
        *card = (gw_card){.read_s = gw_now_s()};
    if (names->uuid[0] || !card->names.uuid[0])
        card->names = *names;
    return same;
}

static void place_instance(gw_cards *cards, size_t position)
{
    gw_card *card = &cards->items[position];
    card->parent = card->unit = position;
    card->size = 1;
    if (!gw_is_instance(&card->names))
        return;
    int siblings = 0;
    for (size_t i = cards->count; i-- > 0;) {
        const gw_gpu_names *other = &cards->items[i].names;
        if (strcmp(other->uuid, card->names.parent_uuid) == 0) {
            card->parent = i;
            cards->items[i].has_instances = true;
        } else if (strcmp(other->parent_uuid, card->names.parent_uuid) == 0 &&
                   other->gpu_instance == card->names.gpu_instance) {
            card->unit = i;
            siblings++;
        }
    }
    /* Without the parent's memory, it is taken for the smallest slice that there is. */
    double own_mib = gw_value_or(&card->now, GW_MEMORY_TOTAL_MIB, 0);
    double whole_mib = gw_value_or(&cards->items[card->parent].now, GW_MEMORY_TOTAL_MIB, 0);
    card->size =
        (own_mib > 0 && whole_mib > 0 ? own_mib / whole_mib : 1.0 / 8) / GW_MAX(siblings, 1);
}

static bool is_in_use(const gw_node_gpu *gpu)
{
    for (size_t i = 0; i < gpu->holder_count; i++)
        if (gw_owner_of(&gpu->holders[i]) != GW_OWNER_DISPLAY)
            return true;
    /* Some drivers and containers list nobody. */
    return !gpu->holder_count && (gw_value_or(&gpu->now, GW_UTIL_PCT, 0) > GW_PAUSE_PCT ||
                                  gw_value_or(&gpu->now, GW_MEMORY_USED_MIB, 0) >= GW_DESKTOP_MIB);
}

/* A new code takes the place of the one that was reported longest ago. */
static void remember_xid(gw_card *card, int code)
{
    struct gw_card_xid *place = card->xids;
    for (struct gw_card_xid *xid = card->xids; xid < card->xids + GW_KEPT_XIDS; xid++)
        if (xid->code == code || (place->code != code && xid->at_s < place->at_s))
            place = xid;
    *place = (struct gw_card_xid){code, gw_now_s()};
}

void gw_cards_lend_xids(const gw_cards *cards, double now_s, gw_timeline *timeline)
{
    for (size_t i = 0; i < GW_MIN(cards->count, timeline->gpu_count); i++) {
        const struct gw_card_xid *xids = cards->items[i].xids;
        gw_effort *effort = &timeline->gpus[i]->effort;
        effort->xid_count = 0;
        for (const struct gw_card_xid *xid = xids; xid < xids + GW_KEPT_XIDS; xid++)
            if (xid->code && now_s < xid->at_s + XID_COUNTS_S)
                effort->xids[effort->xid_count++] = (gw_xid){.code = xid->code, .count = 1};
    }
}

static void take_xid(gw_card *card, const gw_readings *now)
{
    card->hears_xids |=
        gw_has(now, GW_XID) || (gw_card_is_read(card) && !gw_is_instance(&card->names) &&
                                now->reason[GW_XID] == GW_NOT_READ);
    card->last_xid = gw_value_or(now, GW_XID, card->last_xid);
    card->xid_count += gw_has(now, GW_XID);
    if (gw_has(now, GW_XID))
        remember_xid(card, (int)card->last_xid);
}

/* The sampler makes its slow calls only now and then. */
static void keep_rare_readings(gw_card *card, const gw_readings *before, double at_s)
{
    for (gw_metric metric = 0; metric < GW_METRIC_COUNT; metric++) {
        if (gw_has(&card->now, metric))
            card->taken_s[metric] = at_s;
        else if (card->now.reason[metric] == GW_NOT_READ && gw_has(before, metric) &&
                 at_s < card->taken_s[metric] + LONGEST_KEPT_S)
            gw_set(&card->now, metric, before->value[metric]);
    }
}

/* Between the driver's counts it goes by power, so that rates are smooth. It falls only if the
 * driver's count does. */
static void follow_energy(gw_card *card, const gw_readings *fresh, double step_s)
{
    card->guessed_j += gw_value_or(fresh, GW_POWER_W, 0) * step_s;
    if (gw_has(fresh, GW_ENERGY_J)) {
        if (fresh->value[GW_ENERGY_J] < card->driver_j)
            card->energy_j = 0;
        card->driver_j = fresh->value[GW_ENERGY_J];
        card->guessed_j = 0;
    }
    if (!gw_has(&card->now, GW_ENERGY_J))
        return;
    card->energy_j = fmax(card->energy_j, card->driver_j + card->guessed_j);
    gw_set(&card->now, GW_ENERGY_J, card->energy_j);
}

static void take_reading(gw_card *card, const gw_node *node, size_t position)
{
    const gw_node_gpu *gpu = gw_node_gpu_at(node, position);
    const gw_readings *now = &gpu->now;
    if (!gpu->answered || gpu->at_s != node->at_s)
        return;
    bool read = gw_has(now, GW_UTIL_PCT) || gw_has(now, GW_MEMORY_USED_MIB) ||
                gw_has(now, GW_TEMPERATURE_C);
    gw_readings before = card->now;
    card->now = read ? *now : (gw_readings){0};
    take_xid(card, now);
    if (!read)
        return;
    double at_s = node->feed.start_s + gpu->at_s;
    keep_rare_readings(card, &before, at_s);
    follow_energy(card, now, fmax(at_s - card->read_s, 0));
    card->read_s = at_s;
    double used_mib = gw_value_or(now, GW_MEMORY_USED_MIB, NAN);
    double free_mib = gw_value_or(now, GW_MEMORY_TOTAL_MIB, NAN) - used_mib -
                      gw_value_or(now, GW_MEMORY_RESERVED_MIB, 0);
    if (!isnan(free_mib))
        gw_set(&card->now, GW_MEMORY_FREE_MIB, fmax(free_mib, 0));

    /* The timeline also has the driver's finer samples from within the step. */
    const gw_stretch *whole = &node->timeline->gpus[position]->device.whole;
    double length_s = whole->length_s - card->counted.length_s;
    card->busy = gw_value_or(now, GW_UTIL_PCT, NAN) / 100;
    if (length_s > 0 && !isnan(card->busy))
        card->busy = fmin(fmax((whole->busy_s - card->counted.busy_s) / length_s, 0), 1);
    card->counted = *whole;
}

bool gw_cards_take(gw_cards *cards, const gw_node *node, double step_s)
{
    size_t count = node->timeline->gpu_count;
    if (!gw_reserve(&cards->items, &cards->capacity, count, sizeof *cards->items))
        count = cards->count;
    bool same = count >= cards->count;
    cards->count = count;
    for (size_t i = 0; i < count; i++) {
        gw_card *card = &cards->items[i];
        same &= take_names(card, &node->timeline->gpus[i]->names);
        take_reading(card, node, i);
        card->used_s = is_in_use(gw_node_gpu_at(node, i)) ? card->used_s + step_s : 0;
        card->has_instances = false;
    }
    for (size_t i = 0; i < count; i++)
        place_instance(cards, i);
    return same;
}

void gw_cards_expire(gw_cards *cards, double since_s)
{
    for (size_t i = 0; i < cards->count; i++)
        if (cards->items[i].read_s < since_s)
            cards->items[i].now = (gw_readings){0};
}
