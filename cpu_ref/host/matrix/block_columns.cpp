/* Scaling the columns of a block-sparse matrix, and the block diagonal of J'J. */
#include "block_matrix.h"
#include "host/common/cells.hpp"
#include "host/common/shares.hpp"

#include <algorithm>

using namespace host;

vesta_status host_block_scale(backend *self, const block_matrix *matrix, const double *scales)
{
    const block_pattern &pattern = matrix->pattern;
#pragma omp parallel for num_threads(host_threads(self, pattern.value_count))
    for (int32_t row = 0; row < pattern.row_blocks; row++)
        for (int32_t cell = pattern.row_cells[row]; cell < pattern.row_cells[row + 1]; cell++) {
            const int32_t width = block_size(pattern.column_starts, pattern.cell_columns[cell]);
            const double *factors = scales + pattern.column_starts[pattern.cell_columns[cell]];
            double *line = matrix->values + pattern.cell_offsets[cell];
            for (int32_t i = 0; i < block_size(pattern.row_starts, row); i++, line += width)
                for (int32_t j = 0; j < width; j++)
                    line[j] *= factors[j];
        }
    return VESTA_OK;
}

/* The plan is only an array: where each square starts. */
vesta_status host_plan_gram(backend * /*self*/, const block_matrix *matrix, arena * /*host*/,
                            arena *device, gram_plan **plan)
{
    const block_pattern &pattern = matrix->pattern;
    int64_t *starts = nullptr;
    VESTA_TRY(ARENA_ARRAY(device, starts, pattern.column_blocks + 1));
    starts[0] = 0;
    for (int32_t block = 0; block < pattern.column_blocks; block++) {
        const int64_t width = block_size(pattern.column_starts, block);
        starts[block + 1] = starts[block] + width * width;
    }
    *plan = reinterpret_cast<gram_plan *>(starts);
    return VESTA_OK;
}

static void sum_square(const block_matrix &matrix, int32_t block, double *square)
{
    const host_column_index &index = *host_index_of(&matrix);
    const int32_t end = index.starts[block + 1];
    const auto sum_cells = [&](auto width) {
        std::fill_n(square, int64_t{width} * width, 0.0);
        for (int32_t k = index.starts[block]; k < end; k++) {
            if (end - k > prefetch_distance)
                prefetch(matrix.values + index.cells[k + prefetch_distance].offset, width);
            const double *cell = matrix.values + index.cells[k].offset;
            add_product(block_size(matrix.pattern.row_starts, index.cells[k].row_block), width,
                        width, 1.0, cell, cell, square, width);
        }
    };
    /* A single column has no loop across it to unroll. */
    const int size = block_size(matrix.pattern.column_starts, block);
    if (size == 1)
        run_general(sum_cells, size);
    else
        run_specialized<COMPLETE_LINES, KEPT_SIZE>(sum_cells, size);
}

/* One thread sums each square, in cell order. */
vesta_status host_block_gram(backend *self, const block_matrix *matrix, const gram_plan *plan,
                             double *squares)
{
    const auto *starts = reinterpret_cast<const int64_t *>(plan);
    const int threads = host_threads(self, matrix->pattern.value_count);
    const int shares = host_shares(threads);
    for_each_share(threads, shares, [&](int share) {
        const index_range range =
            host_share(host_index_of(matrix)->starts, matrix->pattern.column_blocks, share, shares);
        for (int32_t block = range.first; block < range.end; block++)
            sum_square(*matrix, block, squares + starts[block]);
    });
    return VESTA_OK;
}
