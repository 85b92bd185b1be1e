#include "doctor/examiner.h"

int gw_examiner_main(int argc, char **argv)
{
    (void)argc, (void)argv;
    return 1;
}
