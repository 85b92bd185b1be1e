#include "doctor/examiner.h"

#include "smi/serve.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

int gw_examiner_main(int argc, char **argv)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
    /* Not exit(): the driver's destructors can block too. */
    if (argc > 1 && strcmp(argv[1], GW_SMI_ERRAND) == 0)
        _exit(gw_smi_serve(argv + 2));
    return EXIT_FAILURE;
}
