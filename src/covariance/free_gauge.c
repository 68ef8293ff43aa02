/*
 * Inverse iteration for a null vector v of H, with the factor of a barely damped M. The step
 * v -= inverse(M) H v  leaves a null vector as it is, however M was rounded, and shrinks each
 * direction that is stronger than the damping. For the diagonal blocks' probe p and any v,
 *
 *     p' inverse(H) p >= (p'v)^2 / v'H v.
 */
#include "covariance/free_gauge.h"

#include "base/sizes.h"
#include "formulas/block_rank.h"

/* As a share of the diagonal: enough to factor a singular matrix, and less than a weak one has. */
static const double bare_damping = 1e-13;

/* A step that raises the bound by less has met a direction that is weak but not free. */
static const double least_gain = 4;

/* Leaves the residual -H v in the workspace's `side`. */
static vesta_status bound_condition(const factor_check *workspace, const diagonal_blocks *blocks,
                                    double *bound)
{
    const vesta_matrix *matrix = workspace->method->matrix;
    const double *v = workspace->vector;
    double along_probe = 0;
    double minus_energy = 0;
    VESTA_TRY(factor_check_residual(workspace, blocks, NULL, v));
    VESTA_TRY(context_reduce(matrix->context, REDUCE_DOT, matrix->columns, workspace->side, v, 1,
                             &minus_energy));
    VESTA_TRY(context_reduce(matrix->context, REDUCE_DOT, matrix->columns, blocks->probe, v, 1,
                             &along_probe));
    *bound = along_probe * along_probe / fabs(minus_energy);
    return VESTA_OK;
}

static vesta_status iterate(const factor_check *workspace, const diagonal_blocks *blocks,
                            double *condition)
{
    linear_method *method = workspace->method;
    backend *device = method->device;
    const int64_t columns = method->matrix->columns;
    double *v = workspace->vector;
    VESTA_TRY(backend_copy(device, v, blocks->probe, bytes_of_doubles(columns)));
    VESTA_TRY(method_apply_factor(method, NULL, v));
    for (;;) {
        const double before = *condition;
        VESTA_TRY(bound_condition(workspace, blocks, condition));
        if (*condition > singular_condition(method->matrix) || !(*condition > least_gain * before))
            return VESTA_OK;
        VESTA_TRY(method_apply_factor(method, NULL, workspace->side));
        VESTA_TRY(device->vectors->combine(device, columns, 1, NULL, workspace->side, 1, v));
    }
}

/* Where a block is too large to examine, a null vector may be its own, and harm no other block. */
static bool examines_every_block(const block_partition *partition)
{
    return larger(partition->largest_eliminated, partition->largest_kept) <= LARGEST_EXAMINED_BLOCK;
}

vesta_status look_for_free_gauge(const factor_check *workspace, const block_ranks *ranks,
                                 double *condition)
{
    linear_method *method = workspace->method;
    backend *device = method->device;
    const diagonal_blocks *blocks = &ranks->blocks;
    const int64_t columns = method->matrix->columns;
    *condition = 0;
    if (!examines_every_block(&method->partition))
        return VESTA_OK;
    VESTA_TRY(
        backend_copy(device, workspace->shift, blocks->tied_shift, bytes_of_doubles(columns)));
    VESTA_TRY(device->vectors->combine(device, columns, bare_damping, NULL, blocks->diagonal, 1,
                                       workspace->shift));
    int64_t failed = -1;
    VESTA_TRY(method->family->factor(method, workspace->shift, &failed));
    if (failed < 0)
        VESTA_TRY(iterate(workspace, blocks, condition));
    if (!(*condition > singular_condition(method->matrix)))
        return VESTA_OK;
    return VESTA_FAIL(VESTA_NOT_POSITIVE_DEFINITE,
                      "the matrix is singular to working precision, and blocks can move together: "
                      "do constant blocks fix the gauge?");
}
