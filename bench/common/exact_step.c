#include "exact_step.h"

#include "record.h"

#include <math.h>
#include <stdlib.h>

/* The trust region that Ceres and Vesta start from. */
static const double RADIUS = 1e4;

/* Keeps the damping of a column that no row mentions positive, as in Ceres. */
static const double LEAST_DIAGONAL = 1e-6;

static const double DOUBLE_TOLERANCE = 1e-11;
static const double SINGLE_TOLERANCE = 1e-3;

static double *damping_vector(const linearization *self)
{
    const dataset *data = self->data;
    double *damping = allocate(self->columns, sizeof *damping);
    for (int64_t cells = 0; cells < 2 * data->row_blocks; cells++) {
        const dataset_cell cell = dataset_cell_of(data, cells / 2, (int)(cells % 2));
        const double *value = self->jacobian + cell.offset;
        for (int32_t i = 0; i < data->row_size; i++)
            for (int32_t j = 0; j < cell.width; j++, value++)
                damping[data->column_starts[cell.block] + j] += *value * *value;
    }
    for (int64_t j = 0; j < self->columns; j++)
        damping[j] = sqrt(fmax(damping[j], LEAST_DIAGONAL) / RADIUS);
    return damping;
}

/* Adds one row's part of J'(J x - b) to `misfit`, and of |J|'(|J| |x| + |b|) to `size`. */
static void add_row(const linearization *self, int64_t row_block, int64_t row, const double *x,
                    double *misfit, double *size)
{
    const dataset *data = self->data;
    const dataset_cell cells[2] = {dataset_cell_of(data, row_block, 0),
                                   dataset_cell_of(data, row_block, 1)};
    double row_misfit = -self->residuals[row_block * data->row_size + row];
    double row_size = fabs(row_misfit);
    for (const dataset_cell *cell = cells; cell < cells + 2; cell++)
        for (int32_t j = 0; j < cell->width; j++) {
            const double term = self->jacobian[cell->offset + row * cell->width + j] *
                                x[data->column_starts[cell->block] + j];
            row_misfit += term;
            row_size += fabs(term);
        }
    for (const dataset_cell *cell = cells; cell < cells + 2; cell++) {
        if (self->constant_blocks && self->constant_blocks[cell->block])
            continue;
        for (int32_t j = 0; j < cell->width; j++) {
            const double value = self->jacobian[cell->offset + row * cell->width + j];
            misfit[data->column_starts[cell->block] + j] += value * row_misfit;
            size[data->column_starts[cell->block] + j] += fabs(value) * row_size;
        }
    }
}

double linearization_backward_error(const linearization *self, const double *x)
{
    double *misfit = allocate(self->columns, sizeof *misfit);
    double *size = allocate(self->columns, sizeof *size);
    for (int64_t row_block = 0; row_block < self->data->row_blocks; row_block++)
        for (int32_t row = 0; row < self->data->row_size; row++)
            add_row(self, row_block, row, x, misfit, size);
    double largest_misfit = 0;
    double largest_size = 0;
    for (int64_t j = 0; j < self->columns; j++) {
        const double scale = self->damping[j];
        const double scaled = fabs(misfit[j] / scale + scale * x[j]);
        if (isnan(scaled) || scaled > largest_misfit)
            largest_misfit = scaled;
        largest_size = fmax(largest_size, size[j] / scale + scale * fabs(x[j]));
    }
    free(misfit);
    free(size);
    return largest_misfit / largest_size;
}

typedef struct step_times {
    series step;
    series upload;
    series factor;
    series solve;
    memory_meter memory;
} step_times;

/* The arrays of a step, all in host or all in device memory. */
typedef struct step_arrays {
    vesta_memory memory;
    vesta_matrix *matrix;
    const double *jacobian; /* NULL if the matrix has it already. */
    const double *damping, *residuals;
    double *x;
} step_arrays;

static void time_steps(const settings *chosen, vesta_context *context, vesta_solver *solver,
                       const step_arrays *arrays, step_times *times)
{
    vesta_damping damping;
    vesta_damping_init(&damping, sizeof damping);
    damping.vector = arrays->damping;
    vesta_solve_options options;
    vesta_solve_options_init(&options, sizeof options);
    damping.memory = options.b_memory = options.x_memory = arrays->memory;
    meter_start(&times->memory, context);
    while (settings_want_more(chosen, &times->step)) {
        if (arrays->jacobian) {
            double *values = NULL;
            require(vesta_matrix_values(arrays->matrix, &values));
            require(
                vesta_vector_fill(context, vesta_matrix_value_count(arrays->matrix), 0, values));
        }
        require(vesta_context_synchronize(context));
        const double start = now_milliseconds();
        if (arrays->jacobian)
            require(vesta_matrix_set_values(arrays->matrix, arrays->jacobian, arrays->memory));
        const double uploaded = now_milliseconds();
        require(vesta_solver_factor(solver, &damping));
        const double factored = now_milliseconds();
        require(vesta_solver_solve(solver, arrays->residuals, arrays->x, &options));
        require(vesta_context_synchronize(context));
        const double end = now_milliseconds();
        series_add(&times->step, end - start);
        series_add(&times->upload, uploaded - start);
        series_add(&times->factor, factored - uploaded);
        series_add(&times->solve, end - factored);
    }
    meter_stop(&times->memory, context);
}

/* These two return the last step, in host memory. */
static double *step_from_host(const settings *chosen, vesta_context *context, vesta_solver *solver,
                              const linearization *host, vesta_matrix *matrix, step_times *times)
{
    const step_arrays arrays = {VESTA_MEMORY_HOST, matrix,
                                host->jacobian,    host->damping,
                                host->residuals,   allocate(host->columns, sizeof(double))};
    time_steps(chosen, context, solver, &arrays, times);
    return arrays.x;
}

static double *step_on_device(const settings *chosen, vesta_context *context, vesta_solver *solver,
                              const linearization *host, const double *residuals, step_times *times)
{
    const int64_t bytes = host->columns * (int64_t)sizeof(double);
    vesta_device_buffer *damping = device_array(context, bytes, host->damping);
    vesta_device_buffer *x = device_array(context, bytes, NULL);
    const step_arrays arrays = {.memory = VESTA_MEMORY_DEVICE,
                                .damping = vesta_device_buffer_data(damping),
                                .residuals = residuals,
                                .x = vesta_device_buffer_data(x)};
    time_steps(chosen, context, solver, &arrays, times);
    double *step = download(context, host->columns, arrays.x);
    vesta_device_buffer_destroy(x);
    vesta_device_buffer_destroy(damping);
    return step;
}

void linearization_release(const linearization *self)
{
    free(self->jacobian);
    free(self->residuals);
    free(self->damping);
}

linearization linearization_download(vesta_context *context, const dataset *data,
                                     vesta_matrix *jacobian, const double *residuals)
{
    double *values = NULL;
    require(vesta_matrix_values(jacobian, &values));
    linearization self = {.data = data,
                          .constant_blocks = data->constant_blocks,
                          .columns = vesta_matrix_columns(jacobian),
                          .jacobian = download(context, vesta_matrix_value_count(jacobian), values),
                          .residuals = download(context, vesta_matrix_rows(jacobian), residuals)};
    self.damping = damping_vector(&self);
    return self;
}

void measure_exact_step(const settings *chosen, vesta_context *context, const char *path,
                        dataset *data, vesta_memory memory)
{
    vesta_model *model = dataset_model(data, context);
    vesta_matrix *jacobian = NULL;
    const double *residuals = NULL;
    require(vesta_model_linearize(model, &jacobian, &residuals));
    const linearization host = linearization_download(context, data, jacobian, residuals);

    vesta_solver_options options = chosen->solver;
    options.constant_blocks = data->constant_blocks;
    options.damped = 1;
    vesta_solver *solver = NULL;
    step_times times = {0};
    meter_start(&times.memory, context);
    require(vesta_solver_analyze(jacobian, &options, &solver));
    meter_stop(&times.memory, context);
    const bool from_host = memory == VESTA_MEMORY_HOST;
    double *step = from_host ? step_from_host(chosen, context, solver, &host, jacobian, &times)
                             : step_on_device(chosen, context, solver, &host, residuals, &times);
    const vesta_solver_report report = report_of(solver);
    const double error = linearization_backward_error(&host, step);
    if (!(error <
          (report.precision == VESTA_PRECISION_SINGLE ? SINGLE_TOLERANCE : DOUBLE_TOLERANCE)))
        fail("%s: the step's backward error is %g", path, error);

    record_begin(chosen, "step", path, solver_label(context));
    record_device(context);
    record_report(&report, &times.memory);
    record_count("solver_bytes", times.memory.peak);
    record_number("analyze_first_ms", 1e3 * report.analyze_seconds);
    record_series("step", &times.step);
    if (from_host)
        record_series("upload", &times.upload);
    record_outcome(error, &times.factor, &times.solve);
    record_end();

    vesta_solver_destroy(solver);
    vesta_model_destroy(model);
    free(step);
    linearization_release(&host);
}

void measure_peer_step(const settings *chosen, vesta_context *context, const char *path,
                       dataset *data, const char *solver, peer_step *peer)
{
    vesta_model *model = dataset_model(data, context);
    vesta_matrix *jacobian = NULL;
    const double *residuals = NULL;
    require(vesta_model_linearize(model, &jacobian, &residuals));
    const linearization host = linearization_download(context, data, jacobian, residuals);
    series analyze = {0};
    series factor = {0};
    series solve = {0};
    double *step = peer(chosen, &host, &analyze, &factor, &solve);
    const double error = linearization_backward_error(&host, step);
    if (!(error < DOUBLE_TOLERANCE))
        fail("%s: the backward error of %s is %g", path, solver, error);

    record_begin(chosen, "step", path, solver);
    record_series("analyze", &analyze);
    record_outcome(error, &factor, &solve);
    record_end();
    vesta_model_destroy(model);
    free(step);
    linearization_release(&host);
}
