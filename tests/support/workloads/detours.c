/* Workloads whose matrices send a solver off its usual route. */
#include "harness.h"
#include "problems/covariance_trials.h"
#include "problems/deficient.h"
#include "problems/shapes.h"
#include "steps.h"

#include <math.h>

/* Two columns, each with this diagonal entry, and with this entry between them. */
static const sample *symmetric_pair(double diagonal, double between)
{
    const sample *matrix = sample_symmetric(dense_sample(1, 2), VESTA_SYMMETRIC_UPPER);
    FOR_EACH_ENTRY (entry, matrix)
        if (entry.used)
            *entry.value = entry.row == entry.column ? diagonal : between;
    return matrix;
}

/* The last column is the first, or the last row if the matrix is wide, but for `gap`. */
static const sample *with_twins(int32_t rows, int32_t columns, double gap)
{
    const sample *matrix = dense_sample(rows, columns);
    const bool wide = rows < columns;
    FOR_EACH_ENTRY (entry, matrix)
        if (wide ? entry.row == rows - 1 : entry.column == columns - 1)
            *entry.value =
                gap * *entry.value + matrix->values[wide ? entry.column : entry.row * columns];
    return matrix;
}

static workload *add_fallback(workload *list, const workload_step *steps, const sample *matrix,
                              vesta_method method, vesta_fallback reason)
{
    list = add_workload(list, steps, matrix, FORM_BLOCKS,
                        solver_options(method, VESTA_PRECISION_MIXED));
    list->fallback = reason;
    return list;
}

workload *add_fallback_workloads(workload *list)
{
    const sample *singular_in_single = symmetric_pair(1, 1 - 0x1p-40);
    /* Rounding pulls these columns apart, so the FP32 factor exists but is of no use. */
    const sample *stagnant = symmetric_pair(1 + 0x1p-24 + 0x1p-40, 1 + 0x1p-24);
    static const vesta_method methods[] = {VESTA_METHOD_DENSE_CHOLESKY,
                                           VESTA_METHOD_SPARSE_CHOLESKY};
    for (int i = 0; i < LENGTH(methods); i++) {
        list = add_fallback(list, UNDAMPED_STEPS, singular_in_single, methods[i],
                            VESTA_FALLBACK_BREAKDOWN);
        list = add_fallback(list, UNDAMPED_STEPS, stagnant, methods[i], VESTA_FALLBACK_STAGNATION);
        list = add_fallback(list, DAMPED_AGAIN_STEPS, symmetric_pair(1, 2), methods[i],
                            VESTA_FALLBACK_NONE);
        list->undamped_status = VESTA_NOT_POSITIVE_DEFINITE;
    }
    list = add_fallback(list, UNDAMPED_STEPS, with_twins(4, 2, 1e-8), VESTA_METHOD_SPARSE_QR,
                        VESTA_FALLBACK_BREAKDOWN);
    list = add_fallback(list, MINIMIZE_STEPS, with_twins(4, 2, 1e-8), VESTA_METHOD_SPARSE_QR,
                        VESTA_FALLBACK_BREAKDOWN);
    list->damping.alpha = 1e-14;
    /* Inverse iteration clears the first, and refuses the second. QR takes over for the third. */
    vesta_solver_options options = solver_options(VESTA_METHOD_AUTO, VESTA_PRECISION_AUTO);
    list = add_workload(list, UNDAMPED_STEPS, symmetric_pair(1, 1 - 0x1p-46), FORM_BLOCKS, options);
    list = add_workload(list, DAMPED_AGAIN_STEPS, symmetric_pair(1, 1 - 0x1p-52), FORM_BLOCKS,
                        options);
    list->undamped_status = VESTA_NOT_POSITIVE_DEFINITE;
    list = add_workload(list, UNDAMPED_STEPS, with_twins(4, 2, 1e-9), FORM_BLOCKS, options);
    const graph_recipe chain = {"chain", GRAPH_CHAIN, 3, .size = {2, 2}};
    list = add_fallback(list, COVARIANCE_STEPS, graph_sample(&chain), VESTA_METHOD_SPARSE_CHOLESKY,
                        VESTA_FALLBACK_FACTOR_NEEDED);
    return add_fallback(list, LATE_COVARIANCE_STEPS, graph_sample(&chain),
                        VESTA_METHOD_SPARSE_CHOLESKY, VESTA_FALLBACK_FACTOR_NEEDED);
}

/* A weak block is rebased, and its columns by themselves need double-double arithmetic. */
workload *add_weak_covariance_workloads(workload *list)
{
    static const matrix_form forms[] = {FORM_BLOCKS, FORM_CSR};
    static const double gaps[] = {1e-6, 1e-9};
    for (int i = 0; i < LENGTH(forms) * LENGTH(gaps); i++) {
        const sample *matrix = two_blocks(4, 2, 1);
        weaken(matrix, 1, gaps[i / 2]);
        list = add_workload(list, COVARIANCE_STEPS, matrix, forms[i % 2],
                            solver_options(VESTA_METHOD_SPARSE_CHOLESKY, VESTA_PRECISION_DOUBLE));
        vesta_damping_init(&list->damping, sizeof list->damping);
    }
    return list;
}

static workload *add_deficient(workload *list, const sample *matrix, vesta_solver_options options)
{
    const matrix_form form =
        options.method == VESTA_METHOD_DENSE_QR ? FORM_DENSE_ROWS : FORM_BLOCKS;
    list = add_workload(list, UNDAMPED_STEPS, matrix, form, options);
    list->undamped_status = VESTA_RANK_DEFICIENT;
    return list;
}

/* Its columns' squares underflow, and inverse iteration with its factor overflows. */
static const sample *steep_and_tiny(void)
{
    const table matrix = table_zeros("steep and tiny", 18, 18);
    for (int64_t j = 0; j < matrix.columns; j++) {
        *table_at(matrix, j, j) = 1e-210;
        if (j > 0)
            *table_at(matrix, j - 1, j) = 1e-200;
    }
    return table_sample(matrix);
}

workload *add_deficient_workloads(workload *list, const vesta_reference *reference)
{
    vesta_solver_options options = solver_options(VESTA_METHOD_DENSE_QR, VESTA_PRECISION_DOUBLE);
    options.reference = reference;
    /* So tall that CholeskyQR2 is tried first. */
    list = add_deficient(list, with_twins(1030, 2, 0), options);
    list = add_deficient(list, with_twins(2, 3, 0), options);
    options.method = VESTA_METHOD_SPARSE_QR;
    list = add_deficient(list, with_twins(2, 3, 0), options);
    options.ordering = VESTA_ORDERING_NATURAL;
    list = add_deficient(list, steep_and_tiny(), options);
    options.minimum_norm = 1;
    return add_deficient(list, hidden_dependence_sample(), options);
}
