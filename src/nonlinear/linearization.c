/*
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

static vesta_status measure_parameters(const linearization *self, double *squares)
{
    const vesta_problem *problem = self->evaluator.problem;
    if (problem->plus)
        return reduce(self, REDUCE_SQUARES, problem->parameter_count, self->parameters, squares);
    return reduce_free(self, REDUCE_SQUARES, self->parameters, squares);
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

static vesta_status start_history(linearization *self)
{
    const int64_t bytes = bytes_of_doubles(self->jacobian->columns);
    double *kept_norms = self->peak_norms ? self->peak_norms : self->initial_norms;
    self->started = true;
    if (kept_norms)
        VESTA_TRY(backend_copy(self->device, kept_norms, self->norms, bytes));
    return self->device->runtime->zero(self->device, self->travel, bytes);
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
    if (is_start)
        VESTA_TRY(start_history(self));

    VESTA_TRY(reduce_free(self, REDUCE_ABSOLUTE_MAX, self->descent, &point->gradient_norm));
    VESTA_TRY(reduce(self, REDUCE_ABSOLUTE_MAX, columns, self->norms, &point->largest_column));
    VESTA_TRY(measure_parameters(self, &point->parameter_squares));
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
vesta_status linearization_damp(linearization *self, double radius)
{
    damping_rule rule = {self->norms,     self->peak_norms, self->initial_norms,
                         lowest_diagonal, highest_diagonal, radius};
    if (self->peak_norms) {
        rule.lowest = fmin(1 / radius, 1);
        rule.highest = most_shrinkage;
    }
    return self->device->vectors->trust_damping(self->device, self->jacobian->columns, rule,
                                                self->damping);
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

static vesta_status weighted_squares(linearization *self, const double *x, double *sum)
{
    const vector_operations *vectors = self->device->vectors;
    const int64_t columns = self->jacobian->columns;
    const vector_panel weighted = {self->damping, columns, 1};
    const vector_panel masked = {self->conjugate.vectors.image, columns, 1};
    VESTA_TRY(vectors->combine(self->device, columns, 1, self->norms, x, 0, weighted.values));
    if (self->free_columns)
        VESTA_TRY(vectors->gather(self->device, columns, self->free_columns, weighted, masked));
    return context_reduce(self->jacobian->context, REDUCE_DOT, columns, x,
                          self->free_columns ? masked.values : weighted.values, 1, sum);
}

vesta_status linearization_weigh(linearization *self, const point_numbers *point,
                                 weighted_sizes *sizes)
{
    VESTA_TRY(weighted_squares(self, self->travel, &sizes->travel));
    if (self->evaluator.problem->parameter_count == self->jacobian->columns)
        return weighted_squares(self, self->parameters, &sizes->parameters);
    /* Only `plus` knows which column moves which parameter, so this is a bound. */
    sizes->parameters = point->largest_column * point->parameter_squares;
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
    return self->device->vectors->combine(self->device, self->jacobian->columns, 1, NULL,
                                          self->step, 1, self->travel);
}

static double *remembered_norms(const linearization *self)
{
    return self->conjugate.vectors.residual;
}

static double *remembered_travel(const linearization *self)
{
    return self->conjugate.vectors.direction;
}

vesta_status linearization_remember(linearization *self)
{
    const int64_t bytes = bytes_of_doubles(self->jacobian->columns);
    VESTA_TRY(backend_copy(self->device, remembered_norms(self), self->norms, bytes));
    return backend_copy(self->device, remembered_travel(self), self->travel, bytes);
}

vesta_status linearization_has_lost_column(linearization *self, bool *lost)
{
    double count = 0;
    VESTA_TRY(context_reduce(self->jacobian->context, REDUCE_COUNT_BELOW, self->jacobian->columns,
                             self->norms, remembered_norms(self), 1 / most_shrinkage, &count));
    *lost = count > 0;
    return VESTA_OK;
}

vesta_status linearization_go_back(linearization *self)
{
    swap_points(self);
    return backend_copy(self->device, self->travel, remembered_travel(self),
                        bytes_of_doubles(self->jacobian->columns));
}
