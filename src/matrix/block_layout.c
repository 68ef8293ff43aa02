/* Checks a caller's block-sparse layout, and turns it into a pattern. */
#include "base/threads.h"
#include "matrix/pattern.h"

/* One side of a matrix, cut into blocks. */
typedef struct block_cuts {
    int32_t *starts;
    int32_t total, common_size;
} block_cuts;

/*
 * Fills in the starts as if all blocks had the size of the first, and says whether they do. Even if
 * not, many threads have then faulted in the array, which takes longer than filling it.
 */
static bool start_evenly(const int32_t *sizes, int32_t count, int threads, int32_t *starts)
{
    bool even = count > 0 && sizes[0] > 0;
#pragma omp parallel for num_threads(threads_for(count, threads)) reduction(&& : even)
    for (int32_t block = 0; block < count; block++) {
        starts[block] = (int32_t)((int64_t)block * sizes[0]);
        even = even && sizes[block] == sizes[0];
    }
    return even;
}

static vesta_status import_sizes(const int32_t *sizes, int32_t count, const char *side, int threads,
                                 arena *host, block_cuts *cuts)
{
    VESTA_REQUIRE(sizes || count == 0, "%s_block_sizes is NULL", side);
    VESTA_TRY(ARENA_ARRAY(host, cuts->starts, count + 1));
    const bool even = start_evenly(sizes, count, threads, cuts->starts);
    cuts->common_size = even ? sizes[0] : 0;
    int64_t total = (int64_t)count * cuts->common_size;
    for (int32_t block = 0; !even && block < count; block++) {
        VESTA_REQUIRE(sizes[block] > 0, "%s block %d has size %d, which is not positive", side,
                      block, sizes[block]);
        cuts->starts[block] = (int32_t)total;
        total += sizes[block];
    }
    VESTA_TRY(check_count(total, "rows or columns"));
    cuts->starts[count] = cuts->total = (int32_t)total;
    return VESTA_OK;
}

static vesta_status check_same_blocks(const vesta_block_sparse_layout *layout)
{
    VESTA_REQUIRE(layout->row_blocks == layout->column_blocks,
                  "a symmetric matrix has %" PRId64 " row blocks but %" PRId64 " column blocks",
                  layout->row_blocks, layout->column_blocks);
    for (int64_t block = 0; block < layout->row_blocks; block++)
        VESTA_REQUIRE(layout->row_block_sizes[block] == layout->column_block_sizes[block],
                      "block %" PRId64 " of a symmetric matrix has %d rows but %d columns", block,
                      layout->row_block_sizes[block], layout->column_block_sizes[block]);
    return VESTA_OK;
}

static int64_t cell_values(const block_pattern *pattern, int32_t row, int32_t cell)
{
    return (int64_t)block_size(pattern->row_starts, row) *
           block_size(pattern->column_starts, pattern->cell_columns[cell]);
}

/* The sum fits: distinct cells cover at most rows x columns entries. */
static void pack_cells(block_pattern *pattern)
{
    int64_t offset = 0;
    for (int32_t row = 0; row < pattern->row_blocks; row++)
        for (int32_t cell = pattern->row_cells[row]; cell < pattern->row_cells[row + 1]; cell++) {
            pattern->cell_offsets[cell] = offset;
            offset += cell_values(pattern, row, cell);
        }
}

static vesta_status import_offsets(const vesta_block_sparse_layout *layout, int threads,
                                   arena *host, block_pattern *pattern)
{
    VESTA_REQUIRE(layout->value_count >= 0, "value_count, %" PRId64 ", is negative",
                  layout->value_count);
    VESTA_TRY(ARENA_ARRAY(host, pattern->cell_offsets, pattern->cells));
    if (!layout->cell_offsets)
        pack_cells(pattern);
    const int64_t *offsets = layout->cell_offsets ? layout->cell_offsets : pattern->cell_offsets;
    const int64_t limit = layout->value_count > 0 ? layout->value_count : INT64_MAX;
    int64_t last_end = 0;
    int32_t wrong = pattern->cells;
#pragma omp parallel for num_threads(threads_for_cells(pattern->cells, threads))                   \
    reduction(max                                                                                  \
              : last_end) reduction(min                                                            \
                                    : wrong)
    for (int32_t row = 0; row < pattern->row_blocks; row++)
        for (int32_t cell = pattern->row_cells[row]; cell < pattern->row_cells[row + 1]; cell++) {
            const int64_t offset = offsets[cell];
            const int64_t end = size_sum(larger(offset, 0), cell_values(pattern, row, cell));
            if ((offset < 0 || end > limit) && cell < wrong)
                wrong = cell;
            last_end = larger(last_end, end);
            pattern->cell_offsets[cell] = offset;
        }
    if (wrong < pattern->cells) {
        VESTA_REQUIRE(offsets[wrong] >= 0, "cell %d has the negative offset %" PRId64, wrong,
                      offsets[wrong]);
        return VESTA_FAIL(VESTA_INVALID_ARGUMENT,
                          "cell %d, at offset %" PRId64 ", ends past the value_count of %" PRId64,
                          wrong, offsets[wrong], limit);
    }
    pattern->value_count = larger(layout->value_count, last_end);
    return check_value_count(pattern->value_count);
}

vesta_status pattern_from_blocks(const vesta_block_sparse_layout *layout, int threads, arena *host,
                                 block_pattern *pattern)
{
    VESTA_REQUIRE(layout->reserved == 0, "the layout's reserved field is not zero");
    VESTA_TRY(check_count(layout->row_blocks, "row blocks"));
    VESTA_TRY(check_count(layout->column_blocks, "column blocks"));
    block_cuts rows = {0};
    block_cuts columns = {0};
    VESTA_TRY(import_sizes(layout->row_block_sizes, (int32_t)layout->row_blocks, "row", threads,
                           host, &rows));
    VESTA_TRY(import_sizes(layout->column_block_sizes, (int32_t)layout->column_blocks, "column",
                           threads, host, &columns));
    VESTA_TRY(check_symmetry(layout->symmetry, rows.total, columns.total));
    if (layout->symmetry != VESTA_GENERAL)
        VESTA_TRY(check_same_blocks(layout));

    *pattern = (block_pattern){.row_blocks = (int32_t)layout->row_blocks,
                               .column_blocks = (int32_t)layout->column_blocks,
                               .rows = rows.total,
                               .columns = columns.total,
                               .row_size = rows.common_size,
                               .column_size = columns.common_size,
                               .symmetry = layout->symmetry,
                               .row_starts = rows.starts,
                               .column_starts = columns.starts};
    VESTA_TRY(pattern_import_cells(
        (index_array){layout->row_cells, 64}, (index_array){layout->cell_columns, 32},
        (layout_words){"row_cells", "row block", "column block", "cell"}, threads, host, pattern));
    VESTA_TRY(import_offsets(layout, threads, host, pattern));
    pattern_keep_triangle(pattern, threads);
    return VESTA_OK;
}
