#include "model/trace_names.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

static bool has_any(const char *name, const char *const words[])
{
    for (; *words; words++)
        if (strcasestr(name, *words))
            return true;
    return false;
}

gw_kernel_class gw_kernel_class_of(const char *name)
{
    /* As cuBLAS, cuDNN and CUTLASS spell them. The digits are the shapes of tensor instructions. */
    static const char *const without[] = {"simt", "ffma", NULL};
    static const char *const with[] = {"h884",     "s884",      "h1688",     "s1688", "h16816",
                                       "s16816",   "i8816",     "i16832",    "d884",  "hmma",
                                       "imma",     "wmma",      "gmma",      "tf32",  "tensorop",
                                       "nvjet",    "flash_fwd", "flash_bwd", "fmha",  "tensor16x",
                                       "tensor8x", "warpgroup", NULL};
    static const char *const plain[] = {"sgemm", "scudnn", NULL};
    static const char *const products[] = {"gemm", "fprop", "dgrad", "wgrad", NULL};
    if (strcasestr(name, "nccl"))
        return GW_COLLECTIVE;
    if (has_any(name, without))
        return has_any(name, products) && !strstr(name, "f64") && !strstr(name, "dgemm")
                   ? GW_FP32_MATMUL
                   : GW_OTHER_KERNEL;
    if (has_any(name, with))
        return GW_TENSOR_KERNEL;
    return has_any(name, plain) ? GW_FP32_MATMUL : GW_OTHER_KERNEL;
}

/* NULL where there is no C++ library, or the name was cut. The caller frees the result. */
static char *demangle(const char *name)
{
    char *(*cxa_demangle)(const char *, char *, size_t *, int *);
    void *library = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NODELETE);
    if (!library)
        return NULL;
    int status;
    char *plain = gw_resolve(library, "__cxa_demangle", &cxa_demangle)
                      ? cxa_demangle(name, NULL, NULL, &status)
                      : NULL;
    dlclose(library);
    return plain;
}

/* The last of the counted words that open a mangled name: _ZN2at6native4fillI... gives "fill". */
static gw_phrase mangled_word(const char *name)
{
    gw_phrase word = gw_phrasef("%s", name);
    char *at = (char *)name + 2 + strspn(name + 2, "NL");
    while (isdigit((unsigned char)*at)) {
        size_t size = strtoul(at, &at, 10);
        size = strnlen(at, GW_MIN(size, strlen(at)));
        word = gw_phrasef("%.*s", (int)size, at);
        at += size;
        if (name[2] != 'N')
            break;
    }
    return word;
}

static size_t word_size(const char *text)
{
    size_t size = 0;
    while (isalnum((unsigned char)text[size]) || text[size] == '_')
        size++;
    return size;
}

/* Generic kernels say what they do in a template argument: the last that names an operation. */
static gw_phrase operation_in(const char *arguments)
{
    static const char *const marks[] = {"functor",  "_kernel", "_cuda", "_impl",
                                        "cutlass_", "ops",     NULL};
    static const char *const wrappers[] = {"gpu_kernel", "unaryfunctor", "binaryfunctor",
                                           "_cu_",       "opaquetype",   NULL};
    gw_phrase found = {""};
    int depth = 0;
    for (const char *at = arguments; *at; at++) {
        depth += (*at == '<') - (*at == '>');
        if (depth == 0)
            break;
        size_t size = word_size(at);
        if (!size)
            continue;
        gw_phrase word = gw_phrasef("%.*s", (int)size, at);
        if (has_any(word.text, marks) && !has_any(word.text, wrappers))
            found = word;
        at += size - 1;
    }
    return found;
}

static gw_phrase shorten(const char *name)
{
    static const char ANONYMOUS[] = "(anonymous namespace)::", UNNAMED[] = "<unnamed>::";
    const char *at = gw_starts_with(name, "void ") ? name + strlen("void ") : name;
    for (;;) {
        size_t size = word_size(at);
        if (gw_starts_with(at, ANONYMOUS) || gw_starts_with(at, UNNAMED))
            at = strstr(at, "::") + 2;
        else if (size && gw_starts_with(at + size, "::"))
            at += size + 2;
        else
            break;
    }
    size_t size = word_size(at);
    if (!size || (at[size] && at[size] != '<' && at[size] != '('))
        return gw_phrasef("%s", name);
    gw_phrase operation = operation_in(at + size);
    if (gw_starts_with(operation.text, "cutlass_"))
        return operation;
    return operation.text[0] ? gw_phrasef("%.*s<%s>", (int)size, at, operation.text)
                             : gw_phrasef("%.*s", (int)size, at);
}

gw_phrase gw_readable_kernel(const char *name)
{
    if (!gw_starts_with(name, "_Z"))
        return shorten(name);
    char *plain = demangle(name);
    gw_phrase readable = plain ? shorten(plain) : mangled_word(name);
    free(plain);
    return readable;
}
