/* A training loop, and the parts that its causes are planted in. */
#ifndef WORKLOAD_TRAIN_H
#define WORKLOAD_TRAIN_H

#include "gpu.h"

#include <sys/types.h>

/* Runs the job, after `fix` if there is one and --fixed was given. Prints its steps and time. */
void train(struct options *options, void (*fix)(struct options *options));

/* plan.c: what a job and its twin have in common. A period of 0 is never. */
struct plan {
    int steps, steps_per_save, steps_per_validation, steps_per_burst;
};

struct plan make_plan(const struct options *options);

/* limits.c: each applies to this process and its later children. */
int allowed_cores(void);
void limit_cores(int count);
/* These need a cgroup of their own, and return false where none can be made. */
bool limit_cpu_time(double percent_of_core);
bool limit_disk(dev_t device, int reads_per_s, double write_bytes_per_s);

/* storage.c: files in TMPDIR or /var/tmp. Call it once, before any fork or thread. */
void prepare_storage(const struct options *options);
/* Reads one batch's samples: from the disk for --read-ms, or else from the page cache. */
void read_batch(const struct options *options, uint64_t *random);
/* With --save-async it returns at once, and does nothing while the last is being written. */
void save_checkpoint(const struct options *options);

/* loaders.c: both do nothing without --loaders. */
void start_loaders(const struct options *options);
void take_batch(const struct options *options);

/* ranks.c: forks the ranks. Returns the rank in each, and -1 in the launcher once all have ended.
 */
int start_ranks(int count);
/* Keeps a small kernel polling, as NCCL does, until every rank has come. */
void all_reduce(struct gpu *gpu, const struct options *options);
/* The same for a peer that never comes. */
void hang_until(struct gpu *gpu, double time_s);

#endif
