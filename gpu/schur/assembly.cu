/*
 * Sums the cells of the Schur complement S from the sorted lists of terms that terms.cu made. A
 * term is the product of two small cells. Each thread keeps a patch of one cell of S in registers
 * and walks that cell's list, so nothing is scattered and no atomics are needed. `Size` is the kept
 * blocks' common size, or ANY_SIZE.
 */
#include "assembly.h"

#include "formulas/damping.h"
#include "gpu/matrix/cells.cuh"

/* The cells of a matrix whose products are terms. */
struct cell_source {
    const double *__restrict__ values;
    const int64_t *offsets;
    const int32_t *cell_rows, *row_starts;
    int32_t height;  /* shared by all cells, or 0 */
    int64_t spacing; /* between cells, if that is fixed; else 0 */

    __device__ const double *cell(int32_t index) const
    {
        return values + (spacing > 0 ? index * spacing : offsets[index]);
    }
    __device__ int height_of(int32_t index) const
    {
        return height > 0 ? height : block_size(row_starts, cell_rows[index]);
    }
};

struct assembly_job {
    assembly_plan plan;
    cell_source matrix, coupling;
    vesta_symmetry symmetry;
    const int32_t *kept_blocks, *column_starts; /* to find a kept column's shift */
    diagonal_shift shift;
    double *target;
    int64_t leading;
};

/* A cell of S. */
template <int Size>
struct cell_shape {
    int64_t index;
    int32_t row, column;
    int rows, columns;

    __device__ cell_shape(const assembly_plan &plan, int64_t cell)
        : index(cell), row(plan.cell_rows[cell]), column(plan.pattern.cell_columns[cell]),
          rows(Size > 0 ? Size : block_size(plan.pattern.row_starts, row)),
          columns(Size > 0 ? Size : block_size(plan.pattern.row_starts, column))
    {
    }

    __device__ int64_t area() const
    {
        return static_cast<int64_t>(rows) * columns;
    }

    __device__ void store(const assembly_job &job, int64_t i, int64_t j, double value) const
    {
        const block_pattern &pattern = job.plan.pattern;
        if (job.shift.values && row == column && i == j)
            value = add_shift(&job.shift, job.column_starts[job.kept_blocks[row]] + i, value);
        job.target[job.leading == 0 ? pattern.cell_offsets[index] + i * columns + j
                                    : (pattern.row_starts[column] + j) * job.leading +
                                          pattern.row_starts[row] + i] = value;
    }
};

/*
 * One thread's PATCH x PATCH entries of a cell. They are spread over the cell, so that neighbouring
 * threads read neighbouring values. An entry past the cell's edge repeats the last and is dropped.
 */
template <int Size>
struct patch {
    int top, left, row_step, column_step;
    int rows, columns;
    double sums[PATCH][PATCH];

    __device__ static int clamp(int index, int size)
    {
        return Size > 0 && Size % PATCH == 0 ? index : min(index, size - 1);
    }
    __device__ int row(int i) const
    {
        return clamp(top + i * row_step, rows);
    }
    __device__ int column(int j) const
    {
        return clamp(left + j * column_step, columns);
    }

    /* sums += a'b, or minus that, for cells of `height` rows. */
    template <bool Subtract, int Height>
    __device__ void add_rows(const double *__restrict__ a, const double *__restrict__ b, int height)
    {
#pragma unroll
        for (int k = 0; k < (Height > 0 ? Height : height); k++, a += rows, b += columns)
#pragma unroll
            for (int i = 0; i < PATCH; i++)
#pragma unroll
                for (int j = 0; j < PATCH; j++)
                    sums[i][j] += (Subtract ? -a[row(i)] : a[row(i)]) * b[column(j)];
    }

    template <bool Subtract, int UsualHeight>
    __device__ void add_product(const cell_source &source, int32_t first, int32_t second)
    {
        const int height = source.height_of(first);
        if (height == UsualHeight)
            add_rows<Subtract, UsualHeight>(source.cell(first), source.cell(second), height);
        else
            add_rows<Subtract, 0>(source.cell(first), source.cell(second), height);
    }

    __device__ void add_cell(const double *cell, vesta_symmetry triangle, bool transposed)
    {
#pragma unroll
        for (int i = 0; i < PATCH; i++)
#pragma unroll
            for (int j = 0; j < PATCH; j++) {
                const int64_t r = row(i);
                const int64_t c = column(j);
                sums[i][j] += cell[triangle != VESTA_GENERAL
                                       ? in_stored_triangle(triangle, rows, row(i), column(j))
                                   : transposed ? c * rows + r
                                                : r * columns + c];
            }
    }

    __device__ void add_term(const assembly_job &job, index_pair term, bool diagonal)
    {
        if (term.y < 0)
            return;
        if (term.x < 0)
            add_product<true, USUAL_ELIMINATED_SIZE>(job.coupling, ~term.x, term.y);
        else if (job.symmetry == VESTA_GENERAL)
            add_product<false, USUAL_ROW_SIZE>(job.matrix, term.x, term.y);
        else
            add_cell(job.matrix.cell(term.x), diagonal ? job.symmetry : VESTA_GENERAL, term.y != 0);
    }
};

template <int Size>
__device__ static void sum_segment(const assembly_job &job, int64_t segment, int lane, int lanes)
{
    const assembly_plan &plan = job.plan;
    const cell_shape<Size> cell(plan, plan.segment_cells[segment]);
    const int64_t part = segment - plan.first_segments[cell.index];
    const int64_t cell_first = plan.first_terms[cell.index];
    const int64_t cell_terms = plan.first_terms[cell.index + 1] - cell_first;
    const index_pair *terms = plan.terms + cell_first + part * plan.segment_terms;
    const int64_t rest = cell_terms - part * plan.segment_terms;
    const int64_t count = rest < plan.segment_terms ? rest : plan.segment_terms;
    const int down = (cell.rows + PATCH - 1) / PATCH;
    const int across = (cell.columns + PATCH - 1) / PATCH;

    for (int64_t index = lane; index < static_cast<int64_t>(down) * across; index += lanes) {
        const auto [left, top] = split_thread(index, down);
        patch<Size> own = {top, static_cast<int>(left), down, across, cell.rows, cell.columns, {}};
        index_pair next = terms[0];
        for (int64_t k = 1; k <= count; k++) {
            const index_pair term = next;
            if (k < count) /* Its load overlaps this term's. */
                next = terms[k];
            own.add_term(job, term, cell.row == cell.column);
        }
#pragma unroll
        for (int i = 0; i < PATCH; i++)
#pragma unroll
            for (int j = 0; j < PATCH; j++) {
                const int64_t r = own.top + i * down;
                const int64_t c = own.left + j * across;
                if (r >= cell.rows || c >= cell.columns)
                    continue;
                if (cell_terms <= plan.segment_terms)
                    cell.store(job, r, c, own.sums[i][j]);
                else
                    plan.partials[plan.first_partials[cell.index] + part * cell.area() +
                                  c * cell.rows + r] = own.sums[i][j];
            }
    }
}

/* One thread owns each patch of each segment, and finishes it if the cell has no other segment. */
template <int Size>
__global__ static void __launch_bounds__(BLOCK_THREADS, Size > 0 ? 3 : 2)
    sum_segments_kernel(const __grid_constant__ assembly_job job, int lanes)
{
    const int64_t threads = job.plan.segments * lanes;
    for (int64_t thread = global_thread(); thread < threads; thread += grid_threads()) {
        const auto [segment, lane] = split_thread(thread, lanes);
        sum_segment<Size>(job, segment, lane, lanes);
    }
}

/* One thread owns each entry of each cell that has several segments. */
__global__ static void join_segments_kernel(const __grid_constant__ assembly_job job, int lanes)
{
    const assembly_plan &plan = job.plan;
    const int64_t threads = plan.split_count * lanes;
    for (int64_t thread = global_thread(); thread < threads; thread += grid_threads()) {
        const auto [split, lane] = split_thread(thread, lanes);
        const cell_shape<0> cell(plan, plan.split_cells[split]);
        const int64_t parts = plan.first_segments[cell.index + 1] - plan.first_segments[cell.index];
        const double *partials = plan.partials + plan.first_partials[cell.index];
        for (int64_t entry = lane; entry < cell.area(); entry += lanes) {
            double sum = 0;
#pragma unroll 16
            for (int64_t part = 0; part < parts; part++)
                sum += partials[part * cell.area() + entry];
            const auto [j, i] = split_thread(entry, cell.rows);
            cell.store(job, i, j, sum);
        }
    }
}

static cell_source source_of(const block_matrix &matrix, int64_t spacing)
{
    return {matrix.values,
            matrix.pattern.cell_offsets,
            matrix.index ? matrix.index->cell_rows : nullptr,
            matrix.pattern.row_starts,
            matrix.pattern.row_size,
            spacing};
}

vesta_status assemble(backend *self, const block_matrix *matrix,
                      const elimination_plan *elimination, const assembly_plan *plan,
                      diagonal_shift shift, double *target, int64_t leading)
{
    const block_partition &partition = elimination->partition;
    const assembly_job job = {
        *plan,
        source_of(*matrix, 0),
        source_of(elimination->coupling, int64_t{partition.eliminated_size} * partition.kept_size),
        matrix->pattern.symmetry,
        partition.blocks + partition.eliminated_blocks,
        matrix->pattern.column_starts,
        shift,
        target,
        leading};
    /* In a mix of sizes, threads for the largest block would mostly idle on the usual ones. */
    constexpr int64_t WIDEST = 1024;
    const int64_t mean = divide_up(partition.kept_columns, partition.kept_blocks);
    const int64_t width = smaller(smaller(partition.largest_kept, 2 * mean), WIDEST);
    const int64_t patches = divide_up(width, PATCH) * divide_up(width, PATCH);
    const auto kernel = listed_sizes<KEPT_SIZE>::choose(
        [](auto size) { return sum_segments_kernel<size.value>; }, partition.kept_size);
    VESTA_TRY(launch(self, for_threads(plan->segments * patches), kernel, job,
                     static_cast<int>(patches)));
    return launch(self, for_threads(plan->split_count * width * width), join_segments_kernel, job,
                  static_cast<int>(width * width));
}
