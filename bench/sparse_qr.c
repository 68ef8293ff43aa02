#include "common/record.h"
#include "formats/matrix_market.h"
#include "sparse_spqr.h"

#include <math.h>
#include <stdlib.h>

static const char USAGE[] =
    "usage: bench_sparse_qr [OPTION]... FILE...\n"
    "Times an exact step by sparse QR on BAL or .g2o files, and Vesta's undamped least squares\n"
    "on general .mtx files.\n"
    "  --solvers LIST    some of vesta-cuda, vesta-cpu, spqr and spqr-serial\n"
    "  --precision P, --ordering O   as for the vesta tool\n";

static const double DOUBLE_TOLERANCE = 1e-11;
static const double SINGLE_TOLERANCE = 1e-3;

static double row_times(const market_matrix *a, int64_t row, const double *x)
{
    long double sum = 0;
    for (int64_t at = a->row_starts[row]; at < a->row_starts[row + 1]; at++)
        sum += (long double)a->values[at] * x[a->column_indices[at]];
    return (double)sum;
}

/* Row by row, so that a long row hides no error in the short ones. x should lie in [-1, 1]. */
static double backward_error(const market_matrix *a, const double *b, const double *x)
{
    double worst = 0;
    for (int64_t row = 0; row < a->rows; row++) {
        double size = fabs(b[row]);
        for (int64_t at = a->row_starts[row]; at < a->row_starts[row + 1]; at++)
            size += fabs(a->values[at]);
        const double misfit = fabs(b[row] - row_times(a, row, x));
        if (isnan(misfit) || misfit > worst * size)
            worst = misfit / size;
    }
    return worst;
}

/* One that some x meets exactly. */
static double *right_hand_side(const market_matrix *a)
{
    double *x = allocate(a->columns, sizeof *x);
    double *b = allocate(a->rows, sizeof *b);
    uint64_t state = 1;
    for (int64_t j = 0; j < a->columns; j++)
        x[j] = random_entry(&state);
    for (int64_t row = 0; row < a->rows; row++)
        b[row] = row_times(a, row, x);
    free(x);
    return b;
}

static vesta_matrix *create_matrix(vesta_context *context, const market_matrix *a)
{
    vesta_compressed_layout layout;
    vesta_compressed_layout_init(&layout, sizeof layout);
    layout.rows = a->rows;
    layout.columns = a->columns;
    layout.starts = a->row_starts;
    layout.start_bits = 64;
    layout.indices = a->column_indices;
    vesta_matrix *matrix = NULL;
    require(vesta_matrix_create_compressed(context, &layout, &matrix));
    require(vesta_matrix_set_values(matrix, a->values, VESTA_MEMORY_HOST));
    return matrix;
}

static void measure_least_squares(const settings *chosen, vesta_context *context, const char *path,
                                  const market_matrix *a)
{
    vesta_matrix *matrix = create_matrix(context, a);
    double *b = right_hand_side(a);
    vesta_device_buffer *side = device_array(context, a->rows * (int64_t)sizeof *b, b);
    vesta_device_buffer *solution = device_array(context, a->columns * (int64_t)sizeof *b, NULL);
    vesta_solver *solver = NULL;
    memory_meter memory = {0};
    series factor = {0};
    series solve = {0};
    meter_start(&memory, context);
    require(vesta_solver_analyze(matrix, &chosen->solver, &solver));
    time_solver(chosen, context, solver, vesta_device_buffer_data(side),
                vesta_device_buffer_data(solution), &factor, &solve);
    meter_stop(&memory, context);

    const vesta_solver_report report = report_of(solver);
    double *x = download(context, a->columns, vesta_device_buffer_data(solution));
    const double error = backward_error(a, b, x);
    if (!(error <
          (report.precision == VESTA_PRECISION_SINGLE ? SINGLE_TOLERANCE : DOUBLE_TOLERANCE)))
        fail("%s: the backward error is %g", path, error);
    record_begin(chosen, "least-squares", path, solver_label(context));
    record_device(context);
    record_report(&report, &memory);
    record_count("solver_bytes", memory.peak);
    record_number("analyze_first_ms", 1e3 * report.analyze_seconds);
    record_outcome(error, &factor, &solve);
    record_end();

    vesta_solver_destroy(solver);
    vesta_matrix_destroy(matrix);
    vesta_device_buffer_destroy(solution);
    vesta_device_buffer_destroy(side);
    free(b);
    free(x);
}

static void measure_matrix(const settings *chosen, vesta_context *card, vesta_context *host,
                           const char *path)
{
    market_matrix a;
    require_tool(matrix_market_read(path, &a));
    if (a.symmetric || !a.row_starts)
        fail("%s is not sparse and general", path);
    if (card)
        measure_least_squares(chosen, card, path, &a);
    if (settings_include(chosen, "vesta-cpu"))
        measure_least_squares(chosen, host, path, &a);
    matrix_market_release(&a);
}

static void measure_dataset(const settings *chosen, vesta_context *card, vesta_context *host,
                            const char *path)
{
    dataset data = dataset_read(path);
    if (card)
        measure_exact_step(chosen, card, path, &data, VESTA_MEMORY_DEVICE);
    if (settings_include(chosen, "vesta-cpu"))
        measure_exact_step(chosen, host, path, &data, VESTA_MEMORY_DEVICE);
#ifdef HAVE_SPQR
    if (settings_include(chosen, "spqr"))
        measure_peer_step(chosen, host, path, &data, "spqr", spqr_step);
    use_host_threads(1);
    if (settings_include(chosen, "spqr-serial"))
        measure_peer_step(chosen, host, path, &data, "spqr-serial", spqr_step);
    use_host_threads(chosen->threads);
#endif
    dataset_release(&data);
}

int main(int argument_count, char **arguments)
{
    settings chosen = settings_parse(argument_count, arguments, USAGE);
    chosen.solver.method = VESTA_METHOD_SPARSE_QR;
    vesta_context *host = settings_context(&chosen, VESTA_BACKEND_CPU);
    vesta_context *card = settings_include(&chosen, "vesta-cuda")
                              ? settings_context(&chosen, VESTA_BACKEND_CUDA)
                              : NULL;
    for (int i = 0; i < chosen.input_count; i++)
        if (has_extension(chosen.inputs[i], ".mtx"))
            measure_matrix(&chosen, card, host, chosen.inputs[i]);
        else
            measure_dataset(&chosen, card, host, chosen.inputs[i]);
    vesta_context_destroy(card);
    vesta_context_destroy(host);
    return EXIT_SUCCESS;
}
