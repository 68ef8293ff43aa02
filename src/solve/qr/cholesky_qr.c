/*
 * CholeskyQR2 (Fukaya, Nakatsukasa, Yanagisawa and Yamamoto, 2014), for a tall matrix A stacked on
 * its damping and scaled by S. With R1 the Cholesky factor of S A'A S and X = S inverse(R1),
 *
 *     Q1 = A X,     R2'R2 = Q1'Q1,     Q = Q1 inverse(R2).
 *
 * All the long work is matrix products. Q is orthogonal to rounding if Q1 is nearly so, which holds
 * if R1 is well conditioned; both are checked.
 */
#include "formulas/dense.h"
#include "solve/qr/dense_qr.h"

enum {
    /* Products with a triangle go by panels, to skip its zeros: a few, and none too thin. */
    MOST_PANELS = 8,
    PANEL_UNIT = 128
};

/* Its square, which is what the first factorization sees, is far above the rounding of A'A. */
static const double least_singular_value = 1e-7;
/* With the margin of the estimate, the columns of Q1 are then far from dependent. */
static const double least_second_singular_value = 0.02;
/* Outside these, the squares in A'A lose digits or overflow. */
static const double least_squares = 1e-280;
static const double most_squares = 1e280;

static int64_t panel_width(const dense_qr *self)
{
    return round_up(divide_up(self->columns, MOST_PANELS), PANEL_UNIT);
}

/* The upper triangle of  matrix' matrix. */
static vesta_status form_gram(const dense_qr *self, dense_matrix matrix)
{
    for (int64_t first = 0; first < self->columns; first += panel_width(self)) {
        const int64_t end = smaller(first + panel_width(self), self->columns);
        VESTA_TRY(self->steps->multiply(
            self->algebra, 1, dense_transposed(dense_part(matrix, 0, 0, matrix.rows, end)),
            dense_part(matrix, 0, first, matrix.rows, end - first), 0,
            dense_part(self->gram, 0, first, end, end - first)));
    }
    return VESTA_OK;
}

/* Replaces the Gram matrix by its factor, whose diagonal then multiplies the pivots. */
static vesta_status factor_gram(const dense_qr *self, double bound, bool *accurate)
{
    bool failed = false;
    *accurate = false;
    VESTA_TRY(self->steps->cholesky(self->algebra, self->gram, &failed));
    if (!failed)
        VESTA_TRY(dense_qr_is_above(self, self->gram, bound, accurate));
    if (!*accurate)
        return VESTA_OK;
    VESTA_TRY(dense_qr_fetch_diagonal(self, self->gram));
    for (int64_t j = 0; j < self->columns; j++)
        self->pivots[j] *= self->fetched[j];
    return VESTA_OK;
}

static vesta_status first_pass(dense_qr *self, const qr_request *request, bool *accurate)
{
    VESTA_TRY(form_gram(self, self->matrix->dense));
    VESTA_TRY(dense_qr_take_diagonal(self, self->gram));
    VESTA_TRY(dense_qr_weigh(self, request, self->vector));
    *accurate = true;
    for (int64_t j = 0; j < self->columns; j++) {
        const double squares = self->fetched[j];
        *accurate = *accurate && !self->weights[j].left_out && squares <= most_squares &&
                    (squares >= least_squares || self->weights[j].damping > 0.25);
        self->pivots[j] = 1;
    }
    if (!*accurate)
        return VESTA_OK;
    VESTA_TRY(self->steps->scale(self->algebra,
                                 (dense_scaling){self->gram, self->gram, true, self->numbers.scales,
                                                 self->numbers.scales,
                                                 self->numbers.squared_damping, false}));
    return factor_gram(self, fmax(least_singular_value, request->tolerance), accurate);
}

static dense_matrix rows_of_matrix(const dense_qr *self)
{
    return dense_part(self->stacked, 0, 0, self->matrix->rows, self->columns);
}

static dense_matrix rows_of_damping(const dense_qr *self)
{
    return dense_part(self->stacked, self->matrix->rows, 0, self->columns, self->columns);
}

/* Leaves X in `square` and Q1 in `stacked`. */
static vesta_status orthogonalize(dense_qr *self)
{
    dense_algebra *algebra = self->algebra;
    const dense_matrix inverse = self->square;
    const int64_t rows = self->matrix->rows;
    self->stacked.rows = rows + self->columns;
    VESTA_TRY(self->device->vectors->fill(self->device, self->columns, 1, self->vector));
    VESTA_TRY(
        self->steps->scale(algebra, (dense_scaling){.to = inverse, .diagonal = self->vector}));
    VESTA_TRY(self->steps->divide(algebra, self->gram, false, inverse));
    VESTA_TRY(self->steps->scale(algebra, (dense_scaling){.to = rows_of_damping(self),
                                                          .from = inverse,
                                                          .left = self->numbers.damping}));
    VESTA_TRY(self->steps->scale(
        algebra, (dense_scaling){.to = inverse, .from = inverse, .left = self->numbers.scales}));
    for (int64_t first = 0; first < self->columns; first += panel_width(self)) {
        const int64_t end = smaller(first + panel_width(self), self->columns);
        VESTA_TRY(self->steps->multiply(algebra, 1,
                                        dense_part(self->matrix->dense, 0, 0, rows, end),
                                        dense_part(inverse, 0, first, end, end - first), 0,
                                        dense_part(self->stacked, 0, first, rows, end - first)));
    }
    return VESTA_OK;
}

vesta_status cholesky_qr_factor(dense_qr *self, const qr_request *request, bool *accurate)
{
    VESTA_TRY(first_pass(self, request, accurate));
    if (!*accurate)
        return VESTA_OK;
    VESTA_TRY(orthogonalize(self));
    VESTA_TRY(form_gram(self, self->stacked));
    return factor_gram(self, least_second_singular_value, accurate);
}

/* first = inverse(R2'R2) matrix' sides,  and  second = X first + kept second. */
static vesta_status add_solution(const dense_qr *self, dense_matrix matrix, dense_matrix sides,
                                 double kept, const dense_sides *work)
{
    dense_algebra *algebra = self->algebra;
    VESTA_TRY(self->steps->multiply(algebra, 1, dense_transposed(matrix), sides, 0, work->first));
    VESTA_TRY(self->steps->divide(algebra, self->gram, true, work->first));
    VESTA_TRY(self->steps->divide(algebra, self->gram, false, work->first));
    return self->steps->multiply(algebra, 1, self->square, work->first, kept, work->second);
}

/*
 * Multiplying by an inverse is faster than dividing by R1, but not backward stable. One step of
 * refinement against A itself makes up for that.
 */
static vesta_status solve_least_squares(const dense_qr *self, dense_matrix b,
                                        const dense_sides *work)
{
    const dense_matrix residual = dense_part(work->tall, 0, 0, b.rows, b.columns);
    const dense_matrix below = dense_part(work->tall, b.rows, 0, self->columns, b.columns);
    VESTA_TRY(dense_qr_copy(self, b.rows, b, residual));
    VESTA_TRY(add_solution(self, rows_of_matrix(self), residual, 0, work));
    VESTA_TRY(
        self->steps->multiply(self->algebra, -1, self->matrix->dense, work->second, 1, residual));
    VESTA_TRY(
        self->steps->multiply(self->algebra, -1, rows_of_damping(self), work->first, 0, below));
    return add_solution(self, self->stacked, work->tall, 1, work);
}

vesta_status cholesky_qr_solve(const dense_qr *self, qr_problem problem, dense_matrix from,
                               dense_matrix to, const dense_sides *work)
{
    VESTA_TRY(problem == QR_LEAST_SQUARES ? solve_least_squares(self, from, work)
                                          : add_solution(self, self->square, from, 0, work));
    return dense_qr_copy(self, self->columns, work->second, to);
}
