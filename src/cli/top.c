#include "cli/cli.h"

static int top_main(int argc, char **argv)
{
    (void)argc, (void)argv;
    return gw_complain("see `gpuwhy --help`.");
}

const gw_command gw_top_command = {"top", "", "", "", top_main};
