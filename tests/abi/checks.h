/* Compile-time comparisons with NVIDIA's nvml.h. */
#ifndef ABI_CHECKS_H
#define ABI_CHECKS_H

/* Declares the older versions of each function too. */
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>
#include <stddef.h>

#define SAME_VALUE(ours, theirs)                                                                   \
    _Static_assert((long long)(ours) == (long long)(theirs), #ours " differs from " #theirs)

#define AT_LEAST(ours, theirs) _Static_assert((ours) >= (theirs), #ours " is less than " #theirs)

#define SAME_STRUCT(ours, theirs)                                                                  \
    _Static_assert(sizeof(ours) == sizeof(theirs) && _Alignof(ours) == _Alignof(theirs),           \
                   #ours " differs from " #theirs)

/* Compares a field of the structs that OURS and THEIRS name. */
#define SAME_PLACE(ours, theirs)                                                                   \
    _Static_assert(offsetof(OURS, ours) == offsetof(THEIRS, theirs) &&                             \
                       sizeof((OURS){0}.ours) == sizeof((THEIRS){0}.theirs),                       \
                   #ours " is not where " #theirs " is")

#define SAME_FIELD(ours, theirs)                                                                   \
    SAME_PLACE(ours, theirs);                                                                      \
    _Static_assert(                                                                                \
        __builtin_types_compatible_p(__typeof__((OURS){0}.ours), __typeof__((THEIRS){0}.theirs)),  \
        #ours " has another type than " #theirs)

/* The caller first defines its struct names as NVIDIA's. An enum passes for an unsigned. */
#define SAME_SIGNATURE(name, parameters)                                                           \
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), nvmlReturn_t parameters),        \
                   #name " has another signature");

_Static_assert(sizeof(nvmlReturn_t) == sizeof(int), "a status is not the size of an int");

#endif
