/* Pose graphs: the chordal start, when it is taken, and graphs in map coordinates. */
#include "formulas/models/poses.h"
#include "harness.h"
#include "methods.h"
#include "problems/manifold_steps.h"

#include <string.h>

enum {
    POSES = 12,
    POINTS = 4
};

/* Exact measurements of random poses, which all start at the identity. */
typedef struct graph {
    model_input input;
    bool planar;
    int64_t size;
    vesta_manifold manifold;
    double *truth, *given;
    uint8_t *constant;
} graph;

static void between(const graph *self, const double *a, const double *b, double *result)
{
    (self->planar ? planar_between : spatial_between)(a, b, result);
}

/* A chain with loops in each of `parts` runs of poses. */
static graph *graph_create(int dimension, int parts)
{
    describe_case("%d-D", dimension);
    graph *self = SCRATCH(graph, 1);
    self->planar = dimension == 2;
    self->size = self->planar ? PLANAR_POSE : SPATIAL_POSE;
    self->manifold = self->planar ? VESTA_MANIFOLD_SE2 : VESTA_MANIFOLD_SE3;
    self->truth = random_blocks(self->manifold, (int32_t)self->size, POSES);
    self->given = SCRATCH(double, POSES * self->size);
    self->constant = SCRATCH(uint8_t, POSES);
    for (int v = 0; v < POSES; v++) {
        self->truth[self->size * v + 2] *= M_PI;
        self->given[self->size * v + self->size - 1] = self->planar ? 0 : 1;
    }
    input_add_parameters(&self->input, "poses", self->manifold, (int32_t)self->size, POSES,
                         self->given)
        ->constant_blocks = self->constant;

    int32_t *from = SCRATCH(int32_t, 2L * POSES), *to = SCRATCH(int32_t, 2L * POSES), count = 0;
    double *measurements = SCRATCH(double, 2L * POSES * self->size);
    for (int32_t v = 0; v < POSES; v++) {
        const int32_t place = v % (POSES / parts);
        for (int loop = 0; loop < 2 && place > 0; loop++, count++) {
            from[count] = loop ? v : v - 1;
            to[count] = loop ? v - place + place / 3 : v;
            between(self, self->truth + self->size * from[count],
                    self->truth + self->size * to[count], measurements + self->size * count);
        }
    }
    vesta_residual_group *edges = input_add_residuals(
        &self->input, "edges", self->planar ? vesta_relative_pose_2d() : vesta_relative_pose_3d(),
        count, measurements);
    edges->indices[0] = from;
    edges->indices[1] = to;
    return self;
}

static void give_truth(graph *self, int64_t pose)
{
    memcpy(self->given + self->size * pose, self->truth + self->size * pose,
           (size_t)self->size * sizeof(double));
}

static graph *anchored_graph(int dimension)
{
    graph *self = graph_create(dimension, 1);
    give_truth(self, 5);
    self->constant[5] = 1;
    return self;
}

static vesta_minimize_summary solve(vesta_model *model, vesta_start start, int32_t iterations,
                                    const vesta_solver_options *solver)
{
    DECLARE(vesta_minimize_options, options);
    DECLARE(vesta_minimize_summary, summary);
    options.max_iterations = iterations;
    options.solver = solver;
    CHECK_OK(vesta_model_set_start(model, start));
    CHECK_OK(vesta_model_solve(model, &options, &summary));
    return summary;
}

/* Returns the model at its chordal start. */
static vesta_model *check_start_is_truth(const graph *self, vesta_context *context,
                                         const vesta_solver_options *solver)
{
    vesta_model *model = input_create_model(&self->input, context);
    solve(model, VESTA_START_CHORDAL, 0, solver);
    const double *poses = fetch_values(model, &self->input, 0);
    for (int64_t v = 0, at = 0; v < POSES; v++, at += self->size) {
        double error[SPATIAL_POSE];
        between(self, self->truth + at, poses + at, error);
        for (int k = 0; k < (self->planar ? PLANAR_STEP : SPATIAL_STEP); k++)
            CHECK_THAT(fabs(error[k]) < 1e-7, "pose %d is off by %g", (int)v, error[k]);
        CHECK(!self->constant[v] || same_bits(self->size, poses + at, self->given + at));
    }
    CHECK(fetch_report(model).start == VESTA_START_CHORDAL && fetch_report(model).analyses == 1);
    return model;
}

Test(starts, exact_measurements_give_the_truth_with_any_method)
{
    static const vesta_method methods[] = {VESTA_METHOD_SPARSE_CHOLESKY, VESTA_METHOD_DENSE_QR,
                                           VESTA_METHOD_DENSE_SCHUR, VESTA_METHOD_CGNR};
    vesta_context *context = test_context();
    for (int i = 0; i < 2 * LENGTH(methods); i++) {
        const vesta_solver_options solver = solver_options(methods[i / 2], VESTA_PRECISION_DOUBLE);
        vesta_model_destroy(check_start_is_truth(anchored_graph(2 + i % 2), context, &solver));
    }
    finish_context(context);
}

Test(starts, an_edge_without_weight_has_no_say)
{
    vesta_context *context = test_context();
    for (int i = 0; i < 6; i++) {
        graph *self = anchored_graph(2 + i % 2);
        vesta_residual_group *edges = self->input.residuals;
        const int64_t rows = edges->kind->rows, outlier = 7;
        const int64_t numbers = i < 2 ? 1 : i < 4 ? rows : rows * (rows + 1) / 2;
        double *weights = SCRATCH(double, edges->count *numbers), *next = weights;
        for (int64_t e = 0; e < edges->count; e++)
            for (int64_t row = 0; row < (i < 2 ? 1 : rows); row++)
                for (int64_t k = row; k < (i < 4 ? row + 1 : rows); k++)
                    *next++ = e == outlier ? 0 : random_real(-1, 1) + (k == row ? 8 : 0);
        edges->weighting = VESTA_WEIGHTS_SCALAR + i / 2;
        edges->weights = weights;
        memcpy((double *)edges->measurements + self->size * outlier, self->truth,
               (size_t)self->size * sizeof(double));
        vesta_model_destroy(check_start_is_truth(self, context, NULL));
    }
    finish_context(context);
}

Test(starts, each_component_hangs_from_its_constants_or_its_first_rotation)
{
    vesta_context *context = test_context();
    for (int dimension = 2; dimension <= 3; dimension++) {
        graph *self = graph_create(dimension, 3);
        uint32_t *held = SCRATCH(uint32_t, POSES);
        const int known[] = {1, 3, 6, 8, 10};
        for (int i = 0; i < LENGTH(known); i++)
            give_truth(self, known[i]);
        self->constant[1] = self->constant[3] = self->constant[6] = 1;
        held[10] = (1U << dimension) - 1; /* Its position alone. */
        self->input.parameters->constant_coordinates = held;
        vesta_model_destroy(check_start_is_truth(self, context, NULL));
    }
    finish_context(context);
}

/* A group on the last `count` poses, with a constant sensor as its last argument if it has one. */
static double *add_on_poses(graph *self, const vesta_residual_kind *kind, int32_t count,
                            const double *sensor)
{
    double *measurements = SCRATCH(double, (int64_t)count * kind->measurement_numbers);
    vesta_residual_group *group =
        input_add_residuals(&self->input, NULL, kind, count, measurements);
    int32_t *poses = SCRATCH(int32_t, count);
    for (int32_t i = 0; i < count; i++)
        poses[i] = POSES - count + i;
    group->indices[0] = poses;
    if (sensor) {
        group->parameter_groups[kind->argument_count - 1] = self->input.parameter_groups;
        input_add_parameters(&self->input, "sensor", VESTA_MANIFOLD_SE3, 7, 1, sensor)
            ->constant_blocks = (const uint8_t *)"\1";
    }
    return measurements;
}

/* With measurements of zero, a residual at the truth is what should have been measured. */
static void measure_truth(graph *self, vesta_context *context, int32_t group, const double *points)
{
    vesta_model *model = input_create_model(&self->input, context);
    CHECK_OK(vesta_model_set_values(model, 0, self->truth, VESTA_MEMORY_HOST));
    if (points)
        CHECK_OK(vesta_model_set_values(model, 1, points, VESTA_MEMORY_HOST));
    self->input.residuals[group].measurements = fetch_residuals(model, &self->input, group);
    vesta_model_destroy(model);
}

Test(starts, a_prior_places_the_graph_and_its_landmarks)
{
    vesta_context *context = test_context();
    for (int dimension = 2; dimension <= 3; dimension++) {
        graph *self = graph_create(dimension, 1);
        const double *sensor = self->planar ? NULL : random_blocks(VESTA_MANIFOLD_SE3, 7, 1);
        const int64_t numbers = (int64_t)dimension * POINTS;
        const double *points = random_vector(numbers);
        input_add_parameters(&self->input, "points", VESTA_MANIFOLD_EUCLIDEAN, dimension, POINTS,
                             SCRATCH(double, numbers));
        add_on_poses(self, sensor ? vesta_sensor_landmark_3d() : vesta_landmark_2d(), POINTS,
                     sensor);
        self->input.residuals[1].parameter_groups[1] = 1;
        measure_truth(self, context, 1, points);
        double *prior = add_on_poses(
            self, sensor ? vesta_sensor_pose_prior_3d() : vesta_pose_prior_2d(), 1, sensor);
        const double *last = self->truth + self->size * (POSES - 1);
        memcpy(prior, last, (size_t)self->size * sizeof *prior);
        if (sensor)
            spatial_compose(last, sensor, prior);

        vesta_model *model = check_start_is_truth(self, context, NULL);
        const double *found = fetch_values(model, &self->input, 1);
        for (int64_t k = 0; k < numbers; k++)
            CHECK(fabs(found[k] - points[k]) < 1e-7);
        vesta_model_destroy(model);
    }
    finish_context(context);
}

static void check_start_has_no_cost(const graph *self, vesta_context *context)
{
    vesta_model *model = input_create_model(&self->input, context);
    const double given = fetch_cost(model);
    CHECK(solve(model, VESTA_START_CHORDAL, 0, NULL).final_cost < 1e-9 * given);
    vesta_model_destroy(model);
}

Test(starts, priors_on_positions_turn_the_graph)
{
    vesta_context *context = test_context();
    for (int dimension = 2; dimension <= 3; dimension++) {
        graph *self = graph_create(dimension, 1);
        add_on_poses(self, self->planar ? vesta_position_prior_2d() : vesta_position_prior_3d(), 5,
                     NULL);
        measure_truth(self, context, 1, NULL);
        check_start_has_no_cost(self, context);

        double *without_heights = SCRATCH(double, 5L * dimension);
        for (int k = 0; k < 5 * dimension; k++)
            without_heights[k] = k % dimension < 2;
        self->input.residuals[1].weighting = VESTA_WEIGHTS_DIAGONAL;
        self->input.residuals[1].weights = without_heights;
        check_start_has_no_cost(self, context);
    }
    finish_context(context);
}

Test(starts, priors_on_poses_that_weigh_only_positions_turn_the_graph)
{
    vesta_context *context = test_context();
    for (int i = 0; i < 4; i++) {
        const int dimension = 2 + i % 2;
        graph *self = graph_create(dimension, 1);
        double *priors = add_on_poses(
            self, self->planar ? vesta_pose_prior_2d() : vesta_pose_prior_3d(), POSES, NULL);
        vesta_residual_group *group = &self->input.residuals[1];
        const int rows = group->kind->rows;
        double *next = SCRATCH(double, (int64_t)POSES *rows *rows);
        group->weighting = i < 2 ? VESTA_WEIGHTS_DIAGONAL : VESTA_WEIGHTS_INFORMATION;
        group->weights = next;
        for (int64_t v = 0; v < POSES; v++) {
            for (int row = 0; row < rows; next += i < 2 ? 1 : rows - row, row++)
                *next = row < dimension;
            for (int64_t k = 0, at = self->size * v; k < self->size; k++, at++)
                priors[at] = k < dimension ? self->truth[at] : self->given[at];
        }
        check_start_has_no_cost(self, context);
    }
    finish_context(context);
}

Test(starts, priors_on_landmarks_turn_the_graph)
{
    vesta_context *context = test_context();
    for (int dimension = 2; dimension <= 3; dimension++) {
        graph *self = graph_create(dimension, 1);
        const int64_t numbers = (int64_t)dimension * POINTS;
        const double *points = random_vector(numbers);
        input_add_parameters(&self->input, "points", VESTA_MANIFOLD_EUCLIDEAN, dimension, POINTS,
                             SCRATCH(double, numbers));
        add_on_poses(self, self->planar ? vesta_landmark_2d() : vesta_landmark_3d(), POINTS, NULL);
        self->input.residuals[1].parameter_groups[1] = 1;
        measure_truth(self, context, 1, points);
        input_add_residuals(&self->input, NULL,
                            self->planar ? vesta_point_prior_2d() : vesta_point_prior_3d(), POINTS,
                            points)
            ->parameter_groups[0] = 1;
        check_start_has_no_cost(self, context);
    }
    finish_context(context);
}

Test(starts, a_point_with_only_a_bearing_moves_with_its_pose)
{
    vesta_context *context = test_context();
    graph *self = anchored_graph(2);
    input_add_parameters(&self->input, "points", VESTA_MANIFOLD_EUCLIDEAN, 2, 1,
                         (const double[]){2, 2});
    *add_on_poses(self, vesta_landmark_bearing_2d(), 1, NULL) = M_PI / 4;
    self->input.residuals[1].parameter_groups[1] = 1;
    vesta_model *model = check_start_is_truth(self, context, NULL);
    CHECK(fetch_cost(model) < 1e-14);
    vesta_model_destroy(model);
    finish_context(context);
}

Test(starts, auto_relaxes_only_fresh_poses_that_it_improves)
{
    vesta_context *context = test_context();
    graph *self = anchored_graph(2);
    ((double *)self->input.residuals->measurements)[2] += 0.5;
    vesta_model *model = input_create_model(&self->input, context);
    const double given = fetch_cost(model);
    CHECK(solve(model, VESTA_START_AUTO, 0, NULL).final_cost > 0.999 * given);
    CHECK(fetch_report(model).start == VESTA_START_GIVEN);
    const vesta_minimize_summary summary = solve(model, VESTA_START_AUTO, 100, NULL);
    CHECK(fetch_report(model).start == VESTA_START_CHORDAL);
    CHECK(fabs(summary.initial_cost - given) < 1e-12 * given && summary.final_cost < 0.125);

    /* The minimum is better than the relaxation. */
    CHECK_OK(
        vesta_model_set_values(model, 0, fetch_values(model, &self->input, 0), VESTA_MEMORY_HOST));
    solve(model, VESTA_START_AUTO, 1, NULL);
    CHECK(fetch_report(model).start == VESTA_START_GIVEN);

    CHECK_OK(vesta_model_set_values(model, 0, self->given, VESTA_MEMORY_HOST));
    CHECK_OK(vesta_model_set_loss(model, 0, VESTA_LOSS_HUBER, 1));
    CHECK(solve(model, VESTA_START_AUTO, 1, NULL).final_cost > 1);
    CHECK(fetch_report(model).start == VESTA_START_GIVEN);

    /* These poses are poor, but a solve has left them. */
    CHECK_OK(vesta_model_set_loss(model, 0, VESTA_LOSS_NONE, 1));
    solve(model, VESTA_START_AUTO, 1, NULL);
    CHECK(fetch_report(model).start == VESTA_START_GIVEN);

    CHECK_OK(vesta_model_set_values(model, 0, self->given, VESTA_MEMORY_HOST));
    solve(model, VESTA_START_AUTO, 1, NULL);
    CHECK(fetch_report(model).start == VESTA_START_CHORDAL && fetch_report(model).analyses == 1);
    vesta_model_destroy(model);
    finish_context(context);
}

/* A stiff pair that must turn, beside a constant pose that nothing touches, in map coordinates. */
static model_input *map_input(const vesta_residual_kind *prior)
{
    static const double poses[] = {5e5 + 1, 5e6,     0,   500005,  5000001, 1,
                                   500006,  5000002, 0.7, 1e7 / 3, -0.0,    -0.0};
    static const double steps[] = {1, 0, 0, 1, 0, 0}, weights[] = {1, 1e6};
    static const double first[] = {5e5, 5e6, 0};
    static const int32_t from[] = {0, 1}, to[] = {1, 2};
    static const uint8_t constant[] = {0, 0, 0, 1};
    model_input *input = SCRATCH(model_input, 1);
    input_add_parameters(input, "poses", VESTA_MANIFOLD_SE2, 3, 4, poses)->constant_blocks =
        constant;
    vesta_residual_group *edges =
        input_add_residuals(input, "edges", vesta_relative_pose_2d(), 2, steps);
    edges->indices[0] = from;
    edges->indices[1] = to;
    edges->weighting = VESTA_WEIGHTS_SCALAR;
    edges->weights = weights;
    input_add_residuals(input, "prior", prior, 1, first)->indices[0] = from;
    return input;
}

Test(starts, map_coordinates_lose_nothing)
{
    vesta_context *context = test_context();
    const model_input *input = map_input(vesta_pose_prior_2d());
    vesta_model *model = input_create_model(input, context);
    const double cost = solve(model, VESTA_START_GIVEN, 100, NULL).final_cost;
    CHECK(cost < 1e-5 && fabs(fetch_cost(model) - cost) <= 1e-12 * cost);
    const double *poses = fetch_values(model, input, 0);
    CHECK(fabs(poses[6] - 500002) < 1e-6 && fabs(poses[7] - 5e6) < 1e-6);
    CHECK(same_bits(3, poses + 9, input->parameters->values + 9));
    vesta_model_destroy(model);
    finish_context(context);
}

static void evaluate_own_prior(const vesta_residual_batch *batch)
{
    vesta_pose_prior_2d()->evaluate_on_host(batch);
}

Test(starts, a_kind_of_the_caller_sees_the_coordinates_that_it_was_given)
{
    vesta_context *context = test_context();
    vesta_residual_kind own = *vesta_pose_prior_2d();
    own.evaluate_on_host = evaluate_own_prior;
    model_input *input = map_input(&own);
    input->residuals->weights = (const double[]){1, 1};
    vesta_model *model = input_create_model(input, context);
    CHECK(solve(model, VESTA_START_AUTO, 100, NULL).final_cost < 1e-12);
    CHECK(fabs(fetch_values(model, input, 0)[6] - 500002) < 1e-6);
    vesta_model_destroy(model);
    finish_context(context);
}
