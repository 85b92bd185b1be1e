#include "cli/haste.h"

#include "base/spawn.h"
#include "sampler/helpers.h"

#include <malloc.h>
#include <pthread.h>

/* A look hardly touches a GPU's series, and calloc() need not clear what the heap grew by for it.
 */
static void grow_heap_exactly(void)
{
    mallopt(M_TOP_PAD, 0);
}

void gw_hasten_look(void)
{
    gw_helper_allow_fork((gw_helper_role){GW_SAMPLER_NAME, gw_sampler_main});
    /* Not in the sampler, where it would slow the driver's own allocations. */
    pthread_atfork(NULL, grow_heap_exactly, NULL);
}
