/* Sparse Cholesky: the fronts of a plan, filled from a block pattern's values. */
#include "front_cholesky.h"
#include "gpu/matrix/blocks.h"
#include "gpu/runtime/transfers.h"

typedef struct sparse_cholesky {
    front_cholesky fronts;
    front_input input;
} sparse_cholesky;

static vesta_status factor(factorization *base, const double *values, const double *shift,
                           int64_t *failed_column)
{
    const sparse_cholesky *self = (sparse_cholesky *)base;
    backend *device = self->fronts.device;
    const front_forest *forest = &self->fronts.forest;
    if (forest->single) {
        const block_matrix matrix = {.pattern = self->input.pattern, .values = (double *)values};
        VESTA_TRY(block_diagonal(device, &matrix, forest->scales));
        VESTA_TRY(fronts_choose_scales(device, forest, shift));
    }
    VESTA_TRY(fronts_load(device, forest, &self->input, values));
    VESTA_TRY(fronts_factor(device, forest, shift));
    return failed_column ? front_cholesky_outcome(base, failed_column) : VESTA_OK;
}

static vesta_status upload_places(sparse_cholesky *self, arena *scratch)
{
    front_cholesky *fronts = &self->fronts;
    const int64_t cells = self->input.pattern.cells;
    VESTA_TRY(ARENA_ARRAY(scratch, self->input.places, cells));
    for (int64_t cell = 0; cell < cells; cell++)
        self->input.places[cell] = fronts->plan->cell_targets[cell].offset;
    return COPY_ARRAY(fronts->device, &fronts->structure, self->input.places, cells);
}

/* With 1 x 1 blocks, only the scaling of an FP32 factor needs the row of each cell. */
static vesta_status set_precision(factorization *base, vesta_precision precision)
{
    sparse_cholesky *self = (sparse_cholesky *)base;
    front_input *input = &self->input;
    VESTA_TRY(front_cholesky_set_precision(base, precision));
    if (input->cell_rows || (input->pattern.row_size == 1 && !self->fronts.forest.single))
        return VESTA_OK;
    return block_cell_rows(self->fronts.device, &input->pattern, &self->fronts.structure,
                           &input->cell_rows);
}

static vesta_status create(backend *owner, const block_pattern *input, const front_plan *plan,
                           vesta_precision precision, factorization **created)
{
    static const factorization_operations operations = {.destroy = front_cholesky_destroy,
                                                        .reserve = front_cholesky_reserve,
                                                        .factor = factor,
                                                        .outcome = front_cholesky_outcome,
                                                        .solve = front_cholesky_solve,
                                                        .panels = front_cholesky_panels,
                                                        .log_pivots = front_cholesky_log_pivots,
                                                        .set_precision = set_precision,
                                                        .solve_growth =
                                                            front_cholesky_solve_growth};
    sparse_cholesky *self = NULL;
    VESTA_TRY(OBJECT_NEW(self));
    *created = &self->fronts.base;
    VESTA_TRY(front_cholesky_init(&self->fronts, &operations, owner, plan, precision));

    arena *structure = &self->fronts.structure;
    self->input.pattern = *input;
    if (input->row_size == 1) {
        arena scratch = {0};
        const vesta_status status = upload_places(self, &scratch);
        arena_release(&scratch);
        VESTA_TRY(status);
    } else {
        self->input.targets = plan->cell_targets;
        VESTA_TRY(COPY_ARRAY(owner, structure, self->input.targets, input->cells));
    }
    return set_precision(*created, precision);
}

const cholesky_operations cuda_cholesky = {cuda_dense_cholesky_create, create};
