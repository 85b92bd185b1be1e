/* What `run` and `attach` share: their options, the recording, and reports along the way. */
#ifndef GW_WATCHING_H
#define GW_WATCHING_H

#include "cli/cli.h"
#include "sampler/watch.h"

typedef struct {
    gw_output output;
    gw_watch_options watch;
    bool force;
    bool claimed;                   /* the recording is known to be our file */
    bool recorder_late;             /* it was still writing when the watch ended */
    gw_error no_recording;          /* why there is none, although one was asked for */
    double every_s, reported_s;     /* 0: no reports along the way */
    char *names[GW_FORM_COUNT + 1]; /* the paths that were expanded */
} gw_watching;

enum {
    GW_OPTION_INTERVAL = GW_OPTION_FIRST_FREE,
    GW_OPTION_EXPECT,
    GW_OPTION_STACKS,
    GW_OPTION_EVERY,
    GW_OPTION_FIRST_AFTER_WATCHING
};

extern const gw_option gw_watching_options[];

/* Takes one of those, or of gw_output_options. False after a message. */
bool gw_watching_option(gw_watching *watching, int id, const char *value);

/* Expands the names of the files, and claims the recording.
 * Returns an exit status, or GW_GO_ON. With `must_go_on`, only a clash of names is fatal. */
int gw_watching_claim(gw_watching *watching, bool must_go_on);

/* Removes the recording of a job that never ran. */
void gw_watching_discard(const gw_watching *watching);

void gw_watching_free(gw_watching *watching);

void gw_watching_start(gw_watching *watching, gw_watch *watch, gw_timeline *timeline);

/* gw_watch_tend(), and the findings so far if those are due. Returns poll()'s timeout. */
int gw_watching_tend(gw_watching *watching, gw_watch *watch);

#endif
