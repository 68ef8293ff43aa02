/* Solving with a sparse QR factor, front by front. Vectors are FP64, whatever the factor is. */
#include "host/common/specialize.hpp"
#include "qr.h"

#include <algorithm>

namespace
{

/* Each problem is two sweeps, which meet in the slots of the pivots' rows. */
template <typename T>
struct sweeps {
    const qr_plan &plan;
    const qr_input &input;
    double *const slots, *const unknowns;
    const T *const storage = static_cast<const T *>(input.storage);

    /* Applies one strip of a chunk's reflectors, as  I - V T' V',  or `backward` as  I - V T V'. */
    template <typename Count>
    HOST_INLINE void reflect(const qr_front &owner, const qr_chunk &chunk, int strip, Count count,
                             bool backward) const
    {
        const int64_t left = int64_t{strip} * QR_STRIP;
        const int64_t leading = qr_leading(&owner, chunk.first_strip);
        const T *v = storage + (qr_chunk_origin(&owner, &chunk, 0) + left);
        const T *t = v + chunk.rows * leading;
        double *top = slots + owner.first_slot + left;
        double *rows = slots + chunk.first_slot;
        double sums[QR_STRIP];
        double changes[QR_STRIP] = {};
        std::copy_n(top, int{count}, sums);
        for (int i = 0; i < chunk.rows; i++) {
            __builtin_prefetch(v + i * leading + (backward ? -QR_STRIP : 2 * QR_STRIP - 1));
#pragma omp simd
            for (int k = 0; k < count; k++)
                sums[k] += v[i * leading + k] * rows[i];
        }
        for (int i = 0; i < count; i++)
            for (int k = i; k < count; k++)
                changes[backward ? i : k] += t[i * leading + k] * sums[backward ? k : i];
        for (int k = 0; k < count; k++)
            top[k] -= changes[k];
        for (int i = 0; i < chunk.rows; i++) {
            double sum = 0;
#pragma omp simd reduction(+ : sum)
            for (int k = 0; k < count; k++)
                sum += v[i * leading + k] * changes[k];
            rows[i] -= sum;
        }
    }

    HOST_INLINE void reflect_front(const qr_front &owner, bool backward) const
    {
        const int strips = qr_strips(owner.reflectors);
        for (int k = 0; k < owner.chunks; k++) {
            const qr_chunk &chunk =
                plan.chunks[owner.first_chunk + (backward ? owner.chunks - 1 - k : k)];
            for (int done = 0; done < strips - chunk.first_strip; done++) {
                const int strip = backward ? strips - 1 - done : chunk.first_strip + done;
                const int count = qr_strip_columns(owner.reflectors, strip);
                if (count == QR_STRIP)
                    reflect(owner, chunk, strip, fixed<QR_STRIP>{}, backward);
                else
                    reflect(owner, chunk, strip, count, backward);
            }
        }
    }

    /* The slots of the rows that leave a front. */
    HOST_INLINE index_range leaving(const qr_front &owner) const
    {
        const qr_chunk &last = plan.chunks[owner.first_chunk + owner.chunks - 1];
        return {owner.first_slot + owner.pivots, qr_keeps_stack(&owner)
                                                     ? owner.first_slot + owner.columns
                                                     : last.first_slot + last.rows};
    }

    /* Q' b */
    HOST_INLINE void project(const double *b) const
    {
        for (int32_t row = 0; row < plan.rows; row++)
            if (plan.inputs[row].slot >= 0)
                slots[plan.inputs[row].slot] = b[row] * qr_row_weight(&plan, row);
        for (const qr_front *owner = plan.fronts; owner < plan.fronts + plan.front_count; owner++) {
            reflect_front(*owner, false);
            for (auto [slot, end] = leaving(*owner); slot < end; slot++)
                slots[plan.destinations[slot].slot] = slots[slot];
        }
    }

    /* Q y */
    HOST_INLINE void expand(double *x) const
    {
        for (int32_t index = plan.front_count - 1; index >= 0; index--) {
            for (auto [slot, end] = leaving(plan.fronts[index]); slot < end; slot++)
                slots[slot] = slots[plan.destinations[slot].slot];
            reflect_front(plan.fronts[index], true);
        }
        for (int32_t row = 0; row < plan.rows; row++)
            x[row] = plan.inputs[row].slot < 0
                         ? 0
                         : slots[plan.inputs[row].slot] * qr_row_weight(&plan, row);
    }

    /* inverse(R') g */
    HOST_INLINE void substitute_forward(const double *g) const
    {
        for (int32_t column = 0; column < plan.step_count; column++)
            unknowns[plan.column_steps[column]] = qr_normal_side(&plan, &input, column, g);
        for (const qr_front *owner = plan.fronts; owner < plan.fronts + plan.front_count; owner++) {
            const int32_t *steps = plan.steps + owner->first_column;
            for (int k = 0; k < owner->pivots; k++) {
                const int64_t origin = qr_triangle_origin(owner, k);
                const double y = unknowns[steps[k]] * qr_inverse_pivot(&plan, &input, steps[k]);
                slots[owner->first_slot + k] = y;
                for (int j = k + 1; j < owner->columns; j++)
                    unknowns[steps[j]] -= storage[origin + j] * y;
            }
        }
    }

    /* inverse(R) y */
    HOST_INLINE void substitute_back(double *x) const
    {
        for (int32_t index = plan.front_count - 1; index >= 0; index--) {
            const qr_front &owner = plan.fronts[index];
            const int32_t *steps = plan.steps + owner.first_column;
            for (int k = owner.pivots - 1; k >= 0; k--) {
                const int64_t origin = qr_triangle_origin(&owner, k);
                double sum = 0;
#pragma omp simd reduction(+ : sum)
                for (int j = k + 1; j < owner.columns; j++)
                    sum += storage[origin + j] * unknowns[steps[j]];
                unknowns[steps[k]] =
                    (slots[owner.first_slot + k] - sum) * qr_inverse_pivot(&plan, &input, steps[k]);
            }
        }
        for (int32_t column = 0; column < plan.columns; column++)
            x[column] = scaled(column, unknowns[plan.column_steps[column]]);
    }

    HOST_INLINE double scaled(int32_t column, double value) const
    {
        return qr_scaled(&plan, &input, column, value);
    }
};

template <typename T>
void solve(const sweeps<T> &with, qr_problem problem, const double *from, double *to)
{
    std::fill_n(with.slots, with.plan.slot_count, 0);
    host::run_general([&] {
        if (problem == QR_LEAST_SQUARES)
            with.project(from);
        else
            with.substitute_forward(from);
        if (problem == QR_MINIMUM_NORM)
            with.expand(to);
        else
            with.substitute_back(to);
    });
}

} // namespace

void host_qr_solve(const qr_plan *plan, const qr_input *input, qr_vectors work, qr_problem problem,
                   const double *from, double *to)
{
    if (input->single)
        solve<float>({*plan, *input, work.slots, work.unknowns}, problem, from, to);
    else
        solve<double>({*plan, *input, work.slots, work.unknowns}, problem, from, to);
}
