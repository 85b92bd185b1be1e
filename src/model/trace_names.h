/* What a kernel's name tells. */
#ifndef GW_TRACE_NAMES_H
#define GW_TRACE_NAMES_H

#include "base/text.h"

/* Recordings store totals in this order. */
typedef enum {
    GW_OTHER_KERNEL,
    GW_TENSOR_KERNEL, /* it runs on tensor cores */
    GW_FP32_MATMUL,   /* a library's product or convolution that does not */
    GW_COLLECTIVE,    /* it talks to other GPUs, on few SMs by design */
    GW_KERNEL_CLASS_COUNT
} gw_kernel_class;

/* Both take a name mangled or not. */
gw_kernel_class gw_kernel_class_of(const char *name);

/* Without return type, namespaces and parameters: "vectorized_elementwise_kernel<MulFunctor>". */
gw_phrase gw_readable_kernel(const char *name);

#endif
