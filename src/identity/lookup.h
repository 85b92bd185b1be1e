/* From any name of a GPU to the GPU. Pure. */
#ifndef GW_LOOKUP_H
#define GW_LOOKUP_H

#include "identity/allocation.h"

typedef struct {
    const gw_timeline *timeline;
    const gw_cuda_view *view;
    const gw_allocation *allocation;
    bool numbers_are_ordinals; /* otherwise a bare number must mean one GPU in every numbering */
} gw_naming;

/* Is it spelled like the name of some GPU? Needs no node. */
bool gw_check_name(const char *name, gw_error *error);

enum {
    GW_UNSURE_GPU = -2
};

/* The GPU's position. Negative, with an error: GW_NO_GPU if no GPU here has the name, and
 * GW_UNSURE_GPU if several have or it cannot be told. */
int gw_lookup(const gw_naming *naming, const char *name, gw_error *error);

/* The N of TensorFlow's /gpu:N. */
gw_ordinal gw_tensorflow_number(const gw_timeline *timeline, const gw_cuda_view *view,
                                size_t position);

#endif
