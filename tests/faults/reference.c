/* The SuiteSparse reference, with the allocations of CHOLMOD and SPQR themselves. */
#include "harness.h"
#include "heap.h"
#include "problems/shapes.h"
#include "sweep.h"

#ifdef VESTA_HAVE_REFERENCE
#include "vesta/reference.h"

#include <SuiteSparse_config.h>
#include <stdlib.h>

/* In this program these names stand for the functions of heap.c. */
static void share_heap_with_suitesparse(void)
{
#if SUITESPARSE_MAIN_VERSION >= 7
    SuiteSparse_config_malloc_func_set(malloc);
    SuiteSparse_config_calloc_func_set(calloc);
    SuiteSparse_config_realloc_func_set(realloc);
    SuiteSparse_config_free_func_set(free);
#else
    SuiteSparse_config.malloc_func = malloc;
    SuiteSparse_config.calloc_func = calloc;
    SuiteSparse_config.realloc_func = realloc;
    SuiteSparse_config.free_func = free;
#endif
}

Test(faults, of_every_allocation_of_the_reference_on_the_cpu)
{
    share_heap_with_suitesparse();
    const vesta_reference *reference = vesta_reference_suitesparse();
    const sample *matrix = mixed_sample(VESTA_GENERAL);
    workload *list = add_deficient_workloads(NULL, reference);
    for (const method_case *method = every_method(); method->method >= 0; method++) {
        vesta_solver_options options = method_options(method);
        options.reference = reference;
        if (method->precision == VESTA_PRECISION_DOUBLE && !is_iterative(method->method))
            list = add_solver_workload(list, matrix, FORM_BLOCKS, options);
    }
    FOR_EACH_WORKLOAD (work, list) {
        /* SPQR writes past the end of an R that it failed to enlarge: see docs/limits.md. */
        heap_spare_realloc(work->options.method == VESTA_METHOD_SPARSE_QR);
        sweep(work, sweep_options(VESTA_BACKEND_CPU, 1), FAULT_HOST);
    }
}
#endif
