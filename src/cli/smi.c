#include "cli/cli.h"

static int smi_main(int argc, char **argv)
{
    (void)argc, (void)argv;
    return gw_complain("see `gpuwhy --help`.");
}

const gw_command gw_smi_command = {"smi", "", "", "", smi_main};
