/*
 * Numeric multifrontal Householder QR; backend/qr_plan.h has the layout of a front. A task keeps
 * one strip of a chunk in L1, applies the block reflectors to its left, and makes its own. Block
 * reflectors are in the compact WY form of Schreiber and Van Loan, "A storage-efficient WY
 * representation for products of Householder transformations", SIAM J. Sci. Stat. Comput. 10, 1989.
 */
#include "formulas/reflector.hpp"
#include "host/common/specialize.hpp"
#include "qr.h"

#include <algorithm>
#include <cstring>

namespace
{

/* A row of a strip. */
template <typename T>
struct alignas(64) line {
    static constexpr int lanes = 32 / sizeof(T);
    static constexpr int parts = QR_STRIP / lanes;
    typedef T vector __attribute__((vector_size(32), may_alias));
    T at[QR_STRIP];

    HOST_INLINE vector &part(int index)
    {
        return reinterpret_cast<vector *>(at)[index];
    }
    /* `count` is a multiple of QR_ALIGNMENT, and the rest becomes zero. */
    HOST_INLINE void load(const T *from, int count)
    {
        for (int j = 0; j < QR_STRIP; j += QR_ALIGNMENT)
            if (j < count)
                std::memcpy(at + j, from + j, QR_ALIGNMENT * sizeof(T));
            else
                std::memset(at + j, 0, QR_ALIGNMENT * sizeof(T));
    }
    HOST_INLINE void store(T *to, int count) const
    {
        for (int j = 0; j < QR_STRIP; j += QR_ALIGNMENT)
            if (j < count)
                std::memcpy(to + j, at + j, QR_ALIGNMENT * sizeof(T));
    }
};

/* Entry (i, k) is values[i * row_stride + k * column_stride]. */
template <typename T>
struct factors {
    const T *values;
    int64_t row_stride, column_stride;
};

/* sums[i] += the sum over k below `depth` of a(i, k) terms[k], for `Rows` rows in registers. */
template <int Rows, typename T>
HOST_INLINE void add_rows(line<T> *sums, factors<T> a, line<T> *terms, int depth)
{
    typename line<T>::vector held[Rows][line<T>::parts];
    constexpr int parts = line<T>::parts;
#pragma GCC unroll 12
    for (int n = 0; n < Rows * parts; n++)
        held[n % Rows][n / Rows] = sums[n % Rows].part(n / Rows);
    for (int k = 0; k < depth; k++, a.values += a.column_stride) {
#pragma GCC unroll 12
        for (int n = 0; n < Rows * parts; n++)
            held[n % Rows][n / Rows] += a.values[n % Rows * a.row_stride] * terms[k].part(n / Rows);
    }
#pragma GCC unroll 12
    for (int n = 0; n < Rows * parts; n++)
        sums[n % Rows].part(n / Rows) = held[n % Rows][n / Rows];
}

template <typename T>
HOST_INLINE void add_product(line<T> *sums, int rows, factors<T> a, line<T> *terms, int depth)
{
    /* Twelve sums fill the registers, and fewer than eight leave the multipliers waiting. */
    constexpr int most = 12 / line<T>::parts;
    constexpr int fewest = 8 / line<T>::parts;
    for (int done = 0; rows > 0; rows -= done, sums += done, a.values += done * a.row_stride) {
        done = rows >= most && rows != 2 * fewest ? most : rows >= fewest ? fewest : 1;
        if (done == most)
            add_rows<most>(sums, a, terms, depth);
        else if (done == fewest)
            add_rows<fewest>(sums, a, terms, depth);
        else
            add_rows<1>(sums, a, terms, depth);
    }
}

template <typename T>
struct strip_worker {
    const qr_plan &plan;
    const qr_input &input;
    const qr_task task;
    line<T> *const tile;
    const qr_chunk &chunk = plan.chunks[task.chunk];
    const qr_front &owner = plan.fronts[chunk.front];
    T *const storage = static_cast<T *>(input.storage);
    T *const stack = storage + chunk.values;
    const int64_t leading = qr_leading(&owner, chunk.first_strip);
    const int left = task.strip * QR_STRIP;
    const int stored = std::min<int>(QR_STRIP, qr_leading(&owner, task.strip));

    HOST_INLINE T *stack_at(int row, int strip) const
    {
        return stack + row * leading + int64_t{strip - chunk.first_strip} * QR_STRIP;
    }
    HOST_INLINE T *triangle_at(int row) const
    {
        return storage + (qr_triangle_origin(&owner, row) + left);
    }

    /* With C the tile and R its part of the triangle:  Y = T' (R + V'C),  R -= Y,  C -= V Y. */
    HOST_INLINE void apply(int strip) const
    {
        const int count = qr_strip_columns(owner.reflectors, strip);
        T *const top = triangle_at(strip * QR_STRIP);
        const int64_t top_leading = qr_leading(&owner, strip);
        line<T> sums[QR_STRIP];
        line<T> changes[QR_STRIP] = {};
        for (int k = 0; k < count; k++)
            sums[k].load(top + k * top_leading, stored);
        add_product(sums, count, {stack_at(0, strip), 1, leading}, tile, chunk.rows);
        add_product(changes, count, {stack_at(chunk.rows, strip), 1, leading}, sums, count);
        for (int k = 0; k < count; k++) {
            sums[k].load(top + k * top_leading, stored);
            for (int j = 0; j < line<T>::parts; j++) {
                changes[k].part(j) = -changes[k].part(j);
                sums[k].part(j) += changes[k].part(j);
            }
            sums[k].store(top + k * top_leading, stored);
        }
        add_product(tile, chunk.rows, {stack_at(0, strip), leading, 1}, changes, count);
    }

    /* Clears column k, which then holds its reflector but for the scale. `dots` is tile' column. */
    HOST_INLINE reflector<T> clear_column(int k, line<T> &dots) const
    {
        add_rows<1>(&dots, factors<T>{&tile[0].at[k], 0, QR_STRIP}, tile, chunk.rows);
        T *const top = triangle_at(left + k);
        const reflector<T> made =
            make_reflector(top[k], dots.at[k], qr_limit(&plan, &input, &owner, left + k));
        line<T> shares = {};
        for (int j = k + 1; j < stored; j++) {
            const T change = made.tau * (top[j] + dots.at[j] * made.scale);
            top[j] -= change;
            shares.at[j] = -change * made.scale;
        }
        top[k] = made.pivot;
        for (int i = 0; i < chunk.rows; i++)
            add_rows<1>(tile + i, factors<T>{&tile[i].at[k], 0, 0}, &shares, 1);
        return made;
    }

    HOST_INLINE void make_reflectors(int count) const
    {
        line<T> scales = {};
        line<T> columns[QR_STRIP] = {}; /* of T */
        for (int k = 0; k < count; k++) {
            line<T> dots = {};
            const reflector<T> made = clear_column(k, dots);
            scales.at[k] = made.scale;
            for (int j = 0; j < k; j++)
                dots.at[j] = -made.tau * (dots.at[j] * made.scale * scales.at[j]);
            add_rows<1>(columns + k, factors<T>{dots.at, 0, 1}, columns, k);
            columns[k].at[k] = made.tau;
        }
        for (int i = 0; i < chunk.rows; i++) {
            line<T> row;
            for (int j = 0; j < line<T>::parts; j++)
                row.part(j) = tile[i].part(j) * scales.part(j);
            row.store(stack_at(i, task.strip), stored);
        }
        for (int i = 0; i < count; i++)
            for (int k = i; k < count; k++)
                stack_at(chunk.rows + i, task.strip)[k] = columns[k].at[i];
    }

    HOST_INLINE void hand_on(int slot, const T *row) const
    {
        const qr_destination destination = plan.destinations[slot];
        const int32_t *places = plan.places + owner.first_column;
        for (int j = std::max(destination.first, left);
             j < std::min(owner.columns, left + QR_STRIP); j++)
            storage[destination.origin + places[j]] = row[j - left];
    }

    HOST_INLINE void run() const
    {
        for (int i = 0; i < chunk.rows; i++)
            tile[i].load(stack_at(i, task.strip), stored);
        for (int strip = chunk.first_strip;
             strip < std::min(task.strip, qr_strips(owner.reflectors)); strip++)
            apply(strip);
        if (left < owner.reflectors)
            make_reflectors(qr_strip_columns(owner.reflectors, task.strip));
        if (!qr_keeps_stack(&owner))
            for (int i = 0; i < chunk.rows; i++)
                hand_on(chunk.first_slot + i, tile[i].at);
        else if (qr_finishes_strip(&plan, &owner, task))
            for (int row = owner.pivots; row < std::min(owner.columns, left + QR_STRIP); row++)
                hand_on(owner.first_slot + row, triangle_at(row));
    }
};

template <typename T>
void run_task(const qr_plan &plan, const qr_input &input, qr_task task)
{
    host::run_general([&] {
        line<T> tile[HOST_CHUNK_ROWS];
        strip_worker<T>{plan, input, task, tile}.run();
    });
}

} // namespace

void host_qr_run_task(const qr_plan *plan, const qr_input *input, qr_task task)
{
    if (input->single)
        run_task<float>(*plan, *input, task);
    else
        run_task<double>(*plan, *input, task);
}
