/*
 * Finding the columns that a QR factor should leave out. Inverse iteration with R turns random
 * vectors into null vectors, one by one, and Gaussian elimination with partial pivoting gives each
 * a column of its own: its carrier, where it is largest. A carrier is a combination of the other
 * columns with weights of at most 1, so all carriers can be left out at once. A product with the
 * matrix itself confirms each vector, so neither a poor factor nor bad luck loses a good column.
 */
#include "solve/qr/null_vectors.h"

#include "base/scramble.h"
#include "base/sizes.h"
#include "formulas/qr_weight.h"
#include "solve/qr/host_vectors.h"

#include <string.h>

enum {
    /* Eliminating by more vectors than these would cost more than factoring again. */
    MOST_VECTORS = 32,
    /* One is enough where the singular values have a gap, unless the draw was unlucky. */
    ITERATIONS = 3
};

/* A vector that the matrix shortens to this many roundings is null, however evenly it is spread. */
static const double null_roundings = 8;

/* An exchange costs a factorization. Below this gain, it would save three digits at most. */
static const double least_exchange_gain = 1e3;

vesta_status null_search_analyze(null_search *self, const vesta_matrix *matrix, qr_factor *factor,
                                 arena *host)
{
    const int64_t columns = matrix->columns;
    *self = (null_search){.matrix = matrix,
                          .device = matrix->context->device,
                          .factor = factor,
                          .capacity = smaller(columns, MOST_VECTORS)};
    VESTA_TRY(ARENA_ARRAY(host, self->findings.logarithms, QR_FINDINGS * columns));
    self->findings = qr_findings_in(self->findings.logarithms, columns);
    VESTA_TRY(ARENA_ARRAY(host, self->advice, columns));
    VESTA_TRY(ARENA_ARRAY(host, self->carriers, self->capacity));
    VESTA_TRY(ARENA_ARRAY(host, self->basis, self->capacity * columns));
    VESTA_TRY(ARENA_ARRAY(host, self->vector, columns));
    return ARENA_ARRAY(host, self->spare, columns);
}

vesta_status null_search_reserve(null_search *self, arena *device)
{
    VESTA_TRY(ARENA_ARRAY(device, self->by_column, self->matrix->columns));
    return ARENA_ARRAY(device, self->by_row, self->matrix->rows);
}

void null_search_begin(null_search *self)
{
    self->size = balanced_size(self->matrix->columns, self->findings.norms);
    self->found = 0;
    self->draws = 0;
}

static bool is_kept(const null_search *self, int64_t column)
{
    return !self->advice[column].dependent && null_search_has_length(self, column);
}

/* By its pivot, so the next try may take it back. */
static bool is_dropped(const null_search *self, int64_t column)
{
    const qr_advice *advice = &self->advice[column];
    return advice->dependent && !advice->deflated && null_search_has_length(self, column);
}

static void draw(null_search *self, bool (*takes_part)(const null_search *, int64_t))
{
    for (int64_t j = 0; j < self->matrix->columns; j++)
        self->vector[j] = takes_part(self, j) ? scramble_signed(self->draws++) : 0;
}

static vesta_status upload_spare(const null_search *self)
{
    return backend_copy(self->device, self->by_column, self->spare,
                        bytes_of_doubles(self->matrix->columns));
}

/* Leaves the solution in `spare`. */
static vesta_status solve(const null_search *self, qr_problem problem, const double *from)
{
    VESTA_TRY(self->factor->operations->solve(self->factor, problem, from, self->by_column));
    return self->device->runtime->fetch(self->device, self->spare, self->by_column,
                                        bytes_of_doubles(self->matrix->columns));
}

/* by_row = `size` times the product of the matrix with unit columns and the vector */
static vesta_status multiply(const null_search *self)
{
    for (int64_t j = 0; j < self->matrix->columns; j++)
        self->spare[j] =
            self->vector[j] == 0 ? 0 : self->size * self->vector[j] / self->findings.norms[j];
    VESTA_TRY(upload_spare(self));
    if (self->exact)
        return exact_product_multiply(self->exact, self->by_column, self->by_row);
    return matrix_multiply(self->matrix, false, 1, self->by_column, 0, self->by_row);
}

/*
 * Clears the vector at the carriers so far, and divides it by its largest entry. Returns the place
 * of that, or -1 if it is zero or any is not finite.
 */
static int64_t eliminate(const null_search *self)
{
    const int64_t columns = self->matrix->columns;
    double *vector = self->vector;
    for (int64_t k = 0; k < self->found; k++)
        host_add(columns, -vector[self->carriers[k]], self->basis + k * columns, vector);
    int64_t carrier = 0;
    for (int64_t j = 0; j < columns; j++) {
        if (!isfinite(vector[j]))
            return -1;
        carrier = fabs(vector[j]) > fabs(vector[carrier]) ? j : carrier;
    }
    const double largest = vector[carrier];
    for (int64_t j = 0; largest != 0 && j < columns; j++)
        vector[j] /= largest;
    return largest != 0 ? carrier : -1;
}

/* The product's norm bounds the carrier's distance from the span of the other columns. */
static vesta_status accept_if_null(null_search *self, int64_t carrier, bool *accepted)
{
    const vesta_matrix *matrix = self->matrix;
    const int64_t columns = matrix->columns;
    double distance = 0;
    VESTA_TRY(multiply(self));
    VESTA_TRY(context_norm(matrix->context, matrix->rows, self->by_row, &distance));
    for (int64_t j = 0; j < columns; j++)
        self->spare[j] = is_kept(self, j) ? self->vector[j] / self->findings.exposures[j] : 0;
    distance = hypot(distance / self->size, host_norm(columns, self->spare));
    /* A dense row adds up the vector's roundings, which may all have one sign. */
    const double roundings = null_roundings * sqrt(fmax(self->longest_row, 1));
    const double noise = fmin(roundings * self->rounding, self->tolerance);
    *accepted = distance <= fmax(self->tolerance, noise * host_norm(columns, self->vector));
    if (!*accepted)
        return VESTA_OK;
    memcpy(self->basis + self->found * columns, self->vector, (size_t)bytes_of_doubles(columns));
    self->carriers[self->found++] = carrier;
    self->advice[carrier].deflated = true;
    return VESTA_OK;
}

/* Multiplies by the lengths that the factor's scaling leaves the columns, or by 0 if not kept. */
static void weigh(const null_search *self, const double *from, double *to)
{
    const double *norms = self->findings.norms;
    for (int64_t j = 0; j < self->matrix->columns; j++)
        to[j] = is_kept(self, j) ? from[j] * (norms[j] * unit_scale(norms[j])) : 0;
}

static vesta_status iterate_inversely(const null_search *self)
{
    weigh(self, self->vector, self->spare);
    VESTA_TRY(upload_spare(self));
    VESTA_TRY(solve(self, QR_SCALED_NORMAL, self->by_column));
    weigh(self, self->spare, self->vector);
    return VESTA_OK;
}

vesta_status null_search_find_hidden(null_search *self, bool *overflowed)
{
    *overflowed = false;
    for (bool accepted = true; accepted && self->found < self->capacity;) {
        accepted = false;
        draw(self, is_kept);
        for (int step = 0; step < ITERATIONS && !accepted; step++) {
            VESTA_TRY(iterate_inversely(self));
            const int64_t carrier = eliminate(self);
            if (carrier < 0) {
                *overflowed = host_norm(self->matrix->columns, self->vector) != 0;
                return VESTA_OK;
            }
            VESTA_TRY(accept_if_null(self, carrier, &accepted));
        }
    }
    return VESTA_OK;
}

/* Turns a combination of dropped columns into a null vector, by fitting the kept ones to it. */
static vesta_status complete_null_vector(const null_search *self)
{
    VESTA_TRY(multiply(self));
    VESTA_TRY(solve(self, QR_LEAST_SQUARES, self->by_row));
    for (int64_t j = 0; j < self->matrix->columns; j++)
        if (is_kept(self, j))
            self->vector[j] = -self->spare[j] * self->findings.norms[j] / self->size;
    return VESTA_OK;
}

vesta_status null_search_vector_of(const null_search *self, int64_t column)
{
    const int64_t bytes = bytes_of_doubles(self->matrix->columns);
    const qr_factor_operations *operations = self->factor->operations;
    const double norm = self->findings.norms[column];
    memset(self->vector, 0, (size_t)bytes);
    self->vector[column] = 1;
    if (norm == 0)
        return VESTA_OK;
    const vesta_status status = operations->fit_column
                                    ? operations->fit_column(self->factor, column, self->by_column)
                                    : VESTA_UNSUPPORTED;
    if (status == VESTA_UNSUPPORTED)
        return complete_null_vector(self);
    VESTA_TRY(status);
    VESTA_TRY(self->device->runtime->fetch(self->device, self->spare, self->by_column, bytes));
    weigh(self, self->spare, self->vector);
    self->vector[column] = -norm * unit_scale(norm);
    return VESTA_OK;
}

static double norm_where_dropped(const null_search *self)
{
    for (int64_t j = 0; j < self->matrix->columns; j++)
        self->spare[j] = is_dropped(self, j) ? self->vector[j] : 0;
    return host_norm(self->matrix->columns, self->spare);
}

vesta_status null_search_find_exchanges(null_search *self)
{
    for (bool accepted = true; accepted && self->found < self->capacity;) {
        draw(self, is_dropped);
        if (norm_where_dropped(self) == 0)
            return VESTA_OK;
        VESTA_TRY(complete_null_vector(self));
        const int64_t carrier = eliminate(self);
        if (carrier < 0 || least_exchange_gain * norm_where_dropped(self) > 1)
            return VESTA_OK;
        VESTA_TRY(accept_if_null(self, carrier, &accepted));
    }
    return VESTA_OK;
}
