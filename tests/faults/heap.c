#include "heap.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

void *__real_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t bytes);
void *__real_realloc(void *block, size_t bytes);
int __real_posix_memalign(void **block, size_t alignment, size_t bytes);
void __real_free(void *block);

static _Atomic int64_t countdown, injected_failures, live_blocks;
static bool spares_realloc;

void heap_spare_realloc(bool spared)
{
    spares_realloc = spared;
}

void heap_fail_nth(int64_t nth)
{
    countdown = nth;
}

int64_t heap_injected_failures(void)
{
    return injected_failures;
}

int64_t heap_live_blocks(void)
{
    return live_blocks;
}

static bool fails_now(void)
{
    const bool fails = --countdown == 0;
    injected_failures += fails;
    return fails;
}

static void *counted(void *block)
{
    live_blocks += block != NULL;
    return block;
}

/* Under AddressSanitizer the linker refuses to hide these. */
#pragma GCC visibility push(default)

void *__wrap_malloc(size_t bytes)
{
    return fails_now() ? NULL : counted(__real_malloc(bytes));
}

void *__wrap_calloc(size_t count, size_t bytes)
{
    return fails_now() ? NULL : counted(__real_calloc(count, bytes));
}

void *__wrap_realloc(void *block, size_t bytes)
{
    void *moved = !spares_realloc && fails_now() ? NULL : __real_realloc(block, bytes);
    return block ? moved : counted(moved);
}

int __wrap_posix_memalign(void **block, size_t alignment, size_t bytes)
{
    const int error = fails_now() ? ENOMEM : __real_posix_memalign(block, alignment, bytes);
    live_blocks += error == 0;
    return error;
}

void __wrap_free(void *block)
{
    live_blocks -= block != NULL;
    __real_free(block);
}

#pragma GCC visibility pop
