#include "cli/cli.h"

static int node_main(int argc, char **argv)
{
    (void)argc, (void)argv;
    return gw_complain("see `gpuwhy --help`.");
}

const gw_command gw_node_command = {"node", "", "", "", node_main};
