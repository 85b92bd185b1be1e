/* A watch's side of the sampler process: starting it, replacing it, and the stream that it sends.
 */
#ifndef GW_SAMPLER_LINK_H
#define GW_SAMPLER_LINK_H

#include "sampler/watch.h"

void gw_sampler_start(gw_watch *watch, const gw_watch_options *options);

/* Reads what has come, without waiting. */
void gw_sampler_pump(gw_watch *watch);

void gw_sampler_reaped(gw_watch *watch, int status);

/* Asks for a last sample, and waits a few seconds at most. */
void gw_sampler_finish(gw_watch *watch);

/* These put the watch's own notes into the stream, and free them. */
void gw_watch_add_notes(gw_watch *watch, gw_bytes *notes);
void gw_watch_add_note(gw_watch *watch, json_t *note);

#endif
