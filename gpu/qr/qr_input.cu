/* Moving matrices, pivots and vectors between the caller's numbering and a QR plan's. */
#include "gpu/common/launch.cuh"
#include "qr_fronts.h"

vesta_status qr_fronts_load(backend *self, const qr_forest *forest, const qr_request *request,
                            const double *squares)
{
    const qr_plan plan = forest->plan;
    const qr_input input = forest->input;
    const qr_request asked = *request;
    const int64_t entry_bytes = input.single ? sizeof(float) : sizeof(double);
    VESTA_TRY(self->runtime->zero(self, input.storage, plan.entries * entry_bytes));
    VESTA_TRY(for_each(self, plan.step_count, [=] __device__(int64_t column) {
        qr_load_column(&plan, &input, &asked, squares, static_cast<int32_t>(column));
    }));
    VESTA_TRY(for_each(self, plan.piece_entry_count, [=] __device__(int64_t entry) {
        qr_load_piece_entry(&plan, &input, static_cast<int32_t>(entry));
    }));
    /* About a thread for each cell of a row. */
    const block_pattern &pattern = input.matrix.pattern;
    const auto lanes =
        static_cast<int>(larger(1, smaller(pattern.cells / larger(pattern.row_blocks, 1), WARP)));
    return for_each(self, int64_t{plan.rows} * lanes, [=] __device__(int64_t thread) {
        const auto [row, lane] = split_thread(thread, lanes);
        qr_load_row(&plan, &input, static_cast<int32_t>(row), lane, lanes);
    });
}

vesta_status qr_fronts_judge_columns(backend *self, const qr_forest *forest, qr_findings findings)
{
    const qr_plan plan = forest->plan;
    const qr_input input = forest->input;
    return for_each(self, plan.columns, [=] __device__(int64_t column) {
        qr_judge_column(&plan, &input, &findings, static_cast<int32_t>(column));
    });
}

vesta_status qr_fronts_load_vector(backend *self, const qr_forest *forest, bool by_row,
                                   const double *from)
{
    const qr_plan plan = forest->plan;
    const qr_input input = forest->input;
    double *to = by_row ? forest->slots : forest->unknowns;
    VESTA_TRY(self->runtime->zero(self, forest->slots, bytes_of_doubles(plan.slot_count)));
    return for_each(self, by_row ? plan.rows : plan.step_count, [=] __device__(int64_t i) {
        if (!by_row)
            to[plan.column_steps[i]] = qr_normal_side(&plan, &input, static_cast<int32_t>(i), from);
        else if (plan.inputs[i].slot >= 0)
            to[plan.inputs[i].slot] = from[i] * qr_row_weight(&plan, static_cast<int32_t>(i));
    });
}

vesta_status qr_fronts_store_vector(backend *self, const qr_forest *forest, bool by_row, double *to)
{
    const qr_plan plan = forest->plan;
    const qr_input input = forest->input;
    const double *from = by_row ? forest->slots : forest->unknowns;
    return for_each(self, by_row ? plan.rows : plan.columns, [=] __device__(int64_t i) {
        if (!by_row)
            to[i] = qr_scaled(&plan, &input, static_cast<int32_t>(i), from[plan.column_steps[i]]);
        else
            to[i] = plan.inputs[i].slot < 0
                        ? 0
                        : from[plan.inputs[i].slot] * qr_row_weight(&plan, static_cast<int32_t>(i));
    });
}
