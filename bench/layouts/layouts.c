/*
 * Real reconstructions give an image a pose and intrinsics, and often share the intrinsics. This
 * times those layouts of the Jacobian against BAL's single block of 9, on the pattern of a BAL
 * file. The values are random, since the time of a factorization or an iteration does not depend on
 * them.
 */
#include "base/sizes.h"
#include "common/record.h"
#include "formats/bal.h"

#include <math.h>
#include <stdlib.h>

static const char USAGE[] =
    "usage: bench_layouts [OPTION]... FILE...\n"
    "Times an exact step and 10 iterations of CG for several camera layouts, on BAL files.\n"
    "  --solvers LIST    some of the layouts 9, 6, 6+4, 6+shared-4, 6+shared-8, 3+3+shared-8 and\n"
    "                    6+shared-8+priors\n"
    "  --backend B       as for the vesta tool\n"
    "  --method M        only this method, in place of auto and iterative-schur\n";

enum {
    MOST_ARGUMENTS = 4,
    PIXEL_SIZE = 2,
    PRIOR_SIZE = 3,
    TIMED_ITERATIONS = 10
};

static const double DAMPING = 0.1;
static const double TOLERANCE = 1e-11;

/* Who has one of the column blocks that an observation depends on. */
typedef enum owner {
    EACH_IMAGE,
    ALL_IMAGES,
    EACH_POINT
} owner;

typedef struct layout {
    const char *name;
    struct {
        owner owner;
        int32_t width;
    } arguments[MOST_ARGUMENTS]; /* The points come last. */
    bool has_priors;             /* One more row block on each image's first argument. */
} layout;

static const layout LAYOUTS[] = {
    {"9", {{EACH_IMAGE, 9}, {EACH_POINT, 3}}, false},
    {"6", {{EACH_IMAGE, 6}, {EACH_POINT, 3}}, false},
    {"6+4", {{EACH_IMAGE, 6}, {EACH_IMAGE, 4}, {EACH_POINT, 3}}, false},
    {"6+shared-4", {{EACH_IMAGE, 6}, {ALL_IMAGES, 4}, {EACH_POINT, 3}}, false},
    {"6+shared-8", {{EACH_IMAGE, 6}, {ALL_IMAGES, 8}, {EACH_POINT, 3}}, false},
    {"3+3+shared-8", {{EACH_IMAGE, 3}, {EACH_IMAGE, 3}, {ALL_IMAGES, 8}, {EACH_POINT, 3}}, false},
    {"6+shared-8+priors", {{EACH_IMAGE, 6}, {ALL_IMAGES, 8}, {EACH_POINT, 3}}, true}};

/* A least-squares problem in host memory. The cells of each argument lie together. */
typedef struct problem {
    int64_t row_blocks, column_blocks, value_count, rows, columns;
    int32_t *heights, *widths, *cell_columns, *groups;
    int64_t *row_cells, *cell_offsets, *column_starts;
    double *values, *b;
} problem;

static int64_t blocks_of(const bal_problem *file, owner who)
{
    return who == EACH_IMAGE ? file->cameras : who == EACH_POINT ? file->points : 1;
}

static void add_argument(problem *self, const bal_problem *file, owner who, int32_t width,
                         int place)
{
    for (int64_t row = 0; row < file->observations; row++) {
        const int32_t index = who == EACH_IMAGE   ? file->camera_of[row]
                              : who == EACH_POINT ? file->point_of[row]
                                                  : 0;
        self->cell_columns[self->row_cells[row] + place] = (int32_t)self->column_blocks + index;
        self->cell_offsets[self->row_cells[row] + place] = self->value_count;
        self->value_count += (int64_t)PIXEL_SIZE * width;
    }
    for (int64_t i = 0; i < blocks_of(file, who); i++, self->column_blocks++) {
        self->widths[self->column_blocks] = width;
        self->groups[self->column_blocks] = who != EACH_POINT;
        self->column_starts[self->column_blocks] = self->columns;
        self->columns += width;
    }
}

static double *random_array(int64_t count, uint64_t seed)
{
    double *array = allocate(count, sizeof *array);
    for (int64_t i = 0; i < count; i++)
        array[i] = random_entry(&seed);
    return array;
}

static problem problem_of(const bal_problem *file, const layout *shape)
{
    int arguments = 1;
    while (shape->arguments[arguments - 1].owner != EACH_POINT)
        arguments++;
    const int64_t most_blocks = arguments * file->cameras + file->points;
    problem self = {.row_blocks = file->observations + (shape->has_priors ? file->cameras : 0)};
    self.heights = allocate(self.row_blocks, sizeof *self.heights);
    self.row_cells = allocate(self.row_blocks + 1, sizeof *self.row_cells);
    self.cell_columns = allocate(arguments * self.row_blocks, sizeof *self.cell_columns);
    self.cell_offsets = allocate(arguments * self.row_blocks, sizeof *self.cell_offsets);
    self.widths = allocate(most_blocks, sizeof *self.widths);
    self.groups = allocate(most_blocks, sizeof *self.groups);
    self.column_starts = allocate(most_blocks, sizeof *self.column_starts);
    for (int64_t row = 0; row < self.row_blocks; row++) {
        const bool is_prior = row >= file->observations;
        self.heights[row] = is_prior ? PRIOR_SIZE : PIXEL_SIZE;
        self.rows += self.heights[row];
        self.row_cells[row + 1] = self.row_cells[row] + (is_prior ? 1 : arguments);
    }
    for (int i = 0; i < arguments; i++)
        add_argument(&self, file, shape->arguments[i].owner, shape->arguments[i].width, i);
    for (int64_t row = file->observations; row < self.row_blocks; row++) {
        self.cell_columns[self.row_cells[row]] = (int32_t)(row - file->observations);
        self.cell_offsets[self.row_cells[row]] = self.value_count;
        self.value_count += (int64_t)PRIOR_SIZE * shape->arguments[0].width;
    }
    self.values = random_array(self.value_count, 1);
    self.b = random_array(self.rows, 2);
    return self;
}

static void problem_release(const problem *self)
{
    void *const arrays[] = {self->heights,       self->widths,    self->cell_columns,
                            self->groups,        self->row_cells, self->cell_offsets,
                            self->column_starts, self->values,    self->b};
    for (int64_t i = 0; i < COUNT_OF(arrays); i++)
        free(arrays[i]);
}

/* Adds one line's part of J'(J x - b) to `misfit`, and of |J|'(|J| |x| + |b|) to `size`. */
static void add_line(const problem *self, int64_t row, int32_t line, double b, const double *x,
                     double *misfit, double *size)
{
    double line_misfit = -b;
    double line_size = fabs(b);
    for (int pass = 0; pass < 2; pass++)
        for (int64_t cell = self->row_cells[row]; cell < self->row_cells[row + 1]; cell++) {
            const int64_t width = self->widths[self->cell_columns[cell]];
            const int64_t first = self->column_starts[self->cell_columns[cell]];
            const double *value = self->values + self->cell_offsets[cell] + line * width;
            for (int64_t j = first; j < first + width; j++, value++)
                if (pass == 0) {
                    line_misfit += *value * x[j];
                    line_size += fabs(*value * x[j]);
                } else {
                    misfit[j] += *value * line_misfit;
                    size[j] += fabs(*value) * line_size;
                }
        }
}

/* Of the normal equations, in the column where it is worst. */
static double backward_error(const problem *self, const double *x)
{
    double *misfit = allocate(self->columns, sizeof *misfit);
    double *size = allocate(self->columns, sizeof *size);
    const double *b = self->b;
    for (int64_t row = 0; row < self->row_blocks; row++)
        for (int32_t line = 0; line < self->heights[row]; line++)
            add_line(self, row, line, *b++, x, misfit, size);
    double worst = 0;
    for (int64_t j = 0; j < self->columns; j++) {
        const double damped = DAMPING * x[j];
        const double error = fabs(misfit[j] + damped) / (size[j] + fabs(damped) + DAMPING);
        if (isnan(error) || error > worst)
            worst = error;
    }
    free(misfit);
    free(size);
    return worst;
}

/* A problem with its arrays on the device. */
typedef struct trial {
    const settings *chosen;
    const problem *host;
    vesta_context *context;
    vesta_matrix *matrix;
    vesta_device_buffer *b, *x;
} trial;

static trial trial_of(const settings *chosen, vesta_context *context, const problem *host)
{
    trial self = {chosen,
                  host,
                  context,
                  NULL,
                  device_array(context, bytes_of_doubles(host->rows), host->b),
                  device_array(context, bytes_of_doubles(host->columns), NULL)};
    vesta_block_sparse_layout blocks;
    vesta_block_sparse_layout_init(&blocks, sizeof blocks);
    blocks.row_blocks = host->row_blocks;
    blocks.column_blocks = host->column_blocks;
    blocks.row_block_sizes = host->heights;
    blocks.column_block_sizes = host->widths;
    blocks.row_cells = host->row_cells;
    blocks.cell_columns = host->cell_columns;
    blocks.cell_offsets = host->cell_offsets;
    require(vesta_matrix_create_block_sparse(context, &blocks, &self.matrix));
    require(vesta_matrix_set_values(self.matrix, host->values, VESTA_MEMORY_HOST));
    return self;
}

static vesta_solver *analyze(const trial *self, vesta_method method, series *times)
{
    vesta_solver_options options = self->chosen->solver;
    options.method = method;
    options.damped = true;
    options.elimination_groups = method == VESTA_METHOD_AUTO ? NULL : self->host->groups;
    vesta_solver *solver = NULL;
    while (settings_want_more(self->chosen, times)) {
        vesta_solver_destroy(solver);
        const double start = wait_and_read_clock(self->context);
        require(vesta_solver_analyze(self->matrix, &options, &solver));
        series_add(times, wait_and_read_clock(self->context) - start);
    }
    return solver;
}

/* With `iterations` 0, solves to the end. */
static void take_step(const trial *self, vesta_solver *solver, int iterations, series *factor,
                      series *solve)
{
    vesta_damping damping;
    vesta_damping_init(&damping, sizeof damping);
    damping.beta = DAMPING;
    vesta_solve_options options;
    vesta_solve_options_init(&options, sizeof options);
    options.b_memory = options.x_memory = VESTA_MEMORY_DEVICE;
    options.max_iterations = iterations;
    const double start = wait_and_read_clock(self->context);
    require(vesta_solver_factor(solver, &damping));
    const double factored = wait_and_read_clock(self->context);
    const vesta_status status = vesta_solver_solve(solver, vesta_device_buffer_data(self->b),
                                                   vesta_device_buffer_data(self->x), &options);
    require(iterations > 0 && status == VESTA_NOT_CONVERGED ? VESTA_OK : status);
    series_add(solve, wait_and_read_clock(self->context) - factored);
    series_add(factor, factored - start);
}

static void measure(const trial *self, const char *path, const char *name, vesta_method method)
{
    const int iterations = method == VESTA_METHOD_ITERATIVE_SCHUR ? TIMED_ITERATIONS : 0;
    series analysis = {0};
    series factor = {0};
    series solve = {0};
    vesta_solver *solver = analyze(self, method, &analysis);
    take_step(self, solver, 0, &factor, &solve);
    double *x = download(self->context, self->host->columns, vesta_device_buffer_data(self->x));
    const double error = backward_error(self->host, x);
    free(x);
    if (!(error <= TOLERANCE))
        fail("%s in the layout %s: the backward error is %g", path, name, error);
    while (settings_want_more(self->chosen, &factor))
        take_step(self, solver, iterations, &factor, &solve);

    const vesta_solver_report report = report_of(solver);
    record_begin(self->chosen, "layouts", path, solver_label(self->context));
    record_text("layout", name);
    record_device(self->context);
    record_report(&report, NULL);
    record_count("iterations", report.iterations);
    record_series("analyze", &analysis);
    record_outcome(error, &factor, &solve);
    record_end();
    vesta_solver_destroy(solver);
}

static void measure_file(const settings *chosen, vesta_context *context, const char *path)
{
    bal_problem file;
    require_tool(bal_read(path, &file));
    for (const layout *shape = LAYOUTS; shape < LAYOUTS + COUNT_OF(LAYOUTS); shape++) {
        if (!settings_include(chosen, shape->name))
            continue;
        const problem host = problem_of(&file, shape);
        const trial on_device = trial_of(chosen, context, &host);
        measure(&on_device, path, shape->name, chosen->solver.method);
        if (chosen->solver.method == VESTA_METHOD_AUTO)
            measure(&on_device, path, shape->name, VESTA_METHOD_ITERATIVE_SCHUR);
        vesta_matrix_destroy(on_device.matrix);
        vesta_device_buffer_destroy(on_device.b);
        vesta_device_buffer_destroy(on_device.x);
        problem_release(&host);
    }
    bal_release(&file);
}

int main(int argument_count, char **arguments)
{
    const settings chosen = settings_parse(argument_count, arguments, USAGE);
    vesta_context *context = settings_context(&chosen, chosen.backend);
    for (int i = 0; i < chosen.input_count; i++)
        measure_file(&chosen, context, chosen.inputs[i]);
    vesta_context_destroy(context);
    return EXIT_SUCCESS;
}
