#ifndef GW_CLOCK_KEEPER_H
#define GW_CLOCK_KEEPER_H

#define GW_CLOCK_KEEPER_NAME "gpuwhy-keeper"
int gw_clock_keeper_main(int argc, char **argv);

#endif
