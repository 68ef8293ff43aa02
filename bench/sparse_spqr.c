#include "sparse_spqr.h"

#include <SuiteSparseQR_C.h>
#include <string.h>

static void *made(void *result, const cholmod_common *common)
{
    if (!result)
        fail("SPQR failed with status %d", common->status);
    return result;
}

static void append(cholmod_triplet *list, int64_t row, int64_t column, double value)
{
    ((int64_t *)list->i)[list->nnz] = row;
    ((int64_t *)list->j)[list->nnz] = column;
    ((double *)list->x)[list->nnz++] = value;
}

static cholmod_sparse *stacked_matrix(const linearization *problem, cholmod_common *common)
{
    const dataset *data = problem->data;
    const int64_t rows = data->row_blocks * data->row_size;
    const int64_t width = dataset_cell_of(data, 0, 0).width + dataset_cell_of(data, 0, 1).width;
    cholmod_triplet *list =
        made(cholmod_l_allocate_triplet(rows + problem->columns, problem->columns,
                                        rows * width + problem->columns, 0, CHOLMOD_REAL, common),
             common);
    for (int64_t cells = 0; cells < 2 * data->row_blocks; cells++) {
        const dataset_cell cell = dataset_cell_of(data, cells / 2, (int)(cells % 2));
        const bool constant = problem->constant_blocks && problem->constant_blocks[cell.block];
        for (int32_t k = 0; !constant && k < data->row_size * cell.width; k++)
            append(list, cells / 2 * data->row_size + k / cell.width,
                   data->column_starts[cell.block] + k % cell.width,
                   problem->jacobian[cell.offset + k]);
    }
    for (int64_t j = 0; j < problem->columns; j++)
        append(list, rows + j, j, problem->damping[j]);
    cholmod_sparse *matrix = made(cholmod_l_triplet_to_sparse(list, 0, common), common);
    cholmod_l_free_triplet(&list, common);
    return matrix;
}

double *spqr_step(const settings *chosen, const linearization *problem, series *analyze,
                  series *factor, series *solve)
{
    cholmod_common common;
    cholmod_l_start(&common);
    cholmod_sparse *matrix = stacked_matrix(problem, &common);
    cholmod_dense *b = made(cholmod_l_zeros(matrix->nrow, 1, CHOLMOD_REAL, &common), &common);
    memcpy(b->x, problem->residuals, (matrix->nrow - matrix->ncol) * sizeof(double));
    double *step = allocate(problem->columns, sizeof *step);

    const double began = now_milliseconds();
    SuiteSparseQR_C_factorization *qr =
        made(SuiteSparseQR_C_symbolic(SPQR_ORDERING_BEST, false, matrix, &common), &common);
    series_add(analyze, now_milliseconds() - began);
    while (settings_want_more(chosen, factor)) {
        const double start = now_milliseconds();
        made(SuiteSparseQR_C_numeric(SPQR_NO_TOL, matrix, qr, &common) ? qr : NULL, &common);
        const double factored = now_milliseconds();
        cholmod_dense *y = made(SuiteSparseQR_C_qmult(SPQR_QTX, qr, b, &common), &common);
        cholmod_dense *x = made(SuiteSparseQR_C_solve(SPQR_RETX_EQUALS_B, qr, y, &common), &common);
        series_add(solve, now_milliseconds() - factored);
        series_add(factor, factored - start);
        memcpy(step, x->x, problem->columns * sizeof *step);
        cholmod_l_free_dense(&x, &common);
        cholmod_l_free_dense(&y, &common);
    }
    SuiteSparseQR_C_free(&qr, &common);
    cholmod_l_free_dense(&b, &common);
    cholmod_l_free_sparse(&matrix, &common);
    cholmod_l_finish(&common);
    return step;
}
