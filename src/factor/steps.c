/* Whether there is a factor to show, and the order of its columns. */
#include "factor/steps.h"

#include "solve/cholesky/cholesky.h"
#include "vesta/factor.h"

static vesta_status require_cholesky(const linear_method *method)
{
    if (!method_is_cholesky(method))
        return VESTA_FAIL(VESTA_UNSUPPORTED, "the method in use, %s, has no Cholesky factor",
                          vesta_method_name(method->kind));
    if (cholesky_parts_of(method).is_reference)
        return VESTA_FAIL(VESTA_UNSUPPORTED, "the reference does not show its factor");
    return VESTA_OK;
}

/* Making the factor ready may take AUTO on to QR. */
vesta_status factor_require(vesta_solver *solver, bool needs_values)
{
    VESTA_TRY(solver_require_cholesky(solver));
    VESTA_TRY(require_cholesky(&solver->method));
    VESTA_TRY(needs_values ? solver_ready_unrefined_factor(solver) : solver_ready_factor(solver));
    return require_cholesky(solver->in_use->method);
}

vesta_status factor_steps_create(const linear_method *method, arena *host, factor_steps *self)
{
    const int32_t columns = (int32_t)solving_columns(method);
    const int32_t eliminated = method->partition.eliminated_columns;
    const front_plan *plan = cholesky_parts_of(method).plan;
    const int32_t *sources = method->matrix->is_dense ? method->to_solving : NULL;
    if (sources)
        VESTA_TRY(CONTEXT_MIRROR(method->matrix->context, host, sources, columns));
    VESTA_TRY(ARENA_ARRAY(host, self->columns, columns));
    VESTA_TRY(ARENA_ARRAY(host, self->steps, columns));
    self->count = 0;
    for (int32_t k = 0; k < columns; k++) {
        const int32_t column =
            plan && k >= eliminated ? eliminated + plan->order[k - eliminated] : k;
        const bool constant = sources && sources[column] < 0;
        self->steps[column] = constant ? -1 : self->count;
        if (!constant)
            self->columns[self->count++] = column;
    }
    return VESTA_OK;
}

/* `permutation` may be NULL. */
static vesta_status list_columns(vesta_solver *solver, int64_t *order, int64_t *permutation)
{
    VESTA_TRY(factor_require(solver, false));
    arena scratch = {0};
    factor_steps steps = {0};
    const vesta_status status = factor_steps_create(&solver->method, &scratch, &steps);
    for (int32_t k = 0; status == VESTA_OK && permutation && k < steps.count; k++)
        permutation[k] = method_column_of(&solver->method, steps.columns[k]);
    *order = steps.count;
    arena_release(&scratch);
    return status;
}

vesta_status vesta_solver_factor_size(vesta_solver *solver, int64_t *order, int64_t *entries)
{
    VESTA_REQUIRE_POINTER(solver);
    VESTA_REQUIRE_POINTER(order);
    VESTA_REQUIRE_POINTER(entries);
    VESTA_TRY(solver_require_cholesky(solver));
    *entries = solver->method.factor_nonzeros;
    RETURN_IN_CONTEXT(solver->method.matrix->context, list_columns(solver, order, NULL));
}

vesta_status vesta_solver_permutation(vesta_solver *solver, int64_t *permutation)
{
    VESTA_REQUIRE_POINTER(solver);
    if (solving_columns(&solver->method) > 0)
        VESTA_REQUIRE_POINTER(permutation);
    int64_t order = 0;
    RETURN_IN_CONTEXT(solver->method.matrix->context, list_columns(solver, &order, permutation));
}
