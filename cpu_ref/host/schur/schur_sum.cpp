/*
 * Summing S = H_ff - G'G in place. In sparse form a kept block owns its row of the lower triangle.
 * In dense form it owns its column, which is stored just as a row of the upper triangle would be.
 */
#include "formulas/damping.h"
#include "host/common/cells.hpp"
#include "host/matrix/column_walk.hpp"
#include "host/matrix/symmetric_row.hpp"
#include "schur.h"

#include <algorithm>

using namespace host;

namespace
{

/* The cells of S that one kept block owns, or one part of their sums. */
struct owned_row {
    const schur_complement &self;
    row_part part;
    bool is_upper;   /* Whether they are those from the diagonal on, and not those up to it. */
    double *target;  /* The block's first line, with every column; or all of the sparse form. */
    int64_t leading; /* 0 for the sparse form */
    int32_t *slots;
    /* Copies, which a kernel can keep in registers across its stores. */
    const int32_t *starts = self.coupling.pattern.column_starts;
    const int64_t *offsets = self.reduced.cell_offsets;
    const bool *shared_blocks = self.shared;
    bool is_shared_row = is_shared(part.kept);

    int64_t size() const
    {
        return ::block_size(starts, part.kept);
    }

    bool is_shared(int32_t kept) const
    {
        return shared_blocks && shared_blocks[kept];
    }

    /* Whether the cell is stored in this row. */
    bool holds(int32_t other) const
    {
        return is_upper ? other >= part.kept : other >= 0 && other <= part.kept;
    }

    /* Whether its products are taken for this row, which is not the other's then. */
    bool sums(int32_t other) const
    {
        return other >= 0 && is_shared(other) != is_shared_row ? is_shared_row : holds(other);
    }

    index_range cells_in(const block_matrix &matrix, int32_t block) const
    {
        return host_column_run(host_index_of(&matrix), block, part.place, part.count);
    }

    template <typename Size>
    cell_place place(Size shared, int32_t other) const
    {
        if (leading > 0)
            return {target + block_start(shared, starts, other), leading};
        if constexpr (is_fixed<Size>)
            return {target + int64_t{slots[other]} * shared * shared, shared};
        else
            return {target + offsets[slots[other]], block_size(shared, starts, other)};
    }

    void clear() const
    {
        if (leading > 0) {
            const int64_t first = starts[part.kept];
            for (int64_t i = 0; i < size(); i++)
                std::fill_n(target + i * leading + first, self.partition->kept_columns - first,
                            0.0);
            return;
        }
        const block_pattern &reduced = self.reduced;
        const int32_t first = reduced.row_cells[part.kept];
        const int32_t diagonal = reduced.row_cells[part.kept + 1] - 1;
        for (int32_t cell = first; cell <= diagonal; cell++)
            slots[reduced.cell_columns[cell]] = cell;
        std::fill(target + reduced.cell_offsets[first],
                  target + reduced.cell_offsets[diagonal] + size() * size(), 0.0);
    }

    /* Adds sign a'b to the row's cell for a block. Most partners are of the row's own size. */
    template <typename Depth, typename Shared, typename Size, typename Sign>
    void add_term(Depth depth, Shared shared, Size own_size, int32_t other, Sign sign,
                  const double *a, const double *b) const
    {
        const cell_place to = place(shared, other);
        const auto width = block_size(shared, starts, other);
        if constexpr (is_fixed<Size> && !is_fixed<Shared>)
            if (width == own_size)
                return add_product(depth, own_size, own_size, sign, a, b, to.values, to.stride);
        add_product(depth, own_size, width, sign, a, b, to.values, to.stride);
    }

    /* Adds the cell that the parts of a shared block have summed, which may be the other block. */
    void add_partials(int32_t other) const
    {
        const int32_t shared = is_shared_row ? part.kept : other;
        const int64_t line = self.partition->kept_columns;
        const int64_t down = is_shared_row ? line : 1;
        const int64_t across = is_shared_row ? 1 : line;
        const cell_place to = place(ANY_SIZE, other);
        for (int32_t k = self.first_parts[shared]; k < self.first_parts[shared + 1]; k++) {
            const double *from =
                self.partials + self.parts[k].offset + starts[is_shared_row ? other : part.kept];
            for (int64_t i = 0; i < size(); i++)
                for (int64_t j = 0; j < ::block_size(starts, other); j++)
                    to.values[i * to.stride + j] += from[i * down + j * across];
        }
    }

    void add_all_partials() const
    {
        const index_range cells = leading > 0 ? index_range{part.kept, self.partition->kept_blocks}
                                              : index_range{self.reduced.row_cells[part.kept],
                                                            self.reduced.row_cells[part.kept + 1]};
        for (int32_t cell = cells.first; cell < cells.end; cell++) {
            const int32_t other = leading > 0 ? cell : self.reduced.cell_columns[cell];
            if (is_shared_row || is_shared(other))
                add_partials(other);
        }
    }
};

/* Adds the row's part of J'J. Its cells in J are those of one column block. */
template <typename Height, typename Shared, typename Size>
void add_jacobian(const owned_row row, int32_t block, Height shared_height, Shared shared_size,
                  Size size)
{
    const block_matrix matrix = *row.self.matrix;
    const block_pattern &pattern = matrix.pattern;
    const block_partition partition = *row.self.partition;
    const host_column_cell *cells = host_index_of(&matrix)->cells;
    const cell_place diagonal = row.place(shared_size, row.part.kept);
    const bool has_partners = row.is_shared_row || row.self.joins_unshared;
    const auto add_cell = [&](host_column_cell own, auto height) {
        const double *a = matrix.values + own.offset;
        add_product(height, size, size, fixed<1>{}, a, a, diagonal.values, diagonal.stride);
        if (!has_partners)
            return;
        const int32_t *bounds = pattern.row_cells + own.row_block;
        for (int32_t cell = bounds[0]; cell < bounds[1]; cell++) {
            const int32_t other =
                partition.positions[pattern.cell_columns[cell]] - partition.eliminated_blocks;
            if (other != row.part.kept && row.sums(other))
                row.add_term(height, shared_size, size, other, fixed<1>{}, a,
                             matrix.values + pattern.cell_offsets[cell]);
        }
    };
    const auto [first, end] = row.cells_in(matrix, block);
    for (int32_t k = first; k < end; k++) {
        const auto height = block_size(shared_height, pattern.row_starts, cells[k].row_block);
        if (end - k > prefetch_distance) {
            prefetch(matrix.values + cells[k + prefetch_distance].offset, int64_t{height} * size);
            if constexpr (!is_fixed<Height>)
                __builtin_prefetch(pattern.row_starts + cells[k + prefetch_distance].row_block);
        }
        if (has_partners && !row.is_shared_row && end - k > 3 * prefetch_distance)
            prefetch_row(matrix, cells + k, int64_t{height} * size);
        if constexpr (!is_fixed<Height>)
            if (height == USUAL_ROW_SIZE) { /* Among priors of other heights. */
                add_cell(cells[k], fixed<USUAL_ROW_SIZE>{});
                continue;
            }
        add_cell(cells[k], height);
    }
}

/* Subtracts the row's part of G'G. */
template <typename Height, typename Shared, typename Size>
void subtract_coupling(const owned_row row, Height shared_height, Shared shared_size, Size size)
{
    const block_matrix coupling = row.self.coupling;
    const block_pattern &pattern = coupling.pattern;
    const host_column_cell *cells = host_index_of(&coupling)->cells;
    const auto [first, end] = row.cells_in(coupling, row.part.kept);

    /* The rows of G are sorted, so the cells to pair with lie on one side of the row's own. */
    const auto partners = [&](host_column_cell own) {
        const int32_t *bounds = pattern.row_cells + own.row_block;
        return row.is_shared_row ? index_range{bounds[0], bounds[1]}
               : row.is_upper    ? index_range{own.cell, bounds[1]}
                                 : index_range{bounds[0], own.cell + 1};
    };
    const auto values_of = [&](int32_t cell) {
        if constexpr (is_fixed<Height> && is_fixed<Shared>)
            return coupling.values + int64_t{cell} * shared_height * shared_size;
        else
            return coupling.values + pattern.cell_offsets[cell];
    };
    for (int32_t k = first; k < end; k++) {
        const host_column_cell own = cells[k];
        const auto height = block_size(shared_height, pattern.row_starts, own.row_block);
        if (end - k > 2 * prefetch_distance) {
            __builtin_prefetch(pattern.row_cells + cells[k + 2 * prefetch_distance].row_block);
            if constexpr (!is_fixed<Shared>)
                __builtin_prefetch(pattern.cell_offsets + cells[k + 2 * prefetch_distance].cell);
            const index_range ahead = partners(cells[k + 4]);
            __builtin_prefetch(pattern.cell_columns + ahead.first);
            if constexpr (is_fixed<Height>)
                prefetch(values_of(ahead.first),
                         int64_t{smaller(ahead.end - ahead.first, 8)} * height * size);
        }
        const index_range range = partners(own);
        for (int32_t cell = range.first; cell < range.end; cell++) {
            const int32_t other = pattern.cell_columns[cell];
            if (!row.shared_blocks || row.sums(other))
                row.add_term(height, shared_size, size, other, fixed<-1>{},
                             coupling.values + own.offset, values_of(cell));
        }
    }
}

int32_t column_block_of(const owned_row &row)
{
    return row.self.partition->blocks[row.self.partition->eliminated_blocks + row.part.kept];
}

void add_matrix(const owned_row &row)
{
    const block_matrix &matrix = *row.self.matrix;
    const block_partition &partition = *row.self.partition;
    const int32_t block = column_block_of(row);
    if (matrix.pattern.symmetry == VESTA_GENERAL)
        run_specialized<ALL_LINES, ROW_SIZE, KEPT_SIZE>(
            [&](auto height, auto shared) {
                with_mixed_size<is_fixed<decltype(height)>>(
                    block_size(shared, row.starts, row.part.kept),
                    [&](auto size) { add_jacobian(row, block, height, shared, size); });
            },
            matrix.pattern.row_size, partition.kept_size);
    else
        copy_symmetric_row(matrix, block, [&](int32_t other_block) {
            const int32_t other = partition.positions[other_block] - partition.eliminated_blocks;
            return row.holds(other) ? row.place(ANY_SIZE, other) : cell_place{nullptr, 0};
        });
}

void subtract_eliminated(const owned_row &row)
{
    const block_partition &partition = *row.self.partition;
    if (partition.eliminated_blocks > 0)
        run_specialized<ALL_LINES, ELIMINATED_SIZE, KEPT_SIZE>(
            [&](auto height, auto shared) {
                with_mixed_size<is_fixed<decltype(height)>>(
                    block_size(shared, row.starts, row.part.kept),
                    [&](auto size) { subtract_coupling(row, height, shared, size); });
            },
            partition.eliminated_size, partition.kept_size);
}

void sum_row(const owned_row &row, diagonal_shift shift)
{
    const schur_complement &self = row.self;
    const bool is_whole = !row.is_shared_row;
    row.clear();
    if (is_whole)
        add_matrix(row);
    if (self.parts)
        row.add_all_partials();
    const cell_place diagonal = row.place(ANY_SIZE, row.part.kept);
    const int64_t column = self.matrix->pattern.column_starts[column_block_of(row)];
    for (int64_t i = 0; shift.values && i < row.size(); i++) {
        double &entry = diagonal.values[i * diagonal.stride + i];
        entry = add_shift(&shift, column + i, entry);
    }
    if (is_whole)
        subtract_eliminated(row);
}

} // namespace

void host_schur_sum_part(const schur_complement *self, row_part part, int64_t leading)
{
    const owned_row row = {
        *self,  part, leading > 0, self->partials + part.offset, self->partition->kept_columns,
        nullptr};
    std::fill_n(row.target, row.size() * row.leading, 0.0);
    add_matrix(row);
    subtract_eliminated(row);
}

void host_schur_sum(const schur_complement *self, index_range blocks, diagonal_shift shift,
                    double *target, int64_t leading, int32_t *slots)
{
    const int32_t *starts = self->coupling.pattern.column_starts;
    for (int32_t kept = blocks.first; kept < blocks.end; kept++)
        sum_row(
            {*self, {kept, 0, 1, 0}, leading > 0, target + starts[kept] * leading, leading, slots},
            shift);
}
