/* A data set and a checkpoint, as real files on a disk that a cgroup slows down where it can. */
#include "leftovers.h"
#include "train.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PAGE_BYTES = 4096,
    SAMPLE_BYTES = 64 << 10,
    CHUNK_BYTES = 1 << 20,
    DATA_CHUNKS = 16,
    CACHED_SAMPLES = 8,     /* in a batch */
    CHECKPOINT_CHUNKS = 32, /* a longer one writes over itself, to spare the disk */
};

static int data = -1, checkpoint = -1;
static bool is_limited;
static double save_s, write_bytes_per_s;
static atomic_flag saving = ATOMIC_FLAG_INIT;
static _Alignas(PAGE_BYTES) char chunk[CHUNK_BYTES];

/* Returns it open for writing only. The modes are a real job's, because /proc shows them. */
static int make_file(char path[PATH_MAX])
{
    const char *folder = getenv("TMPDIR");
    /* /tmp is often in memory. */
    snprintf(path, PATH_MAX, "%s/gpuwhy-workload.XXXXXX", folder && *folder ? folder : "/var/tmp");
    close(must(mkstemp(path), path));
    remove_file_later(path);
    return must(open(path, O_WRONLY), path);
}

static bool bypass_cache(int fd)
{
    return fcntl(fd, F_SETFL, O_DIRECT) == 0;
}

static void make_data(bool is_uncached)
{
    char path[PATH_MAX];
    int fd = make_file(path);
    for (int i = 0; i < DATA_CHUNKS; i++)
        must((int)write(fd, chunk, sizeof chunk), "writing the data set");
    if (is_uncached)
        must(fdatasync(fd), "writing the data set");
    close(fd);
    data = must(open(path, O_RDONLY), path);
    if (is_uncached && !bypass_cache(data))
        die(EXIT_FAILURE, "--read-ms needs direct I/O: set TMPDIR to a folder on a disk");
}

void prepare_storage(const struct options *options)
{
    bool reads = options->loaders > 0 && options->read_ms > 0, writes = options->save_every_s > 0;
    if (options->loaders == 0 && !writes)
        return;
    memset(chunk, 'x', sizeof chunk);
    save_s = options->save_s;
    write_bytes_per_s = options->disk_mib_per_s * (1 << 20);
    if (options->loaders > 0)
        make_data(reads);
    if (writes) {
        char path[PATH_MAX];
        checkpoint = make_file(path);
        bypass_cache(checkpoint); /* a file system that cannot still counts the bytes */
    }
    struct stat status;
    must(fstat(writes ? checkpoint : data, &status), "fstat");
    is_limited = (reads || writes) && limit_disk(status.st_dev, options->iops, write_bytes_per_s);
}

/* The bytes are never looked at, so threads may share the buffer. */
static void read_somewhere(size_t size_bytes, uint64_t *random)
{
    size_t places = (size_t)DATA_CHUNKS * CHUNK_BYTES / size_bytes;
    size_t offset = (size_t)(random_share(random) * (double)places) * size_bytes;
    must((int)pread(data, chunk, size_bytes, (off_t)offset), "reading the data set");
}

void read_batch(const struct options *options, uint64_t *random)
{
    double disk_s = vary(random, options->read_ms / 1000, options->noise_percent);
    if (options->read_ms > 0 && !is_limited) {
        /* A fast disk takes more reads, and large ones, or the time would go to the CPU. */
        for (double end_s = now_s() + disk_s * options->loaders; now_s() < end_s;)
            read_somewhere(CHUNK_BYTES, random);
        return;
    }
    int count = options->read_ms > 0 ? (int)(disk_s * options->iops + random_share(random))
                                     : CACHED_SAMPLES;
    for (int i = 0; i < count; i++)
        read_somewhere(SAMPLE_BYTES, random);
}

static void *write_checkpoint(void *unused)
{
    double start_s = now_s(), chunk_s = CHUNK_BYTES / write_bytes_per_s;
    for (int i = 0; i * chunk_s < save_s; i++) {
        /* Where no cgroup holds the writer back, it waits as it would for a file server. */
        sleep_until(start_s + i * chunk_s);
        off_t offset = (off_t)(i % CHECKPOINT_CHUNKS) * CHUNK_BYTES;
        must((int)pwrite(checkpoint, chunk, sizeof chunk, offset), "writing a checkpoint");
    }
    atomic_flag_clear(&saving);
    return unused;
}

void save_checkpoint(const struct options *options)
{
    pthread_t thread;
    if (atomic_flag_test_and_set(&saving))
        return;
    if (options->saves_async && pthread_create(&thread, NULL, write_checkpoint, NULL) == 0)
        pthread_detach(thread);
    else
        write_checkpoint(NULL);
}
