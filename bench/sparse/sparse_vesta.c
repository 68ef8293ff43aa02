#include "sparse_solver.h"

#include <stdlib.h>

typedef struct vesta_run {
    vesta_context *context;
    const spd_system *system;
    vesta_solver_options options;
    bool in_blocks;
    vesta_device_buffer *values;
    vesta_device_buffer *b;
    vesta_device_buffer *x;
    vesta_matrix *matrix;
    vesta_solver *solver;
    memory_meter memory;
} vesta_run;

static vesta_run *open_form(const settings *chosen, vesta_context *context,
                            const spd_system *system, bool in_blocks)
{
    const int64_t number = sizeof(double);
    vesta_run *self = allocate(1, sizeof *self);
    *self = (vesta_run){context, system, .options = chosen->solver, .in_blocks = in_blocks};
    self->values =
        in_blocks ? device_array(context, system->block_value_count * number, system->block_values)
                  : device_array(context, system->entries * number, system->values);
    self->b = device_array(context, system->order * number, system->b);
    self->x = device_array(context, system->order * number, NULL);
    require(vesta_context_synchronize(context));
    return self;
}

static void *open_run(const settings *chosen, vesta_context *context, const spd_system *system)
{
    vesta_run *self = open_form(chosen, context, system, system->blocks > 0);
    if (self->options.method == VESTA_METHOD_AUTO)
        self->options.method = VESTA_METHOD_SPARSE_CHOLESKY;
    return self;
}

/* Vesta is told nothing: it finds the blocks, and chooses the method. */
static void *open_csr(const settings *chosen, vesta_context *context, const spd_system *system)
{
    return open_form(chosen, context, system, false);
}

static vesta_status create_in_blocks(vesta_run *self)
{
    vesta_block_sparse_layout layout;
    vesta_block_sparse_layout_init(&layout, sizeof layout);
    layout.row_blocks = layout.column_blocks = self->system->blocks;
    layout.row_block_sizes = layout.column_block_sizes = self->system->block_sizes;
    layout.row_cells = self->system->row_cells;
    layout.cell_columns = self->system->cell_columns;
    layout.symmetry = VESTA_SYMMETRIC_LOWER;
    return vesta_matrix_create_block_sparse(self->context, &layout, &self->matrix);
}

/* Making the matrix checks and copies its structure, so that counts as analysis. */
static void analyze(void *state)
{
    vesta_run *self = state;
    if (self->in_blocks)
        require(create_in_blocks(self));
    else
        self->matrix =
            matrix_of_rows(self->context, spd_system_rows(self->system), VESTA_SYMMETRIC_LOWER);
    require(vesta_matrix_wrap_values(self->matrix, vesta_device_buffer_data(self->values)));
    meter_start(&self->memory, self->context);
    require(vesta_solver_analyze(self->matrix, &self->options, &self->solver));
    require(vesta_context_synchronize(self->context));
}

static void factor(void *state)
{
    const vesta_run *self = state;
    require(vesta_solver_factor(self->solver, NULL));
    require(vesta_context_synchronize(self->context));
}

/* A solver falls back only once, so timing that again takes a new one. */
static void renew(void *state)
{
    vesta_run *self = state;
    if (report_of(self->solver).fallback == VESTA_FALLBACK_NONE)
        return;
    vesta_solver_destroy(self->solver);
    require(vesta_solver_analyze(self->matrix, &self->options, &self->solver));
}

static void solve(void *state)
{
    const vesta_run *self = state;
    vesta_solve_options options;
    vesta_solve_options_init(&options, sizeof options);
    options.b_memory = options.x_memory = VESTA_MEMORY_DEVICE;
    require(vesta_solver_solve(self->solver, vesta_device_buffer_data(self->b),
                               vesta_device_buffer_data(self->x), &options));
    require(vesta_context_synchronize(self->context));
}

static double *solution(void *state)
{
    const vesta_run *self = state;
    double *x = allocate(self->system->order, sizeof *x);
    require(vesta_device_buffer_read(self->x, 0, vesta_device_buffer_size(self->x), x,
                                     VESTA_MEMORY_HOST));
    return x;
}

/* The input is counted at its least: the values, and one 32-bit index for each cell or entry. */
static void describe(void *state)
{
    vesta_run *self = state;
    meter_stop(&self->memory, self->context);
    const vesta_solver_report report = report_of(self->solver);
    const int64_t indices = self->in_blocks ? self->system->cells : self->system->entries;
    const int64_t input =
        vesta_device_buffer_size(self->values) + indices * (int64_t)sizeof(int32_t);
    const int64_t number =
        report.precision == VESTA_PRECISION_SINGLE || report.precision == VESTA_PRECISION_MIXED
            ? sizeof(float)
            : sizeof(double);
    const int64_t peak = peak_device_bytes(self->context);
    record_device(self->context);
    record_report(&report, &self->memory);
    record_count("input_bytes", input);
    record_count("peak_device_bytes", peak);
    record_number("memory_ratio", (double)peak / (double)(report.factor_nonzeros * number + input));
}

static void close_run(void *state)
{
    vesta_run *self = state;
    vesta_solver_destroy(self->solver);
    vesta_matrix_destroy(self->matrix);
    vesta_device_buffer_destroy(self->values);
    vesta_device_buffer_destroy(self->b);
    vesta_device_buffer_destroy(self->x);
    free(self);
}

#define CALLS analyze, factor, solve, solution, describe, close_run, .renew = renew

const sparse_solver vesta_on_cuda = {"vesta-cuda", VESTA_BACKEND_CUDA, open_run, CALLS};
const sparse_solver vesta_on_cpu = {"vesta-cpu", VESTA_BACKEND_CPU, open_run, CALLS};
const sparse_solver vesta_on_cuda_from_csr = {"vesta-cuda-csr", VESTA_BACKEND_CUDA, open_csr, CALLS,
                                              .needs_blocks = true};
const sparse_solver vesta_on_cpu_from_csr = {"vesta-cpu-csr", VESTA_BACKEND_CPU, open_csr, CALLS,
                                             .needs_blocks = true};
