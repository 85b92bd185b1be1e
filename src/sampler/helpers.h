/* The two processes behind a watch. Each is started by name, as argv[0], and talks on
 * GW_HELPER_FD. Both end when that socket does. */
#ifndef GW_HELPERS_H
#define GW_HELPERS_H

/* Arguments: the PID of the job's parent, or 0; the interval in ms, 0 for the default or GW_ONCE;
 * the flags below; and PIDs: the job's roots, and negated, those that are not the job's. It is sent
 * the job's start as a gw_now_s() double, and then writes the record stream. With GW_ONCE it takes
 * one look without waiting for that. */
#define GW_ONCE (-1)
enum {
    GW_ASK_CUDA = 1, /* for its order of the GPUs */
    GW_STACKS = 2,
    GW_WHOLE_JOB = 4,       /* the first root stands for its scheduler's job */
    GW_FOR_EXPORTER = 8,    /* also read GW_ENCODER_PCT and the metrics after it */
    GW_NAMES_ONLY = 1 << 8, /* with GW_ONCE: only what names the GPUs and says who is on them */
};
#define GW_SAMPLER_NAME "gpuwhy-sampler"
int gw_sampler_main(int argc, char **argv);

/* Argument: a claimed path. It reads the record stream, and writes a sentence if it fails. */
#define GW_RECORDER_NAME "gpuwhy-recorder"
int gw_recorder_main(int argc, char **argv);

#define GW_FIRST_INTERVAL_S 0.2
#define GW_LATER_INTERVAL_S 1.0
#define GW_FIRST_PHASE_S 60.0

/* How long the report of a short job waits for a driver that is still starting. */
#define GW_DRIVER_START_WAIT_S 2.0

/* How long one look waits for the driver, which without persistence mode can take half a minute. */
#define GW_ONCE_DRIVER_WAIT_S 45.0
#define GW_ONCE_CUDA_WAIT_S 10.0
#define GW_BLOCKED_AFTER_S                                                                         \
    2.0 /* making a context can hold the driver for a second, but not longer */

#endif
