/* The Schur complement on the device: elimination gives L and G, and assembly gives S. */
#include "assembly.h"
#include "base/sizes.h"
#include "gpu/matrix/blocks.h"
#include "gpu/runtime/transfers.h"

#include <limits.h>
#include <stdlib.h>

struct schur_complement {
    backend *device;
    const block_matrix *matrix;
    arena host, structure;
    elimination_plan elimination;
    assembly_plan assembly;
};

static vesta_status create(backend *owner, const block_matrix *matrix,
                           const block_partition *partition, schur_complement **created)
{
    VESTA_TRY(OBJECT_NEW(*created));
    schur_complement *self = *created;
    self->device = owner;
    self->matrix = matrix;
    self->structure = device_arena(owner);
    VESTA_TRY(cuda_copy_partition(owner, &self->structure, partition, matrix->pattern.column_blocks,
                                  &self->elimination.partition));
    VESTA_TRY(
        elimination_analyze(owner, matrix, &self->host, &self->structure, &self->elimination));
    return assembly_analyze(owner, matrix, &self->elimination, &self->structure, &self->assembly);
}

static void destroy(schur_complement *self)
{
    if (!self)
        return;
    arena_release(&self->structure);
    arena_release(&self->host);
    free(self);
}

static vesta_status pattern(schur_complement *self, arena *host, block_pattern *result)
{
    (void)host;
    *result = self->assembly.pattern;
    return VESTA_OK;
}

static int64_t coupling_entries(const schur_complement *self)
{
    return self->elimination.coupling_entries;
}

static vesta_status reserve(schur_complement *self, arena *device)
{
    elimination_plan *elimination = &self->elimination;
    VESTA_TRY(ARENA_ARRAY(device, elimination->factors, elimination->factor_entries));
    VESTA_TRY(ARENA_ARRAY(device, elimination->coupling.values,
                          elimination->coupling.pattern.value_count));
    VESTA_TRY(ARENA_ARRAY(device, elimination->failed, 1));
    return ARENA_ARRAY(device, self->assembly.partials, self->assembly.partial_entries);
}

static vesta_status form(schur_complement *self, diagonal_shift shift, double *target,
                         int64_t leading)
{
    const block_partition *partition = &self->elimination.partition;
    if (partition->eliminated_blocks > 0)
        VESTA_TRY(eliminate(self->device, self->matrix, &self->elimination, shift));
    if (partition->kept_blocks == 0)
        return VESTA_OK;
    VESTA_TRY(self->device->runtime->zero(self->device, target,
                                          bytes_of_doubles(leading * partition->kept_columns)));
    return assemble(self->device, self->matrix, &self->elimination, &self->assembly, shift, target,
                    leading);
}

static vesta_status failed_column(schur_complement *self, int64_t *column)
{
    unsigned failed = UINT_MAX;
    VESTA_TRY(self->device->runtime->fetch(self->device, &failed, self->elimination.failed,
                                           sizeof failed));
    *column = failed == UINT_MAX ? -1 : (int64_t)failed;
    return VESTA_OK;
}

static vesta_status reduce(schur_complement *self, vector_panel vectors)
{
    const vector_panel kept = from_row(vectors, self->elimination.partition.eliminated_columns);
    VESTA_TRY(elimination_solve(self->device, &self->elimination, false, vectors));
    return block_multiply_panel(self->device, &self->elimination.coupling, true, -1, vectors, 1,
                                kept);
}

static vesta_status recover(schur_complement *self, vector_panel vectors)
{
    const vector_panel kept = from_row(vectors, self->elimination.partition.eliminated_columns);
    VESTA_TRY(block_multiply_panel(self->device, &self->elimination.coupling, false, -1, kept, 1,
                                   vectors));
    return elimination_solve(self->device, &self->elimination, true, vectors);
}

static vesta_status log_pivots(schur_complement *self, double *logarithms)
{
    return elimination_log_pivots(self->device, &self->elimination, logarithms);
}

static eliminated_factor eliminated(const schur_complement *self)
{
    const elimination_plan *plan = &self->elimination;
    return (eliminated_factor){plan->coupling.pattern, plan->coupling.values, plan->factors,
                               plan->factor_offsets, false};
}

const schur_operations cuda_schur = {.create = create,
                                     .destroy = destroy,
                                     .pattern = pattern,
                                     .coupling_entries = coupling_entries,
                                     .reserve = reserve,
                                     .form = form,
                                     .failed_column = failed_column,
                                     .reduce = reduce,
                                     .recover = recover,
                                     .log_pivots = log_pivots,
                                     .eliminated = eliminated};
