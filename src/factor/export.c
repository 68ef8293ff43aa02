/*
 * The factor in compressed columns. In the notation of backend/schur.h, with M the factor of S,
 * it is  [L 0; G' M],  where the rows of G' follow the order in which S was factored.
 */
#include "base/sort.h"
#include "factor/steps.h"
#include "solve/cholesky/cholesky.h"
#include "symbolic/plans/plan.h"
#include "vesta/factor.h"

typedef struct exporter {
    const linear_method *method;
    arena scratch;
    factor_steps order;
    int64_t *starts;
    int32_t *rows;
    double *values;
    int64_t count;
} exporter;

/* The zeros that amalgamation adds stay exact, so what is left fits the count of the analysis. */
static void add_entry(exporter *self, int32_t row, double value)
{
    if (value == 0 || row < 0)
        return;
    if (self->count < self->method->factor_nonzeros) {
        self->rows[self->count] = row;
        self->values[self->count] = value;
    }
    self->count++;
}

static vesta_status fetch_eliminated(exporter *self, eliminated_factor *points)
{
    const block_partition *partition = &self->method->partition;
    vesta_context *context = self->method->matrix->context;
    const eliminated_factor held =
        self->method->device->schur->eliminated(cholesky_parts_of(self->method).schur);
    *points = held;
    VESTA_TRY(pattern_mirror(context, &held.coupling, &self->scratch, &points->coupling));
    VESTA_TRY(CONTEXT_MIRROR(context, &self->scratch, points->coupling_values,
                             held.coupling.value_count));
    VESTA_TRY(CONTEXT_MIRROR(context, &self->scratch, points->factor_offsets,
                             partition->eliminated_blocks));
    const int32_t last = partition->eliminated_blocks - 1;
    const int64_t size = block_size(partition->starts, last);
    return CONTEXT_MIRROR(context, &self->scratch, points->factors,
                          points->factor_offsets[last] + size * size);
}

/* `keys` has room for a row of G. The columns of a block are consecutive steps. */
static void add_eliminated_block(exporter *self, const eliminated_factor *points, int32_t block,
                                 int64_t *keys)
{
    const block_partition *partition = &self->method->partition;
    const block_pattern *coupling = &points->coupling;
    const int32_t *kept_starts = partition->starts + partition->eliminated_blocks;
    int32_t cells = 0;
    for (int32_t cell = coupling->row_cells[block]; cell < coupling->row_cells[block + 1]; cell++)
        keys[cells++] = key_of(self->order.steps[kept_starts[coupling->cell_columns[cell]]], cell);
    sort_keys(keys, cells);

    const int32_t first = partition->starts[block];
    const int64_t size = block_size(partition->starts, block);
    const double *square = points->factors + points->factor_offsets[block];
    for (int32_t j = 0; j < size; j++) {
        self->starts[first + j] = self->count;
        const double pivot = square[j * size + j];
        add_entry(self, first + j, points->reciprocal_pivots ? 1 / pivot : pivot);
        for (int32_t i = j + 1; i < size; i++)
            add_entry(self, first + i, square[i * size + j]);
        for (int32_t k = 0; k < cells; k++) {
            const int32_t cell = key_index(keys[k]);
            const int64_t width = block_size(kept_starts, coupling->cell_columns[cell]);
            const double *line = points->coupling_values + coupling->cell_offsets[cell] + j * width;
            for (int32_t i = 0; i < width; i++)
                add_entry(self, key_rank(keys[k]) + i, line[i]);
        }
    }
}

static vesta_status add_eliminated(exporter *self)
{
    const block_partition *partition = &self->method->partition;
    eliminated_factor points;
    int64_t *keys = NULL;
    VESTA_TRY(fetch_eliminated(self, &points));
    VESTA_TRY(ARENA_ARRAY(&self->scratch, keys, partition->kept_blocks));
    for (int32_t block = 0; block < partition->eliminated_blocks; block++)
        add_eliminated_block(self, &points, block, keys);
    return VESTA_OK;
}

static void add_front(exporter *self, const front_plan *plan, const factor_panels *panels,
                      const front *node)
{
    const int32_t *steps = self->order.steps + self->method->partition.eliminated_columns;
    for (int32_t j = 0; j < node->pivots; j++)
        for (int32_t i = j; i < node->rows; i++) {
            const int32_t planned = i < node->pivots
                                        ? node->first_pivot + i
                                        : plan->boundary_rows[node->boundary + i - node->pivots];
            const int32_t column = plan->order ? plan->order[planned] : planned;
            const int64_t place = node->panel + (int64_t)j * node->leading + i;
            double value = panels->scales ? ((const float *)panels->values)[place]
                                          : ((const double *)panels->values)[place];
            if (i == j && steps[column] >= 0) {
                self->starts[steps[column]] = self->count;
                value = panels->reciprocal_pivots ? 1 / value : value;
            }
            add_entry(self, steps[column], panels->scales ? value / panels->scales[column] : value);
        }
}

static vesta_status add_kept(exporter *self)
{
    vesta_context *context = self->method->matrix->context;
    const cholesky_parts parts = cholesky_parts_of(self->method);
    front_plan plan;
    if (parts.plan)
        plan = *parts.plan;
    else
        VESTA_TRY(front_plan_dense(self->method->partition.kept_columns,
                                   (int32_t)parts.factor->leading, &self->scratch, &plan));
    factor_panels panels = parts.factor->operations->panels(parts.factor);
    VESTA_TRY(context_mirror(context, &self->scratch, plan.factor_entries,
                             panels.scales ? sizeof(float) : sizeof(double),
                             (void *)&panels.values));
    if (panels.scales)
        VESTA_TRY(CONTEXT_MIRROR(context, &self->scratch, panels.scales, plan.columns));
    for (int32_t k = 0; k < plan.front_count; k++)
        add_front(self, &plan, &panels, &plan.fronts[k]);
    return VESTA_OK;
}

static vesta_status add_columns(exporter *self)
{
    const linear_method *method = self->method;
    VESTA_TRY(factor_steps_create(method, &self->scratch, &self->order));
    if (method->partition.eliminated_blocks > 0)
        VESTA_TRY(add_eliminated(self));
    if (method->partition.kept_columns > 0)
        VESTA_TRY(add_kept(self));
    self->starts[self->order.count] = self->count;
    if (self->count > method->factor_nonzeros)
        return VESTA_FAIL(VESTA_NOT_FINITE,
                          "the factor has entries outside its pattern, as only an overflow leaves");
    return VESTA_OK;
}

static vesta_status export_factor(vesta_solver *solver, exporter *self)
{
    VESTA_TRY(factor_require(solver, true));
    const vesta_status status = add_columns(self);
    arena_release(&self->scratch);
    return status;
}

vesta_status vesta_solver_export_factor(vesta_solver *solver, int64_t *starts, int32_t *rows,
                                        double *values)
{
    VESTA_REQUIRE_POINTER(solver);
    VESTA_REQUIRE_POINTER(starts);
    if (solver->method.factor_nonzeros > 0) {
        VESTA_REQUIRE_POINTER(rows);
        VESTA_REQUIRE_POINTER(values);
    }
    exporter self = {.method = &solver->method};
    self.starts = starts;
    self.rows = rows;
    self.values = values;
    RETURN_IN_CONTEXT(solver->method.matrix->context, export_factor(solver, &self));
}
