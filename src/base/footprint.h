/* What a long-lived process of ours keeps resident. */
#ifndef GW_FOOTPRINT_H
#define GW_FOOTPRINT_H

/* Unmaps the code and constants of the program and the C library. Most of those pages served only
 * the start, or came in as neighbours; the rest come back from the page cache as they are needed.
 * It would undo a patch to that code, so it is not for a library's host. */
void gw_shed_code(void);

/* For a loop: does so once the start is over and then every few minutes, and gives back free
 * heap too. */
void gw_shed_code_now_and_then(void);

#endif
