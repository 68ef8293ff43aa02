/*
 * A distant point makes J'J ill-conditioned only within its own block. Multiplying J by a block
 * diagonal T that makes each block's columns orthogonal removes that, and the covariance is then
 * T inverse(T'J'J T) T'.
 *
 * As in CholeskyQR2, the bases come from the rounded diagonal blocks of J'J. They need not be
 * accurate: J T is computed exactly for whatever T they give, and its factor is checked as any is.
 */
#include "covariance/rebased.h"

#include "base/sizes.h"

#include <string.h>

static vesta_status reserve(rebased_matrix *self, arena *device)
{
    self->ranks = *self->original;
    self->ranks.undetermined = NULL; /* The flags on the host stay those of J. */
    VESTA_TRY(block_ranks_reserve(&self->ranks, device));
    VESTA_TRY(ARENA_ARRAY(device, self->ranks.blocks.bases, self->ranks.square_entries));
    VESTA_TRY(ARENA_ARRAY(device, self->shrinkages, self->method->matrix->columns));
    return ARENA_ARRAY(device, self->values, self->method->matrix->value_count);
}

vesta_status rebased_init(rebased_matrix *self, linear_method *method, const block_ranks *original)
{
    *self = (rebased_matrix){method, original, .memory = device_arena(method->device)};
    if (method->matrix->symmetry != VESTA_GENERAL || !original->blocks.starts)
        return VESTA_OK;
    arena counter = {.ledger = &method->device->memory, .counts_only = true};
    VESTA_TRY(reserve(self, &counter));
    self->bytes = counter.bytes;
    return VESTA_OK;
}

typedef struct overlap_search {
    uint8_t *used; /* [values] */
    bool found;
} overlap_search;

static vesta_status mark_cell(void *data, const matrix_patch *cell)
{
    overlap_search *search = data;
    const size_t length = (size_t)(cell->rows * cell->columns);
    search->found |= memchr(search->used + cell->offset, 1, length) != NULL;
    memset(search->used + cell->offset, 1, length);
    return VESTA_OK;
}

/* A layout may let cells share values, which then cannot change for each in its own way. */
static vesta_status look_for_overlaps(rebased_matrix *self)
{
    const vesta_matrix *matrix = self->method->matrix;
    arena scratch = {0};
    overlap_search search = {0};
    VESTA_TRY(ARENA_ARRAY(&scratch, search.used, matrix->value_count));
    memset(search.used, 0, (size_t)matrix->value_count);
    const vesta_status status = matrix_visit_patches(matrix, mark_cell, &search);
    arena_release(&scratch);
    self->examined = true;
    self->cells_overlap = search.found;
    return status;
}

/* Leaves `memory` empty if the matrix cannot be rebased. */
static vesta_status reserve_if_possible(rebased_matrix *self)
{
    const memory_ledger *ledger = self->memory.ledger;
    const bool fits = ledger->budget == 0 || self->bytes <= ledger->budget - ledger->bytes;
    if (self->memory.bytes == self->bytes || !fits)
        return VESTA_OK;
    if (!self->examined)
        VESTA_TRY(look_for_overlaps(self));
    const vesta_status status = self->cells_overlap ? VESTA_OK : reserve(self, &self->memory);
    if (status != VESTA_OK)
        arena_release(&self->memory);
    return status;
}

/* The ties count as damping here, so undetermined blocks keep their bases and need no more. */
static vesta_status change_bases(rebased_matrix *self, const double *shift)
{
    vesta_matrix *matrix = self->method->matrix;
    backend *device = self->method->device;
    diagonal_blocks *blocks = &self->ranks.blocks;
    blocks->writes_bases = true;
    VESTA_TRY(block_ranks_find(&self->ranks, shift));
    const basis_change change = {*blocks, matrix->blocks, self->values};
    VESTA_TRY(device->covariance->rebase_rows(device, &change));
    self->original_values = matrix->values;
    matrix_use_values(matrix, self->values);
    blocks->writes_bases = false;
    return block_ranks_find(&self->ranks, shift);
}

/* A bound on the condition of the worst block of J'J. */
static vesta_status bound_block_condition(const rebased_matrix *self, double *bound)
{
    const vesta_matrix *matrix = self->method->matrix;
    backend *device = self->method->device;
    VESTA_TRY(device->covariance->shrinkages(device, &self->original->blocks, &self->ranks.blocks,
                                             matrix->columns, self->shrinkages));
    VESTA_TRY(context_reduce(matrix->context, REDUCE_ABSOLUTE_MAX, matrix->columns,
                             self->shrinkages, NULL, 1, bound));
    *bound = fmax(*bound, 1) * self->ranks.block_condition;
    return VESTA_OK;
}

vesta_status rebased_begin(rebased_matrix *self, const factor_check *check, double *condition,
                           bool *accurate)
{
    *accurate = false;
    VESTA_TRY(reserve_if_possible(self));
    if (self->memory.bytes == 0)
        return VESTA_OK;
    const double *shift = block_ranks_shift(self->original);
    VESTA_TRY(change_bases(self, shift));
    if (self->ranks.in_doubt || self->ranks.undetermined_count > 0)
        return VESTA_OK;
    int64_t failed = -1;
    VESTA_TRY(self->method->family->factor(self->method, shift, &failed));
    if (failed >= 0)
        return VESTA_OK;
    double block_condition = 0;
    VESTA_TRY(bound_block_condition(self, &block_condition));
    VESTA_TRY(factor_check_run(check, &self->ranks, condition, accurate));
    /* T also magnifies the rounding in J's own entries, until that can seem to fix a free gauge. */
    *accurate &= *condition * block_condition <= singular_condition(self->method->matrix);
    return VESTA_OK;
}

void rebased_end(rebased_matrix *self)
{
    if (self->original_values)
        matrix_use_values(self->method->matrix, self->original_values);
    self->original_values = NULL;
}
