/* The reference's sparse Cholesky: CHOLMOD's supernodal LL', with 64-bit indices. */
#include "host/runtime/blas.h"
#include "reference.h"

#include <cholmod.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/*
 * Each row of the pattern becomes a column of `matrix`, which so holds the opposite triangle. The
 * diagonal entry comes first in each column, whether or not the pattern has it.
 */
typedef struct sparse_factor {
    factorization base;
    const host_services *services;
    const block_pattern *pattern;
    int threads;
    cholmod_common common;
    cholmod_sparse *matrix;
    cholmod_factor *factor;
    cholmod_dense *solution, *workspace[2];
} sparse_factor;

static vesta_status cholmod_failure(const sparse_factor *self, const char *action)
{
    return suitesparse_failure(self->services, self->common.status, "CHOLMOD", action);
}

/* Writes one row's indices and its values, either of which may be NULL. Returns its length. */
static int64_t copy_row(const block_pattern *pattern, int32_t block, int64_t row,
                        const double *values, int64_t *indices, double *entries)
{
    const bool lower = pattern->symmetry == VESTA_SYMMETRIC_LOWER;
    int64_t length = 1;
    if (indices)
        indices[0] = row;
    if (entries)
        entries[0] = 0;
    for (int32_t cell = pattern->row_cells[block]; cell < pattern->row_cells[block + 1]; cell++) {
        const int64_t first = pattern->column_starts[pattern->cell_columns[cell]];
        const int64_t end = pattern->column_starts[pattern->cell_columns[cell] + 1];
        const int64_t offset =
            pattern->cell_offsets[cell] + (row - pattern->row_starts[block]) * (end - first);
        for (int64_t column = first; column < end; column++) {
            if (lower ? column > row : column < row)
                continue;
            const int64_t place = column == row ? 0 : length++;
            if (indices)
                indices[place] = column;
            if (entries)
                entries[place] = values[offset + column - first];
        }
    }
    return length;
}

static vesta_status copy_structure(sparse_factor *self)
{
    const block_pattern *pattern = self->pattern;
    int64_t entries = 0;
    for (int32_t block = 0; block < pattern->row_blocks; block++)
        for (int64_t row = pattern->row_starts[block]; row < pattern->row_starts[block + 1]; row++)
            entries += copy_row(pattern, block, row, NULL, NULL, NULL);

    const size_t order = (size_t)pattern->rows;
    const int triangle = pattern->symmetry == VESTA_SYMMETRIC_LOWER ? 1 : -1;
    self->matrix = cholmod_l_allocate_sparse(order, order, (size_t)entries, false, true, triangle,
                                             CHOLMOD_REAL, &self->common);
    if (!self->matrix)
        return cholmod_failure(self, "store the matrix");
    int64_t *starts = self->matrix->p;
    int64_t *indices = self->matrix->i;
    for (int32_t block = 0; block < pattern->row_blocks; block++)
        for (int64_t row = pattern->row_starts[block]; row < pattern->row_starts[block + 1]; row++)
            starts[row + 1] =
                starts[row] + copy_row(pattern, block, row, NULL, indices + starts[row], NULL);
    return VESTA_OK;
}

static void copy_values(const sparse_factor *self, const double *values, const double *shift)
{
    const block_pattern *pattern = self->pattern;
    const int64_t *starts = self->matrix->p;
    for (int32_t block = 0; block < pattern->row_blocks; block++) {
        const int64_t end = pattern->row_starts[block + 1];
        for (int64_t row = pattern->row_starts[block]; row < end; row++) {
            double *entries = (double *)self->matrix->x + starts[row];
            copy_row(pattern, block, row, values, NULL, entries);
            entries[0] += shift ? shift[row] : 0;
        }
    }
}

/* The diagonal entry of L at a step that lies in the given supernode. */
static double pivot_at(const cholmod_factor *factor, size_t supernode, int64_t step)
{
    const int64_t *first_steps = factor->super;
    const int64_t *row_starts = factor->pi;
    const int64_t *value_starts = factor->px;
    const int64_t rows = row_starts[supernode + 1] - row_starts[supernode];
    const double *panel = (const double *)factor->x + value_starts[supernode];
    return panel[(step - first_steps[supernode]) * (rows + 1)];
}

/* CHOLMOD stops at a pivot that is not positive, but may pass over one that is not finite. */
static int64_t first_bad_step(const cholmod_factor *factor)
{
    const int64_t *first_steps = factor->super;
    for (size_t supernode = 0; supernode < factor->nsuper; supernode++)
        for (int64_t step = first_steps[supernode]; step < first_steps[supernode + 1]; step++)
            if (step == (int64_t)factor->minor || !is_good_pivot(pivot_at(factor, supernode, step)))
                return step;
    return -1;
}

static void destroy(factorization *base)
{
    sparse_factor *self = (sparse_factor *)base;
    cholmod_l_free_dense(&self->solution, &self->common);
    cholmod_l_free_dense(&self->workspace[0], &self->common);
    cholmod_l_free_dense(&self->workspace[1], &self->common);
    cholmod_l_free_factor(&self->factor, &self->common);
    cholmod_l_free_sparse(&self->matrix, &self->common);
    cholmod_l_finish(&self->common);
    free(self);
}

/* CHOLMOD allocates for itself: its allocator can be replaced only for the whole process. */
static vesta_status reserve(factorization *base, arena *device)
{
    (void)base;
    (void)device;
    return VESTA_OK;
}

static vesta_status factor(factorization *base, const double *values, const double *shift,
                           int64_t *failed_column)
{
    sparse_factor *self = (sparse_factor *)base;
    copy_values(self, values, shift);
    const blas_threads before = self->services->blas_limit(self->threads);
    const bool done = cholmod_l_factorize(self->matrix, self->factor, &self->common);
    self->services->blas_restore(before);
    if (!done || self->common.status < CHOLMOD_OK)
        return cholmod_failure(self, "factor");
    const int64_t step = first_bad_step(self->factor);
    *failed_column = step < 0 ? -1 : ((const int64_t *)self->factor->Perm)[step];
    return VESTA_OK;
}

/* `system` is one of CHOLMOD's, such as CHOLMOD_A. */
static vesta_status solve_system(factorization *base, int system, vector_panel vectors)
{
    sparse_factor *self = (sparse_factor *)base;
    if (vectors.count == 0)
        return VESTA_OK;
    const int64_t order = self->pattern->rows;
    const int64_t leading = larger(vectors.leading, order);
    cholmod_dense right_sides = {.nrow = (size_t)order,
                                 .ncol = (size_t)vectors.count,
                                 .nzmax = (size_t)(leading * vectors.count),
                                 .d = (size_t)leading,
                                 .x = vectors.values,
                                 .xtype = CHOLMOD_REAL,
                                 .dtype = CHOLMOD_DOUBLE};
    /* CHOLMOD would make this itself, but overlooks a failure to, and crashes. */
    if (!cholmod_l_ensure_dense(&self->workspace[0], right_sides.nrow, right_sides.ncol,
                                right_sides.nrow, CHOLMOD_REAL, &self->common))
        return cholmod_failure(self, "solve");
    const blas_threads before = self->services->blas_limit(self->threads);
    const bool done =
        cholmod_l_solve2(system, self->factor, &right_sides, NULL, &self->solution, NULL,
                         &self->workspace[0], &self->workspace[1], &self->common);
    self->services->blas_restore(before);
    if (!done)
        return cholmod_failure(self, "solve");
    for (int64_t vector = 0; vector < vectors.count; vector++)
        memcpy(vectors.values + vector * leading,
               (const double *)self->solution->x + vector * (int64_t)self->solution->d,
               (size_t)order * sizeof(double));
    return VESTA_OK;
}

static vesta_status solve(factorization *base, sweep_extent extent, vector_panel vectors)
{
    if (extent == SWEEP_BOTH_WAYS)
        return solve_system(base, CHOLMOD_A, vectors);
    VESTA_TRY(solve_system(base, CHOLMOD_P, vectors));
    VESTA_TRY(solve_system(base, extent == SWEEP_FORWARD ? CHOLMOD_L : CHOLMOD_Lt, vectors));
    return solve_system(base, CHOLMOD_Pt, vectors);
}

static vesta_status log_pivots(factorization *base, double *logarithms)
{
    const cholmod_factor *factor = ((sparse_factor *)base)->factor;
    const int64_t *first_steps = factor->super;
    for (size_t supernode = 0; supernode < factor->nsuper; supernode++)
        for (int64_t step = first_steps[supernode]; step < first_steps[supernode + 1]; step++)
            logarithms[step] = log(pivot_at(factor, supernode, step));
    return VESTA_OK;
}

/*
 * METIS draws on rand(), and replaces two signal handlers while it runs. Calls that overlapped
 * would change each other's orderings, and leave its handlers in place.
 */
static cholmod_factor *analyze_alone(sparse_factor *self)
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&turn);
    cholmod_factor *symbolic = cholmod_l_analyze(self->matrix, &self->common);
    pthread_mutex_unlock(&turn);
    return symbolic;
}

vesta_status reference_create_sparse(backend *owner, const block_pattern *pattern,
                                     factorization **created)
{
    static const factorization_operations operations = {.destroy = destroy,
                                                        .reserve = reserve,
                                                        .factor = factor,
                                                        .solve = solve,
                                                        .log_pivots = log_pivots};
    sparse_factor *self = NULL;
    *created = NULL;
    VESTA_TRY(services_of(owner)->object_allocate(sizeof *self, (void *)&self));
    *created = &self->base;
    self->base.operations = &operations;
    self->services = services_of(owner);
    self->pattern = pattern;
    self->threads = owner->properties.threads;
    cholmod_l_start(&self->common);
    self->common.print = 0;
    self->common.useGPU = 0;
    /* The simplicial default is LDL', which accepts some indefinite matrices. */
    self->common.supernodal = CHOLMOD_SUPERNODAL;
    /* METIS may end the process if memory runs out, so CHOLMOD first tries for twice its need. */
    self->common.metis_memory = 2;

    VESTA_TRY(copy_structure(self));
    self->factor = analyze_alone(self);
    if (!self->factor)
        return cholmod_failure(self, "analyze");
    self->base.nonzeros = (int64_t)self->common.lnz;
    self->base.flops = self->common.fl;
    return VESTA_OK;
}
