#ifndef GW_EXAMINER_H
#define GW_EXAMINER_H

#define GW_EXAMINER_NAME "gpuwhy-examiner"
int gw_examiner_main(int argc, char **argv);

#endif
