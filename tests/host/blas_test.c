#include "host/runtime/blas.h"

#include <criterion/criterion.h>
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

__attribute__((weak)) int openblas_get_parallel(void);

static atomic_int inside, overlaps;

static void *limit_repeatedly(void *threads)
{
    for (int round = 0; round < 50; round++) {
        const blas_threads before = blas_limit(*(int *)threads);
        overlaps += ++inside > 1;
        sched_yield();
        inside--;
        blas_restore(before);
    }
    return NULL;
}

Test(threads, take_turns_with_openblas_unless_they_ask_for_one)
{
    if (!openblas_get_parallel || openblas_get_parallel() != 2)
        cr_skip_test("it needs OpenBLAS's build on OpenMP");
    int counts[] = {2, 3, 4, 5, 1};
    pthread_t callers[4];
    for (int i = 0; i < 4; i++)
        cr_assert_eq(pthread_create(&callers[i], NULL, limit_repeatedly, &counts[i]), 0);
    for (int i = 0; i < 4; i++)
        cr_assert_eq(pthread_join(callers[i], NULL), 0);
    cr_assert_eq(overlaps, 0);

    const int usual = omp_get_max_threads();
    const blas_threads before = blas_limit(usual + 1);
    cr_assert_eq(omp_get_max_threads(), usual + 1);
    cr_assert_eq(pthread_create(&callers[0], NULL, limit_repeatedly, &counts[4]), 0);
    cr_assert_eq(pthread_join(callers[0], NULL), 0);
    blas_restore(before);
    cr_assert_eq(omp_get_max_threads(), usual);
}
