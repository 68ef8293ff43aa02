/*
 * Products with a block-sparse matrix. One thread sums each block of the result, in cell order, or
 * for the long columns each part of the rows.
 */
#include "block_matrix.h"
#include "host/common/cells.hpp"
#include "host/common/panels.h"
#include "host/common/shares.hpp"

#include <algorithm>

using namespace host;

namespace
{

/* Like for_each_piece(), but keeps the usual camera's columns together. */
template <typename Size, typename Visit>
HOST_INLINE void for_each_wide_piece(Size width, const Visit &visit)
{
    if constexpr (!is_fixed<Size>)
        if (width == USUAL_KEPT_SIZE)
            return visit(0, fixed<USUAL_KEPT_SIZE>{});
    for_each_piece(width, visit);
}

/* The cells are those of a Jacobian, or those of G when the usual points are eliminated. */
template <typename Kernel>
void run_for_cells(int height, int width, const Kernel &kernel)
{
    const auto on_coupling = [&](auto kept) { kernel(fixed<USUAL_ELIMINATED_SIZE>{}, kept); };
    const bool done = run_if_listed<ALL_LINES, ROW_SIZE, KEPT_SIZE>(kernel, height, width) ||
                      (height == USUAL_ELIMINATED_SIZE && width > 1 &&
                       run_if_listed<COMPLETE_LINES, KEPT_SIZE>(on_coupling, width));
    if (!done)
        run_general(kernel, height, width);
}

/* Calls kernel(height, width, block) for the lists that `starts` delimits. */
template <typename Kernel>
void for_each_block(backend *self, const block_pattern &pattern, const int32_t *starts,
                    int32_t count, const Kernel &kernel)
{
    const int threads = host_threads(self, pattern.value_count);
    const int shares = host_shares(threads);
    for_each_share(threads, shares, [&](int share) {
        const index_range range = host_share(starts, count, share, shares);
        run_for_cells(pattern.row_size, pattern.column_size, [&](auto height, auto width) {
            for (int32_t block = range.first; block < range.end; block++)
                kernel(height, width, block);
        });
    });
}

/* sums += the rows from `first` of a row block, times x. */
template <int Rows, typename Width>
HOST_INLINE void sum_rows(const block_matrix &matrix, Width shared_width, int32_t block,
                          int64_t first, const double *x, double (&sums)[Rows])
{
    const block_pattern &pattern = matrix.pattern;
    for (int32_t cell = pattern.row_cells[block]; cell < pattern.row_cells[block + 1]; cell++) {
        const int32_t column = pattern.cell_columns[cell];
        const auto width = block_size(shared_width, pattern.column_starts, column);
        const double *factors = x + block_start(shared_width, pattern.column_starts, column);
        const double *values = matrix.values + pattern.cell_offsets[cell] + first * width;
        for_each_wide_piece(width, [&](int j, auto piece) {
            for (int64_t i = 0; i < Rows; i++) {
                packed<decltype(piece)::value> products;
                products.add_products(values + i * width + j, factors + j);
                sums[i] += products.sum();
            }
        });
    }
}

/*
 * y = a sums + b y on one column block, where add(sums, values, row) takes in the values that one
 * row of the matrix has there.
 */
template <typename Height, typename Width, typename Add>
HOST_INLINE void sum_columns(const block_matrix &matrix, Height shared_height, Width shared_width,
                             int32_t block, double a, double b, double *y, const Add &add)
{
    const block_pattern &pattern = matrix.pattern;
    const host_column_cell *cells = host_index_of(&matrix)->cells;
    const int32_t end = host_index_of(&matrix)->starts[block + 1];
    const auto width = block_size(shared_width, pattern.column_starts, block);
    double *result = y + block_start(shared_width, pattern.column_starts, block);
    for_each_wide_piece(width, [&](int first, auto piece) {
        packed<decltype(piece)::value> sums;
        for (int32_t k = host_index_of(&matrix)->starts[block]; k < end; k++) {
            const auto height = block_size(shared_height, pattern.row_starts, cells[k].row_block);
            const int64_t row = block_start(shared_height, pattern.row_starts, cells[k].row_block);
            if (is_fixed<Height> && piece > 3 && end - k > prefetch_distance)
                prefetch(matrix.values + cells[k + prefetch_distance].offset, height * piece);
            for (int64_t i = 0; i < height; i++)
                add(sums, matrix.values + cells[k].offset + i * width + first, row + i);
        }
        sums.scale(a);
        if (b != 0)
            sums.add(b, result + first);
        sums.store(result + first);
    });
}

template <typename Height, typename Width>
HOST_INLINE void multiply_row_block(const block_matrix &matrix, Height height, Width width,
                                    int32_t block, double a, const double *x, double b, double *y)
{
    const block_pattern &pattern = matrix.pattern;
    double *result = y + block_start(height, pattern.row_starts, block);
    for_each_piece(block_size(height, pattern.row_starts, block), [&](int first, auto piece) {
        double sums[decltype(piece)::value] = {};
        sum_rows(matrix, width, block, first, x, sums);
        for (int i = 0; i < piece; i++)
            result[first + i] = b == 0 ? a * sums[i] : a * sums[i] + b * result[first + i];
    });
}

/* A run of rows stays in cache from one vector to the next. */
int runs_for(const block_pattern &pattern, int64_t vectors)
{
    constexpr int64_t run_values = 1 << 14;
    return vectors == 1 ? 1
                        : static_cast<int>(smaller(pattern.value_count / run_values + 1, 1 << 20));
}

void multiply(backend *self, const block_matrix &matrix, double a, vector_panel x, double b,
              vector_panel y)
{
    const block_pattern &pattern = matrix.pattern;
    const int threads = host_threads(self, size_product(pattern.value_count, x.count));
    const auto shares = static_cast<int>(larger(host_shares(threads), runs_for(pattern, x.count)));
    for_each_share(threads, shares, [&](int share) {
        const index_range rows = host_share(pattern.row_cells, pattern.row_blocks, share, shares);
        for (int64_t k = 0; k < x.count; k++) {
            const double *from = x.values + k * x.leading;
            double *to = y.values + k * y.leading;
            run_for_cells(pattern.row_size, pattern.column_size, [&](auto height, auto width) {
                for (int32_t block = rows.first; block < rows.end; block++)
                    multiply_row_block(matrix, height, width, block, a, from, b, to);
            });
        }
    });
}

/* Adds a row block's cells to the sums of their columns, which `places` locates or leaves out. */
template <typename Height, typename Width, typename Add>
HOST_INLINE void add_cells(const block_matrix &matrix, Height shared_height, Width shared_width,
                           int32_t block, const int32_t *places, double *partials, const Add &add)
{
    const block_pattern &pattern = matrix.pattern;
    const auto height = block_size(shared_height, pattern.row_starts, block);
    const int64_t row = block_start(shared_height, pattern.row_starts, block);
    for (int32_t cell = pattern.row_cells[block]; cell < pattern.row_cells[block + 1]; cell++) {
        const int32_t column = pattern.cell_columns[cell];
        if (places[column] < 0)
            continue;
        const auto width = block_size(shared_width, pattern.column_starts, column);
        const double *values = matrix.values + pattern.cell_offsets[cell];
        double *result = partials + places[column];
        for_each_wide_piece(width, [&](int first, auto piece) {
            packed<decltype(piece)::value> sums;
            sums.load(result + first);
            for (int64_t i = 0; i < height; i++)
                add(sums, values + i * width + first, row + i);
            sums.store(result + first);
        });
    }
}

template <typename Add>
void add_rows(const block_matrix &matrix, index_range rows, const int32_t *places, double *partials,
              const Add &add)
{
    run_for_cells(matrix.pattern.row_size, matrix.pattern.column_size,
                  [&](auto height, auto width) {
                      /* No store can change a copy, so it stays in registers. */
                      const block_matrix own = matrix;
                      for (int32_t block = rows.first; block < rows.end; block++)
                          add_cells(own, height, width, block, places, partials, add);
                  });
}

template <typename Add>
void sum_long_columns(backend *self, const block_matrix &matrix, const Add &add)
{
    const block_pattern &pattern = matrix.pattern;
    const host_column_index *index = host_index_of(&matrix);
    for_each_share(host_threads(self, pattern.value_count), ROW_PARTS, [&](int part) {
        double *partials = index->partials + part * index->part_stride;
        std::fill_n(partials, index->part_stride, 0.0);
        add_rows(matrix, index->part_rows[part], index->long_starts, partials, add);
    });
}

template <typename Add>
void sum_all_columns(backend *self, const block_matrix &matrix, double a, double b, double *y,
                     const Add &add)
{
    const host_column_index *index = host_index_of(&matrix);
    if (index->long_starts)
        sum_long_columns(self, matrix, add);
    for_each_block(self, matrix.pattern, index->starts, matrix.pattern.column_blocks,
                   [&](auto height, auto width, int32_t block) {
                       if (host_column_is_long(index, block))
                           host_join_long_column(&matrix, block, a, b,
                                                 y + matrix.pattern.column_starts[block]);
                       else
                           sum_columns(matrix, height, width, block, a, b, y, add);
                   });
}

auto times_vector(const double *x)
{
    return [x](auto &sums, const double *values, int64_t row) { sums.add(x[row], values); };
}

void scale(int64_t count, double factor, double *x)
{
    for (int64_t i = 0; factor != 1 && i < count; i++)
        x[i] = factor == 0 ? 0 : factor * x[i];
}

/* A thread owns some vectors, and passes along the rows for them. */
void multiply_transposed(backend *self, const block_matrix &matrix, double a, vector_panel x,
                         double b, vector_panel y)
{
    const block_pattern &pattern = matrix.pattern;
    const int runs = runs_for(pattern, x.count);
    const auto threads = static_cast<int>(
        smaller(host_threads(self, size_product(pattern.value_count, x.count)), x.count));
#pragma omp parallel for num_threads(threads)
    for (int share = 0; share < threads; share++)
        for (int run = 0; run < runs; run++) {
            const index_range rows = host_share(pattern.row_cells, pattern.row_blocks, run, runs);
            for (int64_t k = share; k < x.count; k += threads) {
                double *sums = y.values + k * y.leading;
                scale(pattern.columns, run == 0 ? b / a : 1, sums);
                add_rows(matrix, rows, pattern.column_starts, sums,
                         times_vector(x.values + k * x.leading));
                scale(pattern.columns, run == runs - 1 ? a : 1, sums);
            }
        }
}

} // namespace

vesta_status host_block_multiply(backend *self, const block_matrix *matrix, bool transposed,
                                 double a, const double *x, double b, double *y)
{
    if (transposed)
        sum_all_columns(self, *matrix, a, b, y, times_vector(x));
    else
        multiply(self, *matrix, a, {const_cast<double *>(x), 0, 1}, b, {y, 0, 1});
    return VESTA_OK;
}

vesta_status host_block_multiply_panel(backend *self, const block_matrix *matrix, bool transposed,
                                       double a, vector_panel x, double b, vector_panel y)
{
    if (!transposed)
        multiply(self, *matrix, a, x, b, y);
    else if (x.count >= PANEL_LANES)
        multiply_transposed(self, *matrix, a, x, b, y);
    else
        for (int64_t k = 0; k < x.count; k++)
            sum_all_columns(self, *matrix, a, b, y.values + k * y.leading,
                            times_vector(x.values + k * x.leading));
    return VESTA_OK;
}

void host_sum_long_columns(backend *self, const block_matrix *matrix, const double *x)
{
    sum_long_columns(self, *matrix, times_vector(x));
}

void host_column_norms(backend *self, const block_matrix *matrix, double *squares)
{
    const auto add_squares = [](auto &sums, const double *values, int64_t /*row*/) {
        sums.add_products(values, values);
    };
    sum_all_columns(self, *matrix, 1, 0, squares, add_squares);
}
