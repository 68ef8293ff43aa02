/*
 * The CPU's sparse Cholesky with every kernel table that this processor can run. Through the public
 * API only the fastest one is ever reached.
 */
#include "formulas/backend_calls.h"
#include "host/cholesky/sparse_cholesky.h"
#include "symbolic/patterns.h"

#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

enum {
    SEEDS = 12,
    VECTORS = 3,
    MANY_THREADS = 5
};

/* A diagonally dominant matrix: random values, NaN where they must not be read, and a shift. */
typedef struct test_system {
    arena memory;
    block_pattern pattern;
    front_plan plan;
    double *values, *shift;
    double *right_sides; /* [VECTORS][rows] */
} test_system;

typedef void entry_visitor(void *data, int32_t row, int32_t column, double *value);

static void visit_triangle(const test_system *self, entry_visitor *visit, void *data)
{
    const block_pattern *pattern = &self->pattern;
    const int32_t *starts = pattern->row_starts;
    const bool lower = pattern->symmetry == VESTA_SYMMETRIC_LOWER;
    for (int32_t block = 0; block < pattern->row_blocks; block++) {
        for (int32_t cell = pattern->row_cells[block]; cell < pattern->row_cells[block + 1];
             cell++) {
            const int32_t other = pattern->cell_columns[cell];
            double *value = self->values + pattern->cell_offsets[cell];
            for (int32_t i = starts[block]; i < starts[block + 1]; i++)
                for (int32_t j = starts[other]; j < starts[other + 1]; j++, value++)
                    if (lower ? j <= i : j >= i)
                        visit(data, i, j, value);
        }
    }
}

static void draw_entry(void *data, int32_t row, int32_t column, double *value)
{
    double *shift = data;
    uint64_t state = (uint64_t)row << 32 | (uint64_t)column;
    *value = draw(&state, 2001) / 1000.0 - 1;
    shift[row] += fabs(*value);
    shift[column] += fabs(*value);
}

static void lay_out_values(block_pattern *pattern, arena *memory)
{
    const int32_t *starts = pattern->row_starts;
    cr_assert_eq(ARENA_ARRAY(memory, pattern->cell_offsets, pattern->cells), VESTA_OK);
    for (int32_t block = 0; block < pattern->row_blocks; block++) {
        const int64_t height = starts[block + 1] - starts[block];
        for (int32_t cell = pattern->row_cells[block]; cell < pattern->row_cells[block + 1];
             cell++) {
            const int32_t other = pattern->cell_columns[cell];
            pattern->cell_offsets[cell] = pattern->value_count;
            pattern->value_count += height * (starts[other + 1] - starts[other]);
        }
    }
}

static test_system system_from(sketch source, vesta_symmetry symmetry)
{
    test_system self = {0};
    self.pattern = pattern_from(source, symmetry, 1, &self.memory);
    lay_out_values(&self.pattern, &self.memory);
    self.plan =
        plan_for(&self.pattern, (plan_options){.costs = cpu_costs, .threads = 1}, &self.memory);
    const int64_t rows = self.pattern.rows;
    cr_assert_eq(ARENA_ARRAY(&self.memory, self.values, self.pattern.value_count), VESTA_OK);
    cr_assert_eq(ARENA_ARRAY(&self.memory, self.shift, rows), VESTA_OK);
    cr_assert_eq(ARENA_ARRAY(&self.memory, self.right_sides, VECTORS * rows), VESTA_OK);
    for (int64_t k = 0; k < self.pattern.value_count; k++)
        self.values[k] = NAN;
    for (int64_t i = 0; i < rows; i++)
        self.shift[i] = 1;
    for (int64_t k = 0; k < VECTORS * rows; k++)
        self.right_sides[k] = cos((double)k);
    visit_triangle(&self, draw_entry, self.shift);
    return self;
}

typedef struct product {
    const double *x;
    double *y;
} product;

static void add_entry(void *data, int32_t row, int32_t column, double *value)
{
    const product *sums = data;
    sums->y[row] += *value * sums->x[column];
    if (row != column)
        sums->y[column] += *value * sums->x[row];
}

/* The right-hand sides are at most 1, and the matrix is well conditioned. */
static void check_residuals(test_system *self, const double *solutions, double tolerance)
{
    const int64_t rows = self->pattern.rows;
    product sums = {0};
    cr_assert_eq(ARENA_ARRAY(&self->memory, sums.y, rows), VESTA_OK);
    int64_t wrong = 0;
    for (int64_t vector = 0; vector < VECTORS; vector++) {
        sums.x = solutions + vector * rows;
        for (int64_t i = 0; i < rows; i++)
            sums.y[i] = self->shift[i] * sums.x[i] - self->right_sides[vector * rows + i];
        visit_triangle(self, add_entry, &sums);
        for (int64_t i = 0; i < rows; i++)
            wrong += !(fabs(sums.y[i]) < tolerance);
    }
    cr_assert_eq(wrong, 0);
}

/* With two bad pivots, the one that is eliminated first must be named. */
static void check_failure(test_system *self, factorization *factor)
{
    const int32_t early = self->plan.order[self->plan.columns / 3];
    const int32_t late = self->plan.order[self->plan.columns - 1 - self->plan.columns / 3];
    const double saved[] = {self->shift[early], self->shift[late]};
    self->shift[late] = -2;
    self->shift[early] = INFINITY;
    int64_t failed = 0;
    cr_assert_eq(factor->operations->factor(factor, self->values, self->shift, &failed), VESTA_OK);
    cr_assert_eq(failed, early);
    self->shift[early] = saved[0];
    self->shift[late] = saved[1];
}

static double *solve_with(test_system *self, const front_kernels *kernels, int threads)
{
    backend *owner = NULL;
    factorization *factor = NULL;
    cr_assert_eq(host_backend_create(&(vesta_context_options){.threads = threads}, &owner),
                 VESTA_OK);
    cr_assert_eq(
        host_create_sparse(owner, &self->pattern, &self->plan, VESTA_PRECISION_DOUBLE, &factor),
        VESTA_OK);
    ((sparse_factor *)factor)->kernels = kernels;
    arena device = device_arena(owner);
    cr_assert_eq(factor->operations->reserve(factor, &device), VESTA_OK);
    check_failure(self, factor);

    int64_t failed = 0;
    cr_assert_eq(factor->operations->factor(factor, self->values, self->shift, &failed), VESTA_OK);
    cr_assert_eq(failed, -1);
    vector_panel vectors = {NULL, self->pattern.rows, VECTORS};
    cr_assert_eq(ARENA_ARRAY(&self->memory, vectors.values, VECTORS * vectors.leading), VESTA_OK);
    memcpy(vectors.values, self->right_sides, (size_t)bytes_of_doubles(VECTORS * vectors.leading));
    cr_assert_eq(factor->operations->solve(factor, SWEEP_BOTH_WAYS, vectors), VESTA_OK);

    factor->operations->destroy(factor);
    arena_release(&device);
    cr_assert_eq(owner->memory.bytes, 0);
    owner->runtime->destroy(owner);
    return vectors.values;
}

static void check_tables(test_system *self, const front_kernels tables[2])
{
    const double tolerances[] = {1e-12, 1e-3};
    for (int precision = 0; precision < 2; precision++) {
        const double *alone = solve_with(self, &tables[precision], 1);
        const double *shared = solve_with(self, &tables[precision], MANY_THREADS);
        check_residuals(self, alone, tolerances[precision]);
        cr_assert_eq(
            memcmp(alone, shared, (size_t)bytes_of_doubles((int64_t)VECTORS * self->pattern.rows)),
            0);
    }
}

static void check_system(test_system self)
{
    check_tables(&self, portable_front_kernels);
#ifdef __x86_64__
    const front_kernels *fastest = choose_front_kernels(VESTA_PRECISION_DOUBLE);
    if (fastest != portable_front_kernels)
        check_tables(&self, avx2_front_kernels);
    if (fastest == avx512_front_kernels)
        check_tables(&self, avx512_front_kernels);
#endif
    arena_release(&self.memory);
}

Test(host_fronts, random_patterns)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++)
        check_system(system_from(sketch_random(seed, 3 + (int32_t)(seed * seed)),
                                 seed % 2 ? VESTA_SYMMETRIC_LOWER : VESTA_SYMMETRIC_UPPER));
}

Test(host_fronts, a_mesh_with_fronts_of_several_tiles)
{
    check_system(system_from(sketch_grid(9, 9, 8, 1, 3), VESTA_SYMMETRIC_LOWER));
}

/* The ends share no cell, so one of them is a front with a large update matrix. */
Test(host_fronts, fronts_of_large_tiles)
{
    const int32_t blocks = 8;
    sketch source = sketch_empty(blocks, LARGE_TILE_FROM / (blocks - 1) + 1);
    for (int32_t a = 0; a < blocks; a++)
        for (int32_t b = a == blocks - 1; b <= a; b++)
            sketch_join(&source, a, b);
    test_system large = system_from(source, VESTA_SYMMETRIC_UPPER);
    check_tables(&large, choose_front_kernels(VESTA_PRECISION_DOUBLE));
    arena_release(&large.memory);
}
