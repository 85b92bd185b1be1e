/* The ways in which a field is read. See fields.c for which field uses which. */
#ifndef GW_SMI_READERS_H
#define GW_SMI_READERS_H

#include "smi/gpu.h"

/* NVML's functions come in few shapes. `argument` is what is passed, or which result is wanted. */
typedef int (*gw_smi_text_fn)(gw_nvml_device, char *, unsigned);
typedef int (*gw_smi_text_of_fn)(gw_nvml_device, unsigned, char *, unsigned);
typedef int (*gw_smi_number_fn)(gw_nvml_device, unsigned *);
typedef int (*gw_smi_number_of_fn)(gw_nvml_device, unsigned, unsigned *);
typedef int (*gw_smi_pair_fn)(gw_nvml_device, unsigned *, unsigned *);
typedef int (*gw_smi_wide_fn)(gw_nvml_device, unsigned long long *);
gw_smi_reader gw_smi_read_text, gw_smi_read_text_of, gw_smi_read_number, gw_smi_read_number_of,
    gw_smi_read_pair, gw_smi_read_wide;

enum {
    GW_SMI_TOTAL,
    GW_SMI_RESERVED,
    GW_SMI_USED,
    GW_SMI_FREE
};
gw_smi_reader gw_smi_read_memory, gw_smi_read_bar1;

/* `argument` is the offset of a number in gw_nvml_pci, or in gw_nvml_attributes. */
gw_smi_reader gw_smi_read_pci, gw_smi_read_attribute;

/* `argument` is a mask, or 0 for all bits. */
gw_smi_reader gw_smi_read_reasons;

#define GW_SMI_ALL_MEMORY 0xFFU
#define GW_SMI_ECC_COUNTER(type, span, place) ((type) << 16 | (span) << 8 | (place))
gw_smi_reader gw_smi_read_ecc;

/* `argument` is which of the function's results. */
gw_smi_reader gw_smi_read_rates, gw_smi_read_encoder, gw_smi_read_remapped, gw_smi_read_row_clock;

/* `argument` is NVML's field id, or the cause of retirement. */
gw_smi_reader gw_smi_read_field, gw_smi_read_retired;

gw_smi_reader gw_smi_read_time, gw_smi_read_host, gw_smi_read_version, gw_smi_read_count,
    gw_smi_read_index, gw_smi_read_bus_id, gw_smi_read_capability, gw_smi_read_display_mode,
    gw_smi_read_margin, gw_smi_read_nothing, gw_smi_read_cuda_index, gw_smi_read_sm_active,
    gw_smi_read_jobs;

/* Of the row's process. */
gw_smi_reader gw_smi_read_pid, gw_smi_read_process_name, gw_smi_read_process_memory,
    gw_smi_read_process_job;

#endif
