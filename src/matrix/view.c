#include "matrix/view.h"

#include "base/sizes.h"
#include "base/versioned.h"

#include <stdlib.h>

enum {
    MOST_CHUNK_VALUES = DEFAULT_CHUNK_BYTES / sizeof(double) /* What the context's staging holds. */
};

void vesta_crs_view_options_init(vesta_crs_view_options *options, size_t size)
{
    const vesta_crs_view_options defaults = {.split_block = -1};
    versioned_init(options, size, &defaults, sizeof defaults);
}

void vesta_crs_arrays_init(vesta_crs_arrays *arrays, size_t size)
{
    versioned_init(arrays, size, NULL, 0);
}

static vesta_status check_request(const vesta_matrix *matrix, const vesta_crs_view_options *options)
{
    VESTA_REQUIRE(options->reserved == 0, "the view's reserved option is not zero");
    VESTA_REQUIRE(options->index_bits == 0 || options->index_bits == 32 ||
                      options->index_bits == 64,
                  "index_bits is %d, not 0, 32 or 64", options->index_bits);
    VESTA_REQUIRE(options->chunk_values >= 0 && options->chunk_values <= MOST_CHUNK_VALUES,
                  "chunk_values, %" PRId64 ", is not from 0 to %d", options->chunk_values,
                  MOST_CHUNK_VALUES);
    if (matrix->is_dense || matrix->symmetry != VESTA_GENERAL)
        return VESTA_FAIL(VESTA_UNSUPPORTED, "a %s matrix has no CRS view",
                          matrix->is_dense ? "dense" : "symmetric");
    VESTA_REQUIRE(options->split_block >= -1 &&
                      options->split_block <= matrix_column_blocks(matrix),
                  "split_block, %" PRId64 ", is not from -1 to the %" PRId64 " column blocks",
                  options->split_block, matrix_column_blocks(matrix));
    return VESTA_OK;
}

static vesta_status allocate_arrays(vesta_crs_view *self, int32_t asked_bits, view_part *part)
{
    const bool fits = part->entries <= INT32_MAX;
    if (asked_bits == 32 && !fits)
        return VESTA_FAIL(VESTA_TOO_LARGE, "%" PRId64 " entries are too many for 32-bit indices",
                          part->entries);
    crs_arrays *crs = &part->crs;
    crs->index_bits = fits && asked_bits != 64 ? 32 : 64;
    const size_t index_bytes = (size_t)crs->index_bits / 8;
    VESTA_TRY(arena_allocate(&self->memory, self->matrix->rows + 1, index_bytes, &crs->row_starts));
    VESTA_TRY(arena_allocate(&self->memory, part->entries, index_bytes, &crs->column_indices));
    return ARENA_ARRAY(&self->memory, crs->values, part->entries);
}

static vesta_status build_part(vesta_crs_view *self, int32_t asked_bits, arena *scratch,
                               view_part *part)
{
    backend *device = self->matrix->context->device;
    line_pattern lines;
    VESTA_TRY(matrix_select_lines(self->matrix, part->range, scratch, &lines));
    part->entries = lines.pattern.value_count;
    part->moves =
        (line_moves){.original_values = self->matrix->value_count,
                     .longest = part->range.widest,
                     .mean_length = (int32_t)(part->entries / larger(lines.pattern.cells, 1))};
    VESTA_TRY(device->views->plan_moves(device, &lines, &self->memory, &part->moves));
    VESTA_TRY(allocate_arrays(self, asked_bits, part));
    VESTA_TRY(device->views->write_indices(device, &lines.pattern, part->crs));
    return device->runtime->zero(device, part->crs.values, bytes_of_doubles(part->entries));
}

static vesta_status build(vesta_crs_view *self, const vesta_crs_view_options *options)
{
    const vesta_matrix *matrix = self->matrix;
    const int64_t blocks = matrix_column_blocks(matrix);
    const int64_t split = options->split_block < 0 ? blocks : options->split_block;
    self->parts[0].range = matrix_column_range(matrix, 0, split);
    self->parts[1].range = matrix_column_range(matrix, split, blocks - split);
    self->part_count = options->split_block < 0 ? 1 : 2;
    self->straight = true;
    for (view_part *part = self->parts; part < self->parts + self->part_count; part++) {
        arena scratch = device_arena(matrix->context->device);
        const vesta_status status = build_part(self, options->index_bits, &scratch, part);
        arena_release(&scratch);
        VESTA_TRY(status);
        self->straight = self->straight && part->moves.straight;
    }
    if (self->straight)
        return VESTA_OK;
    const int64_t chunk = options->chunk_values > 0 ? options->chunk_values : MOST_CHUNK_VALUES;
    return chunk_ring_init(matrix->context, &self->ring,
                           bytes_of_doubles(smaller(chunk, matrix->value_count)));
}

static vesta_status view_init(vesta_crs_view *self, const vesta_crs_view_options *options)
{
    RETURN_IN_CONTEXT(self->matrix->context, build(self, options));
}

vesta_status vesta_crs_view_create(const vesta_matrix *matrix,
                                   const vesta_crs_view_options *options, vesta_crs_view **view)
{
    VESTA_REQUIRE_POINTER(view);
    *view = NULL;
    VESTA_REQUIRE_POINTER(matrix);
    VESTA_IMPORT(vesta_crs_view_options, settings, options);
    VESTA_TRY(check_request(matrix, &settings));
    vesta_crs_view *self = NULL;
    VESTA_TRY(OBJECT_NEW(self));
    self->matrix = matrix;
    self->memory = device_arena(matrix->context->device);
    const vesta_status status = view_init(self, &settings);
    if (status == VESTA_OK)
        *view = self;
    else
        vesta_crs_view_destroy(self);
    return status;
}

void vesta_crs_view_destroy(vesta_crs_view *view)
{
    if (!view)
        return;
    vesta_context *context = view->matrix->context;
    const context_scope scope = context_enter(context, __func__);
    chunk_ring_release(context, &view->ring);
    arena_release(&view->memory);
    context_leave(context, scope);
    free(view);
}

static vesta_status copy_straight(const vesta_crs_view *self, const view_part *part,
                                  value_chunk chunk, vesta_memory memory)
{
    const int64_t start = part->moves.first_value;
    const int64_t first = larger(chunk.first, start);
    const int64_t end = smaller(chunk.end, start + part->entries);
    if (first >= end)
        return VESTA_OK;
    return context_write(self->matrix->context, part->crs.values + (first - start),
                         chunk.values + (first - chunk.first), memory,
                         bytes_of_doubles(end - first));
}

/* The chunk is where the device can read it, unless the view is straight. */
static vesta_status place_values(const vesta_crs_view *self, value_chunk chunk, vesta_memory memory)
{
    backend *device = self->matrix->context->device;
    for (const view_part *part = self->parts; part < self->parts + self->part_count; part++)
        VESTA_TRY(part->moves.straight
                      ? copy_straight(self, part, chunk, memory)
                      : device->views->move_lines(device, &part->moves, chunk, part->crs.values));
    return VESTA_OK;
}

static vesta_status place_chunk(void *view, const void *chunk, int64_t offset, int64_t bytes,
                                void *stream)
{
    (void)stream;
    const int64_t unit = sizeof(double);
    return place_values(view, (value_chunk){chunk, offset / unit, (offset + bytes) / unit},
                        VESTA_MEMORY_DEVICE);
}

static vesta_status set_values(vesta_crs_view *self, const double *values, vesta_memory memory)
{
    vesta_context *context = self->matrix->context;
    const int64_t count = self->matrix->value_count;
    if (self->straight || memory == VESTA_MEMORY_DEVICE || context_shares_host_memory(context))
        return place_values(self, (value_chunk){values, 0, count}, memory);
    const upload_request request = {bytes_of_doubles(count), (const char *)values, place_chunk,
                                    self};
    return chunk_ring_upload(context, &self->ring,
                             request.bytes < STAGE_FROM_BYTES ? NULL : &context->staging, &request);
}

vesta_status vesta_crs_view_set_values(vesta_crs_view *view, const double *values,
                                       vesta_memory memory)
{
    VESTA_REQUIRE_POINTER(view);
    if (view->matrix->value_count > 0)
        VESTA_REQUIRE_POINTER(values);
    VESTA_TRY(check_memory(memory));
    RETURN_IN_CONTEXT(view->matrix->context, set_values(view, values, memory));
}

vesta_status view_find_part(const vesta_crs_view *self, vesta_part name, const view_part **part)
{
    VESTA_REQUIRE(name >= VESTA_PART_WHOLE && name <= VESTA_PART_F, "%d is not a part", name);
    if (self->part_count == 1)
        VESTA_REQUIRE(name == VESTA_PART_WHOLE, "a whole view has no E or F: set split_block");
    else
        VESTA_REQUIRE(name != VESTA_PART_WHOLE, "a partitioned view has only the parts E and F");
    *part = &self->parts[name == VESTA_PART_F];
    return VESTA_OK;
}

vesta_status vesta_crs_view_get_arrays(const vesta_crs_view *view, vesta_part part,
                                       vesta_crs_arrays *arrays)
{
    VESTA_REQUIRE_POINTER(view);
    VESTA_REQUIRE_POINTER(arrays);
    const view_part *found = NULL;
    VESTA_TRY(view_find_part(view, part, &found));
    const vesta_crs_arrays ours = {.rows = view->matrix->rows,
                                   .columns = found->range.columns,
                                   .entries = found->entries,
                                   .row_starts = found->crs.row_starts,
                                   .column_indices = found->crs.column_indices,
                                   .values = found->crs.values,
                                   .index_bits = found->crs.index_bits,
                                   .straight_copy = found->moves.straight};
    return VESTA_EXPORT(vesta_crs_arrays, &ours, arrays);
}
