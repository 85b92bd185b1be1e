/* For a look that is over in milliseconds, where an exec or a page fault counts. */
#ifndef GW_HASTE_H
#define GW_HASTE_H

/* Lets the sampler be a mere fork. Call it before any thread starts. */
void gw_hasten_look(void);

#endif
