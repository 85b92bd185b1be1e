#include "cli/cli.h"

static int doctor_main(int argc, char **argv)
{
    (void)argc, (void)argv;
    return gw_complain("see `gpuwhy --help`.");
}

const gw_command gw_doctor_command = {"doctor", "", "", "", doctor_main};
