#include "clocks/keeper.h"

int gw_clock_keeper_main(int argc, char **argv)
{
    (void)argc, (void)argv;
    return 1;
}
