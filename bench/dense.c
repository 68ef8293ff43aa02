#include "common/record.h"

#include <cusolverDn.h>
#include <math.h>
#include <stdlib.h>

static const char USAGE[] =
    "usage: bench_dense [OPTION]... ORDER...\n"
    "Times dense Cholesky in FP64: Vesta's, and bare cusolverDnXpotrf and cusolverDnXpotrs.\n"
    "  --condition K     a matrix of this condition number, not a diagonally dominant one\n"
    "  --precision P     for Vesta (double)\n"
    "  --solvers A,B     of vesta-cuda and cusolver (both)\n";

static const double TOLERANCE = 1e-13;
static const double SINGLE_TOLERANCE = 1e-3; /* Large updates have the 11 bits of TF32. */
static const int64_t COLUMN_ALIGNMENT = 32;

/* A(i, j) = band[|i - j|], so that even the largest is made on the device in moments. */
typedef struct toeplitz_system {
    vesta_context *context;
    const char *name;
    int64_t order;
    double norm; /* At most the matrix's, and at least half that. */
    double *band;
    double *b;
    vesta_device_buffer *device_band;
    vesta_device_buffer *device_b;
    vesta_device_buffer *device_x;
} toeplitz_system;

/* Makes it circulant, with eigenvalues from 1 / condition to 1 whose logarithms are uniform. */
static void set_spectrum(toeplitz_system *self, double condition, uint64_t *state)
{
    const int64_t n = self->order;
    double *eigenvalues = allocate(n, sizeof *eigenvalues);
    double *cosines = allocate(n, sizeof *cosines);
    for (int64_t j = 0; j < n; j++) {
        const double share = j < 2 ? (double)j : (random_entry(state) + 1) / 2;
        eigenvalues[j] = 2 * j > n ? eigenvalues[n - j] : pow(condition, -share);
        cosines[j] = cos(2 * acos(-1) * (double)j / (double)n);
    }
#pragma omp parallel for
    for (int64_t k = 0; k <= n / 2; k++) {
        double sum = 0;
        for (int64_t j = 0, turn = 0; j < n; j++, turn += turn + k < n ? k : k - n)
            sum += eigenvalues[j] * cosines[turn];
        self->band[k] = self->band[(n - k) % n] = sum / (double)n;
    }
    self->norm = 1;
    free(cosines);
    free(eigenvalues);
}

static toeplitz_system make_system(vesta_context *context, const char *name, double condition)
{
    char *end = NULL;
    const int64_t order = strtoll(name, &end, 10);
    if (*end != '\0' || order < 1 || order > INT32_MAX)
        fail("\"%s\" is not the order of a matrix", name);
    toeplitz_system self = {context, name, order, .band = allocate(order, sizeof(double)),
                            .b = allocate(order, sizeof(double))};
    uint64_t state = 1;
    for (int64_t i = 0; i < order; i++) {
        self.band[i] = i == 0 ? 2.0 * (double)order : random_entry(&state);
        self.b[i] = random_entry(&state);
    }
    self.norm = self.band[0];
    if (condition > 0)
        set_spectrum(&self, condition, &state);
    const int64_t bytes = order * (int64_t)sizeof(double);
    self.device_band = device_array(context, bytes, self.band);
    self.device_b = device_array(context, bytes, self.b);
    self.device_x = device_array(context, bytes, NULL);
    return self;
}

static void release_system(toeplitz_system *self)
{
    vesta_device_buffer_destroy(self->device_band);
    vesta_device_buffer_destroy(self->device_b);
    vesta_device_buffer_destroy(self->device_x);
    free(self->band);
    free(self->b);
}

static void copy_numbers(const toeplitz_system *self, int64_t count, const void *from, void *to)
{
    require(vesta_vector_axpby(self->context, count, 1, from, 0, to));
}

static double backward_error(const toeplitz_system *self)
{
    double *x = download(self->context, self->order, vesta_device_buffer_data(self->device_x));
    double squared_misfit = 0;
    double squared_size = 0;
#pragma omp parallel for reduction(+ : squared_misfit, squared_size)
    for (int64_t i = 0; i < self->order; i++) {
        double misfit = -self->b[i];
        for (int64_t j = 0; j < self->order; j++)
            misfit += self->band[llabs(i - j)] * x[j];
        squared_misfit += misfit * misfit;
        squared_size += x[i] * x[i];
    }
    free(x);
    return sqrt(squared_misfit / squared_size) / self->norm;
}

static void check_and_record(const settings *chosen, const toeplitz_system *self,
                             const char *solver, const series *factor, const series *solve,
                             const vesta_solver_report *report, const memory_meter *memory)
{
    const double error = backward_error(self);
    if (!(error <
          (chosen->solver.precision == VESTA_PRECISION_SINGLE ? SINGLE_TOLERANCE : TOLERANCE)))
        fail("%s at order %s: the backward error is %g", solver, self->name, error);
    int version = 0;
    record_begin(chosen, "dense", self->name, solver);
    record_device(self->context);
    if (cusolverGetVersion(&version) == CUSOLVER_STATUS_SUCCESS)
        record_count("cusolver", version);
    if (report)
        record_report(report, memory);
    record_outcome(error, factor, solve);
    record_end();
}

static void measure_vesta(const settings *chosen, const toeplitz_system *self, vesta_matrix *matrix)
{
    vesta_solver_options options = chosen->solver;
    options.method = VESTA_METHOD_DENSE_CHOLESKY;
    vesta_solver *solver = NULL;
    memory_meter memory = {0};
    meter_start(&memory, self->context);
    require(vesta_solver_analyze(matrix, &options, &solver));
    series factor = {0};
    series solve = {0};
    while (settings_want_more(chosen, &factor)) {
        /* A solver falls back only once, so timing that again takes a new one. */
        if (report_of(solver).fallback != VESTA_FALLBACK_NONE) {
            vesta_solver_destroy(solver);
            require(vesta_solver_analyze(matrix, &options, &solver));
        }
        time_solver_once(self->context, solver, vesta_device_buffer_data(self->device_b),
                         vesta_device_buffer_data(self->device_x), &factor, &solve);
    }
    meter_stop(&memory, self->context);
    const vesta_solver_report report = report_of(solver);
    check_and_record(chosen, self, solver_label(self->context), &factor, &solve, &report, &memory);
    vesta_solver_destroy(solver);
}

static void require_cusolver(cusolverStatus_t status)
{
    if (status != CUSOLVER_STATUS_SUCCESS)
        fail("cuSOLVER returned %d", (int)status);
}

/*
 * cuSOLVER overwrites its input. Restoring that is not timed, though Vesta's own copy is. It gets
 * aligned columns, on which it is up to a fifth faster.
 */
static void measure_cusolver(const settings *chosen, const toeplitz_system *self,
                             const double *values)
{
    const int64_t n = self->order;
    const int64_t leading = (n + COLUMN_ALIGNMENT - 1) / COLUMN_ALIGNMENT * COLUMN_ALIGNMENT;
    const cublasFillMode_t lower = CUBLAS_FILL_MODE_LOWER;
    void *handle = NULL;
    require(vesta_context_vendor_handle(self->context, VESTA_VENDOR_CUSOLVER, &handle));
    cusolverDnParams_t parameters = NULL;
    require_cusolver(cusolverDnCreateParams(&parameters));
    vesta_device_buffer *copy =
        device_array(self->context, leading * n * (int64_t)sizeof(double), NULL);
    double *a = vesta_device_buffer_data(copy);
    void *x = vesta_device_buffer_data(self->device_x);
    size_t device_bytes = 0;
    size_t host_bytes = 0;
    require_cusolver(cusolverDnXpotrf_bufferSize(handle, parameters, lower, n, CUDA_R_64F, a,
                                                 leading, CUDA_R_64F, &device_bytes, &host_bytes));
    vesta_device_buffer *workspace = device_array(self->context, (int64_t)device_bytes, NULL);
    vesta_device_buffer *info = device_array(self->context, sizeof(int), NULL);
    void *host_workspace = allocate((int64_t)host_bytes, 1);
    series factor = {0};
    series solve = {0};
    while (settings_want_more(chosen, &factor)) {
        for (int64_t j = 0; j < n; j++)
            copy_numbers(self, n, values + j * n, a + j * leading);
        copy_numbers(self, n, vesta_device_buffer_data(self->device_b), x);
        const double start = wait_and_read_clock(self->context);
        require_cusolver(cusolverDnXpotrf(handle, parameters, lower, n, CUDA_R_64F, a, leading,
                                          CUDA_R_64F, vesta_device_buffer_data(workspace),
                                          device_bytes, host_workspace, host_bytes,
                                          vesta_device_buffer_data(info)));
        const double factored = wait_and_read_clock(self->context);
        require_cusolver(cusolverDnXpotrs(handle, parameters, lower, n, 1, CUDA_R_64F, a, leading,
                                          CUDA_R_64F, x, n, vesta_device_buffer_data(info)));
        series_add(&solve, wait_and_read_clock(self->context) - factored);
        series_add(&factor, factored - start);
    }
    check_and_record(chosen, self, "cusolver", &factor, &solve, NULL, NULL);
    free(host_workspace);
    vesta_device_buffer_destroy(info);
    vesta_device_buffer_destroy(workspace);
    vesta_device_buffer_destroy(copy);
    require_cusolver(cusolverDnDestroyParams(parameters));
}

static void measure_order(const settings *chosen, vesta_context *context, const char *name)
{
    toeplitz_system system = make_system(context, name, chosen->condition);
    vesta_dense_layout layout;
    vesta_dense_layout_init(&layout, sizeof layout);
    layout.rows = layout.columns = system.order;
    layout.symmetry = VESTA_SYMMETRIC_LOWER;
    vesta_matrix *matrix = NULL;
    double *values = NULL;
    require(vesta_matrix_create_dense(context, &layout, &matrix));
    require(vesta_matrix_values(matrix, &values));
    for (int64_t j = 0; j < system.order; j++)
        copy_numbers(&system, system.order - j, vesta_device_buffer_data(system.device_band),
                     values + j * system.order + j);
    if (settings_include(chosen, solver_label(context)))
        measure_vesta(chosen, &system, matrix);
    if (vesta_context_stream(context) && settings_include(chosen, "cusolver"))
        measure_cusolver(chosen, &system, values);
    vesta_matrix_destroy(matrix);
    release_system(&system);
    require(vesta_context_trim(context));
}

int main(int argument_count, char **arguments)
{
    const settings chosen = settings_parse(argument_count, arguments, USAGE);
    vesta_context *context = settings_context(&chosen, chosen.backend);
    for (int i = 0; i < chosen.input_count; i++)
        measure_order(&chosen, context, chosen.inputs[i]);
    vesta_context_destroy(context);
    return EXIT_SUCCESS;
}
