/*
 * The two sparse products that apply an implicit Schur complement, each with the eliminated or the
 * kept columns only. Scatter multiplies by the matrix, row by row. Gather multiplies by its
 * transpose, down the columns.
 */
#include "formulas/partition.h"
#include "host/common/cells.hpp"
#include "host/matrix/symmetric_row.hpp"
#include "implicit.h"

using namespace host;

namespace
{

/* The matrix, seen through one part. */
struct part_view {
    block_matrix matrix;
    block_partition partition;
    part_extent extent;

    part_view(const host_implicit *self, part which)
        : matrix(*self->matrix), partition(*self->partition), extent(extent_of(&partition, which))
    {
    }

    template <typename Width>
    int64_t start_of(Width shared, int32_t position) const
    {
        if constexpr (is_fixed<Width>)
            return int64_t{position - extent.first_position} * shared;
        else
            return partition.starts[position] - extent.first_column;
    }

    /* inner = a sums + b inner, for `Lines` lines of a row block from `top`, times x. */
    template <int Lines, typename Width>
    void multiply_lines(Width shared_width, int32_t row, int64_t top, double a, const double *x,
                        double b, double *inner) const
    {
        const block_pattern &pattern = matrix.pattern;
        double sums[Lines] = {};
        for (int32_t cell = pattern.row_cells[row]; cell < pattern.row_cells[row + 1]; cell++) {
            const int32_t position = partition.positions[pattern.cell_columns[cell]];
            if (position < extent.first_position ||
                position >= extent.first_position + extent.blocks)
                continue;
            const auto width = block_size(shared_width, partition.starts, position);
            const double *values = matrix.values + pattern.cell_offsets[cell] + top * width;
            const double *factors = x + start_of(shared_width, position);
            for_each_piece(width, [&](int first, auto piece) {
                for (int64_t i = 0; i < Lines; i++) {
                    packed<decltype(piece)::value> products;
                    products.add_products(values + i * width + first, factors + first);
                    sums[i] += products.sum();
                }
            });
        }
        for (int64_t i = 0; i < Lines; i++)
            inner[top + i] = a * sums[i] + (b == 0 ? 0 : b * inner[top + i]);
    }

    /* y += a J_block' inner */
    template <typename Height, typename Width>
    void add_column(Height shared_height, Width width, int32_t block, double a, const double *inner,
                    double *y) const
    {
        const int32_t *row_starts = matrix.pattern.row_starts;
        const host_column_cell *cells = host_index_of(&matrix)->cells;
        const int32_t end = host_index_of(&matrix)->starts[block + 1];
        for_each_piece(width, [&](int first, auto piece) {
            packed<decltype(piece)::value> sums;
            for (int32_t k = host_index_of(&matrix)->starts[block]; k < end; k++) {
                const auto height = block_size(shared_height, row_starts, cells[k].row_block);
                const double *factors =
                    inner + block_start(shared_height, row_starts, cells[k].row_block);
                if (is_fixed<Height> && piece > 3 && end - k > prefetch_distance)
                    prefetch(matrix.values + cells[k + prefetch_distance].offset, height * piece);
                for (int64_t i = 0; i < height; i++)
                    sums.add(factors[i], matrix.values + cells[k].offset + i * width + first);
            }
            sums.scale(a);
            sums.add(1, y + first);
            sums.store(y + first);
        });
    }

    /* y += a A_block inner */
    void add_symmetric_row(int32_t block, int size, double a, const double *inner, double *y) const
    {
        visit_symmetric_row(matrix, block, [&](int32_t other, const symmetric_cell &cell) {
            const int32_t position = partition.positions[other];
            for (int64_t i = 0; position >= 0 && i < size; i++) {
                double sum = 0;
                for (int64_t j = 0; j < cell.width; j++)
                    sum += cell(i, j) * inner[partition.starts[position] + j];
                y[i] += a * sum;
            }
        });
    }
};

} // namespace

void host_scatter(const host_implicit *self, part which, index_range rows, double a,
                  const double *x, double b, double *inner)
{
    const part_view view(self, which);
    const int32_t *row_starts = view.matrix.pattern.row_starts;
    const auto kernel = [&](auto height, auto width) {
        for (int32_t row = rows.first; row < rows.end; row++) {
            double *result = inner + block_start(height, row_starts, row);
            const int lines = block_size(height, row_starts, row);
            int top = 0;
            for (; lines - top >= USUAL_ROW_SIZE; top += USUAL_ROW_SIZE)
                view.multiply_lines<USUAL_ROW_SIZE>(width, row, top, a, x, b, result);
            for (; top < lines; top++)
                view.multiply_lines<1>(width, row, top, a, x, b, result);
        }
    };
    run_specialized<ALL_LINES, ROW_SIZE, KEPT_SIZE>(kernel, view.matrix.pattern.row_size,
                                                    view.extent.size);
}

void host_gather(const host_implicit *self, part which, index_range positions, double a,
                 const double *inner, double b, double *y)
{
    const part_view view(self, which);
    const bool general = view.matrix.pattern.symmetry == VESTA_GENERAL;
    const auto kernel = [&](auto height, auto shared_width) {
        for (int32_t position = positions.first; position < positions.end; position++) {
            const int32_t block = view.partition.blocks[position];
            const auto width = block_size(shared_width, view.partition.starts, position);
            double *result = y + view.start_of(shared_width, position);
            if (host_column_is_long(host_index_of(&view.matrix), block)) {
                host_join_long_column(&view.matrix, block, a, b, result);
                continue;
            }
            for (int j = 0; j < width; j++)
                result[j] = b == 0 ? 0 : b * result[j];
            if (general)
                view.add_column(height, width, block, a, inner, result);
            else if constexpr (!is_fixed<decltype(height)>)
                view.add_symmetric_row(block, width, a, inner, result);
        }
    };
    /* Only the general kernel reads symmetric matrices. */
    run_specialized<COMPLETE_LINES, ROW_SIZE, KEPT_SIZE>(
        kernel, general ? view.matrix.pattern.row_size : ANY_SIZE, view.extent.size);
}
