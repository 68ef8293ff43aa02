/*
 * Summing S = H_ff - G'G in place. In sparse form a kept block owns its row of the lower triangle.
 * In dense form it owns its column, which is stored just as a row of the upper triangle would be.
 */
#include "formulas/damping.h"
#include "host/common/cells.hpp"
#include "host/matrix/symmetric_row.hpp"
#include "schur.h"

#include <algorithm>

using namespace host;

namespace
{

/* The cells of S that one kept block owns. */
struct owned_row {
    const schur_complement &self;
    int32_t kept;
    double *target;
    int64_t leading; /* 0 for the sparse form */
    int32_t *slots;

    const int32_t *starts() const
    {
        return self.coupling.pattern.column_starts;
    }

    int64_t size() const
    {
        return starts()[kept + 1] - starts()[kept];
    }

    bool owns(int32_t other) const
    {
        return leading > 0 ? other >= kept : other >= 0 && other <= kept;
    }

    template <typename Size>
    cell_place place(Size shared, int32_t other) const
    {
        if (leading > 0)
            return {target + block_start(shared, starts(), kept) * leading +
                        block_start(shared, starts(), other),
                    leading};
        if constexpr (is_fixed<Size>)
            return {target + int64_t{slots[other]} * shared * shared, shared};
        else
            return {target + self.reduced.cell_offsets[slots[other]],
                    block_size(shared, starts(), other)};
    }

    void clear() const
    {
        const int64_t start = starts()[kept];
        if (leading > 0) {
            for (int64_t i = start; i < start + size(); i++)
                std::fill_n(target + i * leading + start, self.partition->kept_columns - start,
                            0.0);
            return;
        }
        const block_pattern &reduced = self.reduced;
        const int32_t first = reduced.row_cells[kept];
        const int32_t diagonal = reduced.row_cells[kept + 1] - 1;
        for (int32_t cell = first; cell <= diagonal; cell++)
            slots[reduced.cell_columns[cell]] = cell;
        std::fill(target + reduced.cell_offsets[first],
                  target + reduced.cell_offsets[diagonal] + size() * size(), 0.0);
    }
};

/* Adds the row's part of J'J. Its cells in J are those of one column block. */
template <typename Height, typename Size>
void add_jacobian(const owned_row row, int32_t block, Height shared_height, Size shared_size)
{
    const block_matrix matrix = *row.self.matrix;
    const block_pattern &pattern = matrix.pattern;
    const block_partition &partition = *row.self.partition;
    const host_column_cell *cells = host_index_of(&matrix)->cells;
    const auto size = block_size(shared_size, row.starts(), row.kept);
    const cell_place diagonal = row.place(shared_size, row.kept);
    const int32_t end = host_index_of(&matrix)->starts[block + 1];
    for (int32_t k = host_index_of(&matrix)->starts[block]; k < end; k++) {
        const host_column_cell own = cells[k];
        const auto height = block_size(shared_height, pattern.row_starts, own.row_block);
        const double *a = matrix.values + own.offset;
        if (is_fixed<Height> && end - k > prefetch_distance)
            prefetch(matrix.values + cells[k + prefetch_distance].offset, int64_t{height} * size);
        add_product(height, size, size, fixed<1>{}, a, a, diagonal.values, diagonal.stride);
        if (!row.self.joins_kept)
            continue;
        const int32_t *bounds = pattern.row_cells + own.row_block;
        for (int32_t cell = bounds[0]; cell < bounds[1]; cell++) {
            const int32_t other =
                partition.positions[pattern.cell_columns[cell]] - partition.eliminated_blocks;
            if (other == row.kept || !row.owns(other))
                continue;
            const cell_place to = row.place(shared_size, other);
            add_product(height, size, block_size(shared_size, row.starts(), other), fixed<1>{}, a,
                        matrix.values + pattern.cell_offsets[cell], to.values, to.stride);
        }
    }
}

/* Subtracts the row's part of G'G. */
template <typename Height, typename Size>
void subtract_coupling(const owned_row row, Height shared_height, Size shared_size)
{
    const block_matrix coupling = row.self.coupling;
    const block_pattern &pattern = coupling.pattern;
    const host_column_cell *cells = host_index_of(&coupling)->cells;
    const auto size = block_size(shared_size, row.starts(), row.kept);
    const int32_t end = host_index_of(&coupling)->starts[row.kept + 1];

    /* The rows of G are sorted, so the cells to pair with lie on one side of the row's own. */
    const auto partners = [&](host_column_cell own) {
        const int32_t *bounds = pattern.row_cells + own.row_block;
        return row.leading > 0 ? index_range{own.cell, bounds[1]}
                               : index_range{bounds[0], own.cell + 1};
    };
    const auto values_of = [&](int32_t cell) {
        if constexpr (is_fixed<Height> && is_fixed<Size>)
            return coupling.values + int64_t{cell} * shared_height * shared_size;
        else
            return coupling.values + pattern.cell_offsets[cell];
    };
    for (int32_t k = host_index_of(&coupling)->starts[row.kept]; k < end; k++) {
        const host_column_cell own = cells[k];
        const auto height = block_size(shared_height, pattern.row_starts, own.row_block);
        index_range ahead = {0, 0};
        if (end - k > 2 * prefetch_distance) {
            __builtin_prefetch(pattern.row_cells + cells[k + 2 * prefetch_distance].row_block);
            ahead = partners(cells[k + 4]);
            __builtin_prefetch(pattern.cell_columns + ahead.first);
            if constexpr (is_fixed<Height>)
                prefetch(values_of(ahead.first),
                         int64_t{smaller(ahead.end - ahead.first, 8)} * height * size);
        }
        const index_range range = partners(own);
        for (int32_t cell = range.first; cell < range.end; cell++) {
            const int32_t other = pattern.cell_columns[cell];
            const cell_place to = row.place(shared_size, other);
            add_product(height, size, block_size(shared_size, row.starts(), other), fixed<-1>{},
                        coupling.values + own.offset, values_of(cell), to.values, to.stride);
        }
    }
}

void sum_row(const owned_row &row, diagonal_shift shift)
{
    const block_matrix &matrix = *row.self.matrix;
    const block_partition &partition = *row.self.partition;
    const int32_t block = partition.blocks[partition.eliminated_blocks + row.kept];
    row.clear();
    if (matrix.pattern.symmetry == VESTA_GENERAL)
        run_specialized<ALL_LINES, ROW_SIZE, KEPT_SIZE>(
            [&](auto height, auto size) { add_jacobian(row, block, height, size); },
            matrix.pattern.row_size, partition.kept_size);
    else
        copy_symmetric_row(matrix, block, [&](int32_t other_block) {
            const int32_t other = partition.positions[other_block] - partition.eliminated_blocks;
            return row.owns(other) ? row.place(ANY_SIZE, other) : cell_place{nullptr, 0};
        });
    const cell_place diagonal = row.place(ANY_SIZE, row.kept);
    for (int64_t i = 0; shift.values && i < row.size(); i++) {
        double &entry = diagonal.values[i * diagonal.stride + i];
        entry = add_shift(&shift, matrix.pattern.column_starts[block] + i, entry);
    }
    if (partition.eliminated_blocks > 0)
        run_specialized<ALL_LINES, ELIMINATED_SIZE, KEPT_SIZE>(
            [&](auto height, auto size) { subtract_coupling(row, height, size); },
            partition.eliminated_size, partition.kept_size);
}

} // namespace

void host_schur_sum(const schur_complement *self, index_range blocks, diagonal_shift shift,
                    double *target, int64_t leading, int32_t *slots)
{
    for (int32_t kept = blocks.first; kept < blocks.end; kept++)
        sum_row({*self, kept, target, leading, slots}, shift);
}
