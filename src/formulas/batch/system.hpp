/*
 * One system of a batch, as its team sees it. A back end gives a `Team`:
 *
 *     int lane, size;                             // this thread's place, and how many there are
 *     void sync();                                // a barrier
 *     Team group();                               // the part of the team that this thread is in
 *     static double join(double value, Join);     // over a group, with the result in every lane
 *     static double inverse_root(double);
 *
 * The whole team calls each function here and in the files beside it, and gets the same result. One
 * that writes ends with a barrier. No sum's order depends on the size of the team.
 */
#pragma once

#include "backend/batch.h"
#include "formulas/batch/workspace.h"
#include "formulas/double_double.h"
#include "formulas/models/pass.hpp"
#include "formulas/unit_diagonal.h"

struct batch_system {
    const batch_plan &plan;
    int64_t index;
    const double *values;
    double *factor, *diagonal, *shift;

    /* The team's workspace. */
    double_double *misfit; /* [rows] b - J x */
    double *x, *residual;  /* [columns] */
    double *ordered;       /* [columns] What the sweeps work on, in elimination order. */
    double *updates;       /* [update_entries] */
};

PASS_ITEM batch_system system_of(const batch_job &job, int64_t index, int64_t team)
{
    const batch_plan &plan = job.plan;
    const batch_storage &storage = job.storage;
    const int64_t columns = plan.columns;
    double *workspace = storage.workspaces + team * workspace_entries(&plan);
    double *vectors = workspace + misfit_entries(&plan);
    return {plan,
            index,
            storage.values + index * plan.value_count,
            storage.factors + index * plan.factor_entries,
            storage.diagonals + index * columns,
            storage.shifts + index * columns,
            reinterpret_cast<double_double *>(workspace),
            vectors,
            vectors + columns,
            vectors + 2 * columns,
            vectors + WORKSPACE_VECTORS * columns};
}

/* Calls body(i) for each i below `count`. */
template <typename Team, typename Body>
PASS_ITEM void share_out(Team team, int32_t count, Body body)
{
    for (int32_t i = team.lane; i < count; i += team.size)
        body(i);
    team.sync();
}

/* Every group joins all the terms, none of them negative, so no result has to be passed around. */
template <typename Team, typename Term, typename Join>
PASS_ITEM double join_terms(Team team, int32_t count, Term term, Join join)
{
    const Team group = team.group();
    double result = 0;
    for (int32_t i = group.lane; i < count; i += group.size)
        result = join(result, term(i));
    result = Team::join(result, join);
    team.sync(); /* Before a faster group overwrites the terms. */
    return result;
}

template <typename Team, typename Term>
PASS_ITEM double sum_of_squares(Team team, int32_t count, Term term)
{
    const auto square = [&](int32_t i) {
        const double value = term(i);
        return value * value;
    };
    return join_terms(team, count, square, [](double a, double b) { return a + b; });
}

/* Of the absolute values, among which NaN counts as infinity. */
template <typename Team, typename Term>
PASS_ITEM double largest_of(Team team, int32_t count, Term term)
{
    const auto size = [&](int32_t i) {
        const double value = term(i);
        return isnan(value) ? HUGE_VAL : fabs(value);
    };
    return join_terms(team, count, size, [](double a, double b) { return a > b ? a : b; });
}

/* The first i below `count` that passes a test, or -1. */
template <typename Team, typename Test>
PASS_ITEM int32_t first_of(Team team, int32_t count, Test test)
{
    const double from_end =
        largest_of(team, count, [&](int32_t i) { return test(i) ? count - i : 0; });
    return from_end > 0 ? count - static_cast<int32_t>(from_end) : -1;
}

PASS_ITEM double damped_entry(const batch_system &self, int32_t column)
{
    return self.diagonal[column] + self.shift[column];
}

/* An entry of x in the system scaled to a unit diagonal, where units do not matter. */
PASS_ITEM double scaled(const batch_system &self, const double *x, int32_t column)
{
    return sqrt(damped_entry(self, column)) * x[column];
}

/* sum + sign (a row or column of the matrix) x,  where x(i) is a double_double. */
template <typename Vector>
PASS_ITEM double_double add_line(const batch_system &self, const pair_lists &lines, int32_t line,
                                 double sign, Vector x, double_double sum)
{
    for (int32_t k = lines.starts[line]; k < lines.starts[line + 1]; k++) {
        const index_pair entry = lines.pairs[k];
        sum = double_double_fma(sign * self.values[entry.second], x(entry.first), sum);
    }
    return sum;
}

/* The right-hand side  unit (J'b + g).  Either vector may be NULL. */
struct batch_side {
    const double *b, *g;
    double unit;
};

/* residual = side - (H + diag(shift)) x,  summed in double-double. With `at_zero`, x is not read.
 */
template <typename Team>
PASS_ITEM void find_residual(Team team, const batch_system &self, batch_side side, bool at_zero)
{
    const batch_plan &plan = self.plan;
    const auto x = [&](int32_t column) { return double_double_of(self.x[column]); };
    const auto misfit = [&](int32_t row) { return self.misfit[row]; };
    const bool has_misfit = !plan.symmetric && (side.b || !at_zero);
    if (has_misfit)
        share_out(team, plan.rows, [&](int32_t row) {
            const double_double b = double_double_of(side.b ? side.unit * side.b[row] : 0);
            self.misfit[row] = at_zero ? b : add_line(self, plan.by_row, row, -1, x, b);
        });
    share_out(team, plan.columns, [&](int32_t column) {
        double_double sum = double_double_of(side.g ? side.unit * side.g[column] : 0);
        if (has_misfit)
            sum = add_line(self, plan.by_column, column, 1, misfit, sum);
        else if (!at_zero)
            sum = add_line(self, plan.by_row, column, -1, x, sum);
        if (!at_zero)
            sum = double_double_fma(-self.shift[column], x(column), sum);
        self.residual[column] = sum.high + sum.low;
    });
}
