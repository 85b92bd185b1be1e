/* What is behind a process's file descriptors. */
#ifndef GW_DESCRIPTOR_H
#define GW_DESCRIPTOR_H

#include "proc/proc.h"

typedef struct {
    gw_wait_kind kind; /* what waiting on it means */
    char target[200];  /* as /proc names it */
    char text[220];    /* "a pipe", "the terminal /dev/pts/3" */
} gw_descriptor;

bool gw_descriptor_target(int pid, int fd, char *target, size_t size);
bool gw_descriptor_read(int pid, int fd, gw_descriptor *descriptor);

/* A process of `job` that has the same pipe open for writing (or for reading), or 0. */
int gw_pipe_peer(int pid, const gw_descriptor *pipe, bool writer, const gw_pids *job);

/* The process whose file lock `pid` is queued behind, or 0. */
int gw_lock_holder(int pid);

#endif
