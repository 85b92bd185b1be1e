/* The helper process that calls the driver for `doctor` and `smi`, and can be abandoned. */
#ifndef GW_EXAMINER_H
#define GW_EXAMINER_H

/* Its first argument is an errand: one of the two below, or smi/serve.h's. For these it sends a
 * gw_library_facts after each step that might be its last, and waits for its socket to close. */
#define GW_EXAMINER_NAME "gpuwhy-examiner"
#define GW_NVML_ERRAND "nvml"
#define GW_CUDA_ERRAND "cuda"
int gw_examiner_main(int argc, char **argv);

#endif
