/* Frameworks, recognised by the files that a process has mapped. The files are stand-ins. */
#include "scene.h"

#include "proc/proc.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static unsigned traits_while_mapping(const char *package, const char *library)
{
    char root[] = "/tmp/gpuwhy-test-XXXXXX";
    assert_non_null(mkdtemp(root));
    gw_phrase folder = gw_phrasef("%s/%s", root, package);
    gw_phrase path = gw_phrasef("%s/%s", folder.text, library);
    assert_int_equal(mkdir(folder.text, 0700), 0);
    int fd = open(path.text, O_RDWR | O_CREAT, 0600);
    void *mapping = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
    assert_true(mapping != MAP_FAILED);

    gw_process process = {.pid = getpid()};
    gw_proc_inspect(&process);
    free(process.command);
    json_decref(process.env);
    munmap(mapping, 1);
    close(fd);
    unlink(path.text);
    rmdir(folder.text);
    rmdir(root);
    return process.traits;
}

static void each_framework_is_known_by_its_library(void **state)
{
    (void)state;
    static const struct {
        const char *package, *library;
        unsigned traits;
    } cases[] = {
        {"tensorflow", "libtensorflow_framework.so.2", GW_TRAIT_TENSORFLOW},
        {"jaxlib", "_jax.so", GW_TRAIT_JAX},
        {"vllm", "_C.abi3.so", GW_TRAIT_VLLM},
        {"lib", "libtorch_cpu.so", GW_TRAIT_TORCH},
        {"lib", "libtorch_cuda.so", GW_TRAIT_TORCH | GW_TRAIT_TORCH_CUDA},
        {"lib", "libcudart.so.12", GW_TRAIT_CUDA_RUNTIME},
        {"lib", "libcuda.so.580.65.06", GW_TRAIT_LIBCUDA},
        {"vllm", "weights.bin", 0},
    };
    for (size_t i = 0; i < GW_COUNT(cases); i++)
        assert_int_equal(traits_while_mapping(cases[i].package, cases[i].library),
                         cases[i].traits | GW_TRAIT_MAPS_READ);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_framework_is_known_by_its_library),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
