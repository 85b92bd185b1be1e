/* Which GPUs are mine, and what do they read?
 *     cc my_gpus.c $(pkg-config --cflags --libs gpuwhy) */
#include <gpuwhy.h>

#include <stdio.h>

static const char *name_of(const gpuwhy_gpu *gpu, gpuwhy_name which)
{
    const char *name = gpuwhy_gpu_name(gpu, which);
    return name ? name : "unknown";
}

static void print_reading(const gpuwhy_gpu *gpu, const char *label, gpuwhy_metric metric)
{
    double value;
    gpuwhy_reason reason = gpuwhy_gpu_reading(gpu, metric, &value);
    if (reason == GPUWHY_KNOWN)
        printf("  %s: %.0f\n", label, value);
    else
        printf("  %s: %s\n", label, gpuwhy_reason_text(reason));
}

int main(void)
{
    gpuwhy_error error;
    gpuwhy_report *report = gpuwhy_look(0, &error);
    if (!report) {
        fprintf(stderr, "%s\n", error.text);
        return 1;
    }
    const gpuwhy_gpu *gpu;
    for (size_t i = 0; (gpu = gpuwhy_report_my_gpu(report, i)); i++) {
        printf("cuda:%d = nvidia-smi %d = %s, %s\n", gpuwhy_gpu_number(gpu, GPUWHY_CUDA),
               gpuwhy_gpu_number(gpu, GPUWHY_SMI_INDEX), name_of(gpu, GPUWHY_UUID),
               name_of(gpu, GPUWHY_PRODUCT));
        print_reading(gpu, "utilisation (%)", GPUWHY_UTIL_PCT);
        print_reading(gpu, "memory used (MiB)", GPUWHY_MEMORY_USED_MIB);
        print_reading(gpu, "power (W)", GPUWHY_POWER_W);
    }
    gpuwhy_report_free(report);
    return 0;
}
