/* The trace library's own cost for each record, from reading it to sending the sums, beside that of
 * printing each record, as a plain tracer does. CUPTI's own cost is not in it. */
#include "collector.h"
#include "post.h"
#include "records.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>

enum {
    BUFFER_RECORDS = 8192,
    BUFFERS = 512,
    BUFFERS_PER_ROUND = 8,
    KERNEL_NS = 2500,
    NAMES = 200,
    NAME_BYTES = 300,
};

static CUpti_ActivityKernel5 kernels[BUFFER_RECORDS];
static char names[NAMES][NAME_BYTES];
static int inbox;
static gw_trace_sums sent;

static double cpu_s(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

static CUptiResult next_record(uint8_t *buffer, size_t size, CUpti_Activity **record)
{
    uint8_t *at = *record ? (uint8_t *)*record + sizeof *kernels : buffer;
    *record = (void *)at;
    return at < buffer + size ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

/* Each further stream lags by a hundred kernels, so its records come far out of order. */
static void fill(int buffer, int streams)
{
    for (int i = 0; i < BUFFER_RECORDS; i++) {
        uint64_t start_ns =
            1000 + 4000 * (uint64_t)(buffer * BUFFER_RECORDS + i + i % streams * 100);
        kernels[i] = (CUpti_ActivityKernel5){.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                             .start = start_ns,
                                             .end = start_ns + KERNEL_NS,
                                             .gridX = 1 + i % 300,
                                             .gridY = 1,
                                             .gridZ = 1,
                                             .name = names[i * 7 % NAMES]};
    }
}

static void take_sums(void)
{
    static gw_wire_message message;
    while (recv(inbox, &message, sizeof message, MSG_DONTWAIT) > 0)
        if (message.kind == GW_WIRE_SUMS)
            gw_trace_sums_add(&sent, &message.work.sums);
}

static double sum_ns(int first, int streams)
{
    static const cupti_library cupti = {.cuptiActivityGetNextRecord = next_record};
    double spent_s = 0;
    for (int buffer = 1; buffer <= BUFFERS; buffer++) {
        fill(first + buffer, streams);
        double start_s = cpu_s();
        records_read(&cupti, (uint8_t *)kernels, sizeof kernels);
        if (buffer % BUFFERS_PER_ROUND == 0)
            collector_send(buffer == BUFFERS, 0, 0);
        spent_s += cpu_s() - start_s;
        take_sums();
    }
    return 1e9 * spent_s / (BUFFERS * BUFFER_RECORDS);
}

static double print_ns(FILE *out)
{
    double start_s = cpu_s();
    for (int buffer = 0; buffer < BUFFERS / 8; buffer++)
        for (const CUpti_ActivityKernel5 *one = kernels; one < kernels + BUFFER_RECORDS; one++)
            fprintf(out, "%llu %llu %u %d %s\n", (unsigned long long)one->start,
                    (unsigned long long)one->end, one->deviceId, one->gridX, one->name);
    return 1e9 * (cpu_s() - start_s) / (BUFFERS / 8.0 * BUFFER_RECORDS);
}

int main(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof address;
    inbox = socket(AF_UNIX, SOCK_DGRAM, 0);
    FILE *nowhere = fopen("/dev/null", "w");
    if (!nowhere || bind(inbox, (struct sockaddr *)&address, sizeof address.sun_family) ||
        getsockname(inbox, (struct sockaddr *)&address, &size) ||
        setenv(GW_TRACE_VARIABLE, address.sun_path + 1, 1) || !post_init() || !collector_init())
        return EXIT_FAILURE;
    for (int i = 0; i < NAMES; i++)
        snprintf(names[i], NAME_BYTES, "%0*d", NAME_BYTES - 1, i);
    collector_name_device(0, (const uint8_t[16]){0}, 132);

    double one_ns = sum_ns(0, 1), four_ns = sum_ns(BUFFERS + 1, 4), peer_ns = print_ns(nowhere);
    printf("per made-up record: %.0f ns on one stream and %.0f ns on four; printing it takes %.0f "
           "ns (%.1fx and %.1fx)\n",
           one_ns, four_ns, peer_ns, peer_ns / one_ns, peer_ns / four_ns);
    fclose(nowhere);
    /* No two kernels overlap, so one that was summed out of order would be missing here. */
    if (sent.layer_ns[GW_KERNELS_RAN] == (uint64_t)2 * BUFFERS * BUFFER_RECORDS * KERNEL_NS)
        return EXIT_SUCCESS;
    fputs("the sums are wrong\n", stderr);
    return EXIT_FAILURE;
}
