/*
 * Projection onto the row space. Unless the factor has a basis of its null space, that iterates.
 *
 * The factor splits F into independent columns F1 and dependent ones F2 = F1 W, so the columns of
 * N = [-W; I] span the null space, and the projection of x is the residual of  min |x - N t|.  A
 * product with N or N' is one with F and one solve, and LSQR (Paige and Saunders, 1982) finds t.
 *
 * Columns of very different norms make N ill-conditioned. Two things keep LSQR accurate all the
 * same. Its short vectors are kept orthogonal, so it needs at most a step for each dependent
 * column. And it is repeated, as in iterative refinement, on gradients N'x in twice the working
 * precision. No singular value of N is below 1, so the norm of that gradient bounds the error of x.
 */
#include "solve/qr/row_space.h"

#include "base/sizes.h"
#include "solve/qr/host_vectors.h"
#include "solve/qr/null_basis.h"

#include <string.h>

enum {
    /* Even beside a small factor, the basis may hold every step for 2048 dependent columns. */
    LEAST_BASIS_ENTRIES = 1 << 22,
    /* Where it cannot hold them all, rounding slows LSQR down by about this much. */
    STEPS_PER_DIMENSION = 10,
    SPARE_STEPS = 100,
    /* Each gains up to 16 digits, and no two norms differ by more than about 600. */
    MOST_ROUNDS = 40
};

/* The result lies in the row space of a matrix whose columns differ by this many roundings. */
static const double most_roundings = 100;

/* Below this gap, a slightly different tolerance would give another rank. */
static const double least_gap = 1e3;

/* How far shortening may move the fit, as a share of the terms that the basic solution sums. */
static const double least_allowed_drift = 1e-6;
static const double drift_per_tolerance = 100;

/* By how much of |b| rounding may make the x of a wide matrix miss its independent rows. */
static const double largest_miss = 1e-3;

vesta_status row_space_analyze(row_space *self, const exact_product *exact, qr_factor *factor,
                               arena *host)
{
    const vesta_matrix *matrix = exact->matrix;
    const int64_t columns = matrix->columns;
    *self = (row_space){matrix, matrix->context->device, factor, .exact = exact};
    self->basis_entries = smaller(columns * columns, larger(factor->nonzeros, LEAST_BASIS_ENTRIES));
    VESTA_TRY(ARENA_ARRAY(host, self->basis, self->basis_entries));
    VESTA_TRY(ARENA_ARRAY(host, self->right, columns));
    VESTA_TRY(ARENA_ARRAY(host, self->next, columns));
    VESTA_TRY(ARENA_ARRAY(host, self->direction, columns));
    VESTA_TRY(ARENA_ARRAY(host, self->weights, columns));
    return ARENA_ARRAY(host, self->indices, columns);
}

vesta_status row_space_reserve(row_space *self, arena *device)
{
    const int64_t columns = self->matrix->columns;
    VESTA_TRY(ARENA_ARRAY(device, self->dependent, columns));
    VESTA_TRY(ARENA_ARRAY(device, self->places, columns));
    VESTA_TRY(ARENA_ARRAY(device, self->norms, columns));
    VESTA_TRY(ARENA_ARRAY(device, self->given, columns));
    VESTA_TRY(ARENA_ARRAY(device, self->left, columns));
    VESTA_TRY(ARENA_ARRAY(device, self->null, columns));
    VESTA_TRY(ARENA_ARRAY(device, self->spare, columns));
    return ARENA_ARRAY(device, self->by_row, self->matrix->rows);
}

vesta_status row_space_prepare(row_space *self, null_search *search)
{
    const int64_t columns = self->matrix->columns;
    const int64_t index_bytes = sizeof *self->indices;
    const double *norms = search->findings.norms;
    self->tolerance = search->tolerance;
    self->rounding = search->rounding;
    self->has_gap = search->gap > least_gap;
    self->count = 0;
    self->heaviest = 0;
    self->size = balanced_size(columns, norms);
    for (int32_t j = 0; j < columns; j++)
        self->indices[j] = search->advice[j].dependent ? (int32_t)self->count++ : -1;
    VESTA_TRY(backend_copy(self->device, self->places, self->indices, columns * index_bytes));
    for (int32_t j = 0; j < columns; j++)
        if (self->indices[j] >= 0) {
            self->indices[self->indices[j]] = j;
            self->heaviest = fmax(self->heaviest, norms[j]);
        }
    VESTA_TRY(
        backend_copy(self->device, self->dependent, self->indices, self->count * index_bytes));
    VESTA_TRY(backend_copy(self->device, self->norms, norms, bytes_of_doubles(columns)));
    null_search_begin(search);
    return null_basis_build(search, self->count, self->basis_entries, self->basis,
                            &self->has_null_basis);
}

/* y = a x + b y */
static vesta_status combine(const row_space *self, double a, const double *x, double b, double *y)
{
    return self->device->vectors->combine(self->device, self->matrix->columns, a, NULL, x, b, y);
}

static vesta_status gather(const row_space *self, int64_t length, const int32_t *sources,
                           double *from, double *to)
{
    const int64_t columns = self->matrix->columns;
    return self->device->vectors->gather(self->device, length, sources,
                                         (vector_panel){from, columns, 1},
                                         (vector_panel){to, columns, 1});
}

static vesta_status solve(const row_space *self, qr_problem problem, const double *from, double *to)
{
    return self->factor->operations->solve(self->factor, problem, from, to);
}

static vesta_status norm_of(const row_space *self, const double *x, double *norm)
{
    return context_norm(self->matrix->context, self->matrix->columns, x, norm);
}

/* Subtracts from `null` the combination of independent columns that best fits `by_row`. */
static vesta_status subtract_fit(const row_space *self)
{
    VESTA_TRY(solve(self, QR_LEAST_SQUARES, self->by_row, self->spare));
    return combine(self, -1, self->spare, 1, self->null);
}

/* null = N t,  for t in host memory. */
static vesta_status multiply(const row_space *self, const double *t)
{
    VESTA_TRY(backend_copy(self->device, self->spare, t, bytes_of_doubles(self->count)));
    VESTA_TRY(gather(self, self->matrix->columns, self->places, self->spare, self->null));
    VESTA_TRY(matrix_multiply(self->matrix, false, 1, self->null, 0, self->by_row));
    return subtract_fit(self);
}

/* t = N' left,  in host memory. */
static vesta_status multiply_transposed(const row_space *self, double *t)
{
    VESTA_TRY(combine(self, self->size, self->left, 0, self->null));
    VESTA_TRY(solve(self, QR_MINIMUM_NORM, self->null, self->by_row));
    VESTA_TRY(matrix_multiply(self->matrix, true, -1 / self->size, self->by_row, 1 / self->size,
                              self->null));
    VESTA_TRY(gather(self, self->count, self->dependent, self->null, self->spare));
    return self->device->runtime->fetch(self->device, t, self->spare,
                                        bytes_of_doubles(self->count));
}

/* Takes the rounding of heavy columns, which would swamp the light ones, out of `null`. */
static vesta_status refine_null_vector(const row_space *self)
{
    VESTA_TRY(exact_product_multiply(self->exact, self->null, self->by_row));
    return subtract_fit(self);
}

/* left = x - F'z,  for the z that clears the independent entries. Stores the norm of z. */
static vesta_status subtract_rows(const row_space *self, const double *x, double *norm)
{
    const vesta_matrix *matrix = self->matrix;
    VESTA_TRY(combine(self, self->size, x, 0, self->left));
    VESTA_TRY(solve(self, QR_MINIMUM_NORM, self->left, self->by_row));
    VESTA_TRY(context_norm(matrix->context, matrix->rows, self->by_row, norm));
    *norm /= self->size;
    VESTA_TRY(exact_product_subtract_transposed(self->exact, self->by_row, self->left));
    return combine(self, 1 / self->size, self->left, 0, self->left);
}

/* The norms that tell how far x is from the row space. */
typedef struct distance {
    double x;
    double rows;     /* of the z for which F'z is nearly x */
    double rest;     /* of x - F'z */
    double gradient; /* of N'x */
} distance;

/* Leaves x - F'z in `left`. N' of that is the gradient without cancellation, and is in `right`. */
static vesta_status measure(const row_space *self, const double *x, distance *norms)
{
    VESTA_TRY(norm_of(self, x, &norms->x));
    VESTA_TRY(subtract_rows(self, x, &norms->rows));
    VESTA_TRY(norm_of(self, self->left, &norms->rest));
    VESTA_TRY(multiply_transposed(self, self->right));
    norms->gradient = host_norm(self->count, self->right);
    return VESTA_OK;
}

/* Makes `right` a unit vector orthogonal to the `steps` before it. Returns the length that it had.
 */
static double extend_basis(const row_space *self, int64_t steps)
{
    const int64_t count = self->count;
    const int64_t capacity = self->basis_entries / count;
    const double length =
        host_orthonormalize(count, smaller(steps, capacity), self->basis, self->right);
    if (steps < capacity)
        memcpy(self->basis + steps * count, self->right, (size_t)bytes_of_doubles(count));
    return length;
}

/* The lengths that Golub and Kahan's bidiagonalization divides `right` and `left` by. */
typedef struct bidiagonal {
    double alpha, beta;
} bidiagonal;

static vesta_status bidiagonalize(const row_space *self, int64_t steps, bidiagonal *lengths)
{
    VESTA_TRY(multiply(self, self->right));
    VESTA_TRY(combine(self, 1, self->null, -lengths->alpha, self->left));
    VESTA_TRY(norm_of(self, self->left, &lengths->beta));
    lengths->alpha = 0;
    if (!isnormal(lengths->beta) || (steps == self->count && steps * steps <= self->basis_entries))
        return VESTA_OK;
    VESTA_TRY(combine(self, 1 / lengths->beta, self->left, 0, self->left));
    VESTA_TRY(multiply_transposed(self, self->next));
    for (int64_t i = 0; i < self->count; i++)
        self->right[i] = self->next[i] - lengths->beta * self->right[i];
    lengths->alpha = extend_basis(self, steps);
    return VESTA_OK;
}

/*
 * LSQR, in the names of its paper: stores in `weights` the t of  min |left - N t|,  until the
 * gradient is at most `goal`. `right` starts as N' left, and `length` is the norm of `left`.
 */
static vesta_status fit_null_space(const row_space *self, double length, double goal)
{
    const int64_t count = self->count;
    const int64_t dimensions = smaller(count, self->matrix->columns - count + 1);
    const int64_t most_steps = STEPS_PER_DIMENSION * dimensions + SPARE_STEPS;
    double gradient = extend_basis(self, 0);
    bidiagonal lengths = {gradient / length, length};
    double phi_bar = length;
    double rho_bar = lengths.alpha;
    VESTA_TRY(combine(self, 1 / length, self->left, 0, self->left));
    memcpy(self->direction, self->right, (size_t)count * sizeof *self->right);
    memset(self->weights, 0, (size_t)count * sizeof *self->weights);
    for (int64_t steps = 1; gradient > goal && steps <= most_steps; steps++) {
        VESTA_TRY(bidiagonalize(self, steps, &lengths));
        const double rho = hypot(rho_bar, lengths.beta);
        const double cosine = rho_bar / rho;
        const double sine = lengths.beta / rho;
        host_add(count, cosine * phi_bar / rho, self->direction, self->weights);
        for (int64_t i = 0; i < count; i++)
            self->direction[i] = self->right[i] - sine * lengths.alpha / rho * self->direction[i];
        rho_bar = -cosine * lengths.alpha;
        phi_bar *= sine;
        gradient = fabs(phi_bar * rho_bar);
    }
    return VESTA_OK;
}

/* x and what measure() left of it have the same part in the null space; the shorter rounds less. */
static vesta_status remove_null_part(const row_space *self, const distance *norms, double *x)
{
    if (norms->x < norms->rest)
        VESTA_TRY(combine(self, 1, x, 0, self->left));
    VESTA_TRY(fit_null_space(self, fmin(norms->x, norms->rest), self->rounding * norms->x));
    VESTA_TRY(multiply(self, self->weights));
    VESTA_TRY(refine_null_vector(self));
    return combine(self, -1, self->null, 1, x);
}

/* Either half of the digits are right, or the matrix's own rounding leaves no more determined. */
static bool is_near_enough(const row_space *self, const distance *norms)
{
    const double noise = most_roundings * self->rounding * self->heaviest * norms->rows;
    return isfinite(noise) && norms->gradient <= fmax(sqrt(self->rounding) * norms->x, noise);
}

static vesta_status fail_out_of_reach(void)
{
    return VESTA_FAIL(VESTA_NOT_CONVERGED,
                      "the solution of minimum norm is out of reach: the rank is deficient, and "
                      "the rows or columns differ too much in size");
}

/* Twice, because x may be far longer than what is left of it. */
static vesta_status project_by_null_basis(const row_space *self, double *x)
{
    const int64_t columns = self->matrix->columns;
    VESTA_TRY(self->device->runtime->fetch(self->device, self->next, x, bytes_of_doubles(columns)));
    for (int pass = 0; pass < 2; pass++)
        host_remove_span(columns, self->count, self->basis, self->next);
    return backend_copy(self->device, x, self->next, bytes_of_doubles(columns));
}

/* A vector that is zero or not finite is left for the caller to judge. */
static vesta_status project(const row_space *self, double *x, bool *arrived)
{
    *arrived = true;
    if (self->has_null_basis)
        return project_by_null_basis(self, x);
    double size = 0;
    VESTA_TRY(norm_of(self, x, &size));
    if (size == 0 || !isfinite(size))
        return VESTA_OK;
    const double unit = ldexp(1, ilogb(fmax(size, DBL_MIN)));
    VESTA_TRY(combine(self, 1 / unit, x, 0, x));
    distance norms;
    VESTA_TRY(measure(self, x, &norms));
    double before = INFINITY;
    for (int round = 0; round < MOST_ROUNDS; round++) {
        if (!(norms.gradient > 2 * self->rounding * norms.x && norms.gradient < before / 2))
            break;
        before = norms.gradient;
        VESTA_TRY(remove_null_part(self, &norms, x));
        VESTA_TRY(measure(self, x, &norms));
    }
    *arrived = is_near_enough(self, &norms);
    return combine(self, unit, x, 0, x);
}

vesta_status row_space_project(const row_space *self, double *x)
{
    bool arrived = false;
    VESTA_TRY(project(self, x, &arrived));
    return arrived ? VESTA_OK : fail_out_of_reach();
}

/*
 * The rounding in heavy columns can pass for a light one, and x would then lean on that rounding,
 * so the fit is checked. Without a gap the data do not determine the shortest x, and one that the
 * iteration no longer shortens is as good.
 */
vesta_status row_space_shorten(const row_space *self, double *x)
{
    const vesta_matrix *matrix = self->matrix;
    double terms = 0;
    double drift = 0;
    VESTA_TRY(self->device->vectors->combine(self->device, matrix->columns, 1, self->norms, x, 0,
                                             self->given));
    VESTA_TRY(norm_of(self, self->given, &terms));
    VESTA_TRY(combine(self, 1, x, 0, self->given));
    bool arrived = false;
    VESTA_TRY(project(self, x, &arrived));
    if (!arrived && self->has_gap)
        return fail_out_of_reach();
    VESTA_TRY(combine(self, -1, x, 1, self->given));
    VESTA_TRY(matrix_multiply(matrix, false, 1, self->given, 0, self->by_row));
    VESTA_TRY(context_norm(matrix->context, matrix->rows, self->by_row, &drift));
    const double allowed = fmax(least_allowed_drift, drift_per_tolerance * self->tolerance);
    return drift > allowed * terms ? fail_out_of_reach() : VESTA_OK;
}

/* No x in doubles meets a row so heavy that the rounding of x outweighs b. */
vesta_status row_space_solve(const row_space *self, const double *b, double *x)
{
    double size = 0;
    double miss = 0;
    VESTA_TRY(norm_of(self, b, &size));
    VESTA_TRY(combine(self, 1, b, 0, self->given));
    VESTA_TRY(row_space_project(self, self->given));
    VESTA_TRY(solve(self, QR_MINIMUM_NORM, self->given, x));
    VESTA_TRY(matrix_multiply(self->matrix, true, -1, x, 1, self->given));
    VESTA_TRY(gather(self, self->count, self->dependent, self->given, self->spare));
    VESTA_TRY(gather(self, self->matrix->columns, self->places, self->spare, self->null));
    VESTA_TRY(combine(self, -1, self->null, 1, self->given));
    VESTA_TRY(norm_of(self, self->given, &miss));
    return miss > largest_miss * size ? fail_out_of_reach() : VESTA_OK;
}
