#include "common/exact_step.h"
#include "common/record.h"
#include "sparse/spd_system.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const char USAGE[] =
    "usage: bench_right_sides [OPTION]... FILE...\n"
    "Times solves for 1 to 256 right-hand sides in device memory. The matrices are those of\n"
    "bench_sparse, given as CSR, and the method is sparse Cholesky unless another is named.\n"
    "  --step            least squares instead, with the damped Jacobian of a BAL or .g2o file\n"
    "  --backend B, --method M, --precision P, --ordering O   as for the vesta tool\n"
    "  --memory-limit G  in GiB\n"
    "  --brief           a line of text for each file, not a record\n";

static const int64_t COUNTS[] = {1, 4, 8, 16, 64, 256};

enum {
    TRIALS = sizeof COUNTS / sizeof *COUNTS
};

/* Loose enough for any sound solver. The record has the error itself. */
static const double DOUBLE_TOLERANCE = 1e-12;
static const double SINGLE_TOLERANCE = 1e-3;

/* A factored matrix, and one of two ways to check a solution. */
typedef struct subject {
    vesta_context *context;
    vesta_matrix *matrix;
    vesta_solver *solver;
    const spd_system *system;
    const linearization *step;
} subject;

static double backward_error(const subject *self, double *b, const double *x)
{
    if (self->system) {
        spd_system system = *self->system;
        system.b = b;
        return spd_system_backward_error(&system, x);
    }
    linearization step = *self->step;
    step.residuals = b;
    return linearization_backward_error(&step, x);
}

static double largest_error(const subject *self, int64_t count, double *b, const double *on_device)
{
    const int64_t rows = vesta_matrix_rows(self->matrix);
    const int64_t columns = vesta_matrix_columns(self->matrix);
    double *x = download(self->context, count * columns, on_device);
    double largest = 0;
#pragma omp parallel for reduction(max : largest)
    for (int64_t k = 0; k < count; k++) {
        const double error = backward_error(self, b + k * rows, x + k * columns);
        largest = fmax(largest, isnan(error) ? HUGE_VAL : error);
    }
    free(x);
    return largest;
}

static series time_solves(const settings *chosen, const subject *self, int64_t count,
                          const double *b, double *x)
{
    vesta_solve_options options;
    vesta_solve_options_init(&options, sizeof options);
    options.b_memory = options.x_memory = VESTA_MEMORY_DEVICE;
    options.count = count;
    series times = {0};
    while (settings_want_more(chosen, &times)) {
        const double start = wait_and_read_clock(self->context);
        require(vesta_solver_solve(self->solver, b, x, &options));
        series_add(&times, wait_and_read_clock(self->context) - start);
    }
    return times;
}

static void report(const settings *chosen, const subject *self, const char *path,
                   const series times[TRIALS], double error)
{
    const vesta_solver_report solver = report_of(self->solver);
    if (chosen->brief) {
        printf("%s, %s:", path, vesta_method_name(solver.method));
        for (int i = 0; i < TRIALS; i++)
            printf(" %d in %.3g ms,", (int)COUNTS[i], series_median(&times[i]));
        printf(" backward error %.2g, peak %.0f MB\n", error,
               1e-6 * (double)peak_device_bytes(self->context));
        (void)fflush(stdout);
        return;
    }
    record_begin(chosen, "right-sides", path, solver_label(self->context));
    record_device(self->context);
    record_report(&solver, NULL);
    record_number("backward_error", error);
    record_count("peak_device_bytes", peak_device_bytes(self->context));
    for (int i = 0; i < TRIALS; i++) {
        char key[32];
        (void)snprintf(key, sizeof key, "solve_%d", (int)COUNTS[i]);
        record_series(key, &times[i]);
    }
    record_end();
}

static void measure(const settings *chosen, const subject *self, const char *path)
{
    const int64_t most = COUNTS[TRIALS - 1];
    const int64_t number = sizeof(double);
    const int64_t rows = vesta_matrix_rows(self->matrix);
    double *b = allocate(most * rows, sizeof *b);
#pragma omp parallel for
    for (int64_t k = 0; k < most; k++) {
        uint64_t state = (uint64_t)k + 1;
        for (int64_t i = 0; i < rows; i++)
            b[k * rows + i] = random_entry(&state);
    }
    vesta_device_buffer *sides = device_array(self->context, most * rows * number, b);
    vesta_device_buffer *solutions =
        device_array(self->context, most * vesta_matrix_columns(self->matrix) * number, NULL);
    double *x = vesta_device_buffer_data(solutions);
    series times[TRIALS];
    double error = 0;
    for (int i = 0; i < TRIALS; i++) {
        times[i] = time_solves(chosen, self, COUNTS[i], vesta_device_buffer_data(sides), x);
        error = fmax(error, largest_error(self, COUNTS[i], b, x));
    }
    const bool single = chosen->solver.precision == VESTA_PRECISION_SINGLE;
    if (error >= (single ? SINGLE_TOLERANCE : DOUBLE_TOLERANCE))
        fail("%s: a solution has a backward error of %g", path, error);
    report(chosen, self, path, times, error);
    vesta_device_buffer_destroy(solutions);
    vesta_device_buffer_destroy(sides);
    free(b);
}

static void measure_system(const settings *chosen, vesta_context *context, const char *path)
{
    spd_system system = spd_system_read(path, chosen->reduced);
    subject self = {.context = context, .system = &system};
    self.matrix = matrix_of_rows(context, spd_system_rows(&system), VESTA_SYMMETRIC_LOWER);
    require(vesta_matrix_set_values(self.matrix, system.values, VESTA_MEMORY_HOST));
    require(vesta_solver_analyze(self.matrix, &chosen->solver, &self.solver));
    require(vesta_solver_factor(self.solver, NULL));
    measure(chosen, &self, path);
    vesta_solver_destroy(self.solver);
    vesta_matrix_destroy(self.matrix);
    spd_system_release(&system);
}

static void measure_step(const settings *chosen, vesta_context *context, const char *path)
{
    dataset data = dataset_read(path);
    vesta_model *model = dataset_model(&data, context);
    subject self = {.context = context};
    const double *residuals = NULL;
    require(vesta_model_linearize(model, &self.matrix, &residuals));
    const linearization step = linearization_download(context, &data, self.matrix, residuals);
    self.step = &step;
    vesta_solver_options options = chosen->solver;
    options.constant_blocks = data.constant_blocks;
    options.damped = 1;
    vesta_damping damping;
    vesta_damping_init(&damping, sizeof damping);
    damping.vector = step.damping;
    require(vesta_solver_analyze(self.matrix, &options, &self.solver));
    require(vesta_solver_factor(self.solver, &damping));
    measure(chosen, &self, path);
    vesta_solver_destroy(self.solver);
    linearization_release(&step);
    vesta_model_destroy(model);
    dataset_release(&data);
}

int main(int argument_count, char **arguments)
{
    settings chosen = settings_parse(argument_count, arguments, USAGE);
    if (chosen.solver.method == VESTA_METHOD_AUTO)
        chosen.solver.method = VESTA_METHOD_SPARSE_CHOLESKY;
    vesta_context *context = settings_context(&chosen, chosen.backend);
    for (int i = 0; i < chosen.input_count; i++) {
        vesta_context_reset_peak_memory(context);
        (chosen.step ? measure_step : measure_system)(&chosen, context, chosen.inputs[i]);
    }
    vesta_context_destroy(context);
    return EXIT_SUCCESS;
}
