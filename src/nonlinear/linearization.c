/*
 * The Jacobian is never scaled. Scaling the columns changes a damped step only through the limits
 * on the damping, so the scale goes into those, and saves a pass over the Jacobian.
 */
#include "nonlinear/linearization.h"

#include "base/sizes.h"
#include "base/versioned.h"
#include "solve/solver.h"

#include <math.h>

/* Limits on a scaled column's squared norm, so that an empty column is damped too. As in Ceres. */
static const double lowest_diagonal = 1e-6;
static const double highest_diagonal = 1e32;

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
    if (options->jacobi_scaling)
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
    self->refinement_tolerance = options->refinement_tolerance;
    self->device = self->jacobian->context->device;
    self->memory = device_arena(self->device);
    VESTA_TRY(create_solver(self, problem, options));
    VESTA_TRY(reserve(self, problem, options, &self->memory));
    if (solver_prefers_residuals(self->solver))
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
    if (self->initial_norms && !self->started)
        VESTA_TRY(
            backend_copy(device, self->initial_norms, self->norms, bytes_of_doubles(columns)));
    self->started = true;

    VESTA_TRY(reduce_free(self, REDUCE_ABSOLUTE_MAX, self->descent, &point->gradient_norm));
    VESTA_TRY(reduce(self, REDUCE_ABSOLUTE_MAX, columns, self->norms, &point->largest_column));
    VESTA_TRY(measure_parameters(self, &point->parameter_squares));
    VESTA_TRY(device->runtime->fetch(device, numbers, point, sizeof *numbers));
    return check_point(self, numbers);
}

vesta_status linearization_factor(linearization *self, double radius)
{
    const trust_region region = {self->norms, self->initial_norms, lowest_diagonal,
                                 highest_diagonal, radius};
    VESTA_TRY(self->device->vectors->trust_damping(self->device, self->jacobian->columns, region,
                                                   self->damping));
    vesta_damping damping;
    vesta_damping_init(&damping, sizeof damping);
    damping.vector = self->damping;
    damping.memory = VESTA_MEMORY_DEVICE;
    const vesta_status status = vesta_solver_factor(self->solver, &damping);
    return leaves_factor(status) ? VESTA_OK : status;
}

vesta_status linearization_solve(linearization *self, double forcing_tolerance,
                                 int64_t max_iterations, int64_t *iterations)
{
    vesta_solve_options sides;
    vesta_solve_options_init(&sides, sizeof sides);
    sides.b_memory = sides.x_memory = VESTA_MEMORY_DEVICE;
    sides.refinement_tolerance = self->refinement_tolerance;
    sides.right_side = self->target ? VESTA_RIGHT_SIDE_RESIDUAL : VESTA_RIGHT_SIDE_NORMAL;
    sides.forcing_tolerance = forcing_tolerance;
    sides.max_iterations = max_iterations;
    const vesta_status status = vesta_solver_solve(
        self->solver, self->target ? self->target : self->descent, self->step, &sides);
    *iterations = self->solver->report.iterations;
    /* Every iterate lowers the model, so one that was cut short is still worth trying. */
    return status == VESTA_NOT_CONVERGED || leaves_factor(status) ? VESTA_OK : status;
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
    vesta_status status =
        evaluator_plus(&self->evaluator, self->parameters, self->step, self->trial);
    if (status == VESTA_OK)
        status = evaluator_evaluate(&self->evaluator, self->trial, false, &outcome->cost);
    /* The model's numbers hold even where a callback rejects the point. */
    if (status == VESTA_NOT_FINITE)
        status = device->vectors->fill(device, 1, NAN, &outcome->cost);
    VESTA_TRY(status);
    return device->runtime->fetch(device, numbers, outcome, sizeof *numbers);
}

void linearization_accept(linearization *self)
{
    double *previous = self->parameters;
    self->parameters = self->trial;
    self->trial = previous;
}
