/* What `run` and `attach` share: their options, the recording, and reports along the way. */
#ifndef GW_WATCHING_H
#define GW_WATCHING_H

#include "cli/cli.h"
#include "sampler/watch.h"

typedef struct {
    gw_output output;
    gw_watch_options watch;
    bool force;
    double every_s, reported_s; /* 0: no reports along the way */
} gw_watching;

enum {
    GW_OPTION_INTERVAL = GW_OPTION_FIRST_FREE,
    GW_OPTION_EXPECT,
    GW_OPTION_STACKS,
    GW_OPTION_EVERY,
    GW_OPTION_FIRST_AFTER_WATCHING
};

// clang-format off
#define GW_WATCHING_OPTIONS                                                                        \
    GW_OUTPUT_OPTIONS,                                                                             \
    {"output", required_argument, NULL, 'o'},                                                      \
    {"force", no_argument, NULL, 'f'},                                                             \
    {"interval", required_argument, NULL, GW_OPTION_INTERVAL},                                     \
    {"expect", required_argument, NULL, GW_OPTION_EXPECT},                                         \
    {"stacks", no_argument, NULL, GW_OPTION_STACKS},                                               \
    {"every", required_argument, NULL, GW_OPTION_EVERY},                                           \
    {"help", no_argument, NULL, 'h'}

#define GW_WATCHING_HELP                                                                           \
    "  -o, --output FILE    record to FILE, for `gpuwhy explain`\n"                                \
    "  -f, --force          replace FILE if it exists\n"                                           \
    "  --interval MS        sample every MS milliseconds\n"                                        \
    "                       (default: 200 for the first minute, then 1000)\n"                      \
    "  --expect GPUS        report wrong-gpu if the job works on any other; names as for\n"        \
    "                       `gpuwhy which`, with commas between\n"                                 \
    "  --stacks             show the lines of Python at which the GPU waited; needs py-spy\n"      \
    "  --every DURATION     print the findings so far on stderr, as in 90s, 10m or 1h\n"
// clang-format on

/* Takes one of those from getopt_long. Returns an exit status, or GW_GO_ON. */
int gw_watching_option(gw_watching *watching, const gw_command *command, int option, char **argv);

/* Returns an exit status, or GW_GO_ON. With `must_go_on`, only a clash of names is fatal. */
int gw_watching_claim(gw_watching *watching, bool must_go_on);

/* Prints the findings so far if that is due. Returns poll()'s timeout until it next is. */
int gw_watching_report_so_far(gw_watching *watching, const gw_watch *watch);

#endif
