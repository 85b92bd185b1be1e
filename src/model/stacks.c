#include "model/stacks.h"

#include <stdlib.h>
#include <string.h>

static const double CLEARLY_BUSY = 0.7;

void gw_stacks_add(gw_stacks *stacks, const gw_place *place)
{
    stacks->idle += place->idle;
    stacks->busy += place->busy;
    stacks->blurred_busy += place->busy < CLEARLY_BUSY ? place->busy : 0;
    gw_place *least = NULL;
    for (size_t i = 0; i < stacks->count; i++) {
        gw_place *known = &stacks->places[i];
        if (known->line == place->line && strcmp(known->file, place->file) == 0 &&
            strcmp(known->function, place->function) == 0) {
            known->idle += place->idle;
            known->busy += place->busy;
            return;
        }
        if (!least || known->idle + known->busy < least->idle + least->busy)
            least = known;
    }
    if (least && stacks->count == GW_MAX_PLACES)
        *least = *place;
    else if (gw_reserve(&stacks->places, &stacks->capacity, stacks->count + 1, sizeof *place))
        stacks->places[stacks->count++] = *place;
}

static double weight(const gw_place *place, bool idle)
{
    return idle ? place->idle : place->busy;
}

size_t gw_stacks_top(const gw_stacks *stacks, bool idle, const gw_place **top, size_t room)
{
    size_t count = 0;
    for (size_t i = 0; i < stacks->count; i++) {
        const gw_place *place = &stacks->places[i];
        size_t at = count;
        for (; at > 0 && weight(place, idle) > weight(top[at - 1], idle); at--)
            if (at < room)
                top[at] = top[at - 1];
        if (at < room)
            top[at] = place;
        count = GW_MIN(count + 1, room);
    }
    return count;
}

void gw_stacks_free(gw_stacks *stacks)
{
    free(stacks->places);
    *stacks = (gw_stacks){0};
}
