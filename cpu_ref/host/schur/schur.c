/* The life of a Schur complement, and how its work is shared among threads. */
#include "schur.h"

#include <math.h>
#include <omp.h>
#include <stdlib.h>

enum {
    SLOTS_PER_LINE = 16,  /* Keeps two threads' slots off one cache line. */
    PRODUCTS_PER_READ = 4 /* Forming S uses each value several times over. */
};

static vesta_status lay_out_factors(schur_complement *self)
{
    const block_partition *partition = self->partition;
    VESTA_TRY(ARENA_ARRAY(&self->device, self->factor_offsets, partition->eliminated_blocks + 1));
    self->factor_offsets[0] = 0;
    for (int32_t block = 0; block < partition->eliminated_blocks; block++) {
        const int64_t size = block_size(partition->starts, block);
        self->factor_offsets[block + 1] = self->factor_offsets[block] + size * size;
    }
    return VESTA_OK;
}

/* A few priors of another height must not cost the observations their fast kernel. */
static int32_t height_of_eliminated_rows(const schur_complement *self)
{
    const block_pattern *pattern = &self->matrix->pattern;
    const host_column_index *index = host_index_of(self->matrix);
    if (pattern->symmetry != VESTA_GENERAL)
        return 0; /* Only the general kernel reads it. */
    int32_t common = pattern->row_size;
    for (int32_t i = 0; pattern->row_size == 0 && i < self->partition->eliminated_blocks; i++) {
        const int32_t block = self->partition->blocks[i];
        for (int32_t k = index->starts[block]; k < index->starts[block + 1]; k++) {
            const int32_t height = block_size(pattern->row_starts, index->cells[k].row_block);
            if (common > 0 && height != common)
                return 0;
            common = height;
        }
    }
    return common;
}

static vesta_status create(backend *owner, const block_matrix *matrix,
                           const block_partition *partition, schur_complement **created)
{
    VESTA_TRY(OBJECT_NEW(*created));
    schur_complement *self = *created;
    self->owner = owner;
    self->matrix = matrix;
    self->partition = partition;
    self->device = device_arena(owner);
    self->threads =
        host_threads(owner, size_product(PRODUCTS_PER_READ, matrix->pattern.value_count));
    self->slot_stride = round_up(partition->kept_blocks, SLOTS_PER_LINE);
    self->failed_column = -1;
    self->eliminated_rows = height_of_eliminated_rows(self);
    VESTA_TRY(lay_out_factors(self));
    VESTA_TRY(host_schur_find_shared(self));
    return host_schur_find_coupling(self);
}

static void destroy(schur_complement *self)
{
    if (!self)
        return;
    arena_release(&self->device);
    arena_release(&self->host);
    free(self);
}

static int64_t coupling_entries(const schur_complement *self)
{
    return self->coupling.pattern.value_count;
}

static vesta_status reserve(schur_complement *self, arena *device)
{
    VESTA_TRY(ARENA_ARRAY(device, self->coupling.values, self->coupling.pattern.value_count));
    VESTA_TRY(ARENA_ARRAY(device, self->factors,
                          self->factor_offsets[self->partition->eliminated_blocks]));
    VESTA_TRY(ARENA_ARRAY(device, self->partials, self->partial_entries));
    return ARENA_ARRAY(device, self->slots, self->threads * self->slot_stride);
}

/* An even share of the kept blocks. The longest rows of the triangle are handed out first. */
static index_range kept_share(const schur_complement *self, bool dense, int share, int shares)
{
    const int64_t count = self->partition->kept_blocks;
    const int place = dense ? share : shares - 1 - share;
    return (index_range){(int32_t)(count * place / shares),
                         (int32_t)(count * (place + 1) / shares)};
}

static vesta_status form(schur_complement *self, diagonal_shift shift, double *target,
                         int64_t leading)
{
    const block_pattern *coupling = &self->coupling.pattern;
    const int shares = host_shares(self->threads);
    /* Rows of S differ widely in cost, so they get finer shares. */
    const int kept_shares = (int)smaller(coupling->column_blocks, (int64_t)4 * shares);
    const int32_t parts = self->shared ? self->first_parts[coupling->column_blocks] : 0;
    int64_t failed = INT64_MAX;
#pragma omp parallel num_threads(self->threads) reduction(min : failed)
    {
        int32_t *slots = self->slots + omp_get_thread_num() * self->slot_stride;
#pragma omp for schedule(dynamic)
        for (int share = 0; share < shares; share++) {
            const index_range blocks =
                host_share(coupling->row_cells, coupling->row_blocks, share, shares);
            failed = smaller(failed, host_schur_eliminate(self, blocks, shift, slots));
        }
        if (parts > 0) {
#pragma omp for schedule(dynamic)
            for (int32_t part = 0; part < parts; part++)
                host_schur_sum_part(self, self->parts[part], leading);
        }
#pragma omp for schedule(dynamic) nowait
        for (int share = 0; share < kept_shares; share++)
            host_schur_sum(self, kept_share(self, leading > 0, share, kept_shares), shift, target,
                           leading, slots);
    }
    self->failed_column = failed == INT64_MAX ? -1 : failed;
    return VESTA_OK;
}

static vesta_status failed_column(schur_complement *self, int64_t *column)
{
    *column = self->failed_column;
    return VESTA_OK;
}

static void substitute(const schur_complement *self, bool transposed, vector_panel vectors)
{
    const int32_t count = self->partition->eliminated_blocks;
    const int threads =
        host_threads(self->owner, size_product(self->factor_offsets[count], vectors.count));
#pragma omp parallel for num_threads(threads)
    for (int share = 0; share < threads; share++)
        for (int64_t k = 0; k < vectors.count; k++)
            host_schur_substitute(self, host_share(self->partition->starts, count, share, threads),
                                  transposed, vectors.values + k * vectors.leading);
}

static vesta_status reduce(schur_complement *self, vector_panel vectors)
{
    if (self->partition->eliminated_blocks == 0)
        return VESTA_OK;
    const vector_panel kept = from_row(vectors, self->partition->eliminated_columns);
    substitute(self, false, vectors);
    return host_block_multiply_panel(self->owner, &self->coupling, true, -1, vectors, 1, kept);
}

static vesta_status recover(schur_complement *self, vector_panel vectors)
{
    const vector_panel kept = from_row(vectors, self->partition->eliminated_columns);
    VESTA_TRY(host_block_multiply_panel(self->owner, &self->coupling, false, -1, kept, 1, vectors));
    substitute(self, true, vectors);
    return VESTA_OK;
}

static vesta_status log_pivots(schur_complement *self, double *logarithms)
{
    const int32_t *starts = self->partition->starts;
#pragma omp parallel for num_threads(self->threads)
    for (int32_t block = 0; block < self->partition->eliminated_blocks; block++) {
        const int64_t size = block_size(starts, block);
        const double *factor = self->factors + self->factor_offsets[block];
        for (int64_t i = 0; i < size; i++)
            logarithms[starts[block] + i] = -log(factor[i * size + i]);
    }
    return VESTA_OK;
}

static eliminated_factor eliminated(const schur_complement *self)
{
    return (eliminated_factor){self->coupling.pattern, self->coupling.values, self->factors,
                               self->factor_offsets, true};
}

const schur_operations host_schur_operations = {
    .create = create,
    .destroy = destroy,
    .pattern = host_schur_pattern,
    .coupling_entries = coupling_entries,
    .reserve = reserve,
    .form = form,
    .failed_column = failed_column,
    .reduce = reduce,
    .recover = recover,
    .log_pivots = log_pivots,
    .eliminated = eliminated,
};
