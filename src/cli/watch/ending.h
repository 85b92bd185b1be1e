/* Ends `run` as its job ended, whatever becomes of gpuwhy's own work. */
#ifndef GW_ENDING_H
#define GW_ENDING_H

#include "model/timeline.h"

#include <sys/types.h>

/* Call once the job runs, with every signal blocked. After a crash in guarded work, this process
 * only passes signals on to the job and waits for it. */
void gw_ending_guard(pid_t job);

/* Whether the work that follows is guarded. Outside it, a SIGSEGV is a signal like any other. */
void gw_ending_guard_work(bool guarded);

/* The job has ended: from now on a crash ends this process alike. */
void gw_ending_settle(gw_ending ending);

/* And so does a request to terminate, unless it is ignored, as under nohup. */
void gw_ending_allow_interruption(void);

/* And so does the passing of a few seconds, unless a person at a terminal is the reader. */
void gw_ending_limit_printing(void);

_Noreturn void gw_end_alike(gw_ending ending);

gw_ending gw_ending_of(int wait_status);

/* With its default action, although it is blocked. */
void gw_deliver_to_self(int number);

#endif
