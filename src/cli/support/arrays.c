#include "support/arrays.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    CACHE_LINE_BYTES = 64,
    HUGE_PAGE_BYTES = 2 << 20
};

/* The system may promise more than it has, and then kill the process that touches it. */
static double physical_bytes(void)
{
    const long pages = sysconf(_SC_PHYS_PAGES);
    return pages > 0 ? (double)pages * (double)sysconf(_SC_PAGESIZE) : (double)PTRDIFF_MAX / 2;
}

void *allocate_array(int64_t count, size_t item_bytes)
{
    const double wanted = (double)count * (double)item_bytes;
    const size_t bytes = count > 0 ? (size_t)count * item_bytes : 1;
    const int large = wanted >= HUGE_PAGE_BYTES;
    void *array = NULL;
    if ((large && wanted > physical_bytes()) ||
        posix_memalign(&array, large ? HUGE_PAGE_BYTES : CACHE_LINE_BYTES, bytes) != 0) {
        error_describe("not enough host memory for an array of %.0f bytes", wanted);
        return NULL;
    }
#ifdef MADV_HUGEPAGE
    /* Faulting small pages in takes longer than filling them. */
    if (large)
        (void)madvise(array, bytes, MADV_HUGEPAGE);
#endif
    return array;
}

void *allocate_zeros(int64_t count, size_t item_bytes)
{
    void *array = allocate_array(count, item_bytes);
    return array ? memset(array, 0, (size_t)count * item_bytes) : NULL;
}
