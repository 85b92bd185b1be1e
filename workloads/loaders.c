/* Loaders that work ahead of the loop, as a DataLoader's do. A byte in one pipe orders a batch,
 * and a byte in the other delivers it. */
#include "leftovers.h"
#include "train.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PREFETCH 2 /* batches for each loader, as in PyTorch */

static int orders[2], batches[2];
/* A copy, because loader threads run on while main returns. */
static struct options settings;

static void *load(void *number)
{
    uint64_t random = ~((uint64_t)settings.seed * MAX_CHILDREN + (uint64_t) * (const int *)number);
    for (char byte; read(orders[0], &byte, 1) == 1;) {
        read_batch(&settings, &random);
        burn_cpu(vary(&random, settings.load_ms / 1000, settings.noise_percent));
        must((int)write(batches[1], &byte, 1), "write");
    }
    return NULL;
}

static void order_batch(void)
{
    must((int)write(orders[1], "", 1), "write");
}

void start_loaders(const struct options *options)
{
    static int numbers[MAX_CHILDREN];
    if (options->loaders == 0)
        return;
    settings = *options;
    must(pipe(orders), "pipe");
    must(pipe(batches), "pipe");
    for (int i = 0; i < options->loaders; i++) {
        numbers[i] = i;
        if (options->loader_threads) {
            pthread_t thread;
            int error = pthread_create(&thread, NULL, load, &numbers[i]);
            if (error)
                die(EXIT_FAILURE, "pthread_create: %s", strerror(error));
            pthread_detach(thread);
        } else if (fork_helper() == 0) {
            load(&numbers[i]);
            _exit(0);
        }
    }
    if (!options->loader_threads)
        close(batches[1]); /* so that the loop notices when they have all died */
    for (int i = 0; i < PREFETCH * options->loaders; i++)
        order_batch();
}

void take_batch(const struct options *options)
{
    char byte;
    if (options->loaders == 0)
        return;
    if (read(batches[0], &byte, 1) != 1)
        die(EXIT_FAILURE, "the loaders have died");
    order_batch();
}
