#include "model/gpu.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

bool gw_has_uuid(const gw_gpu_names *names, const char *text)
{
    const char *slash = strchr(text, '/');
    if (!gw_starts_with(text, "MIG-GPU-") || !slash)
        return gw_starts_with(names->uuid, text);
    const char *parent = text + strlen("MIG-");
    gw_phrase ids = gw_phrasef("/%d/%d", names->gpu_instance, names->compute_instance);
    return strncmp(names->parent_uuid, parent, (size_t)(slash - parent)) == 0 &&
           strcmp(slash, ids.text) == 0;
}

bool gw_models_differ(const gw_gpu_names *a, const gw_gpu_names *b)
{
    return !a->unreachable && !b->unreachable &&
           (strcmp(a->name, b->name) != 0 || a->cores != b->cores);
}

bool gw_parse_pci(const char *text, gw_pci_address *address)
{
    long parts[3];
    int count = 0;
    char *end;
    for (const char *at = text; count < 3; at = end + 1) {
        size_t digits = strspn(at, "0123456789abcdefABCDEF");
        parts[count++] = strtol(at, &end, 16);
        if (!digits || digits > 8 || end != at + digits)
            return false;
        if (*end != ':')
            break;
    }
    if (count < 2 || (*end && strcmp(end, ".0") != 0))
        return false;
    *address = (gw_pci_address){count == 3 ? parts[0] : -1, parts[count - 2], parts[count - 1]};
    return true;
}

bool gw_has_pci(const gw_gpu_names *names, const char *text)
{
    gw_pci_address own, given;
    return !gw_is_instance(names) && gw_parse_pci(names->pci_bus_id, &own) &&
           gw_parse_pci(text, &given) && own.bus == given.bus && own.device == given.device &&
           (given.domain < 0 || own.domain == given.domain);
}
