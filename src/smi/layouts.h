/* nvidia-smi's outputs. Each has a head, a part for each GPU, and a foot. */
#ifndef GW_SMI_LAYOUTS_H
#define GW_SMI_LAYOUTS_H

#include "smi/gpu.h"

/* What the GPUs wrote, in order. */
typedef struct {
    const char *boxes[GW_SMI_BOX_COUNT];
    bool first_round;
    int status;
} gw_smi_parts;

typedef struct {
    /* Runs on the GPU's own thread, and writes to its boxes. NULL if no GPU is needed. */
    void (*write_gpu)(gw_smi_gpu *);
    /* NULL for the main box as it is. */
    void (*assemble)(const gw_smi_node *, const gw_smi_parts *, FILE *);
} gw_smi_layout;

extern const gw_smi_layout gw_smi_table_layout, gw_smi_list_layout, gw_smi_report_layout,
    gw_smi_csv_layout, gw_smi_setting_layout, gw_smi_version_layout;

gw_phrase gw_smi_cuda_version(const gw_smi_node *node);
gw_phrase gw_smi_date(void);

#endif
