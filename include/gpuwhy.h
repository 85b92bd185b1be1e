/* libgpuwhy: which GPUs are mine, what are their readings, and why do they wait?
 *
 * The work is done by the gpuwhy command, which the library finds beside itself and executes as a
 * child process. Your process never loads the driver or reads a log, so neither can crash it. The
 * library does not print, exit, fork, start threads, or touch signal handlers or the signal mask.
 *
 * Threads. Any function may be called from any thread, and at the same time as any other, except:
 *   - One watch is used by one thread at a time.
 *   - A report never changes, so threads may share it until it is freed.
 *   - Calls that take a gpuwhy_error read the environment, so they must not race with setenv().
 *   - No call is safe in a signal handler, or to cancel with pthread_cancel().
 *
 * Children. You may ignore SIGCHLD, reap any child, and fork during a watch. A loop that blocks
 * until there is no child left would wait for a watch's child too, so stop the watch first. */
#ifndef GPUWHY_H
#define GPUWHY_H

#include <stddef.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gpuwhy_report gpuwhy_report;
typedef struct gpuwhy_watch gpuwhy_watch;
/* These two, and all strings, belong to their report and last until it is freed. */
typedef struct gpuwhy_gpu gpuwhy_gpu;
typedef struct gpuwhy_finding gpuwhy_finding;

/* Later versions add to every enumeration here, and never renumber one. */
typedef enum {
    GPUWHY_OK,
    GPUWHY_BAD_INPUT, /* an option, a file or a PID */
    GPUWHY_NO_DRIVER, /* it is missing, broken or does not answer */
    GPUWHY_SYSTEM     /* no memory, or the child process could not run */
} gpuwhy_status;

/* A call that fails returns NULL and fills this in, unless you pass NULL for it. */
typedef struct {
    gpuwhy_status status;
    char text[1024];
} gpuwhy_error;

/* Such as "0.1.0". */
const char *gpuwhy_version(void);

/* ---- Getting a report. A `pid` of 0 is the caller, with its environment as it is now. */

/* One look at the GPUs, as `gpuwhy which` takes it, with their readings. A GPU that hangs costs
 * a few seconds, and a driver that does not start a minute. */
gpuwhy_report *gpuwhy_look(pid_t pid, gpuwhy_error *error);

/* Starts to watch a process with its descendants, and returns without waiting for the driver.
 * `options` is NULL, or a list that ends in NULL, of any of these of `gpuwhy attach`:
 * "--interval=MS", "--output=FILE", "--force", "--expect=GPUS", "--stacks" and "--redact".
 * A missing or sick driver is no failure: the report says so. The next three calls take the NULL
 * of a failed start too, as a watch that has ended without a report. */
gpuwhy_watch *gpuwhy_watch_start(pid_t pid, const char *const *options, gpuwhy_error *error);

/* Waits up to `seconds` for the process to end. Returns 1 if there is no more to watch, else 0. */
int gpuwhy_watch_wait(gpuwhy_watch *watch, double seconds);

/* The report so far. The watch goes on. */
gpuwhy_report *gpuwhy_watch_report(gpuwhy_watch *watch, gpuwhy_error *error);

/* Ends the watch and frees it, even on failure. In a forked child, it frees that child's copy and
 * fails, and the parent's watch goes on. A verdict needs ten seconds of watching. */
gpuwhy_report *gpuwhy_watch_stop(gpuwhy_watch *watch, gpuwhy_error *error);

/* Reads recordings, logs or traces of one job, and needs no GPU. Both lists end in NULL, and
 * `options` may be NULL. They are these of `gpuwhy explain`: "--from=TIME", "--to=TIME",
 * "--gpu=LIST", "--fields=LIST", "--interval=MS", "--gpu-count=N" and "--redact". */
gpuwhy_report *gpuwhy_explain(const char *const *paths, const char *const *options,
                              gpuwhy_error *error);

/* Takes NULL too. */
void gpuwhy_report_free(gpuwhy_report *report);

/* ---- A report. Text is UTF-8. Each list gives NULL past its end. */

const char *gpuwhy_report_verdict(const gpuwhy_report *report);
const char *gpuwhy_report_text(const gpuwhy_report *report);
const char *gpuwhy_report_json(const gpuwhy_report *report);
const char *gpuwhy_report_markdown(const gpuwhy_report *report);
const char *gpuwhy_report_html(const gpuwhy_report *report);

/* The GPUs that the process's CUDA sees, by ordinal. A MIG instance is a GPU of its own. */
const gpuwhy_gpu *gpuwhy_report_my_gpu(const gpuwhy_report *report, size_t position);
/* Every GPU, in nvidia-smi's order. */
const gpuwhy_gpu *gpuwhy_report_gpu(const gpuwhy_report *report, size_t position);
/* The one to read first comes first. */
const gpuwhy_finding *gpuwhy_report_finding(const gpuwhy_report *report, size_t position);

/* 1 if the ordinals are a guess: the node has mixed GPUs, and libcuda did not answer. */
int gpuwhy_report_order_guessed(const gpuwhy_report *report);

/* ---- A GPU */

typedef enum {
    GPUWHY_PRODUCT,
    GPUWHY_UUID,
    GPUWHY_PCI_BUS_ID,
    GPUWHY_PARENT_UUID,    /* of a MIG instance */
    GPUWHY_SCHEDULER_NAME, /* such as HTCondor's CUDA1 */
    GPUWHY_HOST
} gpuwhy_name;

/* NULL if it is unknown, or the GPU has none. */
const char *gpuwhy_gpu_name(const gpuwhy_gpu *gpu, gpuwhy_name name);

typedef enum {
    GPUWHY_CUDA,       /* cuda:N */
    GPUWHY_TENSORFLOW, /* /gpu:N */
    GPUWHY_SMI_INDEX,  /* nvidia-smi's; a MIG instance has its parent's */
    GPUWHY_MINOR,      /* /dev/nvidiaN; likewise */
    GPUWHY_RANK        /* of the task that had it, in a job of several */
} gpuwhy_numbering;

/* -1 if it is unknown, or the GPU has none. */
int gpuwhy_gpu_number(const gpuwhy_gpu *gpu, gpuwhy_numbering numbering);

/* Did the scheduler give it to the job? 1 or 0, and -1 if that is unknown. */
int gpuwhy_gpu_allotted(const gpuwhy_gpu *gpu);

/* All are of the whole GPU or MIG instance, whoever uses it. */
typedef enum {
    GPUWHY_UTIL_PCT,
    GPUWHY_SM_ACTIVE_PCT, /* needs a watch */
    GPUWHY_MEMORY_UTIL_PCT,
    GPUWHY_MEMORY_USED_MIB,
    GPUWHY_MEMORY_TOTAL_MIB,
    GPUWHY_TEMPERATURE_C,
    GPUWHY_POWER_W,
    GPUWHY_POWER_LIMIT_W,
    GPUWHY_SM_CLOCK_MHZ,
    GPUWHY_MEMORY_CLOCK_MHZ
} gpuwhy_metric;

typedef enum {
    GPUWHY_KNOWN,
    GPUWHY_NOT_READ,
    GPUWHY_UNSUPPORTED,
    GPUWHY_NO_PERMISSION,
    GPUWHY_LOST,
    GPUWHY_TIMED_OUT,
    GPUWHY_FAILED
} gpuwhy_reason;

/* These give the mean and the highest of the report's samples; a look has one sample. Without a
 * value they store NaN, and return the reason. */
gpuwhy_reason gpuwhy_gpu_reading(const gpuwhy_gpu *gpu, gpuwhy_metric metric, double *value);
gpuwhy_reason gpuwhy_gpu_peak(const gpuwhy_gpu *gpu, gpuwhy_metric metric, double *value);

/* Such as "not supported". */
const char *gpuwhy_reason_text(gpuwhy_reason reason);

/* ---- A finding */

typedef enum {
    GPUWHY_INFO,
    GPUWHY_WARNING,
    GPUWHY_ERROR
} gpuwhy_severity;

/* Such as "input-cpu"; `gpuwhy explain --finding ID` describes each. */
const char *gpuwhy_finding_id(const gpuwhy_finding *finding);
gpuwhy_severity gpuwhy_finding_severity(const gpuwhy_finding *finding);
const char *gpuwhy_finding_summary(const gpuwhy_finding *finding);
/* NULL if there is nothing to do. */
const char *gpuwhy_finding_fix(const gpuwhy_finding *finding);
/* NaN if the report has no times. */
double gpuwhy_finding_lost_gpu_s(const gpuwhy_finding *finding);
/* Lists, with NULL past the end. */
const char *gpuwhy_finding_evidence(const gpuwhy_finding *finding, size_t position);
const gpuwhy_gpu *gpuwhy_finding_gpu(const gpuwhy_finding *finding, size_t position);

#ifdef __cplusplus
}
#endif

#endif
