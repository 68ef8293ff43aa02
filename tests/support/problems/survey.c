#include "survey.h"

#include "forms.h"
#include "harness.h"

#include <math.h>
#include <string.h>

enum {
    FIRST_LANDMARK = 4 * SURVEY_POSES, /* Among the parameters. */
    FIRST_LANDMARK_STEP = 3 * SURVEY_POSES,
    STEPS = FIRST_LANDMARK_STEP + 2 * SURVEY_LANDMARKS,
    SIGHTING_VALUES = 2 * 3 + 2 * 2
};

/* Fills the weighted residual and both cells of one sighting, and returns its cost. */
static double sight(const survey *self, const double *parameters, int64_t sighting,
                    double *residual, double *cells)
{
    const double *pose = parameters + 4 * (sighting % SURVEY_POSES);
    const double *landmark = parameters + FIRST_LANDMARK + 2 * (sighting / SURVEY_POSES);
    const double cosine = pose[2];
    const double sine = pose[3];
    const double ahead = cosine * (landmark[0] - pose[0]) + sine * (landmark[1] - pose[1]);
    const double left = cosine * (landmark[1] - pose[1]) - sine * (landmark[0] - pose[0]);
    const double error[2] = {ahead - self->sightings[sighting][0],
                             left - self->sightings[sighting][1]};
    const double square = error[0] * error[0] + error[1] * error[1];
    const double limit = self->cauchy_scale * self->cauchy_scale;
    const bool robust = self->problem.cost_terms > 0;
    const double weight = robust ? 1 / sqrt(1 + square / limit) : 1;
    const double derivatives[SIGHTING_VALUES] = {-cosine, -sine,  left, sine,  -cosine,
                                                 -ahead,  cosine, sine, -sine, cosine};
    for (int i = 0; i < SIGHTING_VALUES; i++)
        cells[i] = weight * derivatives[i];
    residual[0] = weight * error[0];
    residual[1] = weight * error[1];
    return (robust ? limit * log1p(square / limit) : square) / 2;
}

double survey_cost(const survey *self, const double *parameters)
{
    double cost = 0;
    double residual[2];
    double cells[SIGHTING_VALUES];
    for (int i = 0; i < SURVEY_SIGHTINGS; i++)
        cost += sight(self, parameters, i, residual, cells);
    return cost;
}

/* C has no kernels, so "device" callbacks compute on the host and queue copies of the results. */
static void fetch(const survey *self, size_t bytes, const double *from, double *to)
{
    if (self->problem.memory == VESTA_MEMORY_DEVICE)
        read_device(self->context, (int64_t)bytes, from, to);
    else
        memcpy(to, from, bytes);
}

static void deliver(const survey *self, size_t bytes, const void *from, double *to)
{
    if (to && self->problem.memory == VESTA_MEMORY_DEVICE)
        write_device(self->context, (int64_t)bytes, from, to);
    else if (to)
        memcpy(to, from, bytes);
}

static vesta_status evaluate(void *user, const vesta_evaluation *request)
{
    const survey *self = user;
    CHECK(request->struct_size == sizeof *request);
    CHECK((request->costs != NULL) == (self->problem.cost_terms > 0));
    CHECK(self->problem.memory == VESTA_MEMORY_HOST ||
          request->stream == vesta_context_stream(self->context));
    double parameters[SURVEY_PARAMETERS];
    double residuals[SURVEY_SIGHTINGS][2];
    double cells[SURVEY_SIGHTINGS][SIGHTING_VALUES];
    double costs[SURVEY_SIGHTINGS];
    fetch(self, sizeof parameters, request->parameters, parameters);
    for (int i = 0; i < SURVEY_SIGHTINGS; i++)
        costs[i] = sight(self, parameters, i, residuals[i], cells[i]);
    deliver(self, sizeof residuals, residuals, request->residuals);
    deliver(self, sizeof cells, cells, request->jacobian);
    deliver(self, sizeof costs, costs, request->costs);
    return VESTA_OK;
}

static void move(double *parameters, const double *step)
{
    for (int64_t i = 0; i < SURVEY_POSES; i++) {
        double *pose = parameters + 4 * i;
        const double turn = step[3 * i + 2];
        const double cosine = pose[2] * cos(turn) - pose[3] * sin(turn);
        pose[0] += step[3 * i];
        pose[1] += step[3 * i + 1];
        pose[3] = pose[3] * cos(turn) + pose[2] * sin(turn);
        pose[2] = cosine;
    }
    for (int i = 0; i < 2 * SURVEY_LANDMARKS; i++)
        parameters[FIRST_LANDMARK + i] += step[FIRST_LANDMARK_STEP + i];
}

static vesta_status plus(void *user, const double *parameters, const double *step, double *result,
                         void *stream)
{
    (void)stream;
    double moved[SURVEY_PARAMETERS];
    double host_step[STEPS];
    fetch(user, sizeof moved, parameters, moved);
    fetch(user, sizeof host_step, step, host_step);
    move(moved, host_step);
    deliver(user, sizeof moved, moved, result);
    return VESTA_OK;
}

static vesta_matrix *create_jacobian(vesta_context *context)
{
    sample *pattern = sample_begin("survey", SURVEY_SIGHTINGS, (int64_t)2 * SURVEY_SIGHTINGS);
    for (int i = 0; i < SURVEY_POSES + SURVEY_LANDMARKS; i++)
        sample_add_column(pattern, i < SURVEY_POSES ? 3 : 2);
    for (int i = 0; i < SURVEY_SIGHTINGS; i++) {
        sample_add_row(pattern, 2);
        sample_add_cell(pattern, i % SURVEY_POSES);
        sample_add_cell(pattern, SURVEY_POSES + i / SURVEY_POSES);
    }
    const vesta_block_sparse_layout layout = sample_layout(pattern);
    vesta_matrix *matrix = NULL;
    CHECK_OK(vesta_matrix_create_block_sparse(context, &layout, &matrix));
    return matrix;
}

survey *survey_create(vesta_context *context, vesta_memory memory)
{
    static const uint8_t constant[SURVEY_POSES + SURVEY_LANDMARKS] = {1};
    survey *self = SCRATCH(survey, 1);
    self->context = context;
    vesta_problem_init(&self->problem, sizeof self->problem);
    self->problem.jacobian = create_jacobian(context);
    self->problem.parameter_count = SURVEY_PARAMETERS;
    self->problem.constant_blocks = constant;
    self->problem.evaluate = evaluate;
    self->problem.plus = plus;
    self->problem.user = self;
    self->problem.memory = memory;

    double step[STEPS];
    for (int i = 0; i < SURVEY_POSES; i++)
        self->truth[4 * i + 2] = 1;
    for (int i = 0; i < STEPS; i++)
        step[i] = random_real(-3, 3);
    move(self->truth, step);
    double cells[SIGHTING_VALUES];
    for (int i = 0; i < SURVEY_SIGHTINGS; i++)
        sight(self, self->truth, i, self->sightings[i], cells);

    memcpy(self->start, self->truth, sizeof self->start);
    for (int i = 0; i < STEPS; i++)
        step[i] = i < 3 ? 0 : random_real(-0.4, 0.4);
    move(self->start, step);
    return self;
}
