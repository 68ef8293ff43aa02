/* Solving with a sparse QR factor, front by front. Vectors are FP64, whatever the factor is. */
#include "qr_lanes.hpp"

#include <algorithm>

using namespace host;

namespace
{

template <typename T, typename Count>
HOST_INLINE void reflect_rows(strip_reflectors<T> with, Count count, double *top, double *rows)
{
    const T *v = with.v;
    const T *t = with.t;
    const int64_t leading = with.leading;
    const int height = with.height;
    const bool backward = with.backward;
    double sums[QR_STRIP];
    double changes[QR_STRIP] = {};
    std::copy_n(top, int{count}, sums);
    for (int i = 0; i < height; i++) {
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
    for (int i = 0; i < height; i++) {
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int k = 0; k < count; k++)
            sum += v[i * leading + k] * changes[k];
        rows[i] -= sum;
    }
}

/* The sum over j in a range of row[j] times the unknown at steps[j]. */
template <typename T>
HOST_INLINE double row_product(const T *row, index_range range, const int32_t *steps,
                               const double *unknowns)
{
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int j = range.first; j < range.end; j++)
        sum += row[j] * unknowns[steps[j]];
    return sum;
}

/*
 * Each problem is two sweeps, which meet in the slots of the pivots' rows. A `Value` is one
 * vector's entry, or those of a panel.
 */
template <typename T, typename Value>
struct sweeps {
    const qr_plan &plan;
    const qr_input &input;
    Value *const slots, *const unknowns;
    const vector_panel from, to;
    const T *const storage = static_cast<const T *>(input.storage);

    /* Applies one strip of a chunk's reflectors, as  I - V T' V',  or `backward` as  I - V T V'. */
    template <typename Count>
    HOST_INLINE void reflect(const qr_front &owner, const qr_chunk &chunk, int strip, Count count,
                             bool backward) const
    {
        const int64_t left = int64_t{strip} * QR_STRIP;
        const int64_t leading = qr_leading(&owner, chunk.first_strip);
        const T *v = storage + (qr_chunk_origin(&owner, &chunk, 0) + left);
        reflect_rows(
            strip_reflectors<T>{v, v + chunk.rows * leading, leading, chunk.rows, backward}, count,
            slots + owner.first_slot + left, slots + chunk.first_slot);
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
    HOST_INLINE void project() const
    {
        for (int32_t row = 0; row < plan.rows; row++)
            if (plan.inputs[row].slot >= 0)
                gather(slots[plan.inputs[row].slot], from,
                       [&](const double *b) { return b[row] * qr_row_weight(&plan, row); });
        for (const qr_front *owner = plan.fronts; owner < plan.fronts + plan.front_count; owner++) {
            reflect_front(*owner, false);
            for (auto [slot, end] = leaving(*owner); slot < end; slot++)
                slots[plan.destinations[slot].slot] = slots[slot];
        }
    }

    /* Q y */
    HOST_INLINE void expand() const
    {
        for (int32_t index = plan.front_count - 1; index >= 0; index--) {
            for (auto [slot, end] = leaving(plan.fronts[index]); slot < end; slot++)
                slots[slot] = slots[plan.destinations[slot].slot];
            reflect_front(plan.fronts[index], true);
        }
        for (int32_t row = 0; row < plan.rows; row++)
            scatter(plan.inputs[row].slot < 0 ? Value{} : slots[plan.inputs[row].slot], to,
                    [&](double *x, double value) { x[row] = value * qr_row_weight(&plan, row); });
    }

    /* inverse(R') g */
    HOST_INLINE void substitute_forward() const
    {
        for (int32_t column = 0; column < plan.step_count; column++)
            gather(unknowns[plan.column_steps[column]], from,
                   [&](const double *g) { return qr_normal_side(&plan, &input, column, g); });
        for (const qr_front *owner = plan.fronts; owner < plan.fronts + plan.front_count; owner++) {
            const int32_t *steps = plan.steps + owner->first_column;
            for (int k = 0; k < owner->pivots; k++) {
                const int64_t origin = qr_triangle_origin(owner, k);
                const Value y = unknowns[steps[k]] * qr_inverse_pivot(&plan, &input, steps[k]);
                slots[owner->first_slot + k] = y;
                for (int j = k + 1; j < owner->columns; j++)
                    unknowns[steps[j]] -= y * storage[origin + j];
            }
        }
    }

    /* inverse(R) y */
    HOST_INLINE void substitute_back() const
    {
        for (int32_t index = plan.front_count - 1; index >= 0; index--) {
            const qr_front &owner = plan.fronts[index];
            const int32_t *steps = plan.steps + owner.first_column;
            for (int k = owner.pivots - 1; k >= 0; k--) {
                Value value = slots[owner.first_slot + k];
                value -= row_product(storage + qr_triangle_origin(&owner, k),
                                     {k + 1, owner.columns}, steps, unknowns);
                unknowns[steps[k]] = value * qr_inverse_pivot(&plan, &input, steps[k]);
            }
        }
        for (int32_t column = 0; column < plan.columns; column++)
            scatter(unknowns[plan.column_steps[column]], to, [&](double *x, double value) {
                x[column] = qr_scaled(&plan, &input, column, value);
            });
    }

    void solve(qr_problem problem) const
    {
        std::fill_n(slots, plan.slot_count, Value{});
        run_general([&] {
            if (problem == QR_LEAST_SQUARES)
                project();
            else
                substitute_forward();
            if (problem == QR_MINIMUM_NORM)
                expand();
            else
                substitute_back();
        });
    }
};

template <typename Value>
void solve(const qr_job &job, qr_vectors work)
{
    auto *slots = reinterpret_cast<Value *>(work.slots);
    auto *unknowns = reinterpret_cast<Value *>(work.unknowns);
    if (job.input->single)
        sweeps<float, Value>{*job.plan, *job.input, slots, unknowns, job.from, job.to}.solve(
            job.problem);
    else
        sweeps<double, Value>{*job.plan, *job.input, slots, unknowns, job.from, job.to}.solve(
            job.problem);
}

} // namespace

void host_qr_solve(const qr_job *job, qr_vectors work)
{
    solve<double>(*job, work);
}

void host_qr_solve_panel(const void *data, int64_t first, int64_t width, double *workspace)
{
    qr_job job = *static_cast<const qr_job *>(data);
    job.from = some_vectors(job.from, first, width);
    job.to = some_vectors(job.to, first, width);
    solve<lanes>(job, {workspace, workspace + job.plan->slot_count * width});
}
