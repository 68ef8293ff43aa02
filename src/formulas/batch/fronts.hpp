/*
 * The multifrontal factorization of one system, and its two sweeps. The fronts of a wave are dealt
 * out to crews: the team's groups, or the team as a whole. Inside a front the method is
 * left-looking, so one lane gathers all that an entry is made of, and writes it once.
 */
#pragma once

#include "formulas/batch/strips.hpp"
#include "formulas/batch/system.hpp"

/* Calls body(crew, front), for children before their parents or else the other way. */
template <typename Team, typename Body>
PASS_ITEM void for_each_front(Team team, const batch_plan &plan, bool upward, Body body)
{
    for (int32_t turn = 0; turn < plan.wave_count; turn++) {
        const batch_wave wave = plan.waves[upward ? turn : plan.wave_count - 1 - turn];
        const Team crew = wave.whole_team ? team : team.group();
        const int32_t crews = team.size / crew.size;
        for (int32_t k = wave.first + team.lane / crew.size; k < wave.end; k += crews)
            body(crew, plan.fronts[k]);
        team.sync();
    }
}

/* Of entry (i, j) in a lower triangle that is packed by columns. */
PASS_ITEM int32_t packed_place(int32_t order, int32_t i, int32_t j)
{
    return j * (2 * order - j - 1) / 2 + i;
}

/*
 * What the children and the earlier pivots add to one row of the strip that starts at `first`.
 * Entries above the diagonal are not needed, and get what the diagonal gets.
 */
PASS_ITEM strip_row gather_updates(const batch_system &self, const batch_front &node, int32_t row,
                                   int32_t first)
{
    int32_t columns[STRIP];
    UNROLLED
    for (int c = 0; c < STRIP; c++)
        columns[c] = first + c < row ? first + c : row;

    strip_row sums = {};
    for (int32_t k = 0; k < node.child_count; k++) {
        const batch_child child = self.plan.children[node.first_child + k];
        const int32_t *rows = self.plan.child_rows + child.rows;
        const int32_t i = rows[row];
        UNROLLED
        for (int c = 0; c < STRIP; c++) {
            const int32_t j = rows[columns[c]];
            if (i >= 0 && j >= 0)
                sums.at[c] += self.updates[child.update + packed_place(child.order, i, j)];
        }
    }

    const double *earlier = self.factor + node.panel;
    for (int32_t k = first < node.pivots ? first : node.pivots; k > 0; k--) {
        UNROLLED
        for (int c = 0; c < STRIP; c++)
            sums.at[c] -= earlier[row] * earlier[columns[c]];
        earlier += node.rows;
    }
    return sums;
}

template <typename Team>
PASS_ITEM void factor_strip(Team crew, const batch_system &self, const batch_front &node,
                            int32_t first)
{
    const panel_strip strip = strip_of(self.factor + node.panel, node.rows, node.pivots, first);
    share_out(crew, node.rows - first, [&](int32_t i) {
        strip_row entries = load_row(strip, first + i);
        const strip_row updates = gather_updates(self, node, first + i, first);
        UNROLLED
        for (int c = 0; c < STRIP; c++)
            entries.at[c] += updates.at[c];
        store_row(strip, first + i, entries);
    });
    const strip_triangle pivots = factor_triangle<Team>(load_triangle(strip));
    crew.sync();
    share_out(crew, node.rows - first, [&](int32_t i) {
        strip_row entries = solve_lower(pivots, load_row(strip, first + i));
        UNROLLED
        for (int c = 0; c < STRIP; c++)
            entries.at[c] = c == i ? pivots.at[c][c] : entries.at[c];
        store_row(strip, first + i, entries);
    });
}

/* These strips do not depend on each other, so the lanes count through their rows as one list. */
template <typename Team>
PASS_ITEM void form_update(Team crew, const batch_system &self, const batch_front &node)
{
    const int32_t order = node.rows - node.pivots;
    for (int32_t i = crew.lane, j = 0;; i += crew.size) {
        while (i >= order && j < order) {
            j += STRIP;
            i += j - order;
        }
        if (j >= order)
            return;
        const strip_row entries = gather_updates(self, node, node.pivots + i, node.pivots + j);
        UNROLLED
        for (int c = 0; c < STRIP; c++)
            if (j + c <= i)
                self.updates[node.update + packed_place(order, i, j + c)] = entries.at[c];
    }
}

/* Turns the entries of the damped H, which lie in `factor`, into L. */
template <typename Team>
PASS_ITEM void factor_fronts(Team team, const batch_system &self)
{
    for_each_front(team, self.plan, true, [&](Team crew, const batch_front node) {
        for (int32_t first = 0; first < node.pivots; first += STRIP)
            factor_strip(crew, self, node, first);
        form_update(crew, self, node);
    });
}

/* A front passes its boundary's part of the sums to its parent, in place of its update matrix. */
template <typename Team>
PASS_ITEM void forward_front(Team crew, const batch_system &self, const batch_front &node)
{
    double *own = self.ordered + node.first_pivot;
    const auto place = [&](int32_t row) {
        return row < node.pivots ? own + row : self.updates + node.update + (row - node.pivots);
    };
    share_out(crew, node.rows, [&](int32_t row) {
        double sum = row < node.pivots ? own[row] : 0;
        for (int32_t k = 0; k < node.child_count; k++) {
            const batch_child child = self.plan.children[node.first_child + k];
            const int32_t i = self.plan.child_rows[child.rows + row];
            sum += i >= 0 ? self.updates[child.update + i] : 0;
        }
        *place(row) = sum;
    });
    for (int32_t first = 0; first < node.pivots; first += STRIP) {
        const panel_strip strip = strip_of(self.factor + node.panel, node.rows, node.pivots, first);
        const strip_row y =
            solve_lower(load_triangle(strip), load_entries(own + first, 1, strip.width));
        const int32_t below = first + strip.width;
        share_out(crew, node.rows - below,
                  [&](int32_t i) { *place(below + i) -= dot(load_row(strip, below + i), y); });
        /* Every lane has read these, and none does so again before the wave ends. */
        if (crew.lane == 0)
            store_entries(y, 1, strip.width, own + first);
    }
}

template <typename Team>
PASS_ITEM void backward_front(Team crew, const batch_system &self, const batch_front &node)
{
    double *own = self.ordered + node.first_pivot;
    double *panel = self.factor + node.panel;
    const int32_t *boundary = self.plan.boundary_rows + node.boundary;
    share_out(crew, node.pivots, [&](int32_t j) {
        const int32_t start = j * node.rows + node.pivots;
        double sum = own[j];
        for (int32_t i = 0; i < node.rows - node.pivots; i++)
            sum -= panel[start + i] * self.ordered[boundary[i]];
        own[j] = sum;
    });
    for (int32_t strips = (node.pivots + STRIP - 1) / STRIP; strips > 0; strips--) {
        const int32_t first = (strips - 1) * STRIP;
        const panel_strip strip = strip_of(panel, node.rows, node.pivots, first);
        const strip_row x =
            solve_transposed(load_triangle(strip), load_entries(own + first, 1, strip.width));
        share_out(crew, first, [&](int32_t j) {
            const int32_t start = j * node.rows + first;
            own[j] -= dot(load_entries(panel + start, 1, strip.width), x);
        });
        if (crew.lane == 0) /* As on the way up. */
            store_entries(x, 1, strip.width, own + first);
    }
}

/* ordered = inverse(L) ordered */
template <typename Team>
PASS_ITEM void sweep_forward(Team team, const batch_system &self)
{
    for_each_front(team, self.plan, true,
                   [&](Team crew, const batch_front node) { forward_front(crew, self, node); });
}

/* residual = inverse(L L') residual */
template <typename Team>
PASS_ITEM void apply_factor(Team team, const batch_system &self)
{
    const batch_plan &plan = self.plan;
    share_out(team, plan.columns,
              [&](int32_t step) { self.ordered[step] = self.residual[plan.order[step]]; });
    sweep_forward(team, self);
    for_each_front(team, plan, false,
                   [&](Team crew, const batch_front node) { backward_front(crew, self, node); });
    share_out(team, plan.columns,
              [&](int32_t step) { self.residual[plan.order[step]] = self.ordered[step]; });
}
