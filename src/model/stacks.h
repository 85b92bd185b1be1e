/* Where a Python program was while its GPU waited, and while it worked. */
#ifndef GW_MODEL_STACKS_H
#define GW_MODEL_STACKS_H

#include "base/base.h"

enum {
    GW_MAX_PLACES = 256
};

/* The innermost line of the program's own code, and what it had called. */
typedef struct {
    char file[200];
    int line;
    char function[80];
    double idle, busy; /* in stacks, each divided by the GPU's utilisation at the time */
} gw_place;

/* All zeros: none were asked for. */
typedef struct {
    gw_place *places;
    size_t count, capacity;
    double idle, busy;
    double blurred_busy; /* of `busy`, from stacks taken while the GPU was partly idle */
    char problem[400];   /* why there are none, and what to do */
} gw_stacks;

/* A full table gives up its least seen place. */
void gw_stacks_add(gw_stacks *stacks, const gw_place *place);

/* Fills `top` with the places that have most of the idle time, or of the busy. Returns how many. */
size_t gw_stacks_top(const gw_stacks *stacks, bool idle, const gw_place **top, size_t room);

void gw_stacks_free(gw_stacks *stacks);

#endif
