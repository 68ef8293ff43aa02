/* Choosing a method, and building the stages that it needs. */
#include "base/threads.h"
#include "solve/solver.h"
#include "symbolic/partition.h"
#include "symbolic/plan.h"

#include <string.h>

enum {
    ALWAYS_DENSE_COLUMNS = 512 /* Up to here a dense factorization costs less than planning one. */
};

/* From this share of its triangle, a matrix fills in almost wholly under any ordering. */
static const double dense_share = 0.4;

static bool is_schur(vesta_method method)
{
    return method == VESTA_METHOD_DENSE_SCHUR || method == VESTA_METHOD_SPARSE_SCHUR;
}

static bool is_sparse(vesta_method method)
{
    return method == VESTA_METHOD_SPARSE_CHOLESKY || method == VESTA_METHOD_SPARSE_SCHUR;
}

static vesta_status check_options(const vesta_solver_options *options)
{
    VESTA_REQUIRE(vesta_method_name(options->method), "%d is not a method", options->method);
    VESTA_REQUIRE(vesta_precision_name(options->precision), "%d is not a precision",
                  options->precision);
    VESTA_REQUIRE(vesta_ordering_name(options->ordering), "%d is not an ordering",
                  options->ordering);
    VESTA_REQUIRE(options->reserved == 0, "the solver options' reserved field is not zero");
    VESTA_REQUIRE(!options->reference || strcmp(options->reference->version, vesta_version()) == 0,
                  "the reference library is version %s, but Vesta is %s",
                  options->reference->version, vesta_version());
    return VESTA_OK;
}

static vesta_status check_supported(const vesta_matrix *matrix, const vesta_solver_options *options)
{
    const vesta_method method = options->method;
    const char *name = vesta_method_name(method);
    const bool may_be_sparse =
        is_sparse(method) || (method == VESTA_METHOD_AUTO && !matrix->is_dense);
    const bool needs_blocks = is_schur(method) || is_sparse(method);
    if (!needs_blocks && method != VESTA_METHOD_AUTO && method != VESTA_METHOD_DENSE_CHOLESKY)
        return VESTA_FAIL(VESTA_UNSUPPORTED, "Vesta %s does not have the method %s",
                          vesta_version(), name);
    if (needs_blocks && matrix->is_dense)
        return VESTA_FAIL(VESTA_UNSUPPORTED, "%s needs a sparse matrix, and this one is dense",
                          name);
    if (options->precision > VESTA_PRECISION_SINGLE)
        return VESTA_FAIL(VESTA_UNSUPPORTED, "Vesta %s does not have %s precision", vesta_version(),
                          vesta_precision_name(options->precision));
    if (options->precision == VESTA_PRECISION_SINGLE && (!may_be_sparse || options->reference))
        return VESTA_FAIL(VESTA_UNSUPPORTED,
                          "single precision needs one of Vesta's own sparse methods");
    if (options->reference && !context_shares_host_memory(matrix->context))
        return VESTA_FAIL(VESTA_UNSUPPORTED, "the reference needs a context on the CPU back end");
    return VESTA_OK;
}

static elimination elimination_for(const vesta_solver_options *options)
{
    if (is_schur(options->method))
        return ELIMINATE_ALWAYS;
    if (options->method == VESTA_METHOD_AUTO)
        return ELIMINATE_IF_PLENTY;
    /* Points are leaves of any good ordering, and far cheaper eliminated in bulk than as fronts. */
    const bool free_to_peel = options->method == VESTA_METHOD_SPARSE_CHOLESKY &&
                              options->ordering == VESTA_ORDERING_AUTO && !options->reference;
    return free_to_peel ? ELIMINATE_IF_PLENTY : ELIMINATE_NOTHING;
}

static bool keeps_everything(const vesta_solver *self)
{
    return self->partition.kept_columns == self->matrix->columns;
}

static vesta_status map_solving_order(vesta_solver *self)
{
    vesta_context *context = self->matrix->context;
    const block_pattern *pattern = &self->matrix->pattern;
    const block_partition *partition = &self->partition;
    VESTA_TRY(ARENA_ARRAY(&self->host, self->to_solving, solving_columns(self)));
    VESTA_TRY(ARENA_ARRAY(&self->host, self->from_solving, pattern->columns));
#pragma omp parallel for num_threads(threads_for(pattern->columns, context_threads(context)))
    for (int32_t block = 0; block < pattern->column_blocks; block++) {
        const int32_t position = partition->positions[block];
        const int32_t first = pattern->column_starts[block];
        for (int32_t j = 0; j < block_size(pattern->column_starts, block); j++) {
            self->from_solving[first + j] = position < 0 ? -1 : partition->starts[position] + j;
            if (position >= 0)
                self->to_solving[partition->starts[position] + j] = first + j;
        }
    }
    VESTA_TRY(CONTEXT_MIRROR(context, &self->structure, self->to_solving, solving_columns(self)));
    return CONTEXT_MIRROR(context, &self->structure, self->from_solving, pattern->columns);
}

static vesta_status create_schur(vesta_solver *self)
{
    VESTA_TRY(matrix_index_columns(self->matrix));
    return self->device->schur->create(self->device, &self->matrix->blocks, &self->partition,
                                       &self->schur);
}

static bool looks_dense(const block_pattern *reduced)
{
    const double triangle = 0.5 * (double)reduced->columns * (double)reduced->columns;
    const double cell_area = (double)reduced->columns / (double)reduced->column_blocks;
    return (double)reduced->cells * cell_area * cell_area >= dense_share * triangle;
}

/* Settles `sparse`, and builds the Schur complement unless the matrix can be factored as it is. */
static vesta_status analyze_blocks(vesta_solver *self, const vesta_solver_options *options)
{
    const vesta_matrix *matrix = self->matrix;
    const partition_options choice = {elimination_for(options), options->elimination_groups,
                                      options->constant_blocks, context_threads(matrix->context)};
    VESTA_TRY(partition_create(&matrix->pattern, &choice, &self->host, &self->partition));
    if (!keeps_everything(self))
        VESTA_TRY(map_solving_order(self));

    const bool only_sparse =
        is_sparse(options->method) || options->precision == VESTA_PRECISION_SINGLE;
    self->sparse = only_sparse || (options->method == VESTA_METHOD_AUTO &&
                                   self->partition.kept_columns > ALWAYS_DENSE_COLUMNS);
    if (self->sparse && matrix->symmetry != VESTA_GENERAL && keeps_everything(self)) {
        self->reduced = matrix->blocks.pattern;
    } else {
        VESTA_TRY(create_schur(self));
        if (self->sparse)
            VESTA_TRY(self->device->schur->pattern(self->schur, &self->host, &self->reduced));
    }
    if (self->sparse && !only_sparse && looks_dense(&self->reduced))
        self->sparse = false;
    return self->sparse || self->schur ? VESTA_OK : create_schur(self);
}

/* Constant columns stay in place, as rows and columns of the identity. */
static vesta_status analyze_dense(vesta_solver *self, const vesta_solver_options *options)
{
    self->partition.kept_columns = (int32_t)self->matrix->columns;
    if (options->constant_blocks)
        VESTA_TRY(matrix_free_columns(self->matrix, options->constant_blocks, &self->host,
                                      &self->structure, &self->to_solving));
    self->from_solving = self->to_solving;
    return VESTA_OK;
}

static vesta_status plan_fronts(vesta_solver *self, const vesta_solver_options *options)
{
    const block_partition *partition = &self->partition;
    int32_t *groups = NULL;
    if (options->elimination_groups) {
        const int32_t *kept = partition->blocks + partition->eliminated_blocks;
        VESTA_TRY(ARENA_ARRAY(&self->host, groups, partition->kept_blocks));
        for (int32_t i = 0; i < partition->kept_blocks; i++)
            groups[i] = options->elimination_groups[kept[i]];
    }
    const plan_options settings = {options->ordering, groups,
                                   self->device->cholesky->costs(self->device),
                                   context_threads(self->matrix->context)};
    block_pattern on_host = self->matrix->pattern;
    if (self->schur)
        VESTA_TRY(pattern_mirror(self->matrix->context, &self->reduced, &self->host, &on_host));
    VESTA_TRY(front_plan_create(&on_host, &settings, &self->host, &self->plan));
    self->report.ordering = self->plan.ordering;
    self->report.levels = self->plan.levels;
    return VESTA_OK;
}

static vesta_status create_factorization(vesta_solver *self, const vesta_solver_options *options)
{
    const vesta_reference *reference = options->reference;
    const cholesky_operations *own = self->device->cholesky;
    if (!self->sparse) {
        self->report.levels = 1;
        return (reference ? reference->create_dense : own->create_dense)(
            self->device, self->partition.kept_columns, &self->factor);
    }
    if (reference) {
        self->report.ordering = VESTA_ORDERING_AUTO;
        return reference->create_sparse(self->device, &self->reduced, &self->factor);
    }
    VESTA_TRY(plan_fronts(self, options));
    return own->create_sparse(self->device, &self->reduced, &self->plan, self->report.precision,
                              &self->factor);
}

static vesta_method method_in_use(const vesta_solver *self, vesta_method asked)
{
    if (asked != VESTA_METHOD_AUTO)
        return asked;
    if (self->partition.eliminated_blocks > 0)
        return self->sparse ? VESTA_METHOD_SPARSE_SCHUR : VESTA_METHOD_DENSE_SCHUR;
    return self->sparse ? VESTA_METHOD_SPARSE_CHOLESKY : VESTA_METHOD_DENSE_CHOLESKY;
}

vesta_status solver_analyze(vesta_solver *self, const vesta_solver_options *options)
{
    VESTA_TRY(check_options(options));
    VESTA_TRY(check_supported(self->matrix, options));
    VESTA_TRY(self->matrix->is_dense ? analyze_dense(self, options)
                                     : analyze_blocks(self, options));
    vesta_solver_report *report = &self->report;
    report->method = method_in_use(self, options->method);
    report->precision =
        options->precision == VESTA_PRECISION_AUTO ? VESTA_PRECISION_DOUBLE : options->precision;
    report->ordering = VESTA_ORDERING_NATURAL;
    report->eliminated_blocks = self->partition.eliminated_blocks;
    report->reduced_columns = self->partition.kept_columns;
    if (self->partition.kept_columns == 0)
        return VESTA_OK;
    VESTA_TRY(create_factorization(self, options));
    report->factor_nonzeros = self->factor->nonzeros;
    report->factor_flops = self->factor->flops;
    return VESTA_OK;
}
