/* CUPTI tells nobody of a second client, and PyTorch from 2026 on does not subscribe. Yet a
 * profiler must find tracing off: it sets CUPTI's clock, and drops a buffer that is not its own
 * with its first kernels in it. So the job's calls are led through here, by way of its GOT. */
#include "profilers.h"

#include "library.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MAX_CLIENTS = 16
};

static void (*announce)(void);

#define OPENING_CALLS(X)                                                                           \
    X(cuptiSubscribe, (void *a, CUpti_CallbackFunc b, void *c), (a, b, c))                         \
    X(cuptiSubscribe_v2, (void *a, CUpti_CallbackFunc b, void *c, void *d), (a, b, c, d))          \
    X(cuptiActivityRegisterTimestampCallback, (uint64_t(*a)(void)), (a))                           \
    X(cuptiActivityRegisterCallbacks,                                                              \
      (CUpti_BuffersCallbackRequestFunc a, CUpti_BuffersCallbackCompleteFunc b), (a, b))           \
    X(cuptiActivitySetAttribute, (CUpti_ActivityAttribute a, size_t * b, void *c), (a, b, c))      \
    X(cuptiActivityEnable, (CUpti_ActivityKind a), (a))                                            \
    X(cuptiFinalize, (void), ())

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DETOUR(name, parameters, arguments)                                                        \
    static void (*real_##name)(void);                                                              \
    static CUptiResult detour_##name parameters                                                    \
    {                                                                                              \
        announce();                                                                                \
        return ((CUptiResult(*) parameters)real_##name)arguments;                                  \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
OPENING_CALLS(DETOUR)

static const struct {
    const char *name;
    void (**real)(void), (*detour)(void);
} CALLS[] = {
#define ROW(name, parameters, arguments) {#name, &real_##name, (void (*)(void))detour_##name},
    OPENING_CALLS(ROW)};

/* A loaded object that is linked against a libcupti. */
typedef struct {
    char *path;
    uintptr_t base, sealed_from, sealed_to; /* RELRO */
    const ElfW(Dyn) * dynamic;
} client;

typedef struct {
    client items[MAX_CLIENTS];
    size_t count;
} clients;

static void *pointer_to(uintptr_t address)
{
    return (void *)address; /* NOLINT(performance-no-int-to-ptr) */
}

static uintptr_t page_of(uintptr_t address)
{
    return address & -(uintptr_t)sysconf(_SC_PAGESIZE);
}

static uintptr_t value_of(const client *object, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = object->dynamic; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader adds the base to these, except in a read-only dynamic section. */
static const void *table_of(const client *object, ElfW(Sxword) tag)
{
    uintptr_t address = value_of(object, tag);
    return pointer_to(address && address < object->base ? address + object->base : address);
}

static bool needs_cupti(const client *object)
{
    const char *strings = table_of(object, DT_STRTAB);
    for (const ElfW(Dyn) *entry = object->dynamic; strings && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && strstr(strings + entry->d_un.d_val, "libcupti"))
            return true;
    return false;
}

static int list_client(struct dl_phdr_info *loaded, size_t size, void *context)
{
    (void)size;
    clients *found = context;
    client object = {.base = loaded->dlpi_addr};
    for (size_t i = 0; i < loaded->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &loaded->dlpi_phdr[i];
        uintptr_t from = object.base + segment->p_vaddr;
        if (segment->p_type == PT_DYNAMIC) {
            object.dynamic = pointer_to(from);
        } else if (segment->p_type == PT_GNU_RELRO) {
            object.sealed_from = page_of(from);
            object.sealed_to = page_of(from + segment->p_memsz);
        }
    }
    if (object.dynamic && needs_cupti(&object) && (object.path = strdup(loaded->dlpi_name)))
        found->items[found->count++] = object;
    return found->count == MAX_CLIENTS;
}

static void overwrite(const client *object, uintptr_t slot, void (*function)(void))
{
    bool sealed = slot >= object->sealed_from && slot < object->sealed_to;
    if (sealed && mprotect(pointer_to(page_of(slot)), 1, PROT_READ | PROT_WRITE) != 0)
        return;
    __atomic_store_n((uintptr_t *)pointer_to(slot), (uintptr_t)function, __ATOMIC_RELEASE);
    if (sealed)
        mprotect(pointer_to(page_of(slot)), 1, PROT_READ);
}

static bool is_got_entry(const ElfW(Rela) * relocation)
{
    uint32_t type = ELF64_R_TYPE(relocation->r_info);
#if defined(__x86_64__)
    return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT;
#elif defined(__aarch64__)
    return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT;
#else
    return (void)type, false;
#endif
}

static void redirect(const client *object, void *handle, ElfW(Sxword) tag, ElfW(Sxword) size_tag)
{
    const ElfW(Rela) *relocations = table_of(object, tag);
    const ElfW(Sym) *symbols = table_of(object, DT_SYMTAB);
    const char *strings = table_of(object, DT_STRTAB);
    size_t count = relocations && symbols ? value_of(object, size_tag) / sizeof *relocations : 0;
    for (size_t r = 0; r < count; r++) {
        if (!is_got_entry(&relocations[r]))
            continue;
        const char *name = strings + symbols[ELF64_R_SYM(relocations[r].r_info)].st_name;
        for (size_t i = 0; i < GW_COUNT(CALLS); i++) {
            void (*bound)(void);
            /* Calls that go to another copy of the library are left alone. */
            if (strcmp(name, CALLS[i].name) == 0 &&
                (gw_resolve(RTLD_DEFAULT, name, &bound) || gw_resolve(handle, name, &bound)) &&
                bound == *CALLS[i].real)
                overwrite(object, object->base + relocations[r].r_offset, CALLS[i].detour);
        }
    }
}

void profilers_watch(void *library, void (*before)(void))
{
    announce = before;
    for (size_t i = 0; i < GW_COUNT(CALLS); i++)
        gw_resolve(library, CALLS[i].name, CALLS[i].real);
    clients found = {0};
    dl_iterate_phdr(list_client, &found);
    for (const client *object = found.items; object < found.items + found.count; object++) {
        /* This waits for a thread that is still loading the object, and keeps it loaded. */
        void *handle = dlopen(object->path[0] ? object->path : NULL, RTLD_LAZY | RTLD_NOLOAD);
        struct link_map *map;
        if (handle && dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0 && map->l_ld == object->dynamic) {
            redirect(object, handle, DT_JMPREL, DT_PLTRELSZ);
            redirect(object, handle, DT_RELA, DT_RELASZ);
        }
        if (handle)
            dlclose(handle);
        free(object->path);
    }
}
