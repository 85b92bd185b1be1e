/* Asks the real libcuda for its fastest-first order. cuInit can be slow, can hang, and spoils CUDA
 * for forked children, so it runs in a helper process. No context is created. */
#ifndef GW_CUDA_ORDER_H
#define GW_CUDA_ORDER_H

#include "base/spawn.h"

#include <jansson.h>

#define GW_CUDA_HELPER_NAME "gpuwhy-cuda"
int gw_cuda_helper_main(int argc, char **argv);

bool gw_cuda_ask(gw_helper *helper);

/* Waits until the deadline at most. Returns the UUIDs without "GPU-", as a new array, or NULL.
 * Once it has answered or failed, the helper's `fd` is -1. */
json_t *gw_cuda_answer(gw_helper *helper, double deadline_s);

#endif
