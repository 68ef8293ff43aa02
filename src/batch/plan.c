#include "batch/plan.h"

#include "batch/entries.h"
#include "batch/waves.h"
#include "symbolic/graph/normal_pattern.h"
#include "symbolic/plans/plan.h"
#include "symbolic/trees/tree.h"

static vesta_status analyze_dense(int32_t order, arena *scratch, front_plan *tree)
{
    VESTA_TRY(front_plan_dense(order, order, scratch, tree));
    VESTA_TRY(ARENA_ARRAY(scratch, tree->order, order));
    for (int32_t step = 0; step < order; step++)
        tree->order[step] = step;
    tree->ordering = VESTA_ORDERING_NATURAL;
    tree->nonzeros = (int64_t)order * (order + 1) / 2;
    tree->flops = panel_flops(order, order);
    return VESTA_OK;
}

static vesta_status analyze(const vesta_matrix *pattern, vesta_ordering ordering, arena *scratch,
                            front_plan *tree)
{
    if (pattern->is_dense || pattern->columns == 0)
        return analyze_dense((int32_t)pattern->columns, scratch, tree);
    block_pattern symmetric = pattern->pattern;
    if (pattern->symmetry == VESTA_GENERAL)
        VESTA_TRY(normal_pattern_create(&pattern->pattern, NULL, scratch, &symmetric));
    const plan_options options = {.ordering = ordering,
                                  .costs = pattern->context->device->batches->costs,
                                  .threads = context_threads(pattern->context)};
    return front_plan_create(&symmetric, &options, scratch, tree);
}

/* The analysis pads panels for the tiles of a solver's kernels. A batch has no use for that. */
static vesta_status place_panels(plan_draft *self)
{
    const front_plan *tree = self->fronts;
    VESTA_TRY(check_batch_size(tree->factor_entries, "entries in its factor"));
    VESTA_TRY(check_batch_size(tree->boundary_count, "rows in its fronts"));
    int32_t *panels = NULL;
    VESTA_TRY(ARENA_ARRAY(self->scratch, panels, tree->front_count));
    for (int32_t index = 0; index < tree->front_count; index++) {
        panels[index] = self->plan->factor_entries;
        self->plan->factor_entries += tree->fronts[index].pivots * tree->fronts[index].rows;
    }
    self->panels = panels;
    return VESTA_OK;
}

static vesta_status lay_out(plan_draft *self, const vesta_matrix *pattern)
{
    const front_plan *tree = self->fronts;
    batch_plan *plan = self->plan;
    VESTA_TRY(check_batch_size(pattern->value_count, "values"));
    VESTA_TRY(check_batch_size(pattern->rows, "rows"));
    *plan = (batch_plan){.rows = (int32_t)pattern->rows,
                         .columns = (int32_t)pattern->columns,
                         .value_count = (int32_t)pattern->value_count,
                         .symmetric = pattern->symmetry != VESTA_GENERAL};
    VESTA_TRY(place_panels(self));
    VESTA_TRY(plan_entries(self, pattern));
    VESTA_TRY(plan_waves(self));
    VESTA_TRY(DRAFT_UPLOAD(self, plan->boundary_rows, tree->boundary_rows, tree->boundary_count));
    return DRAFT_UPLOAD(self, plan->order, tree->order, tree->columns);
}

vesta_status batch_plan_create(const vesta_matrix *pattern, vesta_ordering ordering, arena *device,
                               batch_plan *plan, vesta_batch_report *report)
{
    arena scratch = {0};
    front_plan tree = {0};
    plan_draft draft = {pattern->context, &scratch, device, &tree, .plan = plan};
    vesta_status status = analyze(pattern, ordering, &scratch, &tree);
    if (status == VESTA_OK)
        status = lay_out(&draft, pattern);
    report->ordering = tree.ordering;
    report->levels = tree.levels;
    report->factor_nonzeros = tree.nonzeros;
    report->factor_flops = tree.flops;
    arena_release(&scratch);
    return status;
}
