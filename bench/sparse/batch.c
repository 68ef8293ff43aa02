#include "common/record.h"
#include "spd_system.h"

#include <math.h>
#include <stdlib.h>

static const char USAGE[] =
    "usage: bench_batch [OPTION]... FILE...\n"
    "Times a batch with the pattern of each .mtx, .g2o or BAL file, from CSR on the device.\n"
    "  --systems N       in the batch (1024)\n"
    "  --backend B, --ordering O\n";

static const double TOLERANCE = 1e-14;

typedef struct batch_run {
    vesta_context *context;
    spd_system system;
    int64_t systems;
    double *values, *b; /* of every system, on the host */
    vesta_batch *batch;
    series analysis, factor, solve;
} batch_run;

/* Each system is S A S for a random diagonal S, with a random b. */
static void draw_systems(batch_run *self)
{
    const spd_system *a = &self->system;
    uint64_t state = 1;
    self->values = allocate(self->systems * a->entries, sizeof *self->values);
    self->b = allocate(self->systems * a->order, sizeof *self->b);
    double *scales = allocate(a->order, sizeof *scales);
    for (int64_t k = 0; k < self->systems; k++)
        for (int64_t row = 0; row < a->order; row++) {
            scales[row] = 1.5 + random_entry(&state) / 2;
            self->b[k * a->order + row] = random_entry(&state);
            for (int64_t at = a->row_starts[row]; at < a->row_starts[row + 1]; at++)
                self->values[k * a->entries + at] =
                    scales[row] * a->values[at] * scales[a->column_indices[at]];
        }
    free(scales);
}

/* Making the matrix checks and copies its structure, so that counts as analysis. */
static void time_analysis(const settings *chosen, batch_run *self)
{
    vesta_batch_options options;
    vesta_batch_options_init(&options, sizeof options);
    options.ordering = chosen->solver.ordering;
    while (settings_want_more(chosen, &self->analysis)) {
        vesta_batch_destroy(self->batch);
        const double start = wait_and_read_clock(self->context);
        vesta_matrix *pattern =
            matrix_of_rows(self->context, spd_system_rows(&self->system), VESTA_SYMMETRIC_LOWER);
        require(vesta_batch_analyze(pattern, &options, &self->batch));
        series_add(&self->analysis, wait_and_read_clock(self->context) - start);
        vesta_matrix_destroy(pattern);
    }
}

/* Returns the solutions. Both calls wait for their outcomes. */
static double *time_steps(const settings *chosen, batch_run *self)
{
    const int64_t bytes = self->systems * (int64_t)sizeof(double);
    vesta_device_buffer *values =
        device_array(self->context, bytes * self->system.entries, self->values);
    vesta_device_buffer *b = device_array(self->context, bytes * self->system.order, self->b);
    vesta_device_buffer *x = device_array(self->context, bytes * self->system.order, NULL);
    vesta_batch_solve_options on_device;
    vesta_batch_solve_options_init(&on_device, sizeof on_device);
    on_device.memory = VESTA_MEMORY_DEVICE;
    while (settings_want_more(chosen, &self->factor)) {
        const double start = wait_and_read_clock(self->context);
        require(
            vesta_batch_wrap_values(self->batch, self->systems, vesta_device_buffer_data(values)));
        require(vesta_batch_factor(self->batch, NULL));
        const double factored = now_milliseconds();
        require(vesta_batch_solve(self->batch, vesta_device_buffer_data(b),
                                  vesta_device_buffer_data(x), &on_device));
        series_add(&self->solve, now_milliseconds() - factored);
        series_add(&self->factor, factored - start);
    }
    double *solutions =
        download(self->context, self->systems * self->system.order, vesta_device_buffer_data(x));
    vesta_device_buffer_destroy(values);
    vesta_device_buffer_destroy(b);
    vesta_device_buffer_destroy(x);
    return solutions;
}

static double check_solutions(const batch_run *self, const double *x)
{
    double worst = 0;
    for (int64_t k = 0; k < self->systems; k++) {
        spd_system own = self->system;
        own.values = self->values + k * own.entries;
        own.b = self->b + k * own.order;
        const double error = spd_system_backward_error(&own, x + k * own.order);
        if (!(error < TOLERANCE))
            fail("system %ld has a backward error of %g", (long)k, error);
        worst = fmax(worst, error);
    }
    return worst;
}

static void measure(const settings *chosen, vesta_context *context, const char *path)
{
    batch_run run = {context, spd_system_read(path, false), .systems = chosen->systems};
    draw_systems(&run);
    time_analysis(chosen, &run);
    double *x = time_steps(chosen, &run);
    const double error = check_solutions(&run, x);
    vesta_batch_report report;
    vesta_batch_report_init(&report, sizeof report);
    require(vesta_batch_get_report(run.batch, &report));

    record_begin(chosen, "batch", path, solver_label(context));
    record_count("systems", run.systems);
    record_count("order", run.system.order);
    record_series("analyze", &run.analysis);
    record_outcome(error, &run.factor, &run.solve);
    record_device(context);
    record_text("ordering", vesta_ordering_name(report.ordering));
    record_count("levels", report.levels);
    record_count("factor_nonzeros", report.factor_nonzeros);
    record_number("factor_flops", report.factor_flops);
    record_count("system_bytes", report.system_bytes);
    record_end();

    vesta_batch_destroy(run.batch);
    spd_system_release(&run.system);
    free(run.values);
    free(run.b);
    free(x);
}

int main(int argument_count, char **arguments)
{
    const settings chosen = settings_parse(argument_count, arguments, USAGE);
    vesta_context *context = settings_context(&chosen, chosen.backend);
    for (int input = 0; input < chosen.input_count; input++)
        measure(&chosen, context, chosen.inputs[input]);
    vesta_context_destroy(context);
}
