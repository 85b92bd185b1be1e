#include "base/footprint.h"

#include "base/base.h"

#include <link.h>
#include <malloc.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const double START_S = 5, PERIOD_S = 300;

static bool is_ours(const char *path)
{
    return !*path || strstr(path, "/libc.so") || strstr(path, "/libm.so") ||
           strstr(path, "/ld-linux");
}

typedef struct {
    struct {
        uintptr_t from, to;
    } items[16];
    size_t count;
} ranges;

static int add_read_only(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    ranges *found = context;
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    for (size_t i = 0; is_ours(object->dlpi_name) && i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        /* Only whole pages, since the rest of a page may be a writable segment's. */
        uintptr_t from = (start + page - 1) / page * page;
        uintptr_t to = (start + segment->p_filesz) / page * page;
        if (segment->p_type != PT_LOAD || segment->p_flags & PF_W || from >= to ||
            found->count == GW_COUNT(found->items))
            continue;
        found->items[found->count].from = from;
        found->items[found->count++].to = to;
    }
    return 0;
}

/* All are found first, since the search itself would bring pages back. */
void gw_shed_code(void)
{
    ranges found = {0};
    dl_iterate_phdr(add_read_only, &found);
    for (size_t i = 0; i < found.count; i++)
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
        madvise((void *)found.items[i].from, found.items[i].to - found.items[i].from,
                MADV_DONTNEED);
}

void gw_shed_code_now_and_then(void)
{
    static double due_s;
    double now_s = gw_now_s();
    if (due_s == 0) {
        due_s = now_s + START_S;
    } else if (now_s >= due_s) {
        due_s = now_s + PERIOD_S;
        malloc_trim(0);
        gw_shed_code();
    }
}
