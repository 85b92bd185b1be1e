/* gpuwhy fleet */
#include "cli/cli.h"

static int fleet_main(int argc, char **argv)
{
    (void)argc, (void)argv;
    return gw_complain("fleet is not built yet.");
}

const gw_command gw_fleet_command = {
    .name = "fleet",
    .usage = "[OPTION...]",
    .purpose = "Rank a cluster's jobs by GPU time lost.",
    .examples = "gpuwhy fleet\n",
    .main = fleet_main,
};
