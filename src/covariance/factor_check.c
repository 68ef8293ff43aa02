/*
 * Measuring a factor's error by power iteration against the matrix as it was given.
 *
 * Let M be the matrix whose factor the solver holds, and H the true one. If no eigenvalue of
 * E = I - inverse(M) H is larger than e, no entry of inverse(M) is off by more than e times its two
 * standard deviations. That takes in all rounding in forming and factoring, however many rows there
 * are. Along a free gauge H is zero, so E has the eigenvalue 1.
 *
 * The iteration starts from x = inverse(M) p, with the blocks' probe p, and follows the energy
 * x'M x. Each step multiplies the energy of an eigenvector by the square of its eigenvalue. The
 * factor passes as soon as less is left than any eigenvector over the tolerance would have kept.
 */
#include "covariance/factor_check.h"

#include "base/sizes.h"

#include <float.h>

/* The factor may use up this much of the tolerance, and inverting it the rest. */
static const double factor_tolerance = COVARIANCE_TOLERANCE / 2;

/* The probe gives a direction less than this share of its usual energy once in 40 times. */
static const double unlucky_share = 1e-3;

enum {
    /* An error that is still in doubt after these is too near the tolerance. */
    MOST_STEPS = 6
};

typedef struct probe_sizes {
    double energy;       /* x'M x */
    double largest, sum; /* Of the squares of the entries of x, at a unit diagonal of H. */
} probe_sizes;

vesta_status factor_check_init(factor_check *self, linear_method *method, arena *host,
                               arena *structure)
{
    self->method = method;
    if (method->matrix->symmetry == VESTA_GENERAL)
        return matrix_index_columns(method->matrix);
    return residual_analyze(&self->residuals, method, host, structure);
}

vesta_status factor_check_reserve(factor_check *self, arena *device)
{
    const int64_t columns = self->method->matrix->columns;
    VESTA_TRY(ARENA_ARRAY(device, self->side, columns));
    VESTA_TRY(ARENA_ARRAY(device, self->vector, columns));
    VESTA_TRY(ARENA_ARRAY(device, self->shift, columns));
    VESTA_TRY(ARENA_ARRAY(device, self->sizes, 1));
    if (self->method->matrix->symmetry == VESTA_GENERAL)
        return ARENA_ARRAY(device, self->image, self->method->matrix->rows);
    VESTA_TRY(ARENA_ARRAY(device, self->widened, columns));
    return residual_reserve(&self->residuals, device);
}

/* Solves  M x = side,  with x in `vector`, and queues its energy. */
static vesta_status solve(const factor_check *self)
{
    backend *device = self->method->device;
    const int64_t columns = self->method->matrix->columns;
    double *x = self->vector;
    VESTA_TRY(backend_copy(device, x, self->side, bytes_of_doubles(columns)));
    VESTA_TRY(method_apply_factor(self->method, NULL, x));
    return device->vectors->reduce(device, REDUCE_DOT, columns, self->side, x, 1,
                                   &self->sizes->energy);
}

static vesta_status start(const factor_check *self, const diagonal_blocks *blocks,
                          probe_sizes *sizes)
{
    backend *device = self->method->device;
    const vector_operations *vectors = device->vectors;
    const int64_t columns = self->method->matrix->columns;
    const double *x = self->vector;
    double *squares = self->shift;
    VESTA_TRY(backend_copy(device, self->side, blocks->probe, bytes_of_doubles(columns)));
    VESTA_TRY(solve(self));
    VESTA_TRY(vectors->combine(device, columns, 1, blocks->diagonal, x, 0, squares));
    VESTA_TRY(vectors->combine(device, columns, 1, x, squares, 0, squares));
    VESTA_TRY(vectors->reduce(device, REDUCE_ABSOLUTE_MAX, columns, squares, NULL, 1,
                              &self->sizes->largest));
    VESTA_TRY(vectors->reduce(device, REDUCE_SUM, columns, squares, NULL, 1, &self->sizes->sum));
    return device->runtime->fetch(device, sizes, self->sizes, sizeof *sizes);
}

/*
 * Rounding in J'(J x) grows only with the condition of J, and so is far below that in J'J. In A x
 * it would be as large as the error that is being measured, so that takes twice the precision.
 */
vesta_status factor_check_residual(const factor_check *self, const diagonal_blocks *blocks,
                                   const double *g, const double *x)
{
    const vesta_matrix *matrix = self->method->matrix;
    backend *device = self->method->device;
    if (matrix->symmetry == VESTA_GENERAL) {
        VESTA_TRY(matrix_multiply(matrix, false, 1, x, 0, self->image));
        VESTA_TRY(matrix_multiply(matrix, true, -1, self->image, g ? 1 : 0, self->side));
        return device->vectors->combine(device, matrix->columns, -1, blocks->tied_shift, x, 1,
                                        self->side);
    }
    residual_workspace residuals = self->residuals;
    residuals.diagonal = blocks->diagonal; /* It serves only measures that are not read here. */
    VESTA_TRY(device->double_double->add(device, matrix->columns, NULL, 1, x, self->widened));
    return residual_queue(&residuals, (right_side){.g = g}, blocks->tied_shift, self->widened, NULL,
                          self->side);
}

/* x = E x. The side is M x, so that of the new x is the residual of the old one. */
static vesta_status step(const factor_check *self, const diagonal_blocks *blocks, double *energy)
{
    backend *device = self->method->device;
    VESTA_TRY(factor_check_residual(self, blocks, self->side, self->vector));
    VESTA_TRY(solve(self));
    return device->runtime->fetch(device, energy, &self->sizes->energy, sizeof *energy);
}

/*
 * The usual energy of a direction at the start is how many times weaker it is in H than in the
 * diagonal blocks. It must be at least this weak for rounding to cost it the tolerance.
 */
static double least_harmful_energy(const block_ranks *ranks)
{
    const double rounding = DBL_EPSILON * (double)(ranks->tallest_block + 1);
    return fmax(1, factor_tolerance / (rounding * ranks->block_condition));
}

/*
 * About the largest variance at a unit diagonal. An entry of x squared is about its variance times
 * the largest eigenvalue of inverse(M). That is the energy if one direction stands out, and the
 * quotient sum / energy if there are many alike.
 */
static double largest_variance(probe_sizes sizes, const block_ranks *ranks)
{
    const double eigenvalue = fmin(sizes.energy, sizes.sum / sizes.energy);
    return fmax(sizes.largest / eigenvalue, ranks->block_condition);
}

vesta_status factor_check_run(const factor_check *self, const block_ranks *ranks, double *condition,
                              bool *accurate)
{
    probe_sizes sizes;
    VESTA_TRY(start(self, &ranks->blocks, &sizes));
    *condition = sizes.energy = fabs(sizes.energy); /* Only noise can make it negative. */
    *accurate = false;
    /* Inverting subtracts variances, and loses a small one among large ones even if M is H. */
    if (!(DBL_EPSILON * largest_variance(sizes, ranks) <= COVARIANCE_TOLERANCE))
        return VESTA_OK;
    double energy = sizes.energy;
    double harmful = unlucky_share * least_harmful_energy(ranks);
    for (int steps = 0; !(fabs(energy) <= harmful); steps++) {
        const double before = fabs(energy);
        if (steps == MOST_STEPS)
            return VESTA_OK;
        VESTA_TRY(step(self, &ranks->blocks, &energy));
        if (!(fabs(energy) <= factor_tolerance * factor_tolerance * before))
            return VESTA_OK;
        harmful *= factor_tolerance * factor_tolerance;
    }
    *accurate = true;
    return VESTA_OK;
}
