/*
 * Clang's OpenMP runtime reuses a finished task's memory without telling ThreadSanitizer, so that
 * writing a new task's arguments looks like a race. The linker routes the allocation through here,
 * to excuse those bytes and no others.
 */
#include <stddef.h>
#include <stdint.h>

void AnnotateBenignRaceSized(const char *file, int line, const void *first, size_t bytes,
                             const char *description);
void *__real___kmpc_omp_task_alloc(void *place, int32_t thread, int32_t flags, size_t task_bytes,
                                   size_t shared_bytes, void *entry);

void *__wrap___kmpc_omp_task_alloc(void *place, int32_t thread, int32_t flags, size_t task_bytes,
                                   size_t shared_bytes, void *entry)
{
    void *task =
        __real___kmpc_omp_task_alloc(place, thread, flags, task_bytes, shared_bytes, entry);
    /* The addresses of the shared variables follow the task, after any padding. */
    AnnotateBenignRaceSized(__FILE__, __LINE__, task, task_bytes + sizeof(void *) + shared_bytes,
                            "a task's arguments");
    return task;
}
