#include "cli/command.h"

#include "cli/watch/signals.h"
#include "clocks/keeper.h"
#include "cuda/order.h"
#include "doctor/examiner.h"
#include "sampler/agent.h"
#include "sampler/helpers.h"
#include "sched/inquiry.h"

#include <string.h>

/* The command is also its own helper processes, so that one file is all there is to copy. */
static const gw_helper_role HELPERS[] = {
    {GW_SAMPLER_NAME, gw_sampler_main},           {GW_RECORDER_NAME, gw_recorder_main},
    {GW_WITNESS_NAME, gw_witness_main},           {GW_CUDA_HELPER_NAME, gw_cuda_helper_main},
    {GW_CLOCK_KEEPER_NAME, gw_clock_keeper_main}, {GW_EXAMINER_NAME, gw_examiner_main},
    {GW_AD_READER_NAME, gw_ad_reader_main},       {GW_AGENT_NAME, gw_agent_main},
};

static bool is(const char *word, const char *name)
{
    return strcmp(word, name) == 0;
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc > 0 && i < GW_COUNT(HELPERS); i++)
        if (is(argv[0], HELPERS[i].name))
            return gw_helper_act(&HELPERS[i], argc, argv);
    if (argc < 1)
        return GW_EXIT_USAGE;
    if (is(basename(argv[0]), "nvidia-smi"))
        return gw_smi_command.main(argc, argv);
    /* One write per report keeps those of several tasks from interleaving. */
    static char buffer[1 << 16];
    setvbuf(stderr, buffer, _IOFBF, sizeof buffer);
    if (argc == 1)
        return gw_node_command.main(argc, argv);
    for (const gw_command *const *command = gw_commands; *command; command++) {
        if (is(argv[1], (*command)->name))
            return (*command)->main(argc - 1, argv + 1);
        if (is(argv[1], "help") && argc > 2 && is(argv[2], (*command)->name)) {
            gw_print_help(*command);
            return GW_EXIT_DONE;
        }
    }
    if (is(argv[1], "--version") || is(argv[1], "-V"))
        puts("gpuwhy " GPUWHY_VERSION);
    else if (is(argv[1], "--help") || is(argv[1], "-h") || is(argv[1], "help"))
        gw_print_help(&gw_node_command);
    else if (argv[1][0] == '-')
        return gw_node_command.main(argc, argv);
    else
        return gw_complain("unknown command \"%s\". See `gpuwhy --help`.", argv[1]);
    return GW_EXIT_DONE;
}
