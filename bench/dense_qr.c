#include "common/record.h"

#include <cusolverDn.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char USAGE[] =
    "usage: bench_dense_qr [OPTION]... ROWSxCOLUMNS[-hard]...\n"
    "Times dense least squares: Vesta's QR, and bare geqrf and ormqr. In a hard problem two\n"
    "columns agree to seven digits, which CholeskyQR2 must refuse.\n";

static const double TOLERANCE = 1e-13;
static const double HARD_DIFFERENCE = 1e-7;

/* The columns and b are windows of one random sequence, so even the largest is made in moments. */
typedef struct fitting {
    vesta_context *context;
    const char *name;
    int64_t rows, columns;
    vesta_matrix *matrix;
    vesta_device_buffer *buffers[3];
    double *values, *b, *x, *residual; /* On the device; x has room for `rows`. */
} fitting;

static void combine(const fitting *self, int64_t count, double a, const double *x, double b,
                    double *y)
{
    require(vesta_vector_axpby(self->context, count, a, x, b, y));
}

static fitting make_fitting(vesta_context *context, const char *name)
{
    char *end = NULL;
    fitting self = {.context = context, .name = name, .rows = strtoll(name, &end, 10)};
    self.columns = *end == 'x' ? strtoll(end + 1, &end, 10) : 0;
    const bool hard = strcmp(end, "-hard") == 0;
    if ((*end != '\0' && !hard) || self.columns < 2 || self.rows < self.columns ||
        self.rows > INT32_MAX / self.columns)
        fail("\"%s\" is not the size of a tall matrix that ormqr can take", name);
    const int64_t length = self.rows + self.columns;
    double *sequence = allocate(length, sizeof *sequence);
    uint64_t state = 1;
    for (int64_t i = 0; i < length; i++)
        sequence[i] = random_entry(&state);
    double **arrays[] = {&self.b, &self.x, &self.residual};
    for (int i = 0; i < 3; i++) {
        self.buffers[i] = device_array(context, length * (int64_t)sizeof(double), sequence);
        *arrays[i] = vesta_device_buffer_data(self.buffers[i]);
    }
    free(sequence);

    vesta_dense_layout layout;
    vesta_dense_layout_init(&layout, sizeof layout);
    layout.rows = self.rows;
    layout.columns = self.columns;
    require(vesta_matrix_create_dense(context, &layout, &self.matrix));
    require(vesta_matrix_values(self.matrix, &self.values));
    for (int64_t j = 0; j < self.columns; j++)
        combine(&self, self.rows, 1, self.b + j + 1, 0, self.values + j * self.rows);
    if (hard)
        combine(&self, self.rows, 1, self.values, HARD_DIFFERENCE, self.values + self.rows);
    return self;
}

static double norm_of(const fitting *self, int64_t count, const double *x)
{
    double norm = 0;
    require(vesta_vector_norm(self->context, count, VESTA_NORM_TWO, x, &norm));
    return norm;
}

/* |A'r| / (|A| (|A| |x| + |b|)), with a column's norm for that of A. Overwrites x. */
static double backward_error(const fitting *self)
{
    const double a_norm = norm_of(self, self->rows, self->values);
    const double size =
        a_norm * norm_of(self, self->columns, self->x) + norm_of(self, self->rows, self->b);
    vesta_operator *a = NULL;
    require(vesta_operator_create(self->matrix, &a));
    combine(self, self->rows, 1, self->b, 0, self->residual);
    require(vesta_operator_multiply(a, -1, self->x, 1, self->residual));
    require(vesta_operator_multiply_transposed(a, 1, self->residual, 0, self->x));
    vesta_operator_destroy(a);
    return norm_of(self, self->columns, self->x) / (a_norm * size);
}

static void check_and_record(const settings *chosen, const fitting *self, const char *solver,
                             const series *factor, const series *solve,
                             const vesta_solver_report *report, const memory_meter *memory)
{
    const double error = backward_error(self);
    if (!(error < TOLERANCE))
        fail("%s at %s: the backward error is %g", solver, self->name, error);
    record_begin(chosen, "dense-qr", self->name, solver);
    record_device(self->context);
    if (report)
        record_report(report, memory);
    record_outcome(error, factor, solve);
    record_end();
}

static void measure_vesta(const settings *chosen, const fitting *self)
{
    vesta_solver_options options = chosen->solver;
    options.method = VESTA_METHOD_DENSE_QR;
    vesta_solver *solver = NULL;
    memory_meter memory = {0};
    meter_start(&memory, self->context);
    require(vesta_solver_analyze(self->matrix, &options, &solver));
    series factor = {0};
    series solve = {0};
    time_solver(chosen, self->context, solver, self->b, self->x, &factor, &solve);
    meter_stop(&memory, self->context);
    const vesta_solver_report report = report_of(solver);
    check_and_record(chosen, self, solver_label(self->context), &factor, &solve, &report, &memory);
    vesta_solver_destroy(solver);
}

static void require_vendor(int status)
{
    if (status != 0)
        fail("cuSOLVER or cuBLAS returned %d", status);
}

/* cuSOLVER overwrites its input. Restoring that is not timed. */
static void measure_cusolver(const settings *chosen, const fitting *self)
{
    const int m = (int)self->rows;
    const int n = (int)self->columns;
    const int64_t entries = self->rows * self->columns;
    void *solver = NULL;
    void *blas = NULL;
    require(vesta_context_vendor_handle(self->context, VESTA_VENDOR_CUSOLVER, &solver));
    require(vesta_context_vendor_handle(self->context, VESTA_VENDOR_CUBLAS, &blas));
    int work = 0;
    int other_work = 0;
    require_vendor(cusolverDnDgeqrf_bufferSize(solver, m, n, self->values, m, &work));
    require_vendor(cusolverDnDormqr_bufferSize(solver, CUBLAS_SIDE_LEFT, CUBLAS_OP_T, m, 1, n,
                                               self->values, m, self->x, self->x, m, &other_work));
    work = work > other_work ? work : other_work;
    vesta_device_buffer *copy =
        device_array(self->context, entries * (int64_t)sizeof(double), NULL);
    vesta_device_buffer *scratch =
        device_array(self->context, (work + 1L) * (int64_t)sizeof(double), NULL);
    double *a = vesta_device_buffer_data(copy);
    double *workspace = vesta_device_buffer_data(scratch);
    double *taus = self->residual;
    int *info = (int *)(workspace + work);
    series factor = {0};
    series solve = {0};
    while (settings_want_more(chosen, &factor)) {
        combine(self, entries, 1, self->values, 0, a);
        combine(self, m, 1, self->b, 0, self->x);
        const double start = wait_and_read_clock(self->context);
        require_vendor(cusolverDnDgeqrf(solver, m, n, a, m, taus, workspace, work, info));
        const double factored = wait_and_read_clock(self->context);
        require_vendor(cusolverDnDormqr(solver, CUBLAS_SIDE_LEFT, CUBLAS_OP_T, m, 1, n, a, m, taus,
                                        self->x, m, workspace, work, info));
        series_add(&solve, wait_and_read_clock(self->context) - factored);
        series_add(&factor, factored - start);
    }
    require_vendor(cublasDtrsv(blas, CUBLAS_FILL_MODE_UPPER, CUBLAS_OP_N, CUBLAS_DIAG_NON_UNIT, n,
                               a, m, self->x, 1));
    check_and_record(chosen, self, "cusolver", &factor, &solve, NULL, NULL);
    vesta_device_buffer_destroy(scratch);
    vesta_device_buffer_destroy(copy);
}

int main(int argument_count, char **arguments)
{
    const settings chosen = settings_parse(argument_count, arguments, USAGE);
    vesta_context *context = settings_context(&chosen, chosen.backend);
    for (int i = 0; i < chosen.input_count; i++) {
        const fitting problem = make_fitting(context, chosen.inputs[i]);
        measure_vesta(&chosen, &problem);
        if (vesta_context_stream(context))
            measure_cusolver(&chosen, &problem);
        vesta_matrix_destroy(problem.matrix);
        for (int k = 0; k < 3; k++)
            vesta_device_buffer_destroy(problem.buffers[k]);
        require(vesta_context_trim(context));
    }
    vesta_context_destroy(context);
    return EXIT_SUCCESS;
}
