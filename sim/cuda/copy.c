/* Copies. No byte moves: a copy only takes time. */
#include "cuda/library.h"

/* A GB/s is a byte a nanosecond. An H200 on Gen5 x16 took pageable memory at 7.2 GB/s, and read
 * 15% utilisation meanwhile: the link is busy only between the host's copies to a pinned buffer. */
#define STAGING_GB_PER_S 8.4
#define LINK_EFFICIENCY 0.8
#define ACKNOWLEDGED_SHARE 0.06 /* of a copy's bytes flow the other way */
#define ON_DEVICE_GB_PER_S 700.0
#define LATENCY_NS 1500

static double link_gb_per_s(struct sim_link link)
{
    static const double lane_gb_per_s[] = {0, 0.25, 0.5, 0.985, 1.969, 3.938, 7.563};
    return lane_gb_per_s[link.generation] * link.width * LINK_EFFICIENCY;
}

static int copy_over_link(enum sim_activity_kind kind, uint64_t address, const void *host,
                          size_t size_bytes, bool waits)
{
    struct context *context;
    int status = lock_context(host || size_bytes == 0, &context);
    if (status)
        return status;
    if (size_bytes == 0 || !is_on_device(context, address, size_bytes)) {
        sim_unlock(sim_attach());
        return size_bytes == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    }
    struct sim_activity copy = {
        .kind = kind, .bytes = size_bytes, .pinned = is_pinned(host, size_bytes)};
    double bytes = (double)size_bytes;
    double link_ns = LATENCY_NS + bytes / link_gb_per_s(board_of(context)->link);
    double length_ns = link_ns + (copy.pinned ? 0 : bytes / STAGING_GB_PER_S);
    struct sim_use use = {.of[SIM_BUSY] = link_ns / length_ns};
    bool inward = kind == SIM_COPY_TO_DEVICE;
    use.of[inward ? SIM_BYTES_IN : SIM_BYTES_OUT] = bytes / length_ns;
    use.of[inward ? SIM_BYTES_OUT : SIM_BYTES_IN] = bytes / length_ns * ACKNOWLEDGED_SHARE;
    queue_and_unlock(context, length_ns, &use, &copy);
    /* The caller's own core does the staging, even in a call that is named Async. */
    return waits || !copy.pinned ? drain(!copy.pinned) : CUDA_SUCCESS;
}

int cuMemcpyHtoD_v2(unsigned long long to, const void *from, size_t size_bytes)
{
    return copy_over_link(SIM_COPY_TO_DEVICE, to, from, size_bytes, true);
}

int cuMemcpyDtoH_v2(void *to, unsigned long long from, size_t size_bytes)
{
    return copy_over_link(SIM_COPY_TO_HOST, from, to, size_bytes, true);
}

int cuMemcpyHtoDAsync_v2(unsigned long long to, const void *from, size_t size_bytes, void *stream)
{
    (void)stream;
    return copy_over_link(SIM_COPY_TO_DEVICE, to, from, size_bytes, false);
}

int cuMemcpyDtoHAsync_v2(void *to, unsigned long long from, size_t size_bytes, void *stream)
{
    (void)stream;
    return copy_over_link(SIM_COPY_TO_HOST, from, to, size_bytes, false);
}

/* CUDA does not make the host wait for a copy within the device. */
int cuMemcpyDtoD_v2(unsigned long long to, unsigned long long from, size_t size_bytes)
{
    struct context *context;
    int status = lock_context(true, &context);
    if (status)
        return status;
    if (size_bytes == 0 || !is_on_device(context, to, size_bytes) ||
        !is_on_device(context, from, size_bytes)) {
        sim_unlock(sim_attach());
        return size_bytes == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    }
    struct sim_activity copy = {.kind = SIM_COPY_ON_DEVICE, .bytes = size_bytes};
    queue_and_unlock(context, LATENCY_NS + (double)size_bytes / ON_DEVICE_GB_PER_S,
                     &sim_elementwise, &copy);
    return CUDA_SUCCESS;
}

int cuMemcpyDtoDAsync_v2(unsigned long long to, unsigned long long from, size_t size_bytes,
                         void *stream)
{
    (void)stream;
    return cuMemcpyDtoD_v2(to, from, size_bytes);
}
