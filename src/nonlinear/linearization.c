/*
 * The linear model at the best point, and its damping by the norms of the columns: Marquardt, "An
 * algorithm for least-squares estimation of nonlinear parameters" (1963).
 *
 * The Jacobian is never scaled. Scaling the columns changes a damped step only through the limits
 * on the damping, so the scale goes into those, and saves a pass over the Jacobian.
 */
#include "nonlinear/linearization.h"

#include "base/sizes.h"
#include "base/versioned.h"
#include "solve/solver.h"

#include <math.h>

/* Ceres's limits on a scaled column's squared norm, so that an empty column is damped too. */
static const double lowest_diagonal = 1e-6;
static const double highest_diagonal = 1e32;
/* A column whose square has shrunk by more than this has nothing in common with what it was. */
static const double most_shrinkage = 1e16;

/* Takes the vectors that every method needs from an arena, which may only be counting. */
static vesta_status reserve(linearization *self, const vesta_problem *problem,
                            const vesta_minimize_options *options, arena *device)
{
    const int64_t columns = self->jacobian->columns;
    VESTA_TRY(evaluator_reserve(&self->evaluator, problem, device));
    VESTA_TRY(ARENA_ARRAY(device, self->parameters, problem->parameter_count));
    VESTA_TRY(ARENA_ARRAY(device, self->trial, problem->parameter_count));
    VESTA_TRY(ARENA_ARRAY(device, self->descent, columns));
    VESTA_TRY(ARENA_ARRAY(device, self->norms, columns));
    VESTA_TRY(ARENA_ARRAY(device, self->damping, columns));
    VESTA_TRY(ARENA_ARRAY(device, self->step, columns));
    VESTA_TRY(ARENA_ARRAY(device, self->travel, columns));
    VESTA_TRY(ARENA_ARRAY(device, self->spare, columns));
    VESTA_TRY(conjugate_reserve(&self->conjugate, self->jacobian->context, columns, device));
    if (options->jacobi_scaling < 0)
        VESTA_TRY(ARENA_ARRAY(device, self->peak_norms, columns));
    if (options->jacobi_scaling > 0)
        VESTA_TRY(ARENA_ARRAY(device, self->initial_norms, columns));
    VESTA_TRY(ARENA_ARRAY(device, self->point, 1));
    return ARENA_ARRAY(device, self->outcome, 1);
}

static vesta_status create_solver(linearization *self, const vesta_problem *problem,
                                  const vesta_minimize_options *options)
{
    VESTA_IMPORT(vesta_solver_options, settings, options->solver);
    VESTA_REQUIRE(!settings.constant_blocks,
                  "name the constant_blocks in the problem, not in the solver's options");
    settings.constant_blocks = problem->constant_blocks;
    settings.damped = 1;
    arena counter = {.counts_only = true};
    VESTA_TRY(reserve(self, problem, options, &counter));
    if (problem->constant_blocks && !context_shares_host_memory(self->jacobian->context))
        VESTA_TRY(ARENA_ARRAY(&counter, self->free_columns, self->jacobian->columns));
    /* The residuals are spent once the gradient has been taken. */
    const solver_use use = {.judges_results = true,
                            .on_device = true,
                            .other_bytes = counter.bytes,
                            .spare_rows = &self->evaluator.residuals};
    return solver_create(self->jacobian, &settings, use, &self->solver);
}

static vesta_status forget_travel(linearization *self)
{
    return self->device->vectors->fill(self->device, self->jacobian->columns, 0, self->travel);
}

vesta_status linearization_init(linearization *self, const vesta_problem *problem,
                                const vesta_minimize_options *options)
{
    self->jacobian = problem->jacobian;
    self->device = self->jacobian->context->device;
    self->memory = device_arena(self->device);
    VESTA_TRY(create_solver(self, problem, options));
    VESTA_TRY(reserve(self, problem, options, &self->memory));
    if (method_prefers_residuals(&self->solver->method))
        VESTA_TRY(ARENA_ARRAY(&self->memory, self->target, self->jacobian->rows));
    if (problem->constant_blocks)
        VESTA_TRY(matrix_free_columns(self->jacobian, problem->constant_blocks, &self->host,
                                      &self->memory, &self->free_columns));
    if (problem->constant_blocks && problem->plus)
        for (int64_t block = 0; block < matrix_column_blocks(self->jacobian); block++)
            self->counts_constants |= problem->constant_blocks[block] != 0;
    VESTA_TRY(forget_travel(self));
    return evaluator_prepare(&self->evaluator, &self->host);
}

void linearization_release(linearization *self)
{
    vesta_solver_destroy(self->solver);
    arena_release(&self->memory);
    arena_release(&self->host);
}

static vesta_status reduce(const linearization *self, reduction kind, int64_t count,
                           const double *x, double *result)
{
    return self->device->vectors->reduce(self->device, kind, count, x, NULL, 1, result);
}

/* Reduces a vector over the columns that are not constant. Overwrites the step. */
static vesta_status reduce_free(const linearization *self, reduction kind, double *x,
                                double *result)
{
    const int64_t columns = self->jacobian->columns;
    if (self->free_columns)
        VESTA_TRY(self->device->vectors->gather(self->device, columns, self->free_columns,
                                                (vector_panel){x, columns, 1},
                                                (vector_panel){self->step, columns, 1}));
    return reduce(self, kind, columns, self->free_columns ? self->step : x, result);
}

static vesta_status reduce_parameters(const linearization *self, reduction kind, double *result)
{
    const vesta_problem *problem = self->evaluator.problem;
    if (problem->plus)
        return reduce(self, kind, problem->parameter_count, self->parameters, result);
    return reduce_free(self, kind, self->parameters, result);
}

static vesta_status check_point(const linearization *self, const point_numbers *numbers)
{
    if (!isfinite(numbers->cost))
        return VESTA_FAIL(VESTA_NOT_FINITE, "the cost is %s",
                          isnan(numbers->cost) ? "NaN" : "infinite");
    if (isfinite(numbers->gradient_norm) && isfinite(numbers->largest_column))
        return VESTA_OK;
    const vesta_status status = matrix_check_finite(self->jacobian);
    if (status != VESTA_OK)
        return VESTA_FAIL(status, "the Jacobian is not usable: %s", vesta_error_message());
    return VESTA_FAIL(VESTA_NOT_FINITE, "a residual is not finite, or the Jacobian overflows");
}

/* Every fall in cost would look like none, and the start like a minimum. */
static vesta_status check_underflow(const linearization *self)
{
    double largest = 0;
    VESTA_TRY(context_reduce(self->jacobian->context, REDUCE_ABSOLUTE_MAX, self->jacobian->rows,
                             self->evaluator.residuals, NULL, 1, &largest));
    if (largest == 0 || largest * largest >= DBL_MIN)
        return VESTA_OK;
    return VESTA_FAIL(VESTA_NOT_FINITE, "the squares of the residuals underflow: scale them up");
}

vesta_status linearization_update(linearization *self, point_numbers *numbers)
{
    backend *device = self->device;
    const int64_t columns = self->jacobian->columns;
    point_numbers *point = self->point;
    VESTA_TRY(evaluator_evaluate(&self->evaluator, self->parameters, true, &point->cost));
    VESTA_TRY(
        matrix_multiply(self->jacobian, true, -1, self->evaluator.residuals, 0, self->descent));
    if (self->target)
        VESTA_TRY(device->vectors->combine(device, self->jacobian->rows, -1, NULL,
                                           self->evaluator.residuals, 0, self->target));
    VESTA_TRY(matrix_diagonal(self->jacobian, self->norms));
    const bool is_start = !self->started;
    double *kept_norms = self->peak_norms ? self->peak_norms : self->initial_norms;
    self->started = true;
    if (is_start && kept_norms)
        VESTA_TRY(backend_copy(device, kept_norms, self->norms, bytes_of_doubles(columns)));

    VESTA_TRY(reduce_free(self, REDUCE_ABSOLUTE_MAX, self->descent, &point->gradient_norm));
    VESTA_TRY(reduce(self, REDUCE_ABSOLUTE_MAX, columns, self->norms, &point->largest_column));
    VESTA_TRY(reduce_parameters(self, REDUCE_SQUARES, &point->parameter_squares));
    VESTA_TRY(reduce_parameters(self, REDUCE_ABSOLUTE_MAX, &point->largest_parameter));
    VESTA_TRY(device->runtime->fetch(device, numbers, point, sizeof *numbers));
    if (is_start && self->peak_norms && fabs(numbers->cost) < DBL_MIN)
        VESTA_TRY(check_underflow(self));
    return check_point(self, numbers);
}

/*
 * Where a column vanishes, as that of w^2 does near 0, the curvature that J'J leaves out does not.
 * Its own norm would then need a radius that freezes every other parameter. So the smaller the
 * radius, the more of the column's peak counts, until from a radius of 1 it is More's scaling.
 */
vesta_status linearization_damp(linearization *self, double radius, double least_norm)
{
    backend *device = self->device;
    const int64_t columns = self->jacobian->columns;
    damping_rule rule = {self->norms,     self->peak_norms, self->initial_norms,
                         lowest_diagonal, highest_diagonal, radius};
    if (self->peak_norms) {
        rule.lowest = fmin(1 / radius, 1);
        rule.highest = most_shrinkage;
    }
    VESTA_TRY(device->vectors->trust_damping(device, columns, rule, self->damping));
    if (least_norm == 0)
        return VESTA_OK;
    double *uniform = self->conjugate.vectors.image;
    VESTA_TRY(device->vectors->fill(device, columns, sqrt(least_norm / radius), uniform));
    return device->vectors->combine(device, columns, 1, NULL, uniform, 1, self->damping);
}

static vesta_status evaluate_trial(linearization *self)
{
    double *cost = &self->outcome->cost;
    vesta_status status =
        evaluator_plus(&self->evaluator, self->parameters, self->step, self->trial);
    if (status == VESTA_OK)
        status = evaluator_evaluate(&self->evaluator, self->trial, false, cost);
    return status == VESTA_NOT_FINITE ? self->device->vectors->fill(self->device, 1, NAN, cost)
                                      : status;
}

vesta_status linearization_try_step(linearization *self, trial_numbers *numbers)
{
    backend *device = self->device;
    const vesta_matrix *jacobian = self->jacobian;
    trial_numbers *outcome = self->outcome;
    /* What is needed from the residuals has been taken, so their array is free. */
    double *product = self->evaluator.residuals;
    VESTA_TRY(matrix_multiply(jacobian, false, 1, self->step, 0, product));
    VESTA_TRY(reduce(self, REDUCE_SQUARES, jacobian->rows, product, &outcome->curvature));
    VESTA_TRY(reduce(self, REDUCE_SQUARES, jacobian->columns, self->step, &outcome->step_squares));
    VESTA_TRY(
        reduce(self, REDUCE_ABSOLUTE_MAX, jacobian->columns, self->step, &outcome->largest_change));
    VESTA_TRY(device->vectors->reduce(device, REDUCE_DOT, jacobian->columns, self->step,
                                      self->descent, 1, &outcome->slope));
    VESTA_TRY(evaluate_trial(self));
    return device->runtime->fetch(device, numbers, outcome, sizeof *numbers);
}

vesta_status linearization_try_cost(linearization *self, double *cost)
{
    VESTA_TRY(evaluate_trial(self));
    return self->device->runtime->fetch(self->device, cost, &self->outcome->cost, sizeof *cost);
}

/* Only `plus` knows which column moves which parameter, unless there are as many of each. */
static bool has_column_per_parameter(const linearization *self)
{
    return self->evaluator.problem->parameter_count == self->jacobian->columns;
}

/* result = a diag(d) parameters, with zeros for the constant columns. Overwrites the damping. */
static vesta_status scale_parameters(linearization *self, double a, const double *d, double *result)
{
    const vector_operations *vectors = self->device->vectors;
    const int64_t columns = self->jacobian->columns;
    double *scaled = self->free_columns ? self->damping : result;
    VESTA_TRY(vectors->combine(self->device, columns, a, d, self->parameters, 0, scaled));
    if (!self->free_columns)
        return VESTA_OK;
    return vectors->gather(self->device, columns, self->free_columns,
                           (vector_panel){scaled, columns, 1}, (vector_panel){result, columns, 1});
}

vesta_status linearization_try_last_bits(linearization *self, double *cost)
{
    VESTA_TRY(
        has_column_per_parameter(self)
            ? scale_parameters(self, DBL_EPSILON, NULL, self->step)
            : self->device->vectors->fill(self->device, self->jacobian->columns, 0, self->step));
    return linearization_try_cost(self, cost);
}

vesta_status linearization_weigh(linearization *self, const point_numbers *point,
                                 weighted_sizes *sizes)
{
    vesta_context *context = self->jacobian->context;
    const int64_t columns = self->jacobian->columns;
    if (!has_column_per_parameter(self)) {
        *sizes = (weighted_sizes){point->largest_column * point->parameter_squares,
                                  point->gradient_norm * sqrt(point->parameter_squares)};
        return VESTA_OK;
    }
    VESTA_TRY(scale_parameters(self, 1, self->norms, self->spare));
    VESTA_TRY(context_reduce(context, REDUCE_DOT, columns, self->spare, self->parameters, 1,
                             &sizes->squares));
    VESTA_TRY(scale_parameters(self, 1, self->descent, self->spare));
    return context_reduce(context, REDUCE_ABSOLUTE_SUM, columns, self->spare, NULL, 1,
                          &sizes->slope);
}

static vesta_status any_below(const linearization *self, const double *x, double scale,
                              const double *y, bool *any)
{
    double count = 0;
    VESTA_TRY(context_reduce(self->jacobian->context, REDUCE_COUNT_BELOW, self->jacobian->columns,
                             x, y, scale, &count));
    *any = count > 0;
    return VESTA_OK;
}

vesta_status linearization_has_settled(linearization *self, double share, bool *settled)
{
    const vector_operations *vectors = self->device->vectors;
    const int64_t columns = self->jacobian->columns;
    VESTA_TRY(vectors->combine(self->device, columns, 1, self->step, self->step, 0, self->damping));
    bool moves = false;
    VESTA_TRY(any_below(self, self->travel, 1 / (share * share), self->damping, &moves));
    *settled = !moves;
    return VESTA_OK;
}

static void swap_points(linearization *self)
{
    double *previous = self->parameters;
    self->parameters = self->trial;
    self->trial = previous;
}

vesta_status linearization_accept(linearization *self)
{
    swap_points(self);
    return self->device->vectors->combine(self->device, self->jacobian->columns, 1, self->step,
                                          self->step, 1, self->travel);
}

vesta_status linearization_go_back(linearization *self)
{
    swap_points(self);
    return forget_travel(self);
}

vesta_status linearization_remember_columns(linearization *self)
{
    return backend_copy(self->device, self->spare, self->norms,
                        bytes_of_doubles(self->jacobian->columns));
}

vesta_status linearization_has_lost_column(linearization *self, double fall, bool *lost)
{
    return any_below(self, self->norms, fall / most_shrinkage, self->spare, lost);
}
