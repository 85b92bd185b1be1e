/* A watch's side of the recorder process, which alone touches the recording's file system. */
#ifndef GW_RECORDER_LINK_H
#define GW_RECORDER_LINK_H

#include "sampler/watch.h"

typedef enum {
    GW_RECORDER_READY, /* it runs, and is about to claim the file */
    GW_RECORDER_CLAIMED,
    GW_RECORDER_REFUSED, /* the file is somebody else's */
    GW_RECORDER_UNCLAIMED,
    GW_RECORDER_FAILED,
    GW_RECORDER_COMPLETE,
    GW_RECORDER_LATE, /* never sent: it has said nothing more */
} gw_recorder_event;

typedef struct {
    gw_recorder_event event;
    gw_error error;
} gw_recorder_news;

/* The recorder's arguments are the path and, to replace a file that exists, this word. */
#define GW_RECORDER_REPLACE "replace"

/* Starts a recorder, and waits briefly for its claim. After GW_RECORDER_CLAIMED or GW_RECORDER_LATE
 * it runs; otherwise it is gone. */
gw_recorder_news gw_recorder_start(gw_helper *recorder, const char *helper_program,
                                   const char *path, bool replace);

/* Queues whole records, without waiting. A failure becomes a remark in the timeline. */
void gw_recorder_pass(gw_watch *watch, const uint8_t *data, size_t size);

/* Waits a few seconds at most for the recording to be complete. */
void gw_recorder_finish(gw_watch *watch);

#endif
