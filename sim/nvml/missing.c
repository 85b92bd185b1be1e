/* Takes the functions that the node's driver lacks out of this library's symbol table as it is
 * loaded, so that dlsym fails on them as it does on an old driver. One build thereby stands in
 * for every version. */
#include "node/state.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define NAME(name, since, parameters) #name,
static const char *const names[CALL_COUNT] = {SIM_NVML_FUNCTIONS(NAME)};

/* Some linkers put the symbol table on the same pages as code, which must stay executable. */
static int protection_at(const char *base, const char *address)
{
    const ElfW(Ehdr) *header = (const void *)base;
    const ElfW(Phdr) *segments = (const void *)(base + header->e_phoff);
    for (unsigned i = 0; i < header->e_phnum; i++) {
        const ElfW(Phdr) *segment = &segments[i];
        if (segment->p_type == PT_LOAD &&
            (size_t)(address - base) - segment->p_vaddr < segment->p_memsz)
            return PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                   (segment->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return PROT_READ;
}

/* The loader passes over a symbol whose value is zero. */
static bool remove_symbol(void *library, const char *name)
{
    Dl_info place;
    void *entry = NULL;
    if (!dladdr1(dlsym(library, name), &place, &entry, RTLD_DL_SYMENT) || !entry)
        return false;
    ElfW(Addr) *value = &((ElfW(Sym) *)entry)->st_value;
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    char *page = (char *)value - (uintptr_t)value % page_bytes;
    int protection = protection_at(place.dli_fbase, (const char *)value);
    if (mprotect(page, page_bytes, protection | PROT_WRITE) != 0)
        return false;
    *value = 0;
    return mprotect(page, page_bytes, protection) == 0;
}

__attribute__((constructor)) static void remove_missing_functions(void)
{
    const struct sim_state *state = sim_attach();
    Dl_info self;
    if (!state || !dladdr((const void *)names, &self))
        return;
    void *library = dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    for (unsigned call = 0; call < CALL_COUNT; call++)
        if (state->node.missing[call] && !(library && remove_symbol(library, names[call])))
            fprintf(stderr, "simulated NVML: cannot remove %s from the library\n", names[call]);
    if (library)
        dlclose(library);
}
