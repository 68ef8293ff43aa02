/*
 * The two sparse products that apply an implicit Schur complement, each with the eliminated or the
 * kept columns only. Scatter multiplies by the matrix, row by row. Gather multiplies by its
 * transpose, down the columns, of which long ones are cut into segments. `Height` is the row
 * blocks' common size, or ANY_SIZE.
 */
#include "implicit.cuh"

/* A row's block, and its place there. */
template <int Height>
__device__ static item_lane line_of(const block_pattern &pattern, int64_t row)
{
    const int64_t block = Height > 0 ? row / max(Height, 1) : row_block_of(pattern, row);
    return {block,
            static_cast<int>(row - (Height > 0 ? block * Height : pattern.row_starts[block]))};
}

/* Adds line i of a cell, times x. */
template <int Size>
__device__ static void add_line(const part_view &view, int64_t offset, int32_t position, int64_t i,
                                const double *__restrict__ x, double &sum)
{
    const int size = view.size_at<Size>(position);
    const double *entries = view.values + offset + i * size;
    const double *factors = x + view.start_at<Size>(position);
    /* A batch's loads travel together. Past the end it reads the last again, without a branch. */
    constexpr int BATCH = Size + (Size == ANY_SIZE ? MIXED_SIZES[0] : 0);
    for (int first = 0; first < size; first += BATCH)
#pragma unroll
        for (int k = 0; k < BATCH; k++) {
            const int j = min(first + k, size - 1);
            const double next = sum + __ldg(&entries[j]) * factors[j];
            sum = first + k < size ? next : sum;
        }
}

/* One thread owns each row. */
template <int Height, int Size>
__global__ static void scatter_kernel(const __grid_constant__ part_view view, double a,
                                      const double *__restrict__ x, double b, double *inner)
{
    const block_pattern &pattern = view.pattern;
    for (int64_t row = global_thread(); row < pattern.rows; row += grid_threads()) {
        const auto [block, i] = line_of<Height>(pattern, row);
        const int32_t end = __ldg(&pattern.row_cells[block + 1]);
        double sum = 0;
        for (int32_t cell = __ldg(&pattern.row_cells[block]); cell < end; cell++) {
            const int64_t offset = __ldg(&pattern.cell_offsets[cell]);
            const int32_t position = __ldg(&view.positions[__ldg(&pattern.cell_columns[cell])]);
            const int32_t index = position - view.extent.first_position;
            if (index >= 0 && index < view.extent.blocks)
                add_line<Size>(view, offset, position, i, x, sum);
        }
        accumulate(a, sum, b, &inner[row]);
    }
}

/* The same for the eliminated part, where a row has one cell, and it is known which. */
template <int Height, int Size>
__global__ static void scatter_owned_kernel(const __grid_constant__ part_view view,
                                            const row_owner *owners, double a,
                                            const double *__restrict__ x, double b, double *inner)
{
    const block_pattern &pattern = view.pattern;
    for (int64_t row = global_thread(); row < pattern.rows; row += grid_threads()) {
        const auto [block, i] = line_of<Height>(pattern, row);
        const row_owner owner = owners[block];
        double sum = 0;
        if (owner.position >= 0)
            add_line<Size>(view, owner.offset, owner.position, i, x, sum);
        accumulate(a, sum, b, &inner[row]);
    }
}

vesta_status implicit_scatter(implicit_schur *self, part which, double a, const double *x, double b,
                              double *inner)
{
    const part_view view(self, which);
    if (which == PART_ELIMINATED && view.extent.size == USUAL_ELIMINATED_SIZE)
        return launch(self->device, for_threads(view.pattern.rows),
                      view.pattern.row_size == USUAL_ROW_SIZE
                          ? scatter_owned_kernel<USUAL_ROW_SIZE, USUAL_ELIMINATED_SIZE>
                          : scatter_owned_kernel<ANY_SIZE, USUAL_ELIMINATED_SIZE>,
                      view, self->plan.owners, a, x, b, inner);
    const auto kernel = listed_sizes<ROW_SIZE, KEPT_SIZE>::choose(
        [](auto height, auto size) { return scatter_kernel<height.value, size.value>; },
        view.pattern.row_size, view.extent.size);
    return launch(self->device, for_threads(view.pattern.rows), kernel, view, a, x, b, inner);
}

/* y = a sum + b y */
struct column_result {
    double a, b;
    double *y;

    __host__ __device__ static int64_t entries(int size)
    {
        return size;
    }
    template <int Size = 0>
    __device__ void store(const part_view &view, int32_t position, int64_t j, double sum) const
    {
        accumulate(a, sum, b, &y[view.start_at<Size>(position) + j]);
    }
};

constexpr int SYMMETRIC = -1; /* In place of a `Height`. */

template <int Height>
__device__ static double sum_column(const part_view &view, segment own, int size, int j,
                                    const double *__restrict__ inner)
{
    const int32_t start = Height == SYMMETRIC ? view.starts[own.position] : 0;
    const auto line_term = [&](column_cell cell, int i) {
        return inner[cell.first_row + i] *
               (Height == SYMMETRIC
                    ? view.symmetric_entry(cell, start, size, i, j)
                    : __ldg(&view.values[cell.offset + static_cast<int64_t>(i) * size + j]));
    };
    /* Among mixed heights the usual lines are read without a branch, and any others after them. */
    constexpr int LINES = Height > 0 ? Height : Height == ANY_SIZE ? USUAL_ROW_SIZE : 0;
    bool has_more = Height == SYMMETRIC;
    double sum = 0;
#pragma unroll 4
    for (int k = 0; LINES > 0 && k < own.count; k++) {
        const column_cell cell = view.cells[own.first + k];
        has_more |= Height == ANY_SIZE && cell.rows > LINES;
        for (int i = 0; i < LINES; i++) {
            const bool exists = Height > 0 || i < cell.rows;
            const double term = line_term(cell, exists ? i : 0);
            sum += exists ? term : 0;
        }
    }
#pragma unroll 4
    for (int k = 0; has_more && k < own.count; k++) {
        const column_cell cell = view.cells[own.first + k];
        for (int i = LINES; i < abs(cell.rows); i++)
            sum += line_term(cell, i);
    }
    return sum;
}

/* One thread owns each column of each segment. */
template <int Height, int Size>
__global__ static void gather_kernel(const __grid_constant__ part_view view,
                                     const double *__restrict__ inner, column_result result)
{
    const int lanes = Size > 0 ? Size : view.lanes;
    for (int64_t thread = global_thread(); thread < view.segment_count * lanes;
         thread += grid_threads()) {
        const auto [index, lane] = split_thread(thread, lanes);
        const segment own = view.segments[index];
        const int size = view.size_at<Size>(own.position);
        for (int j = lane; j < size; j += lanes) {
            const double sum = sum_column<Height>(view, own, size, j, inner);
            if (own.place < 0)
                result.store<Size>(view, own.position, j, sum);
            else
                view.partials_at(own.position, own.place, size)[j] = sum;
        }
    }
}

vesta_status implicit_gather(implicit_schur *self, part which, double a, const double *inner,
                             double b, double *y)
{
    const part_view view(self, which);
    const column_result result = {a, b, y};
    auto kernel = listed_sizes<ROW_SIZE, KEPT_SIZE>::choose(
        [](auto height, auto size) { return gather_kernel<height.value, size.value>; },
        view.pattern.row_size, view.extent.size);
    if (view.pattern.symmetry != VESTA_GENERAL)
        kernel = gather_kernel<SYMMETRIC, ANY_SIZE>;
    VESTA_TRY(launch(self->device, for_threads(view.segment_count * view.lanes), kernel, view,
                     inner, result));
    return join_segments(self->device, view, result);
}
