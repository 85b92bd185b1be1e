/* The helper process behind `smi`, which makes every driver call and writes the answer. */
#ifndef GW_SMI_SERVE_H
#define GW_SMI_SERVE_H

#include <stdbool.h>
#include <stddef.h>

/* One round's answer: this, and then `size` bytes. The first comes unasked, and each byte that the
 * helper is sent asks for another. */
typedef struct {
    int status; /* to exit with */
    bool last;  /* a loop cannot go on */
    size_t size;
} gw_smi_answer;

/* The first argument of the examiner that makes it this helper. nvidia-smi's follow. */
#define GW_SMI_ERRAND "smi"
int gw_smi_serve(char *const *arguments);

#endif
