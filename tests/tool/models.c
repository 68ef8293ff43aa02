/* The models' costs against a second writing of them, and their Jacobians against differences. */
#include <stdlib.h>

#include "fixture.h"
#include "models/bundle.h"
#include "models/pose_graph.h"
#include "samples.h"
#include "support/arrays.h"
#include "vesta/buffer.h"

#ifdef VESTA_EMULATED
#include "emulator.h"
#endif

SCRATCH_SUITE(models);

static const robust_loss LOSSES[] = {{LOSS_NONE, 1}, {LOSS_HUBER, 2.5}, {LOSS_CAUCHY, 2.5}};

/* A model, and where the tests expect its cells. */
typedef struct subject {
    vesta_context *context;
    model *model;
    const bal_problem *bundle; /* One of these is NULL. */
    const g2o_graph *graph;
    int64_t rows, columns;
} subject;

static subject make_subject(vesta_context *context, bal_problem *bundle, g2o_graph *graph,
                            robust_loss loss)
{
    subject self = {.context = context, .bundle = bundle, .graph = graph};
    ASSERT_OK(bundle ? bundle_create(context, bundle, loss, &self.model)
                     : pose_graph_create(context, graph, loss, &self.model));
    self.rows = vesta_matrix_rows(model_problem(self.model)->jacobian);
    self.columns = vesta_matrix_columns(model_problem(self.model)->jacobian);
    return self;
}

static double *zeros(int64_t count)
{
    double *array = NULL;
    ASSERT_OK(ALLOCATE_ZEROS(array, count));
    return array;
}

static void download(const subject *self, const double *from, int64_t count, double *to)
{
    vesta_device_buffer *buffer = NULL;
    ASSERT_LIBRARY_OK(vesta_device_buffer_create(self->context, 8 * count, &buffer));
    ASSERT_LIBRARY_OK(vesta_device_buffer_write(buffer, 0, 8 * count, from, VESTA_MEMORY_DEVICE));
    ASSERT_LIBRARY_OK(vesta_device_buffer_read(buffer, 0, 8 * count, to, VESTA_MEMORY_HOST));
    vesta_device_buffer_destroy(buffer);
}

static double evaluate(const subject *self, double *residuals)
{
    const double *on_device = NULL;
    double cost = 0;
    ASSERT_OK(model_evaluate(self->model, &on_device, &cost));
    download(self, on_device, self->rows, residuals);
    return cost;
}

/* Moves the model's parameters as the minimizer would. */
static void move(const subject *self, const double *step)
{
    const vesta_problem *problem = model_problem(self->model);
    double *parameters = model_parameters(self->model);
    const int64_t count = problem->parameter_count;
    if (!problem->plus) {
        for (int64_t i = 0; i < count; i++)
            parameters[i] += step[i];
        return;
    }
    vesta_device_buffer *buffer = NULL;
    ASSERT_LIBRARY_OK(vesta_device_buffer_create(self->context, count * 3 * 8, &buffer));
    ASSERT_LIBRARY_OK(
        vesta_device_buffer_write(buffer, 0, 8 * count, parameters, VESTA_MEMORY_HOST));
    ASSERT_LIBRARY_OK(
        vesta_device_buffer_write(buffer, 8 * count, 8 * self->columns, step, VESTA_MEMORY_HOST));
    double *at = vesta_device_buffer_data(buffer);
    ASSERT_OK(problem->plus(problem->user, at, at + count, at + 2 * count,
                            vesta_context_stream(self->context)));
    download(self, at + 2 * count, count, parameters);
    vesta_device_buffer_destroy(buffer);
}

static double entry(const subject *self, const double *values, int64_t row, int64_t column)
{
    if (self->bundle) {
        const bal_problem *bundle = self->bundle;
        const int64_t in_camera = column - 9L * bundle->camera_of[row / 2];
        const int64_t in_point = column - 9 * bundle->cameras - 3L * bundle->point_of[row / 2];
        if (in_camera >= 0 && in_camera < 9)
            return values[6 * bundle->observations + 9 * row + in_camera];
        return in_point >= 0 && in_point < 3 ? values[3 * row + in_point] : 0;
    }
    const int64_t n = g2o_step_size(self->graph);
    for (int64_t cell = row / n * 2; cell < row / n * 2 + 2; cell++) {
        if (self->graph->ends[cell] == column / n)
            return values[(cell * n + row % n) * n + column % n];
    }
    return 0;
}

/* Evaluates `distance` along one column from the model's parameters, and puts them back. */
static double evaluate_aside(const subject *self, int64_t column, double distance,
                             double *residuals)
{
    const int64_t count = model_problem(self->model)->parameter_count;
    double *start = memcpy(zeros(count), model_parameters(self->model), 8 * count);
    double *step = zeros(self->columns);
    step[column] = distance;
    move(self, step);
    const double cost = evaluate(self, residuals);
    memcpy(model_parameters(self->model), start, 8 * count);
    free(start);
    free(step);
    return cost;
}

/* With a loss, J'r is the cost's gradient, but J is not the weighted residuals' derivative. */
static void check_derivatives(const subject *self, bool robust)
{
    const double h = 1e-6;
    vesta_matrix *jacobian = model_problem(self->model)->jacobian;
    double *values = zeros(vesta_matrix_value_count(jacobian));
    double *residuals = zeros(3 * self->rows);
    double *ahead = residuals + self->rows;
    double *behind = ahead + self->rows;
    const double cost = evaluate(self, residuals);
    double *on_device = NULL;
    ASSERT_LIBRARY_OK(vesta_matrix_values(jacobian, &on_device));
    download(self, on_device, vesta_matrix_value_count(jacobian), values);
    for (int64_t column = 0; column < self->columns; column++) {
        const double slope =
            (evaluate_aside(self, column, h, ahead) - evaluate_aside(self, column, -h, behind)) /
            2 / h;
        double gradient = 0;
        double wrong = 0;
        for (int64_t row = 0; row < self->rows; row++) {
            const double value = entry(self, values, row, column);
            gradient += value * residuals[row];
            wrong +=
                !(fabs((ahead[row] - behind[row]) / 2 / h - value) <= 1e-6 + 1e-8 * fabs(value));
        }
        cr_expect(robust || wrong == 0, "%g entries of column %ld differ", wrong, (long)column);
        EXPECT_CLOSE(gradient, slope, 1e-6 * fabs(slope) + 1e-7 * cost);
    }
    free(values);
    free(residuals);
}

Test(models, camera_jacobian_matches_differences_at_any_angle)
{
    static const double angles[] = {0, 1e-170, 1e-9, 0.99e-4, 1.01e-4, 0.01, 1, 3.14159265, 7};
    vesta_context *context = create_context();
    bal_problem bundle = sample_bundle(COUNT(angles), 3, 4);
    for (size_t i = 0; i < COUNT(angles); i++) {
        bundle.parameters[9 * i] = angles[i] * 2 / 7;
        bundle.parameters[9 * i + 1] = angles[i] * -3 / 7;
        bundle.parameters[9 * i + 2] = angles[i] * 6 / 7;
    }
    subject self = make_subject(context, &bundle, NULL, LOSSES[0]);
    check_derivatives(&self, false);
    model_destroy(self.model);
    bal_release(&bundle);
    vesta_context_destroy(context);
}

Test(models, pose_jacobians_match_differences_at_any_error)
{
    static const double noises[] = {0, 1e-9, 0.7};
    vesta_context *context = create_context();
    for (int32_t dimension = 2; dimension <= 3; dimension++) {
        for (size_t i = 0; i < COUNT(noises); i++) {
            g2o_graph graph = sample_graph(dimension, 5, noises[i]);
            /* The first edge has no rotation at all, or a tiny one. */
            const int size = g2o_pose_size(&graph);
            for (int k = dimension; k < size; k++)
                graph.poses[k] = graph.poses[size + k] = graph.measurements[k] = k == 6;
            graph.poses[dimension] = noises[i] < 0.1 ? noises[i] : 0;
            subject self = make_subject(context, NULL, &graph, LOSSES[0]);
            check_derivatives(&self, false);
            model_destroy(self.model);
            g2o_release(&graph);
        }
    }
    vesta_context_destroy(context);
}

Test(models, robust_losses_keep_the_gradient)
{
    vesta_context *context = create_context();
    bal_problem bundle = sample_bundle(2, 6, 4);
    g2o_graph graph = sample_graph(3, 5, 0.2);
    for (size_t i = 2; i < 2 * COUNT(LOSSES); i++) {
        subject self =
            make_subject(context, i % 2 ? &bundle : NULL, i % 2 ? NULL : &graph, LOSSES[i / 2]);
        check_derivatives(&self, true);
        model_destroy(self.model);
    }
    bal_release(&bundle);
    g2o_release(&graph);
    vesta_context_destroy(context);
}

static double rho(robust_loss loss, double s)
{
    const double a = loss.scale;
    if (loss.kind == LOSS_CAUCHY)
        return a * a * log(1 + s / a / a);
    return loss.kind == LOSS_HUBER && s > a * a ? 2 * a * sqrt(s) - a * a : s;
}

static void check_costs(vesta_context *context, bal_problem *bundle, g2o_graph *graph)
{
    for (size_t i = 0; i < COUNT(LOSSES); i++) {
        double wanted = 0;
        for (int64_t k = 0; k < (bundle ? bundle->observations : graph->edges); k++)
            wanted +=
                rho(LOSSES[i], bundle ? observation_square(bundle, k) : edge_square(graph, k)) / 2;
        subject self = make_subject(context, bundle, graph, LOSSES[i]);
        double *residuals = zeros(self.rows);
        const double cost = evaluate(&self, residuals);
        EXPECT_CLOSE(cost, wanted, 1e-12 * wanted);
        free(residuals);
        model_destroy(self.model);
    }
}

/* Large enough for the host's threads, and for a capped grid to go round more than once. */
Test(models, costs_follow_their_definitions)
{
#ifdef VESTA_EMULATED
    emulator_machine machine = emulator_get_machine();
    machine.max_grid_blocks = 3;
    emulator_set_machine(&machine);
#endif
    vesta_context *context = create_context();
    bal_problem bundle = sample_bundle(421, 5, 4);
    bundle.parameters[0] = bundle.parameters[1] = bundle.parameters[2] = 0;
    check_costs(context, &bundle, NULL);
    bal_release(&bundle);
    for (int32_t dimension = 2; dimension <= 3; dimension++) {
        g2o_graph graph = sample_graph(dimension, 1100, 0.1);
        check_costs(context, NULL, &graph);
        g2o_release(&graph);
    }
    vesta_context_destroy(context);
}

Test(models, negative_eigenvalues_are_clamped)
{
    /* The eigenvalues are 4, -2 and 1, and the error is (1, 0, 0.5). */
    g2o_graph graph;
    ASSERT_OK(g2o_read(write_file("graph", "VERTEX_SE2 0 0 0 0\nVERTEX_SE2 1 1 0 0.5\n"
                                           "EDGE_SE2 0 1 0 0 0  1 3 0 1 0 1\n"
                                           "EDGE_SE2 0 1 0 0 0  2 0 0 2 0 4\n"),
                       &graph));
    vesta_context *context = create_context();
    subject self = make_subject(context, NULL, &graph, LOSSES[0]);
    double residuals[6];
    const double cost = evaluate(&self, residuals);
    EXPECT_CLOSE(cost, (2 + 0.25) / 2 + (2 + 1.0) / 2, 1e-14);
    cr_expect(pose_graph_clamped_edges(self.model) == 1);
    model_destroy(self.model);
    g2o_release(&graph);
    vesta_context_destroy(context);
}

#ifdef VESTA_EMULATED
enum {
    FEW_SCALARS = 32
};

static int32_t count_traffic(void *user, const vesta_progress *progress)
{
    emulator_counters *last = user;
    const emulator_counters now = emulator_read_counters();
    if (progress->iteration > 1) {
        cr_expect(now.bytes_to_host - last->bytes_to_host <= 8L * FEW_SCALARS);
        cr_expect(now.bytes_to_device - last->bytes_to_device <= 8L * FEW_SCALARS);
        cr_expect(now.device_allocations == last->device_allocations);
    }
    *last = now;
    return 0;
}

Test(models, a_step_moves_only_a_few_scalars)
{
    vesta_context *context = create_context();
    bal_problem bundle = sample_bundle(5, 40, 1);
    g2o_graph graph = sample_graph(3, 20, 0.1);
    for (int i = 0; i < 2; i++) {
        subject self = make_subject(context, i ? &bundle : NULL, i ? NULL : &graph, LOSSES[1]);
        emulator_counters last = {0};
        vesta_minimize_options options;
        vesta_minimize_options_init(&options, sizeof options);
        options.max_iterations = 3;
        options.progress = count_traffic;
        options.progress_user = &last;
        vesta_minimize_summary summary;
        vesta_minimize_summary_init(&summary, sizeof summary);
        ASSERT_LIBRARY_OK(vesta_minimize(model_problem(self.model), &options,
                                         model_parameters(self.model), VESTA_MEMORY_HOST,
                                         &summary));
        cr_expect(summary.iterations == 3 && summary.final_cost < summary.initial_cost);
        model_destroy(self.model);
    }
    bal_release(&bundle);
    g2o_release(&graph);
    vesta_context_destroy(context);
    cr_expect(emulator_read_counters().live_device_allocations == 0);
}
#endif
