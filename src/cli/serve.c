/* gpuwhy serve */
#include "cli/cli.h"

static int serve_main(int argc, char **argv)
{
    (void)argc, (void)argv;
    return gw_complain("serve is not built yet.");
}

const gw_command gw_serve_command = {
    .name = "serve",
    .usage = "[OPTION...]",
    .purpose = "Export this node to Prometheus.",
    .examples = "gpuwhy serve\n",
    .main = serve_main,
};
