#include "models/analysis.h"

#include "base/versioned.h"
#include "models/evaluate.h"
#include "models/jacobian.h"
#include "nonlinear/jacobian_objective.h"
#include "nonlinear/minimize.h"

#include <stdlib.h>
#include <string.h>

typedef struct model_analysis {
    vesta_solver_options asked; /* with its own copy of the elimination groups */
    arena host;
    jacobian_objective stored;
} model_analysis;

void analysis_release(vesta_model *model)
{
    if (!model->analysis)
        return;
    jacobian_objective_release(&model->analysis->stored);
    arena_release(&model->analysis->host);
    free(model->analysis);
    model->analysis = NULL;
}

static bool asks_the_same(const vesta_model *model, const vesta_solver_options *asked)
{
    const vesta_solver_options *before = &model->analysis->asked;
    const size_t group_bytes = (size_t)model->blocks * sizeof *asked->elimination_groups;
    const bool same_groups =
        asked->elimination_groups && before->elimination_groups
            ? memcmp(asked->elimination_groups, before->elimination_groups, group_bytes) == 0
            : asked->elimination_groups == before->elimination_groups;
    return same_groups && asked->method == before->method &&
           asked->precision == before->precision && asked->ordering == before->ordering &&
           asked->reference == before->reference &&
           asked->rank_tolerance == before->rank_tolerance &&
           asked->minimum_norm == before->minimum_norm && asked->reserved == before->reserved;
}

static vesta_status analyze(vesta_model *model, const vesta_solver_options *asked,
                            const vesta_minimize_options *options)
{
    VESTA_TRY(OBJECT_NEW(model->analysis));
    model_analysis *self = model->analysis;
    self->asked = *asked;
    if (asked->elimination_groups) {
        int32_t *groups = NULL;
        VESTA_TRY(ARENA_ARRAY(&self->host, groups, model->blocks));
        memcpy(groups, asked->elimination_groups, (size_t)model->blocks * sizeof *groups);
        self->asked.elimination_groups = groups;
    }
    VESTA_TRY(jacobian_objective_init(&self->stored, &model->jacobian->problem, options,
                                      minimize_bytes(model->value_count, model->columns, options)));
    self->stored.evaluator.keeps_messages = true;
    model->analyses++;
    return VESTA_OK;
}

static vesta_status column_sizes(void *user, const double *parameters, double *sizes)
{
    return model_column_sizes(user, parameters, sizes);
}

static vesta_status dropped_cost(void *user, const double *parameters, const double *trial,
                                 double *cost)
{
    return model_dropped_cost(user, parameters, trial, cost);
}

vesta_status analysis_prepare(vesta_model *model, const vesta_minimize_options *options,
                              objective **problem, objective_hints *hints)
{
    VESTA_IMPORT(vesta_solver_options, asked, options->solver);
    VESTA_REQUIRE(!asked.constant_blocks,
                  "name the constant_blocks in their parameter group, not in the solver's options");
    if (model->analysis && !asks_the_same(model, &asked))
        analysis_release(model);
    VESTA_TRY(model_prepare_jacobian(model));
    const vesta_status status = model->analysis
                                    ? jacobian_objective_reuse(&model->analysis->stored, options)
                                    : analyze(model, &asked, options);
    if (status != VESTA_OK) {
        analysis_release(model);
        return status;
    }
    *problem = &model->analysis->stored.base;
    *hints = (objective_hints){
        .user = model, .column_sizes = column_sizes, .dropped_cost = dropped_cost};
    return VESTA_OK;
}
