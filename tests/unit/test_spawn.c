#include "base/spawn.h"

#include "base/footprint.h"
#include "base/message.h"
#include "proc/proc.h"

#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

typedef struct {
    char name[16];
    int argc, other_fds, quiet_fds, blocks_signals, leads_session;
} surroundings;

static int describe(int argc, char **argv)
{
    (void)argv;
    surroundings seen = {.argc = argc, .leads_session = getsid(0) == getpid()};
    prctl(PR_GET_NAME, seen.name, 0, 0, 0);
    struct stat null, status;
    stat("/dev/null", &null);
    for (int fd = 0; fd < 256; fd++) {
        if (fd == GW_HELPER_FD || fstat(fd, &status) != 0)
            continue;
        seen.other_fds++;
        seen.quiet_fds += status.st_rdev == null.st_rdev;
    }
    sigset_t mask;
    sigprocmask(SIG_SETMASK, NULL, &mask);
    seen.blocks_signals = sigismember(&mask, SIGTERM);
    return !gw_message_send(GW_HELPER_FD, &seen, sizeof seen);
}

static void a_forked_helper_is_as_apart_as_an_executed_one(void **state)
{
    (void)state;
    int inherited = open("/dev/zero", O_RDONLY), high = fcntl(inherited, F_DUPFD, 100);
    gw_helper helper;
    gw_error error;
    gw_helper_allow_fork((gw_helper_role){"describer", describe});
    assert_true(
        gw_helper_start(&helper, "/none", (char *[]){"describer", "x", NULL}, true, &error));
    surroundings seen;
    assert_int_equal(gw_message_await(helper.fd, &seen, sizeof seen, gw_now_s() + 60),
                     GW_MESSAGE_CAME);
    gw_helper_abandon(&helper);
    close(inherited);
    close(high);
    assert_string_equal(seen.name, "describer");
    assert_int_equal(seen.argc, 2);
    assert_int_equal(seen.other_fds, 3);
    assert_int_equal(seen.quiet_fds, 3);
    assert_true(seen.blocks_signals && seen.leads_session);
}

static void only_the_next_helper_of_that_name_is_forked(void **state)
{
    (void)state;
    gw_helper helper;
    gw_error error;
    char *named[] = {"describer", NULL}, *other[] = {"other", NULL};
    gw_helper_allow_fork((gw_helper_role){"describer", describe});
    assert_false(gw_helper_start(&helper, "/none", other, false, &error));
    assert_true(gw_helper_start(&helper, "/none", named, false, &error));
    gw_helper_abandon(&helper);
    assert_false(gw_helper_start(&helper, "/none", named, false, &error));
}

/* Not from statm, whose counts lag. */
static long file_kib(void)
{
    char text[2048];
    gw_proc_read(getpid(), "smaps_rollup", text, sizeof text);
    const char *all = strstr(text, "Rss:"), *anonymous = strstr(text, "Anonymous:");
    return all && anonymous ? strtol(all + strlen("Rss:"), NULL, 10) -
                                  strtol(anonymous + strlen("Anonymous:"), NULL, 10)
                            : -1;
}

static void shedding_code_frees_pages_and_keeps_data(void **state)
{
    (void)state;
    static volatile char data[1 << 16] = {1};
    data[sizeof data / 2] = 2;
    file_kib();
    long before = file_kib();
    gw_shed_code();
    assert_true(file_kib() < before);
    assert_int_equal(data[sizeof data / 2], 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_forked_helper_is_as_apart_as_an_executed_one),
        cmocka_unit_test(only_the_next_helper_of_that_name_is_forked),
        cmocka_unit_test(shedding_code_frees_pages_and_keeps_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
