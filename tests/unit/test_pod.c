/* A pod's names, from folders laid out as the kubelet and /proc have them. */
#include "scene.h"

#include "node/pod.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define UID "0f3c1d52-7a41-4b0e-9c55-0123456789ab"
#define ACCOUNT "process/root/run/secrets/kubernetes.io/serviceaccount/"

static char folder[64];

static void put(const char *path, const char *text, size_t size)
{
    char parents[256];
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        snprintf(parents, sizeof parents, "%.*s", (int)(slash - path), path);
        mkdir(parents, 0700);
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fwrite(text, 1, size, file);
    fclose(file);
}
#define PUT(path, text) put(path, text, sizeof(text) - 1)

static void check(const char *expected)
{
    gw_pod pod;
    gw_pod_read(&pod, "process", UID, "logs");
    assert_string_equal(gw_phrasef("%s/%s/%s", pod.space, pod.name, pod.container).text, expected);
}

static int enter(void **state)
{
    (void)state;
    GW_COPY(folder, "/tmp/gpuwhy-pod-XXXXXX");
    return !mkdtemp(folder) || chdir(folder);
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static int leave(void **state)
{
    (void)state;
    return chdir("/") || nftw(folder, remove_one, 16, FTW_DEPTH | FTW_PHYS);
}

static void each_source_outranks_the_one_before(void **state)
{
    (void)state;
    check("/" UID "/");
    PUT("process/environ", "OLD_HOSTNAME=no\0HOSTNAME=host-0\0POD_NAMESPACE=stated\0");
    PUT("process/mountinfo", "1 2 8:1 /var/lib/containers/storage /data rw - ext4 /dev/sda1 rw\n"
                             "3 2 8:1 /var/lib/kubelet/pods/" UID
                             "/containers/main/9f2e /dev/termination-log rw - ext4\n");
    check("stated/host-0/main");
    PUT(ACCOUNT "..2026_01/namespace", "mounted");
    assert_int_equal(symlink("..2026_01", ACCOUNT "..data"), 0);
    check("mounted/host-0/main");
    PUT("logs/other_web-1_11111111-7a41-4b0e-9c55-0123456789ab/x", "");
    PUT("logs/research_trainer-0_" UID "/x", "");
    check("research/trainer-0/main");
}

static void a_container_cannot_show_our_files_or_block_us(void **state)
{
    (void)state;
    PUT("process/environ", "HOSTNAME=Not a name\0");
    PUT("ours", "secret");
    PUT(ACCOUNT "..data/token", "");
    assert_int_equal(symlink(gw_phrasef("%s/ours", folder).text, ACCOUNT "..data/namespace"), 0);
    check("/" UID "/");
    assert_int_equal(unlink(ACCOUNT "..data/namespace"), 0);
    assert_int_equal(mkfifo(ACCOUNT "..data/namespace", 0600), 0);
    check("/" UID "/");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(each_source_outranks_the_one_before, enter, leave),
        cmocka_unit_test_setup_teardown(a_container_cannot_show_our_files_or_block_us, enter,
                                        leave),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
