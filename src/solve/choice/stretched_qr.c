#include "solve/choice/stretched_qr.h"

#include "symbolic/plans/qr_dense_rows.h"
#include "symbolic/trees/cost_estimate.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    /* A dense Cholesky factorization of a lower order is too quick to be worth a second analysis.
     */
    SHORTEST_ROW = 1000,
    /* Unless the row's triangle outweighs the matrix so, the other rows decide the time. */
    TRIANGLE_OVER_VALUES = 4
};

/* Whatever is eliminated, a row's entries form a dense triangle in some factor. */
static double least_cholesky_seconds(const cost_model *costs, const dense_rows *dense)
{
    const double n = dense->longest;
    return costs->dense_column_seconds * n + costs->dense_flop_seconds * n * n * n / 3;
}

static double qr_seconds(const linear_method *method)
{
    const front_costs *costs = &method->device->costs.qr;
    return costs->chain_front_seconds * method->levels +
           costs->entry_seconds * (double)method->factor_nonzeros +
           costs->flop_seconds * method->factor_flops;
}

static vesta_status copy_list(arena *host, const void *list, int64_t count, size_t item_bytes,
                              void *copy)
{
    void *items = NULL;
    if (!list)
        return VESTA_OK;
    VESTA_TRY(arena_allocate(host, count, item_bytes, &items));
    memcpy(items, list, (size_t)count * item_bytes);
    memcpy(copy, &items, sizeof items);
    return VESTA_OK;
}

static vesta_status keep_options(method_choice *choice, const vesta_solver_options *options,
                                 int64_t blocks)
{
    VESTA_TRY(ARENA_ARRAY(&choice->host, choice->cholesky_options, 1));
    vesta_solver_options *kept = choice->cholesky_options;
    *kept = *options;
    VESTA_TRY(copy_list(&choice->host, options->constant_blocks, blocks,
                        sizeof *kept->constant_blocks, (void *)&kept->constant_blocks));
    return copy_list(&choice->host, options->elimination_groups, blocks,
                     sizeof *kept->elimination_groups, (void *)&kept->elimination_groups);
}

static vesta_status analyze_qr(vesta_solver_options options, bool keeps_digits, refiner *chosen,
                               int64_t *needed_bytes)
{
    options.method = VESTA_METHOD_SPARSE_QR;
    const vesta_matrix *matrix = chosen->method->matrix;
    options.damped = options.damped || matrix->rows < matrix->columns; /* Not to be transposed. */
    options.minimum_norm = 0;
    /* A caller's tolerance must not refuse a matrix that Cholesky would have factored. */
    const double epsilon = options.precision == VESTA_PRECISION_SINGLE ? FLT_EPSILON : DBL_EPSILON;
    options.rank_tolerance = fmin(options.rank_tolerance, sqrt(epsilon));
    VESTA_TRY(choice_analyze_named(&options, keeps_digits, chosen));
    VESTA_TRY(refiner_count_storage(chosen, needed_bytes));
    *needed_bytes += chosen->method->device->memory.bytes;
    return VESTA_OK;
}

vesta_status stretched_qr_try(method_choice *choice, const vesta_solver_options *options,
                              bool keeps_digits, int64_t most_bytes, refiner *chosen)
{
    linear_method *method = chosen->method;
    const vesta_matrix *matrix = method->matrix;
    if (matrix->is_dense || matrix->symmetry != VESTA_GENERAL || options->reference ||
        method->use.needs_cholesky)
        return VESTA_OK;
    const dense_rows dense = dense_rows_find(&matrix->pattern, options->constant_blocks);
    if (dense.longest < SHORTEST_ROW ||
        triangle_entries(dense.longest) < TRIANGLE_OVER_VALUES * (double)matrix->value_count)
        return VESTA_OK;

    int64_t needed_bytes = 0;
    const vesta_status status = analyze_qr(*options, keeps_digits, chosen, &needed_bytes);
    const double rival_seconds = least_cholesky_seconds(&method->device->costs, &dense);
    if (status != VESTA_OK || needed_bytes > most_bytes || qr_seconds(method) >= rival_seconds) {
        refiner_release(chosen);
        method_release(method);
        const bool too_large = status == VESTA_OUT_OF_DEVICE_MEMORY || status == VESTA_TOO_LARGE;
        return too_large ? VESTA_OK : status;
    }
    choice->step_seconds = qr_seconds(method);
    (void)snprintf(choice->reason, sizeof choice->reason,
                   "a row of %d entries would make the normal equations dense", dense.longest);
    return keep_options(choice, options, matrix_column_blocks(matrix));
}
