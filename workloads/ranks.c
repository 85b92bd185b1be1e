/* Ranks in lock step under a launcher that holds no GPU, as torchrun's are. */
#include "leftovers.h"
#include "train.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#define COLLECTIVE_SM_PERCENT 6.0 /* NCCL runs a block for each of a handful of channels */
#define POLL_S 0.002
#define HUNG_KERNEL_S 0.1

static atomic_long *arrivals; /* shared: how often any rank has reached a collective */

int start_ranks(int count)
{
    arrivals =
        mmap(NULL, sizeof *arrivals, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    must(arrivals == MAP_FAILED ? -1 : 0, "mmap");
    for (int rank = 0; rank < count; rank++)
        if (fork_helper() == 0)
            return rank;
    wait_for_helpers();
    return -1;
}

/* Short kernels stand in for one endless one, which a real GPU could not be rid of. One more than
 * is needed stays queued, so that a late host leaves no gap. */
void all_reduce(struct gpu *gpu, const struct options *options)
{
    static long wanted;
    gpu_wait(gpu);
    wanted += options->ranks;
    atomic_fetch_add(arrivals, 1);
    for (double busy_until_s = 0; *arrivals < wanted;) {
        double time_s = now_s(), from_s = fmax(busy_until_s, time_s);
        if (from_s < time_s + POLL_S * 1.5) {
            busy_until_s = time_s + POLL_S * 2.5;
            gpu_launch(gpu, COLLECTIVE, COLLECTIVE_SM_PERCENT, busy_until_s - from_s);
        }
        if (!options->spins)
            sleep_for(POLL_S);
    }
}

void hang_until(struct gpu *gpu, double time_s)
{
    while (now_s() < time_s) {
        for (int i = 0; i < 10 && now_s() + i * HUNG_KERNEL_S < time_s; i++)
            gpu_launch(gpu, COLLECTIVE, COLLECTIVE_SM_PERCENT, HUNG_KERNEL_S);
        gpu_wait(gpu);
    }
}
