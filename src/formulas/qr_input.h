/* Putting a matrix into the storage of a QR plan, and reading the pivots out of it. */
#pragma once

#include "formulas/qr_storage.h"
#include "formulas/qr_weight.h"

typedef struct qr_input {
    block_matrix matrix;
    qr_weight *weights; /* [step_count] */
    void *storage;
    bool single; /* Whether it holds floats, not doubles. */
    bool scaled; /* Whether the vectors of a solve are those of the scaled columns already. */
} qr_input;

SHARED_FORMULA void qr_store(const qr_input *input, int64_t entry, double value)
{
    if (input->single)
        ((float *)input->storage)[entry] = (float)value;
    else
        ((double *)input->storage)[entry] = value;
}

SHARED_FORMULA double qr_pivot(const qr_plan *plan, const qr_input *input, int32_t step)
{
    const int64_t entry = plan->diagonals[step];
    return input->single ? (double)((float *)input->storage)[entry]
                         : ((double *)input->storage)[entry];
}

/*
 * A dependence among the columns may show in the pivot of a link, which cannot be left out. This
 * damping, far below rounding, keeps that pivot from zero, and so inverse iteration finds it.
 */
SHARED_FORMULA qr_weight qr_weigh_link(const qr_input *input)
{
    const qr_weight weight = {1, 1, input->single ? 1e-12 : 1e-100, 0, false, false};
    return weight;
}

/*
 * Weighs a column or a link, from the squared norms of all columns, and puts its damping into the
 * cleared storage.
 */
SHARED_FORMULA void qr_load_column(const qr_plan *plan, const qr_input *input,
                                   const qr_request *request, const double *squares, int32_t column)
{
    const int32_t step = plan->column_steps[column];
    input->weights[step] =
        column < plan->columns ? qr_weigh_column(request, squares, column) : qr_weigh_link(input);
    qr_store(input, plan->diagonals[step], input->weights[step].damping);
}

/* Stores every `stride`-th cell of a row, from the `first`. The weights are known. */
SHARED_FORMULA void qr_load_row(const qr_plan *plan, const qr_input *input, int32_t row, int first,
                                int stride)
{
    if (plan->input_fronts[row] < 0)
        return;
    const block_pattern *pattern = &input->matrix.pattern;
    const qr_front *owner = &plan->fronts[plan->input_fronts[row]];
    const int32_t block = pattern->row_size > 0
                              ? row / pattern->row_size
                              : interval_of(pattern->row_starts, pattern->row_blocks, row);
    for (int64_t cell = (int64_t)pattern->row_cells[block] + first;
         cell < pattern->row_cells[block + 1]; cell += stride) {
        const int32_t *columns = pattern->column_starts + pattern->cell_columns[cell];
        const int32_t width = columns[1] - columns[0];
        const int32_t step = plan->column_steps[columns[0]];
        if (input->weights[step].scale == 0 && !input->weights[step].left_out)
            continue;
        const double *values = input->matrix.values + pattern->cell_offsets[cell] +
                               (int64_t)(row - pattern->row_starts[block]) * width;
        const int64_t target = plan->inputs[row].origin +
                               interval_of(plan->steps + owner->first_column, owner->columns, step);
        for (int32_t j = 0; j < width; j++)
            qr_store(input, target + j, values[j] * input->weights[step + j].scale);
    }
}

SHARED_FORMULA double qr_piece_value(const qr_input *input, const qr_piece_entry *entry)
{
    const double value = entry->source < 0 ? 1 : input->matrix.values[entry->source];
    return value * input->weights[entry->step].scale * entry->weight;
}

/*
 * A reflector leaves a heavy row of the stack as rounding noise, which may outweigh the light rows.
 * So a piece that dominates its first column changes places with that column's damping, which is
 * the row pivoting of Powell and Reid (1969). Such a column is not dependent, and nor is a link.
 */
SHARED_FORMULA bool qr_piece_takes_seat(const qr_input *input, const qr_piece_entry *head)
{
    const qr_weight *column = &input->weights[head->step];
    return head->source < 0 || fabs(qr_piece_value(input, head)) > column->norm * column->scale;
}

/* Stores one entry of a piece of a dense row. The columns have been loaded. */
SHARED_FORMULA void qr_load_piece_entry(const qr_plan *plan, const qr_input *input, int32_t index)
{
    const qr_piece_entry *entry = &plan->piece_entries[index];
    const bool seated =
        entry->head >= 0 && qr_piece_takes_seat(input, &plan->piece_entries[entry->head]);
    qr_store(input, seated ? entry->seat : entry->target, qr_piece_value(input, entry));
    if (seated && index == entry->head)
        qr_store(input, entry->target, input->weights[entry->step].damping);
}

/* What an entry of a vector is multiplied by between its row and that row's slot, either way. */
SHARED_FORMULA double qr_row_weight(const qr_plan *plan, int32_t row)
{
    return plan->row_weights ? plan->row_weights[row] : 1;
}

/* Up to what norm a front leaves one of its columns out. Only pivots are judged. */
SHARED_FORMULA double qr_limit(const qr_plan *plan, const qr_input *input, const qr_front *owner,
                               int32_t column)
{
    if (column >= owner->pivots)
        return 0;
    const qr_weight *weight = &input->weights[plan->steps[owner->first_column + column]];
    return weight->suspect ? weight->limit : 0;
}

/* What a substitution multiplies by at a step: 0 for a dependent column. */
SHARED_FORMULA double qr_inverse_pivot(const qr_plan *plan, const qr_input *input, int32_t step)
{
    const double pivot = qr_pivot(plan, input, step);
    return qr_is_dependent(pivot, input->weights[step]) ? 0 : 1 / pivot;
}

/* An entry of a vector times its column's scale: 0 for a constant column, whatever the entry. */
SHARED_FORMULA double qr_scaled(const qr_plan *plan, const qr_input *input, int32_t column,
                                double value)
{
    const double scale = input->weights[plan->column_steps[column]].scale;
    return scale == 0 ? 0 : input->scaled ? value : scale * value;
}

/* The right-hand side that goes with R' for a column or a link, from one [columns]. */
SHARED_FORMULA double qr_normal_side(const qr_plan *plan, const qr_input *input, int32_t column,
                                     const double *side)
{
    return column < plan->columns ? qr_scaled(plan, input, column, side[column]) : 0;
}

/* The links are shared out among the columns, so that the logarithms sum to the determinant's. */
SHARED_FORMULA void qr_judge_column(const qr_plan *plan, const qr_input *input,
                                    const qr_findings *findings, int32_t column)
{
    const int32_t step = plan->column_steps[column];
    qr_note_column(findings, column, qr_pivot(plan, input, step), input->weights[step]);
    double links = column == 0 ? -plan->log_of_weights : 0;
    for (int64_t link = (int64_t)plan->columns + column; link < plan->step_count;
         link += plan->columns)
        links +=
            qr_log_pivot(qr_pivot(plan, input, plan->column_steps[link]), qr_weigh_link(input));
    findings->logarithms[column] += links;
}
