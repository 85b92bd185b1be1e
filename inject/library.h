/* Finding a libcupti, and the functions of it that are used. */
#ifndef INJECT_LIBRARY_H
#define INJECT_LIBRARY_H

#include "base/base.h"

#include <cupti_activity.h>
#include <cupti_version.h>
#include <limits.h>

#define CUPTI_FUNCTIONS(X)                                                                         \
    X(cuptiGetVersion)                                                                             \
    X(cuptiGetResultString)                                                                        \
    X(cuptiGetTimestamp)                                                                           \
    X(cuptiSubscribe)                                                                              \
    X(cuptiUnsubscribe)                                                                            \
    X(cuptiActivitySetAttribute)                                                                   \
    X(cuptiActivityRegisterCallbacks)                                                              \
    X(cuptiActivityEnable)                                                                         \
    X(cuptiActivityDisable)                                                                        \
    X(cuptiActivityFlushAll)                                                                       \
    X(cuptiActivityGetNextRecord)                                                                  \
    X(cuptiActivityGetNumDroppedRecords)

typedef struct {
#define MEMBER(name) __typeof__(name) *(name);
    CUPTI_FUNCTIONS(MEMBER)
#undef MEMBER
    CUptiResult (*enable_all_sync_records)(uint8_t enable); /* NULL in older ones */
    void *handle;
    char path[PATH_MAX];
} cupti_library;

/* Takes the job's own copy if it has loaded one. `driver_major` is the newest CUDA that the driver
 * runs, or 0 if unknown. */
bool cupti_open(cupti_library *cupti, int driver_major, gw_error *error);

#endif
