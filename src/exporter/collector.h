/* Keeps a sampler running, follows the node's jobs, and posts what they come to. */
#ifndef GW_COLLECTOR_H
#define GW_COLLECTOR_H

/* A thread, whose argument is the gw_board. It ends when that says so. */
void *gw_collect(void *board);

#endif
