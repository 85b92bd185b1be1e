/* A reading, or the reason for its absence, in nvidia-smi's words. */
#include "smi/gpu.h"

#include <string.h>

#define WORDS(...)                                                                                 \
    (const char *const[])                                                                          \
    {                                                                                              \
        __VA_ARGS__, NULL                                                                          \
    }

static const struct {
    const char *unit;        /* after a space, and in the CSV header */
    const char *report_unit; /* only -q has it */
    int hex_digits;
    const char *const *words; /* for the numbers from 0 */
} FORMATS[] = {
    [GW_AS_PERCENT] = {.unit = "%"},
    [GW_AS_MIB] = {.unit = "MiB"},
    [GW_AS_WATTS] = {.unit = "W"},
    [GW_AS_MHZ] = {.unit = "MHz"},
    [GW_AS_CELSIUS] = {.report_unit = " C"},
    [GW_AS_LANES] = {.report_unit = "x"},
    [GW_AS_HEX_2] = {.hex_digits = 2},
    [GW_AS_HEX_4] = {.hex_digits = 4},
    [GW_AS_HEX_8] = {.hex_digits = 8},
    [GW_AS_HEX_16] = {.hex_digits = 16},
    [GW_AS_ENABLED] = {.words = WORDS("Disabled", "Enabled")},
    [GW_AS_YES] = {.words = WORDS("No", "Yes")},
    [GW_AS_ACTIVE] = {.words = WORDS("Not Active", "Active")},
    [GW_AS_ON] = {.words = WORDS("Off", "On")},
    [GW_AS_COMPUTE_MODE] = {.words = WORDS("Default", "Exclusive_Thread", "Prohibited",
                                           "Exclusive_Process")},
    [GW_AS_OPERATION_MODE] = {.words = WORDS("All On", "Compute", "Low Double Precision")},
    [GW_AS_BRAND] = {.words =
                         WORDS("Unknown", "Quadro", "Tesla", "NVS", "GRID", "GeForce", "Titan",
                               "NVIDIA Virtual Applications", "NVIDIA Virtual PC",
                               "NVIDIA Virtual Compute Server", "NVIDIA RTX Virtual Workstation",
                               "NVIDIA Cloud Gaming", "Quadro RTX", "NVIDIA RTX", "NVIDIA")},
    [GW_AS_ARCHITECTURE] = {.words =
                                WORDS("Unknown", "Unknown", "Kepler", "Maxwell", "Pascal", "Volta",
                                      "Turing", "Ampere", "Ada Lovelace", "Hopper", "Blackwell")},
};

const char *gw_smi_unit(const gw_smi_field *field)
{
    return FORMATS[field->format].unit;
}

const char *gw_smi_status_text(int status)
{
    static const char *const texts[] = {
        [GW_NVML_ERROR_INVALID_ARGUMENT] = "Invalid Argument",
        [GW_NVML_ERROR_NOT_SUPPORTED] = "N/A",
        [GW_NVML_ERROR_NO_PERMISSION] = "Insufficient Permissions",
        [GW_NVML_ERROR_NOT_FOUND] = "Not Found",
        [GW_NVML_ERROR_INSUFFICIENT_SIZE] = "Insufficient Size",
        [GW_NVML_ERROR_DRIVER_NOT_LOADED] = "Driver Not Loaded",
        [GW_NVML_ERROR_TIMEOUT] = "Timeout",
        [GW_NVML_ERROR_FUNCTION_NOT_FOUND] = "N/A",
        [GW_NVML_ERROR_GPU_IS_LOST] = "GPU is lost",
        [GW_NVML_ERROR_RESET_REQUIRED] = "GPU requires reset",
        [GW_NVML_ERROR_OPERATING_SYSTEM] = "GPU access blocked by the operating system",
        [GW_NVML_ERROR_LIB_RM_VERSION_MISMATCH] = "Driver/library version mismatch",
        [GW_NVML_ERROR_DEPRECATED] = "Requested functionality has been deprecated",
    };
    bool known = status >= 0 && (size_t)status < GW_COUNT(texts) && texts[status];
    return known ? texts[status] : "Unknown Error";
}

void gw_smi_defuse(char *text, bool keep_lines)
{
    for (const char *at = text; *at;) {
        char *start = text + (at - text);
        uint32_t character = gw_next_character(&at);
        if ((character < ' ' && !(keep_lines && character == '\n')) ||
            (character >= 0x7F && character < 0xA0) || character == 0xFFFD)
            memset(start, '?', (size_t)(at - start));
    }
}

static void write_number(gw_smi_format format, gw_smi_value *value)
{
    const unsigned long long mib = 1 << 20;
    unsigned long long number = value->number;
    const char *const *word = FORMATS[format].words;
    if (word) {
        for (; *word && number; number--)
            word++;
        GW_COPY(value->text, *word ? *word : "Unknown");
    } else if (FORMATS[format].hex_digits) {
        GW_APPENDF(value->text, "0x%0*llX", FORMATS[format].hex_digits, number);
    } else if (format == GW_AS_WATTS) {
        GW_APPENDF(value->text, "%.2f", (double)number / 1000);
    } else if (format == GW_AS_CELSIUS) {
        GW_APPENDF(value->text, "%lld", (long long)number); /* a margin can be negative */
    } else if (format == GW_AS_MIB) {
        /* nvidia-smi rounds up, so that used, free and reserved can add to more than the total. */
        value->number = number / mib + (number % mib != 0);
        GW_APPENDF(value->text, "%llu", value->number);
    } else {
        GW_APPENDF(value->text, "%s%llu", format == GW_AS_PSTATE ? "P" : "", number);
    }
}

void gw_smi_show(gw_smi_gpu *gpu, const gw_smi_field *field, gw_smi_place place,
                 gw_smi_value *value)
{
    *value = (gw_smi_value){0};
    int status = value->status = field->read(gpu, field, value);
    if (status == GW_NVML_ERROR_GPU_IS_LOST)
        gpu->status = status;
    if (status) {
        /* nvidia-smi leaves the brackets off this one field. */
        bool bare = place == GW_SMI_IN_REPORT || (gw_nvml_reason(status) == GW_UNSUPPORTED &&
                                                  strcmp(field->name, "temperature.memory") == 0);
        *value = (gw_smi_value){.status = status};
        GW_APPENDF(value->text, "%s%s%s", bare ? "" : "[", gw_smi_status_text(status),
                   bare ? "" : "]");
        return;
    }
    if (field->format == GW_AS_TEXT) {
        gw_smi_defuse(value->text, false);
        return;
    }
    write_number(field->format, value);
    if (FORMATS[field->format].unit && place != GW_SMI_IN_BARE_CSV)
        GW_APPENDF(value->text, " %s", FORMATS[field->format].unit);
    if (FORMATS[field->format].report_unit && place == GW_SMI_IN_REPORT)
        GW_APPENDF(value->text, "%s", FORMATS[field->format].report_unit);
}

gw_smi_value gw_smi_get(gw_smi_gpu *gpu, const char *name)
{
    const gw_smi_field *field = gpu->process ? gw_smi_app_fields : gw_smi_gpu_fields;
    while (field->name && strcmp(field->name, name) != 0)
        field++;
    gw_smi_value value = {.status = GW_NVML_ERROR_UNKNOWN, .text = "Unknown Error"};
    if (field->name)
        gw_smi_show(gpu, field, GW_SMI_IN_REPORT, &value);
    return value;
}
