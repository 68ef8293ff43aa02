/*
 * Block Cholesky elimination of the independent blocks, in the notation of backend/schur.h. One
 * thread sums a block's row of H, factors its diagonal block into L, and turns the rest of the row
 * into G by forward substitution, all while the row is in cache.
 */
#include "formulas/damping.h"
#include "host/common/cells.hpp"
#include "host/matrix/symmetric_row.hpp"
#include "schur.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

using namespace host;

namespace
{

/* Factors a square in place. Returns its first bad pivot, or -1. */
template <typename Size>
HOST_INLINE int factor_square(Size size, double *l)
{
    for (int64_t i = 0; i < size; i++) {
        double *row = l + i * size;
        double pivot = row[i];
        for (int64_t j = 0; j < i; j++) {
            double entry = row[j];
            for (int64_t k = 0; k < j; k++)
                entry -= row[k] * l[j * size + k];
            row[j] = entry * l[j * size + j];
            pivot -= row[j] * row[j];
        }
        if (!(pivot > 0 && pivot <= DBL_MAX))
            return static_cast<int>(i);
        row[i] = 1 / std::sqrt(pivot);
    }
    return -1;
}

/* cell = inverse(L) cell */
template <typename Size, typename Width>
HOST_INLINE void solve_lower(Size size, Width width, const double *l, double *cell)
{
    for_each_piece(width, [&](int first, auto piece) {
        for (int64_t i = 0; i < size; i++) {
            packed<decltype(piece)::value> row;
            row.load(cell + i * width + first);
            for (int64_t k = 0; k < i; k++)
                row.add(-l[i * size + k], cell + k * width + first);
            row.scale(l[i * size + i]);
            row.store(cell + i * width + first);
        }
    });
}

/* v = inverse(L') v */
template <typename Size>
HOST_INLINE void solve_upper(Size size, const double *l, double *v)
{
    for (int64_t i = size - 1; i >= 0; i--) {
        double entry = v[i];
        for (int64_t k = i + 1; k < size; k++)
            entry -= l[k * size + i] * v[k];
        v[i] = entry * l[i * size + i];
    }
}

/* One eliminated block's row of H, held where L and G will be. */
template <typename Height, typename Size, typename Width>
struct eliminated_row {
    const schur_complement &self;
    Height shared_height;
    Size size;
    Width shared_width;
    int32_t position;
    int32_t *slots;

    double *square() const
    {
        return self.factors + self.factor_offsets[position];
    }

    int32_t kept_index(int32_t block) const
    {
        return self.partition->positions[block] - self.partition->eliminated_blocks;
    }

    Width width_of(int32_t kept) const
    {
        return block_size(shared_width, self.coupling.pattern.column_starts, kept);
    }

    double *values_of(int32_t cell) const
    {
        return self.coupling.values + self.coupling.pattern.cell_offsets[cell];
    }

    template <typename Visit>
    void for_each_cell(const Visit &visit) const
    {
        const block_pattern &pattern = self.coupling.pattern;
        const int32_t end = pattern.row_cells[position + 1];
        for (int32_t cell = pattern.row_cells[position]; cell < end; cell++)
            visit(cell, pattern.cell_columns[cell]);
    }

    void clear() const
    {
        std::fill_n(square(), int64_t{size} * size, 0.0);
        for_each_cell([&](int32_t cell, int32_t kept) {
            slots[kept] = cell;
            for (int64_t i = 0; i < size; i++)
                for_each_piece(width_of(kept), [&](int first, auto piece) {
                    packed<decltype(piece)::value>().store(values_of(cell) + i * width_of(kept) +
                                                           first);
                });
        });
    }

    void add_jacobian_row(host_column_cell own) const
    {
        const block_pattern &pattern = self.matrix->pattern;
        const auto height = block_size(shared_height, pattern.row_starts, own.row_block);
        const double *e = self.matrix->values + own.offset;
        add_product(height, size, size, fixed<1>{}, e, e, square(), size);
        const int32_t end = pattern.row_cells[own.row_block + 1];
        for (int32_t cell = pattern.row_cells[own.row_block]; cell < end; cell++) {
            const int32_t kept = kept_index(pattern.cell_columns[cell]);
            if (kept >= 0)
                add_product(height, size, width_of(kept), fixed<1>{}, e,
                            self.matrix->values + pattern.cell_offsets[cell],
                            values_of(slots[kept]), width_of(kept));
        }
    }

    void assemble(int32_t block) const
    {
        const host_column_index &index = *host_index_of(self.matrix);
        if (self.matrix->pattern.symmetry == VESTA_GENERAL) {
            for (int32_t k = index.starts[block]; k < index.starts[block + 1]; k++)
                add_jacobian_row(index.cells[k]);
        } else if constexpr (!is_fixed<Height>) {
            copy_symmetric_row(*self.matrix, block, [&](int32_t other) {
                const int32_t kept = kept_index(other);
                if (kept >= 0)
                    return cell_place{values_of(slots[kept]), width_of(kept)};
                return cell_place{other == block ? square() : nullptr, size};
            });
        }
    }

    /* Returns the block's first bad pivot, or -1. */
    int eliminate(diagonal_shift shift) const
    {
        const int32_t block = self.partition->blocks[position];
        double *l = square();
        clear();
        assemble(block);
        for (int64_t i = 0; shift.values && i < size; i++)
            l[i * size + i] =
                add_shift(&shift, self.matrix->pattern.column_starts[block] + i, l[i * size + i]);
        const int bad = factor_square(size, l);
        for_each_cell([&](int32_t cell, int32_t kept) {
            solve_lower(size, width_of(kept), l, values_of(cell));
        });
        return bad;
    }
};

} // namespace

int64_t host_schur_eliminate(const schur_complement *self, index_range blocks, diagonal_shift shift,
                             int32_t *slots)
{
    const block_partition &partition = *self->partition;
    int64_t failed = INT64_MAX;
    const auto kernel = [&](auto height, auto size, auto width) {
        for (int32_t position = blocks.first; position < blocks.end; position++) {
            const eliminated_row<decltype(height), decltype(size), decltype(width)> row = {
                *self, height,   block_size(size, partition.starts, position),
                width, position, slots};
            const int bad = row.eliminate(shift);
            if (bad >= 0)
                failed = smaller(failed, int64_t{partition.starts[position]} + bad);
        }
    };
    run_specialized<ALL_LINES, ROW_SIZE, ELIMINATED_SIZE, KEPT_SIZE>(
        kernel, self->eliminated_rows, partition.eliminated_size, partition.kept_size);
    return failed;
}

void host_schur_substitute(const schur_complement *self, index_range blocks, bool transposed,
                           double *vector)
{
    const int32_t *starts = self->partition->starts;
    const auto kernel = [&](auto shared_size) {
        for (int32_t position = blocks.first; position < blocks.end; position++) {
            const auto size = block_size(shared_size, starts, position);
            const double *l = self->factors + self->factor_offsets[position];
            if (transposed)
                solve_upper(size, l, vector + starts[position]);
            else
                solve_lower(size, fixed<1>{}, l, vector + starts[position]);
        }
    };
    const int shared = self->partition->eliminated_size;
    if (shared == USUAL_ELIMINATED_SIZE && can_run_vectorized())
        run_vectorized(kernel, fixed<USUAL_ELIMINATED_SIZE>{});
    else
        run_general(kernel, shared);
}
