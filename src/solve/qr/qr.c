/*
 * What dense and sparse QR share. A tall or damped J is factored as it is, and gives the basic
 * solution, with zeros at dependent columns. Of an undamped wide J the transpose is factored, which
 * gives the solution of minimum norm. rank.c settles the rank, and row_space.c projects where the
 * factor alone does not give the shortest solution. See Bjorck, "Numerical methods for least
 * squares problems" (1996).
 */
#include "solve/qr/qr.h"
#include "base/sizes.h"
#include "matrix/dense_view.h"
#include "solve/qr/dense_qr.h"
#include "solve/qr/rank.h"
#include "solve/qr/row_space.h"
#include "symbolic/plans/qr_plan.h"

#include <float.h>
#include <stdlib.h>

/* SPQR's rule, which on its own would call well-posed columns of a very large matrix dependent. */
static const double roundings_per_line = 20;
static const double largest_double_tolerance = 1e-10;

/* Matrix products take about as long as this many vectors one at a time. */
static const int64_t least_panel = 4;

enum {
    TOO_WIDE_RATIO = 4 /* Of columns to rows. Sparse QR then takes about a quarter of the flops. */
};

/* The solving order is the matrix's own. */
typedef struct qr_state {
    dense_view view;          /* Empty unless the matrix is sparse but nearly full. */
    vesta_matrix *transposed; /* Factored in the place of a wide matrix; else NULL. */
    qr_plan plan;             /* Empty unless the method is Vesta's own sparse one. */
    qr_factor *factor;        /* NULL if what is factored has no columns. */
    double tolerance;
    int64_t full_rank;
    uint8_t *constant;   /* [columns] in host memory, or NULL */
    int32_t *sources;    /* The same as a mask in device memory. */
    exact_product exact; /* Without a matrix unless one of the next two needs it. */
    rank_finder ranks;
    row_space rows; /* Without a matrix unless solutions are of minimum norm. */
    double *side;   /* [rows] in device memory, for a wide matrix */
} qr_state;

static vesta_matrix *untransposed_matrix(const linear_method *self)
{
    const qr_state *own = self->state;
    return own->view.matrix ? own->view.matrix : method_blocks(self);
}

static vesta_matrix *factored_matrix(const linear_method *self)
{
    const qr_state *own = self->state;
    return own->transposed ? own->transposed : untransposed_matrix(self);
}

static vesta_status check_supported(const vesta_matrix *matrix, const vesta_solver_options *options)
{
    const bool sparse = options->method == VESTA_METHOD_SPARSE_QR;
    if (matrix->symmetry != VESTA_GENERAL)
        return VESTA_FAIL(VESTA_UNSUPPORTED,
                          "QR needs a general matrix: give both triangles of a symmetric one");
    if (sparse)
        VESTA_TRY(method_require_sparse(matrix, options->method));
    if (options->precision == VESTA_PRECISION_SINGLE && (!sparse || options->reference))
        return VESTA_FAIL(VESTA_UNSUPPORTED,
                          "QR in single precision needs Vesta's own sparse method");
    return VESTA_OK;
}

static double tolerance_for(const linear_method *self, double asked)
{
    const double lines = (double)self->matrix->rows + (double)self->matrix->columns;
    if (asked >= 0)
        return asked;
    if (self->precision == VESTA_PRECISION_SINGLE)
        return qr_single_tolerance;
    return fmin(roundings_per_line * lines * DBL_EPSILON, largest_double_tolerance);
}

static vesta_status mark_constants(linear_method *self, const uint8_t *constant_blocks)
{
    qr_state *own = self->state;
    const vesta_matrix *matrix = method_blocks(self);
    VESTA_TRY(ARENA_ARRAY(&self->host, own->constant, matrix->columns));
    for (int64_t column = 0; column < matrix->columns; column++) {
        own->constant[column] = constant_blocks[matrix_block_of(matrix, column)];
        own->full_rank -= own->constant[column] != 0;
    }
    VESTA_TRY(
        matrix_free_columns(matrix, constant_blocks, &self->host, &self->structure, &own->sources));
    self->free_columns = own->sources;
    return VESTA_OK;
}

static vesta_status create_factor(linear_method *self, const vesta_solver_options *options)
{
    qr_state *own = self->state;
    backend *device = self->device;
    vesta_matrix *matrix = factored_matrix(self);
    const bool sparse = options->method == VESTA_METHOD_SPARSE_QR && !own->view.matrix;
    VESTA_TRY(matrix_index_columns(matrix));
    self->levels = 1;
    if (options->reference) {
        self->ordering = sparse ? VESTA_ORDERING_AUTO : VESTA_ORDERING_NATURAL;
        return options->reference->create_qr(device, matrix->is_dense ? &matrix->dense : NULL,
                                             &matrix->blocks, sparse, &own->factor);
    }
    if (!sparse)
        return dense_qr_create(matrix, own->constant, own->transposed != NULL, &own->factor);

    const qr_plan_options settings = {{options->ordering,
                                       own->transposed ? NULL : options->elimination_groups,
                                       device->costs.qr, context_threads(matrix->context)},
                                      options->constant_blocks,
                                      device->qr->chunk_rows};
    VESTA_TRY(qr_plan_create(&matrix->pattern, &settings, &self->host, &own->plan));
    self->ordering = own->plan.ordering;
    self->levels = own->plan.levels;
    return device->qr->create_sparse(device, &matrix->blocks, &own->plan, self->precision,
                                     &own->factor);
}

static void report_size(linear_method *self)
{
    const qr_state *own = self->state;
    self->factor_nonzeros = own->factor->nonzeros;
    self->factor_flops = own->factor->flops;
}

static vesta_status analyze_rank(linear_method *self, bool minimum_norm)
{
    qr_state *own = self->state;
    const vesta_matrix *matrix = factored_matrix(self);
    null_search *search = &own->ranks.search;
    VESTA_TRY(null_search_analyze(search, matrix, own->factor, &self->host));
    search->longest_row = own->plan.longest_dense_row;
    search->exact = search->longest_row > 0 ? &own->exact : NULL;
    if (minimum_norm || search->exact)
        VESTA_TRY(exact_product_analyze(&own->exact, matrix, &self->host, &self->structure));
    return minimum_norm ? row_space_analyze(&own->rows, &own->exact, own->factor, &self->host)
                        : VESTA_OK;
}

static bool factors_transpose(const vesta_matrix *matrix, const vesta_solver_options *options)
{
    return matrix->rows < matrix->columns && !options->damped && !options->constant_blocks;
}

/* Dense QR has no single precision, and takes columns^3 operations however few the rows are. */
static vesta_status view_if_nearly_full(linear_method *self, const vesta_solver_options *options)
{
    qr_state *own = self->state;
    const vesta_matrix *matrix = self->matrix;
    const bool few_rows =
        matrix->columns >= TOO_WIDE_RATIO * matrix->rows && !factors_transpose(matrix, options);
    if (options->reference || self->precision != VESTA_PRECISION_DOUBLE || few_rows ||
        !dense_view_pays(matrix))
        return VESTA_OK;
    VESTA_TRY(matrix_index_columns(self->matrix));
    return dense_view_init(&own->view, self->matrix, &self->host, &self->structure);
}

static vesta_status analyze(linear_method *self, const vesta_solver_options *options)
{
    const vesta_matrix *matrix = self->matrix;
    VESTA_TRY(check_supported(matrix, options));
    qr_state *own = NULL;
    VESTA_TRY(OBJECT_NEW(own));
    self->state = own;
    self->partition.kept_columns = (int32_t)matrix->columns;
    own->tolerance = tolerance_for(self, options->rank_tolerance);
    VESTA_TRY(view_if_nearly_full(self, options));
    if (factors_transpose(matrix, options))
        VESTA_TRY(matrix_create_transpose(untransposed_matrix(self), &own->transposed));
    const int64_t columns = own->full_rank = factored_matrix(self)->columns;
    if (columns == 0)
        return VESTA_OK;
    if (options->constant_blocks)
        VESTA_TRY(mark_constants(self, options->constant_blocks));
    VESTA_TRY(create_factor(self, options));
    report_size(self);
    return analyze_rank(self, own->transposed || options->minimum_norm);
}

static vesta_status reserve(linear_method *self, arena *device)
{
    qr_state *own = self->state;
    if (!own->factor)
        return VESTA_OK;
    VESTA_TRY(dense_view_reserve(&own->view, device));
    if (own->transposed)
        VESTA_TRY(ARENA_ARRAY(device, own->side, self->matrix->rows));
    if (own->exact.matrix)
        VESTA_TRY(exact_product_reserve(&own->exact, device));
    if (own->rows.matrix)
        VESTA_TRY(row_space_reserve(&own->rows, device));
    VESTA_TRY(rank_finder_reserve(&own->ranks, device));
    return own->factor->operations->reserve(own->factor, device);
}

/* NaN spreads from pivot to pivot, so only the input can tell where it came from. */
static vesta_status find_bad_input(const linear_method *self, const double *shift, int64_t *failed)
{
    const qr_state *own = self->state;
    double *on_host = own->ranks.search.vector;
    if (shift)
        VESTA_TRY(self->device->runtime->fetch(self->device, on_host, shift,
                                               bytes_of_doubles(self->matrix->columns)));
    for (int64_t column = 0; shift && column < self->matrix->columns; column++)
        if (!isfinite(on_host[column]) && !(own->constant && own->constant[column])) {
            *failed = column;
            return VESTA_OK;
        }
    VESTA_TRY(matrix_check_finite(self->matrix));
    return VESTA_FAIL(VESTA_NOT_FINITE, "the factorization overflows in %s precision",
                      vesta_precision_name(self->precision));
}

static vesta_status report_rank(linear_method *self)
{
    qr_state *own = self->state;
    null_search *last = &own->ranks.search;
    if (self->precision == VESTA_PRECISION_MIXED)
        return VESTA_FAIL(VESTA_RANK_DEFICIENT, "single precision cannot tell the rank");
    int64_t first = -1;
    for (int64_t column = factored_matrix(self)->columns - 1; column >= 0; column--)
        if (last->advice[column].dependent) {
            first = column;
            self->rank--;
        }
    if (own->rows.matrix)
        VESTA_TRY(row_space_prepare(&own->rows, last));
    return VESTA_FAIL(VESTA_RANK_DEFICIENT,
                      "the rank is %" PRId64 ", not %" PRId64 ": %s %" PRId64
                      " is the first that depends on others",
                      self->rank, own->full_rank, own->transposed ? "row" : "column", first);
}

static vesta_status factor(linear_method *self, const double *shift, int64_t *failed)
{
    qr_state *own = self->state;
    if (own->transposed && shift)
        return VESTA_FAIL(VESTA_INVALID_ARGUMENT,
                          "QR of a wide matrix takes damping only if the solver's options say "
                          "that it will be damped");
    if (own->view.matrix)
        VESTA_TRY(dense_view_read_values(&own->view));
    if (own->transposed)
        matrix_use_values(own->transposed, untransposed_matrix(self)->values);
    if (!own->factor) {
        self->rank = 0;
        return VESTA_OK;
    }
    const qr_request request = {
        .shift = shift, .sources = own->sources, .tolerance = own->tolerance};
    rank_outcome outcome = RANK_FULL;
    VESTA_TRY(rank_finder_factor(&own->ranks, request, self->precision, &outcome));
    report_size(self);
    if (outcome == RANK_NOT_FINITE)
        return find_bad_input(self, shift, failed);
    self->rank = own->full_rank;
    return outcome == RANK_DEFICIENT ? report_rank(self) : VESTA_OK;
}

static vesta_status solve_with_factor(const linear_method *self, qr_problem problem,
                                      const double *from, double *to)
{
    qr_factor *factor = ((const qr_state *)self->state)->factor;
    return factor->operations->solve(factor, problem, from, to);
}

/* Whether the factor alone does not give the solution of minimum norm that is wanted. */
static bool must_project(const linear_method *self)
{
    const qr_state *own = self->state;
    return own->rows.matrix && self->rank < own->full_rank;
}

/* Without b, x starts as the right-hand side g of the normal equations. */
static vesta_status solve_one(linear_method *self, const double *b, double *x)
{
    const qr_state *own = self->state;
    if (!own->factor)
        return self->device->vectors->fill(self->device, self->matrix->columns, 0, x);
    if (own->transposed) {
        /* The b that best fits  J'b = g  leads to the shortest x. */
        if (!b)
            VESTA_TRY(solve_with_factor(self, QR_LEAST_SQUARES, x, own->side));
        b = b ? b : own->side;
        return must_project(self) ? row_space_solve(&own->rows, b, x)
                                  : solve_with_factor(self, QR_MINIMUM_NORM, b, x);
    }
    if (!b && must_project(self))
        VESTA_TRY(row_space_project(&own->rows, x));
    VESTA_TRY(solve_with_factor(self, b ? QR_LEAST_SQUARES : QR_NORMAL, b ? b : x, x));
    return must_project(self) ? row_space_shorten(&own->rows, x) : VESTA_OK;
}

/* Projections go one vector at a time. */
static bool takes_panel(const linear_method *self, int64_t count)
{
    const qr_state *own = self->state;
    return count >= least_panel && own->factor && own->factor->operations->solve_panel &&
           !must_project(self);
}

static vesta_status solve_residuals(linear_method *self, vector_panel b, vesta_memory memory,
                                    vector_panel x)
{
    const qr_state *own = self->state;
    if (!takes_panel(self, b.count))
        return VESTA_UNSUPPORTED;
    return own->factor->operations->solve_panel(
        own->factor, own->transposed ? QR_MINIMUM_NORM : QR_LEAST_SQUARES, b, memory, x);
}

static vesta_status solve_normal(linear_method *self, vector_panel vectors)
{
    const qr_state *own = self->state;
    if (takes_panel(self, vectors.count) && !own->transposed)
        return own->factor->operations->solve_panel(own->factor, QR_NORMAL, vectors,
                                                    VESTA_MEMORY_DEVICE, vectors);
    for (int64_t k = 0; k < vectors.count; k++)
        VESTA_TRY(solve_one(self, NULL, vectors.values + k * vectors.leading));
    return VESTA_OK;
}

static vesta_status log_pivots(linear_method *self, double *logarithms)
{
    const qr_state *own = self->state;
    const int64_t columns = self->matrix->columns;
    if (own->transposed)
        return self->device->vectors->fill(self->device, columns, -INFINITY, logarithms);
    return backend_copy(self->device, logarithms, own->ranks.findings.logarithms,
                        bytes_of_doubles(columns));
}

static int64_t dependent_columns(const linear_method *self, int64_t capacity, int64_t *columns)
{
    const qr_state *own = self->state;
    const int64_t count = own->full_rank - self->rank;
    for (int64_t column = 0, found = 0; found < smaller(count, capacity); column++)
        if (own->ranks.search.advice[column].dependent)
            columns[found++] = column;
    return count;
}

/* Refinement cannot see the null space, so it would leave the shortest solution as FP32 gave it. */
static vesta_status set_precision(linear_method *self, vesta_precision precision)
{
    const qr_state *own = self->state;
    if (!own->factor || !own->factor->operations->set_precision || own->transposed)
        return VESTA_UNSUPPORTED;
    own->factor->operations->set_precision(own->factor, precision);
    return VESTA_OK;
}

static void destroy(linear_method *self)
{
    qr_state *own = self->state;
    if (own->factor)
        own->factor->operations->destroy(own->factor);
    vesta_matrix_destroy(own->transposed);
    dense_view_release(&own->view);
    free(own);
}

const method_family qr_family = {.analyze = analyze,
                                 .reserve = reserve,
                                 .factor = factor,
                                 .solve = solve_normal,
                                 .solve_residual = solve_one,
                                 .solve_residuals = solve_residuals,
                                 .log_pivots = log_pivots,
                                 .dependent_columns = dependent_columns,
                                 .set_precision = set_precision,
                                 .destroy = destroy};
