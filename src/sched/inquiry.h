/* A process's site, without waiting on the file system that holds HTCondor's ads. */
#ifndef GW_INQUIRY_H
#define GW_INQUIRY_H

#include "base/spawn.h"
#include "base/text.h"

/* Arguments: a PID, and the paths of its job ad and its machine ad. */
#define GW_AD_READER_NAME "gpuwhy-ads"
int gw_ad_reader_main(int argc, char **argv);

/* How long an answer is awaited where something depends on it. */
#define GW_AD_WAIT_S 0.5

typedef struct {
    json_t *site; /* see site.h and task.h */
    gw_helper reader;
    bool pending; /* the ads have yet to add to the site */
} gw_inquiry;

/* Fills the site at once with all that the variables and the cgroup say. */
void gw_inquiry_start(gw_inquiry *inquiry, const char *helper_program, int pid, const json_t *env);

/* True if what the ads say came by this gw_now_s() deadline, and was added to the site. */
bool gw_inquiry_hear(gw_inquiry *inquiry, double deadline_s);

void gw_inquiry_end(gw_inquiry *inquiry);

/* gw_job_of() for one thread of a helper process: it may leave another thread behind. While that
 * one is blocked, no more ads are read. */
gw_phrase gw_job_of_promptly(int pid);

#endif
