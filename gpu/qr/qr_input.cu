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

/* Where one vector's entries lie among the slots or the unknowns. */
struct vector_place {
    double *values;
    int width;

    __device__ double &operator[](int64_t row) const
    {
        return values[row * width];
    }
};

/* Calls move(i, place, vector) for each i below `length`, and each vector. */
template <typename Move>
vesta_status move_entries(backend *self, const qr_forest *forest, int width, bool by_row,
                          int32_t length, vector_panel vectors, Move move)
{
    double *array = by_row ? forest->slots : forest->unknowns;
    const int64_t rows = by_row ? forest->plan.slot_count : forest->plan.step_count;
    /* Neighbouring threads fill a sector on either side. */
    const int lanes = width == 1 ? 1 : 4;
    return for_each(self, length * round_up(vectors.count, lanes), [=] __device__(int64_t thread) {
        const auto [entry, lane] = split_thread(thread, lanes);
        const auto [group, i] = split_thread(entry, length);
        const int64_t vector = group * lanes + lane;
        const auto [panel, place] = split_thread(vector, width);
        if (vector < vectors.count)
            move(i, vector_place{array + panel * rows * width + place, width},
                 vectors.values + vector * vectors.leading);
    });
}

vesta_status qr_fronts_load_vectors(backend *self, const qr_forest *forest, int width, bool by_row,
                                    vector_panel from)
{
    const qr_plan plan = forest->plan;
    const qr_input input = forest->input;
    const int64_t slots = plan.slot_count * round_up(from.count, width);
    VESTA_TRY(self->runtime->zero(self, forest->slots, bytes_of_doubles(slots)));
    return move_entries(self, forest, width, by_row, by_row ? plan.rows : plan.step_count, from,
                        [=] __device__(int32_t i, vector_place to, const double *vector) {
                            if (!by_row)
                                to[plan.column_steps[i]] = qr_normal_side(&plan, &input, i, vector);
                            else if (plan.inputs[i].slot >= 0)
                                to[plan.inputs[i].slot] = vector[i] * qr_row_weight(&plan, i);
                        });
}

vesta_status qr_fronts_store_vectors(backend *self, const qr_forest *forest, int width, bool by_row,
                                     vector_panel to)
{
    const qr_plan plan = forest->plan;
    const qr_input input = forest->input;
    return move_entries(self, forest, width, by_row, by_row ? plan.rows : plan.columns, to,
                        [=] __device__(int32_t i, vector_place from, double *vector) {
                            if (!by_row)
                                vector[i] = qr_scaled(&plan, &input, i, from[plan.column_steps[i]]);
                            else if (const int32_t slot = plan.inputs[i].slot; slot >= 0)
                                vector[i] = from[slot] * qr_row_weight(&plan, i);
                            else
                                vector[i] = 0;
                        });
}
