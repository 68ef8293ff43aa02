/* Solving with a dense QR factor, for one vector or for many as matrix products. */
#include "formulas/dense.h"
#include "solve/qr/dense_qr.h"

enum {
    REFLECTOR_BLOCK =
        128,            /* Applied together. Their products with each other cost as many vectors. */
    PIECE_VECTORS = 16, /* The fewest in a pass, where memory is short. */
    MOST_VECTORS = 256  /* In a pass: enough for products at full speed. */
};

static vector_panel panel_of(dense_matrix matrix)
{
    return (vector_panel){matrix.values, matrix.leading, matrix.columns};
}

static dense_matrix rows_between(dense_matrix matrix, int64_t first, int64_t end)
{
    return dense_part(matrix, first, 0, end - first, matrix.columns);
}

static vesta_status apply_scales(const dense_qr *self, qr_problem problem, dense_matrix from,
                                 dense_matrix to)
{
    const double *scales = problem == QR_SCALED_NORMAL ? NULL : self->numbers.scales;
    return self->steps->scale(self->algebra,
                              (dense_scaling){.to = to, .from = from, .left = scales});
}

/* Copies between the matrix's order and R's, by `order` or by `places`. */
static vesta_status reorder(const dense_qr *self, const int32_t *sources, dense_matrix from,
                            dense_matrix to)
{
    if (self->route != ROUTE_PIVOTED)
        return dense_qr_copy(self, self->columns, from, to);
    return self->device->vectors->gather(self->device, self->columns, sources, panel_of(from),
                                         panel_of(to));
}

static vesta_status clear_from(const dense_qr *self, int64_t row, dense_matrix tall)
{
    if (row == tall.rows)
        return VESTA_OK;
    return self->steps->scale(self->algebra,
                              (dense_scaling){.to = rows_between(tall, row, tall.rows)});
}

static vesta_status divide(const dense_qr *self, bool transposed, dense_matrix tall)
{
    const dense_matrix holder = self->route == ROUTE_PIVOTED ? self->square : self->stacked;
    if (self->rank == 0)
        return VESTA_OK;
    return self->steps->divide(self->algebra, dense_part(holder, 0, 0, self->rank, self->rank),
                               transposed, rows_between(tall, 0, self->rank));
}

/* Reflectors V, cut where their square ends. That is a copy, with its ones and its zeros. */
typedef struct reflector_block {
    dense_matrix square, rest;
} reflector_block;

/* result = V' other,  for a matrix that is cut likewise. */
static vesta_status project(const dense_qr *self, reflector_block v, reflector_block other,
                            dense_matrix result)
{
    dense_algebra *algebra = self->algebra;
    VESTA_TRY(
        self->steps->multiply(algebra, 1, dense_transposed(v.square), other.square, 0, result));
    if (v.rest.rows == 0)
        return VESTA_OK;
    return self->steps->multiply(algebra, 1, dense_transposed(v.rest), other.rest, 1, result);
}

/*
 * With D the taus and U the strict upper triangle of V'V, the reflectors take X to X - V C, where
 * (I + D U) C = D V'X. For Q' it is the same with U'. See Joffrain, Low, Quintana-Orti, van de
 * Geijn and Van Zee, "Accumulating Householder transformations, revisited", ACM TOMS 32, 2006.
 */
static vesta_status reflect_block(const dense_qr *self, dense_matrix reflectors, const double *taus,
                                  bool transposed, dense_matrix sides, const dense_sides *work)
{
    dense_algebra *algebra = self->algebra;
    const int64_t count = reflectors.columns;
    const dense_matrix copy = dense_columns(work->squares, count, count);
    const dense_matrix triangle = dense_columns(work->squares + count * count, count, count);
    const dense_matrix shares = rows_between(work->second, 0, count);
    const reflector_block v = {dense_transposed(copy), rows_between(reflectors, count, sides.rows)};
    const reflector_block x = {rows_between(sides, 0, count),
                               rows_between(sides, count, sides.rows)};
    VESTA_TRY(self->steps->scale(
        algebra, (dense_scaling){.to = copy,
                                 .from = dense_transposed(rows_between(reflectors, 0, count)),
                                 .upper = true,
                                 .unit = true}));
    VESTA_TRY(project(self, v, v, triangle));
    VESTA_TRY(self->steps->scale(algebra, (dense_scaling){.to = triangle,
                                                          .from = triangle,
                                                          .upper = true,
                                                          .left = transposed ? NULL : taus,
                                                          .right = transposed ? taus : NULL,
                                                          .unit = true}));
    VESTA_TRY(project(self, v, x, shares));
    VESTA_TRY(
        self->steps->scale(algebra, (dense_scaling){.to = shares, .from = shares, .left = taus}));
    VESTA_TRY(self->steps->divide(algebra, triangle, transposed, shares));
    VESTA_TRY(self->steps->multiply(algebra, -1, v.square, shares, 1, x.square));
    return v.rest.rows == 0 ? VESTA_OK
                            : self->steps->multiply(algebra, -1, v.rest, shares, 1, x.rest);
}

static vesta_status reflect_by(const dense_qr *self, dense_matrix reflectors, const double *taus,
                               bool transposed, const dense_sides *work)
{
    if (!work->squares)
        return self->steps->reflect(self->algebra, reflectors, taus, transposed, work->tall.values);
    const int64_t blocks = divide_up(self->columns, REFLECTOR_BLOCK);
    for (int64_t k = 0; k < blocks; k++) {
        const int64_t first = (transposed ? k : blocks - 1 - k) * REFLECTOR_BLOCK;
        const dense_matrix block = dense_part(reflectors, first, first, reflectors.rows - first,
                                              smaller(REFLECTOR_BLOCK, self->columns - first));
        VESTA_TRY(reflect_block(self, block, taus + first, transposed,
                                rows_between(work->tall, first, reflectors.rows), work));
    }
    return VESTA_OK;
}

static vesta_status reflect(const dense_qr *self, bool transposed, const dense_sides *work)
{
    if (transposed)
        VESTA_TRY(reflect_by(self, self->stacked, self->taus, true, work));
    if (self->route == ROUTE_PIVOTED)
        VESTA_TRY(reflect_by(self, self->square, self->pivoted_taus, transposed, work));
    return transposed ? VESTA_OK : reflect_by(self, self->stacked, self->taus, false, work);
}

static vesta_status solve_in(const dense_qr *self, qr_problem problem, dense_matrix from,
                             dense_matrix to, const dense_sides *work)
{
    if (self->route == ROUTE_CHOLESKY)
        return cholesky_qr_solve(self, problem, from, to, work);
    if (problem == QR_LEAST_SQUARES) {
        VESTA_TRY(dense_qr_copy(self, from.rows, from, work->tall));
        VESTA_TRY(clear_from(self, from.rows, work->tall));
        VESTA_TRY(reflect(self, true, work));
    } else {
        VESTA_TRY(apply_scales(self, problem, from, work->first));
        VESTA_TRY(reorder(self, self->order, work->first, work->tall));
        VESTA_TRY(divide(self, true, work->tall));
    }
    if (problem == QR_MINIMUM_NORM) {
        VESTA_TRY(clear_from(self, self->rank, work->tall));
        VESTA_TRY(reflect(self, false, work));
        return dense_qr_copy(self, to.rows, work->tall, to);
    }
    VESTA_TRY(divide(self, false, work->tall));
    VESTA_TRY(reorder(self, self->places, work->tall, work->first));
    return apply_scales(self, problem, work->first, to);
}

static dense_matrix matrix_of(vector_panel vectors, int64_t rows)
{
    dense_matrix matrix = dense_columns(vectors.values, rows, vectors.count);
    matrix.leading = larger(matrix.leading, vectors.leading);
    return matrix;
}

static dense_sides one_vector(const dense_qr *self)
{
    return (dense_sides){dense_columns(self->long_vector, self->stacked.rows, 1),
                         dense_columns(self->vector, self->columns, 1),
                         dense_columns(self->other_vector, self->columns, 1), NULL};
}

vesta_status dense_qr_solve(qr_factor *base, qr_problem problem, const double *from, double *to)
{
    const dense_qr *self = (dense_qr *)base;
    const int64_t rows = self->matrix->rows;
    const dense_sides work = one_vector(self);
    return solve_in(
        self, problem,
        dense_columns((double *)from, problem == QR_LEAST_SQUARES ? rows : self->columns, 1),
        dense_columns(to, problem == QR_MINIMUM_NORM ? rows : self->columns, 1), &work);
}

static dense_sides many_vectors(const dense_qr *self, int64_t count)
{
    double *tall = self->many_vectors.values;
    double *first = tall + self->stacked.leading * count;
    double *second = first + self->columns * count;
    return (dense_sides){
        matrix_of((vector_panel){tall, self->stacked.leading, count}, self->stacked.rows),
        dense_columns(first, self->columns, count), dense_columns(second, self->columns, count),
        second + self->columns * count};
}

vesta_status dense_qr_solve_panel(qr_factor *base, qr_problem problem, vector_panel from,
                                  vesta_memory memory, vector_panel to)
{
    dense_qr *self = (dense_qr *)base;
    const int64_t columns = self->columns;
    const int64_t block = smaller(REFLECTOR_BLOCK, columns);
    const int64_t piece = PIECE_VECTORS * (self->stacked.leading + 2 * columns) + 2 * block * block;
    int64_t pieces = divide_up(smaller(from.count, MOST_VECTORS), PIECE_VECTORS);
    VESTA_TRY(workspace_hold(&self->many_vectors, bytes_of_doubles(piece), &pieces));
    const int64_t from_rows = problem == QR_LEAST_SQUARES ? self->matrix->rows : columns;
    const int64_t to_rows = problem == QR_MINIMUM_NORM ? self->matrix->rows : columns;
    const int64_t pass = pieces * PIECE_VECTORS;
    for (int64_t done = 0; done < from.count; done += pass) {
        dense_matrix sides = matrix_of(some_vectors(from, done, pass), from_rows);
        const dense_sides work = many_vectors(self, sides.columns);
        /* Those of least squares are copied anyway. */
        if (memory == VESTA_MEMORY_HOST && problem != QR_LEAST_SQUARES) {
            VESTA_TRY(dense_qr_copy(self, columns, sides, work.first));
            sides = work.first;
        }
        VESTA_TRY(solve_in(self, problem, sides, matrix_of(some_vectors(to, done, pass), to_rows),
                           &work));
    }
    return VESTA_OK;
}

/* With R = [R11 R12] in its pivoted order, the weights are a column of inverse(R11) R12. */
vesta_status dense_qr_fit_column(qr_factor *base, int64_t column, double *weights)
{
    const dense_qr *self = (dense_qr *)base;
    if (self->route != ROUTE_PIVOTED || self->weights[column].left_out)
        return VESTA_UNSUPPORTED;
    int64_t step = self->rank;
    while (self->host_order[step] != column)
        step++;
    const dense_matrix tall = one_vector(self).tall;
    VESTA_TRY(backend_copy(self->device, tall.values, dense_entry(&self->square, 0, step),
                           bytes_of_doubles(self->rank)));
    VESTA_TRY(divide(self, false, tall));
    return reorder(self, self->places, tall, dense_columns(weights, self->columns, 1));
}
