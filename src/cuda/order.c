#include "cuda/order.h"

#include "base/text.h"
#include "model/timeline.h"

#include <dlfcn.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

typedef struct {
    unsigned char bytes[16];
} cuda_uuid;

typedef struct {
    int (*init)(unsigned);
    int (*count)(int *);
    int (*device)(int *, int);
    int (*uuid)(cuda_uuid *, int);
} cuda_api;

int gw_cuda_helper_main(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
    /* The order of all GPUs answers for any list of them. */
    unsetenv("CUDA_VISIBLE_DEVICES");
    unsetenv("CUDA_DEVICE_ORDER");
    unsetenv("CUDA_INJECTION64_PATH");
    void *library = dlopen("libcuda.so.1", RTLD_LAZY);
    cuda_api cuda;
    int count = 0;
    if (!library || !gw_resolve(library, "cuInit", &cuda.init) ||
        !gw_resolve(library, "cuDeviceGetCount", &cuda.count) ||
        !gw_resolve(library, "cuDeviceGet", &cuda.device) ||
        !(gw_resolve(library, "cuDeviceGetUuid", &cuda.uuid) ||
          gw_resolve(library, "cuDeviceGetUuid_v2", &cuda.uuid)) ||
        cuda.init(0) != 0 || cuda.count(&count) != 0 || count < 0 || count > GW_MAX_GPUS)
        _exit(EXIT_FAILURE);
    cuda_uuid uuids[GW_MAX_GPUS];
    for (int i = 0, device; i < count; i++)
        if (cuda.device(&device, i) != 0 || cuda.uuid(&uuids[i], device) != 0)
            _exit(EXIT_FAILURE);
    send(GW_HELPER_FD, uuids, (size_t)count * sizeof uuids[0], MSG_NOSIGNAL);
    _exit(EXIT_SUCCESS);
}

bool gw_cuda_ask(gw_helper *helper)
{
    gw_error ignored; /* the order is then called a guess */
    return gw_helper_start(helper, "/proc/self/exe", (char *[]){GW_CUDA_HELPER_NAME, NULL}, false,
                           &ignored);
}

json_t *gw_cuda_answer(gw_helper *helper, double deadline_s)
{
    if (helper->fd < 0 ||
        poll(&(struct pollfd){helper->fd, POLLIN, 0}, 1, gw_timeout_ms(deadline_s)) <= 0)
        return NULL;
    cuda_uuid uuids[GW_MAX_GPUS];
    ssize_t size = read(helper->fd, uuids, sizeof uuids);
    gw_helper_abandon(helper);
    json_t *order = size > 0 ? json_array() : NULL;
    for (size_t i = 0; order && i < (size_t)size / sizeof uuids[0]; i++) {
        gw_phrase text = {0};
        for (int at = 0; at < 16; at++)
            GW_APPENDF(text.text, "%s%02x", at >= 4 && at <= 10 && at % 2 == 0 ? "-" : "",
                       uuids[i].bytes[at]);
        json_array_append_new(order, json_string(text.text));
    }
    return order;
}
