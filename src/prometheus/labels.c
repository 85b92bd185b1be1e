#include "prometheus/labels.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

const char *gw_text_at(const json_t *labels, const char *name)
{
    const char *value = json_string_value(json_object_get(labels, name));
    return value ? value : "";
}

static const char *either(const json_t *labels, const char *first, const char *second)
{
    return gw_text_at(labels, *gw_text_at(labels, first) ? first : second);
}

gw_name gw_host_of(const json_t *labels)
{
    gw_name host;
    GW_COPY(host.text, either(labels, "Hostname", "hostname"));
    /* In a pod that is not told its node, dcgm-exporter gives the pod's own name. */
    const char *node = either(labels, "kubernetes_node", "node");
    if (*node && strstr(host.text, "dcgm-exporter"))
        GW_COPY(host.text, node);
    if (host.text[0])
        return host;
    GW_COPY(host.text, either(labels, "exported_instance", "instance"));
    char *port = strrchr(host.text, ':');
    if (port && !port[1 + strspn(port + 1, "0123456789")])
        *port = '\0';
    return host;
}

/* Kubernetes discovery puts the exporter's own pod on every series, and the workload's then becomes
 * exported_pod. A free GPU is left with only the exporter's. */
static bool is_exporters_pod(const json_t *labels)
{
    const char *pod = gw_text_at(labels, "pod"), *service = gw_text_at(labels, "service");
    const char *container = gw_text_at(labels, "container");
    bool may_export = !*container || strstr(container, "dcgm") || strstr(container, "exporter") ||
                      gw_starts_with(container, "gpuwhy") || strcmp(container, "serve") == 0;
    return strstr(pod, "dcgm-exporter") || strcmp(container, "exporter") == 0 ||
           (may_export && (strstr(pod, "dcgm") || gw_starts_with(pod, "gpuwhy-"))) ||
           (*service && gw_starts_with(pod, service));
}

gw_name gw_job_name_of(const json_t *labels)
{
    gw_name job;
    GW_COPY(job.text, gw_text_at(labels, "hpc_job"));
    bool exported = *gw_text_at(labels, "exported_pod");
    const char *pod = either(labels, "exported_pod", "pod");
    const char *space = either(labels, "exported_namespace", "namespace");
    if (!job.text[0] && *pod && (exported || !is_exporters_pod(labels)))
        GW_APPENDF(job.text, "%s%s%s", space, *space ? "/" : "", pod);
    if (!job.text[0])
        GW_COPY(job.text, either(labels, "command", *pod ? "exported_container" : "container"));
    return job;
}

/* dcgm-exporter's `device` is "nvidia" and the index. */
const char *gw_index_of(const json_t *labels)
{
    const char *index = either(labels, "gpu", "device");
    index += gw_starts_with(index, "nvidia") ? strlen("nvidia") : 0;
    return isdigit((unsigned char)*index) ? index : "";
}

gw_name gw_gpu_of(const json_t *labels, bool by_host)
{
    gw_name gpu;
    GW_COPY(gpu.text, either(labels, "UUID", "uuid"));
    if (!gpu.text[0] || by_host) {
        gw_name host = gw_host_of(labels);
        if (!isdigit((unsigned char)host.text[0]))
            host.text[strcspn(host.text, ".")] = '\0';
        const char *place = either(labels, "gpu", "pci_bus_id");
        place = *gw_index_of(labels) ? gw_index_of(labels) : place;
        GW_APPENDF(gpu.text, " %s %s", host.text, gpu.text[0] ? "" : place);
    }
    GW_APPENDF(gpu.text, "/%s", gw_text_at(labels, "GPU_I_ID"));
    return gpu;
}

gw_name gw_target_of(const json_t *labels)
{
    gw_name target = {""};
    GW_APPENDF(target.text, "%s\n%s\n%s\n%s", gw_text_at(labels, "instance"),
               gw_text_at(labels, "job"), either(labels, "replica", "prometheus_replica"),
               gw_host_of(labels).text);
    return target;
}

/* A profile such as 3g.20gb counts slices. An A30 has four, and other GPUs seven. */
double gw_share_of(const json_t *labels)
{
    const char *profile = gw_text_at(labels, "GPU_I_PROFILE"), *compute = strstr(profile, "c.");
    double slices = (double)strtol(compute ? compute + 2 : profile, NULL, 10);
    double whole = strstr(gw_text_at(labels, "modelName"), "A30") ? 4 : 7;
    return slices > 0 && slices < whole ? slices / whole : 1;
}
