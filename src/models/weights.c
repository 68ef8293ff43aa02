#include "models/weights.h"

#include "base/threads.h"
#include "models/input.h"

enum {
    MOST = VESTA_MAX_BLOCK_SIZE,
    WORK = 3 * MOST /* What the hungrier of the two routines needs at that order. */
};

/* LAPACK. Fortran passes the lengths of strings last. */
void dsyev_(const char *job, const char *triangle, const int *n, double *a, const int *leading,
            double *eigenvalues, double *work, const int *work_length, int *info, size_t job_length,
            size_t triangle_length);
void dgeqrf_(const int *m, const int *n, double *a, const int *leading, double *tau, double *work,
             const int *work_length, int *info);

/* The Cholesky factor U of  W = U'U,  both packed by rows. False unless W is positive definite. */
static bool definite_root(int n, const double *information, double *root)
{
    double u[MOST][MOST];
    for (int i = 0; i < n; i++) {
        for (int j = i; j < n; j++) {
            double rest = *information++;
            for (int k = 0; k < i; k++)
                rest -= u[k][i] * u[k][j];
            if (j == i && !(rest > 0))
                return false;
            *root++ = u[i][j] = j == i ? sqrt(rest) : rest / u[i][i];
        }
    }
    return true;
}

/* With eigenvalues L and eigenvectors V, sqrt(L) V' is a root, and so is the R of its QR. */
static vesta_status clamped_root(int n, const double *information, double *root)
{
    const int leading = MOST;
    const int work_length = WORK;
    double vectors[MOST][MOST]; /* By columns, as is `factor`. */
    double factor[MOST][MOST];
    double values[MOST];
    double work[WORK];
    int info = 0;
    for (int i = 0; i < n; i++)
        for (int j = i; j < n; j++)
            vectors[j][i] = *information++;
    dsyev_("V", "U", &n, &vectors[0][0], &leading, values, work, &work_length, &info, 1, 1);
    if (info != 0)
        return VESTA_FAIL(VESTA_NOT_CONVERGED, "found no eigenvalues for an information matrix");
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            factor[j][i] = sqrt(fmax(values[i], 0)) * vectors[i][j];
    dgeqrf_(&n, &n, &factor[0][0], &leading, values, work, &work_length, &info);
    for (int i = 0; i < n; i++)
        for (int j = i; j < n; j++)
            *root++ = factor[j][i];
    return VESTA_OK;
}

/* Replaces the group's information matrices, of which `given` is the original, by their roots. */
static vesta_status take_roots(vesta_context *context, residual_group *group, const double *given,
                               vesta_memory memory, arena *host)
{
    const int rows = group->kind.rows;
    const int64_t numbers = numbers_in_a_weight(VESTA_WEIGHTS_INFORMATION, rows);
    const int64_t count = group->count, bytes = bytes_of_doubles(count * numbers);
    double *roots = NULL;
    bool *is_definite = NULL;
    VESTA_TRY(input_on_host(context, host, memory, bytes, (void *)&given));
    VESTA_TRY(ARENA_ARRAY(host, roots, count * numbers));
    VESTA_TRY(ARENA_ARRAY(host, is_definite, count));
#pragma omp parallel for num_threads(threads_for(count *numbers, context_threads(context)))
    for (int64_t i = 0; i < count; i++)
        is_definite[i] = definite_root(rows, given + i * numbers, roots + i * numbers);
    for (int64_t i = 0; i < count; i++) {
        if (is_definite[i])
            continue;
        group->indefinite_weights++;
        VESTA_TRY(clamped_root(rows, given + i * numbers, roots + i * numbers));
    }
    return context_write(context, (double *)group->weights.values, roots, VESTA_MEMORY_HOST, bytes);
}

static vesta_status import_weights(vesta_context *context, residual_group *group,
                                   const double *weights, vesta_memory memory)
{
    const int32_t numbers = numbers_in_a_weight(group->weights.weighting, group->kind.rows);
    const entry_array entries = {group->count, numbers * (int32_t)sizeof(double), numbers, weights};
    VESTA_TRY(input_entries(context, &group->weight_memory, entries, memory, group->label, "weight",
                            (void *)&group->weights.values));
    if (group->weights.weighting != VESTA_WEIGHTS_INFORMATION)
        return VESTA_OK;
    arena host = {0};
    const vesta_status status = take_roots(context, group, weights, memory, &host);
    arena_release(&host);
    return status;
}

vesta_status weights_set(vesta_context *context, residual_group *group, vesta_weighting weighting,
                         const double *weights, vesta_memory memory)
{
    VESTA_REQUIRE(weighting >= VESTA_WEIGHTS_NONE && weighting <= VESTA_WEIGHTS_INFORMATION,
                  "%s: %d is not a weighting", group->label, weighting);
    VESTA_REQUIRE(!weights || weighting != VESTA_WEIGHTS_NONE,
                  "%s: there are weights, but the weighting is VESTA_WEIGHTS_NONE", group->label);
    residual_group changed = *group;
    changed.weight_memory = device_arena(context->device);
    changed.weights.weighting = weighting;
    changed.weights.values = NULL;
    changed.indefinite_weights = 0;
    const vesta_status status = weighting == VESTA_WEIGHTS_NONE
                                    ? VESTA_OK
                                    : import_weights(context, &changed, weights, memory);
    arena_release(status == VESTA_OK ? &group->weight_memory : &changed.weight_memory);
    if (status == VESTA_OK)
        *group = changed;
    return status;
}

vesta_status weights_set_loss(residual_group *group, vesta_loss loss, double scale)
{
    VESTA_REQUIRE(vesta_loss_name(loss), "%s: %d is not a loss", group->label, loss);
    VESTA_REQUIRE(loss == VESTA_LOSS_NONE || (scale > 0 && isnormal(scale * scale)),
                  "%s: the scale of a loss must be positive, and its square a normal number",
                  group->label);
    group->weights.loss = (robust_loss){loss, scale};
    return VESTA_OK;
}

vesta_status vesta_model_set_weights(vesta_model *model, int32_t id, vesta_weighting weighting,
                                     const double *weights, vesta_memory memory)
{
    REQUIRE_IDLE_MODEL(model);
    VESTA_TRY(check_residual_group(model, id));
    RETURN_IN_CONTEXT(model->context, weights_set(model->context, &model->residuals[id], weighting,
                                                  weights, memory));
}

vesta_status vesta_model_set_loss(vesta_model *model, int32_t id, vesta_loss loss, double scale)
{
    REQUIRE_IDLE_MODEL(model);
    VESTA_TRY(check_residual_group(model, id));
    return weights_set_loss(&model->residuals[id], loss, scale);
}
