/* --redact and --markdown, on text. */
#include "redact/redact.h"
#include "report/markup.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static void becomes(gw_redaction *redaction, const char *before, const char *after)
{
    char text[512];
    GW_COPY(text, before);
    GW_REDACT(redaction, text);
    assert_string_equal(text, after);
}

static void paths_and_addresses_go_without_being_known(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"It wrote /home/ann/a.pt, on nfs4.", "It wrote <path>, on nfs4."},
        {"(~/data) ./run ../x data/a.bin a/b/c", "(<path>) <path> <path> <path> <path>"},
        {"LD_LIBRARY_PATH=/usr/lib/x:/home/ann", "LD_LIBRARY_PATH=<path>"},
        {"from nas:/export and /dev/shm/ann", "from <path> and <path>"},
        {"a socket to 10.0.0.5:29500 or [fe80::1]:22.",
         "a socket to <address>:29500 or <address>:22."},
    };
    for (size_t i = 0; i < GW_COUNT(cases); i++)
        becomes(&(gw_redaction){0}, cases[i][0], cases[i][1]);
}

static void what_every_node_has_stays(void **state)
{
    (void)state;
    const char *text =
        "/dev/nvidia2 = /gpu:0 = MIG-GPU-5a/1/0, 3.5 MiB/s of I/O, driver 535.104.05 "
        "in /usr/lib/libcuda.so.1 at 0000:5E:00.0; needs root / sudo";
    gw_redaction redaction = {0};
    gw_redaction_add(&redaction, GW_SECRET_USER, "root");
    becomes(&redaction, text, text);
}

static void users_and_hosts_stay_distinct(void **state)
{
    (void)state;
    gw_redaction redaction = {0};
    gw_redaction_add(&redaction, GW_SECRET_USER, "ann");
    gw_redaction_add(&redaction, GW_SECRET_HOST, "n1.example.org");
    gw_redaction_add(&redaction, GW_SECRET_HOST, "n10");
    gw_redaction_add_job(&redaction, "77.head");
    becomes(&redaction, "ann cannot plan on n1.example.org, n1, n10 or n100 (77.head)",
            "user-1 cannot plan on host-1, host-1, host-2 or n100 (77.host-3)");
    gw_redaction_free(&redaction);
}

static void a_name_that_is_a_word_goes_only_where_it_is_a_name(void **state)
{
    (void)state;
    gw_redaction redaction = {0};
    gw_redaction_add(&redaction, GW_SECRET_USER, "data");
    gw_redaction_add(&redaction, GW_SECRET_USER, "nvidia");
    gw_redaction_add(&redaction, GW_SECRET_HOST, "work");
    gw_redaction_add(&redaction, GW_SECRET_HOST, "n1");
    gw_redaction_add(&redaction, GW_SECRET_PATH, "1");
    char text[] = "The work of GPU 1 (n1) waits for data, says nvidia-smi on work.       ";
    GW_REDACT_SENTENCE(&redaction, text);
    assert_non_null(
        strstr(text, "The work of GPU 1 (host-2) waits for data, says nvidia-smi on host-1."));
    becomes(&redaction, "data-loader", "user-1-loader");
    GW_COPY(text, "PID 3 (data-loader) waits for data");
    GW_REDACT_SENTENCE(&redaction, text);
    assert_string_equal(text, "PID 3 (user-1-loader) waits for data");
    becomes(&redaction, "data", "user-1");
    GW_COPY(text, "PID 3 (sh, of data)");
    GW_REDACT_SENTENCE(&redaction, text);
    assert_string_equal(text, "PID 3 (sh, of user-1)");
    gw_redaction_free(&redaction);
}

static void a_command_keeps_its_name_wherever_it_is_cut(void **state)
{
    (void)state;
    const char *command = "'/opt/my env/bin/python' train.py --token s3cr3t";
    gw_redaction redaction = {0};
    gw_redaction_add(&redaction, GW_SECRET_COMMAND, command);
    gw_redaction_add(&redaction, GW_SECRET_COMMAND, "sh -c x");
    gw_redaction_add(&redaction, GW_SECRET_COMMAND, "./solver");
    gw_redaction_add(&redaction, GW_SECRET_COMMAND, "C:\\Users\\Ann Lee\\x.exe");
    becomes(&redaction, "C:\\Users\\Ann Lee\\x.exe", "<path>");
    for (int kept = (int)strlen(command); kept >= 12; kept--)
        becomes(&redaction, gw_phrasef("PID 3 (%.*s).", kept, command).text,
                "PID 3 (python <arguments>).");
    becomes(&redaction, "sh -c x; PID 4 (sh); ./solver", "sh <arguments>; PID 4 (sh); solver");
    gw_redaction_free(&redaction);
}

static void marks_up(const char *text, bool in_table, const char *expected)
{
    char written[256] = "";
    FILE *out = fmemopen(written, sizeof written, "w");
    gw_markdown_words(out, text, in_table);
    fclose(out);
    assert_string_equal(written, expected);
}

static void markdown_gets_no_markup_from_users(void **state)
{
    (void)state;
    marks_up("Run `sudo fuser -v /dev/nvidia*`, then (`id`).", false,
             "Run `sudo fuser -v /dev/nvidia*`, then (`id`).");
    marks_up("PID 3 (@ann) wrote <img> #12.", false, "PID 3 (`@ann`) wrote `<img>` `#12`.");
    marks_up("[a](http://b) *c* x`y", false, "`[a](http://b`) `*c*` `` x`y ``");
    marks_up("a|b\n# c", true, "`a\\|b?#` c");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_and_addresses_go_without_being_known),
        cmocka_unit_test(what_every_node_has_stays),
        cmocka_unit_test(users_and_hosts_stay_distinct),
        cmocka_unit_test(a_name_that_is_a_word_goes_only_where_it_is_a_name),
        cmocka_unit_test(a_command_keeps_its_name_wherever_it_is_cut),
        cmocka_unit_test(markdown_gets_no_markup_from_users),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
