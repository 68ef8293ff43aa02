#include "solve/method/reblocking.h"

#include "base/sizes.h"
#include "symbolic/blocks/blocks.h"

static vesta_status invert_order(reblocking *self)
{
    const int64_t columns = self->matrix->columns;
    VESTA_TRY(ARENA_ARRAY(&self->host, self->places, columns));
    for (int32_t place = 0; place < columns; place++)
        self->places[self->order[place]] = place;
    self->device_order = self->order;
    return CONTEXT_MIRROR(self->matrix->context, &self->structure, self->device_order, columns);
}

/* The columns of a block agree in these, so the first speaks for all. */
static vesta_status translate_options(reblocking *self, const vesta_solver_options *options)
{
    const block_pattern *pattern = &self->matrix->pattern;
    if (options->elimination_groups) {
        VESTA_TRY(ARENA_ARRAY(&self->host, self->groups, pattern->column_blocks));
        VESTA_TRY(ARENA_ARRAY(&self->host, self->first_columns, pattern->column_blocks));
    }
    if (options->constant_blocks)
        VESTA_TRY(ARENA_ARRAY(&self->host, self->constant, pattern->column_blocks));
    for (int32_t block = 0; block < pattern->column_blocks; block++) {
        const int64_t column = reblocking_column_at(self, pattern->column_starts[block]);
        if (options->elimination_groups) {
            self->groups[block] = options->elimination_groups[column];
            self->first_columns[block] = (int32_t)column;
        }
        if (options->constant_blocks)
            self->constant[block] = options->constant_blocks[column];
    }
    return self->constant ? matrix_free_columns(self->matrix, self->constant, &self->host,
                                                &self->structure, &self->free_columns)
                          : VESTA_OK;
}

/* The matrix takes over `pattern_memory`. */
static vesta_status build(reblocking *self, const vesta_matrix *given, const block_search *search,
                          arena *pattern_memory, arena *scratch)
{
    vesta_context *context = given->context;
    /* Where the device shares the host's memory, its arrays are the host's, which must then stay.
     */
    const found_memory memory = {
        pattern_memory, context_shares_host_memory(context) ? &self->host : scratch, &self->host};
    found_blocks found;
    VESTA_TRY(blocks_find(&given->pattern, search, memory, &found));
    if (found.pattern.cells == 0)
        return VESTA_OK;
    VESTA_TRY(matrix_create_from_pattern(context, &found.pattern, pattern_memory, &self->matrix));
    self->sources = found.sources;
    self->order = found.order;
    VESTA_TRY(CONTEXT_MIRROR(context, &self->structure, self->sources, found.pattern.value_count));
    return self->order ? invert_order(self) : VESTA_OK;
}

vesta_status reblocking_init(reblocking *self, const vesta_matrix *given,
                             const vesta_solver_options *options, bool keeps_order)
{
    *self = (reblocking){.structure = device_arena(given->context->device)};
    const block_search search = {options->elimination_groups, options->constant_blocks, keeps_order,
                                 context_threads(given->context)};
    arena pattern_memory = {0};
    arena scratch = {0};
    const vesta_status status = build(self, given, &search, &pattern_memory, &scratch);
    arena_release(&pattern_memory);
    arena_release(&scratch);
    return status == VESTA_OK && self->matrix ? translate_options(self, options) : status;
}

void reblocking_release(reblocking *self)
{
    vesta_matrix_destroy(self->matrix);
    arena_release(&self->structure);
    arena_release(&self->host);
    *self = (reblocking){0};
}

vesta_status reblocking_read_values(const reblocking *self, const vesta_matrix *given)
{
    backend *device = given->context->device;
    const int64_t count = self->matrix->value_count;
    return device->vectors->gather(device, count, self->sources,
                                   (vector_panel){given->values, given->value_count, 1},
                                   (vector_panel){self->matrix->values, count, 1});
}
