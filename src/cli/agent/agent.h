/* The agent: the command as libgpuwhy's child process. api/wire.h has their protocol. */
#ifndef GW_AGENT_H
#define GW_AGENT_H

#include "api/wire.h"
#include "cli/cli.h"

enum {
    GW_EXIT_NO_MEMORY = GW_EXIT_NO_DRIVER + 1
};

typedef struct {
    int host_pid;
    bool redact;
    gw_timeline *timeline;
    gw_reason reasons[GW_MAX_GPUS][GW_API_METRICS]; /* the last that the driver gave */
} gw_agent;

/* Each task returns an exit status. For any but GW_EXIT_DONE, the library gets as its error what
 * was given to gw_complain(). */
int gw_agent_watch(gw_agent *agent, int argc, char **argv);

/* The one PID after the options, where 0 is the host. False after a message. */
bool gw_agent_subject(const gw_agent *agent, int argc, char **argv, int *pid);

/* Notes from now on why readings are missing. */
void gw_agent_keep_reasons(gw_agent *agent);

bool gw_agent_say(gw_saying saying, const void *body, size_t size);

/* Diagnoses the timeline and sends the report. Returns an exit status. */
int gw_agent_report(const gw_agent *agent);

#endif
