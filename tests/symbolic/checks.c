#include "checks.h"

#include "base/sizes.h"
#include "symbolic/trees/amalgamation.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

/* A passing Criterion assertion is too slow to run for every entry of a factor. */
#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition))                                                                          \
            fail(#condition, __LINE__);                                                            \
    } while (0)

static void fail(const char *condition, int line)
{
    cr_assert_fail("line %d: %s", line, condition);
}

static void *zeros(int64_t count, size_t item_bytes)
{
    void *array = calloc((size_t)count + 1, item_bytes);
    if (!array)
        abort();
    return array;
}

static int32_t column_of_row(const front_plan *plan, const front *self, int64_t row)
{
    return row < self->pivots ? self->first_pivot + (int32_t)row
                              : plan->boundary_rows[self->boundary + row - self->pivots];
}

/* The step of each of the input's columns. */
static int32_t *invert_order(const front_plan *plan)
{
    int32_t *steps = zeros(plan->columns, sizeof *steps);
    memset(steps, -1, (size_t)plan->columns * sizeof *steps);
    for (int32_t step = 0; step < plan->columns; step++) {
        const int32_t column = plan->order[step];
        CHECK(column >= 0 && column < plan->columns && steps[column] < 0);
        steps[column] = step;
    }
    return steps;
}

static void check_boundary(const front_plan *plan, const front *self)
{
    CHECK(self->parent >= 0 || self->rows == self->pivots);
    int32_t previous = self->first_pivot + self->pivots - 1;
    for (int64_t i = self->boundary; i < self->boundary + self->rows - self->pivots; i++) {
        const front *parent = &plan->fronts[self->parent];
        CHECK(plan->boundary_rows[i] > previous && plan->boundary_rows[i] < plan->columns);
        CHECK(plan->parent_rows[i] >= 0 && plan->parent_rows[i] < parent->rows);
        CHECK(column_of_row(plan, parent, plan->parent_rows[i]) == plan->boundary_rows[i]);
        previous = plan->boundary_rows[i];
    }
}

/* In postorder, each child's subtree ends right before the next one's starts. */
static void check_children(const front_plan *plan, int32_t index, int32_t *subtree_starts)
{
    const front *self = &plan->fronts[index];
    CHECK(self->child_count <= MAX_CHILDREN && (self->pivots > 0 || self->child_count > 1));
    int64_t level = 0;
    subtree_starts[index] = index;
    for (int32_t i = self->child_count - 1; i >= 0; i--) {
        const int32_t child = plan->children[self->first_child + i];
        CHECK(child == subtree_starts[index] - 1 && plan->fronts[child].parent == index);
        subtree_starts[index] = subtree_starts[child];
        level = larger(level, plan->fronts[child].level + 1);
    }
    CHECK(self->level == level);
}

static void check_fronts(const front_plan *plan)
{
    int32_t *subtree_starts = zeros(plan->front_count, sizeof *subtree_starts);
    int64_t columns = 0;
    int64_t entries = 0;
    int64_t boundary = 0;
    int64_t levels = 0;
    int64_t unclaimed = 0;
    for (int32_t index = 0; index < plan->front_count; index++) {
        const front *self = &plan->fronts[index];
        CHECK(self->first_pivot == columns && self->boundary == boundary);
        CHECK(self->pivots >= 0 && self->rows >= self->pivots && self->leading >= self->rows);
        CHECK(self->rows > 0 && self->panel >= entries);
        CHECK(self->rows <= FRONT_TILE ||
              (self->panel % FRONT_ALIGNMENT == 0 && self->leading % FRONT_ALIGNMENT == 0));
        check_boundary(plan, self);
        check_children(plan, index, subtree_starts);
        columns += self->pivots;
        boundary += self->rows - self->pivots;
        entries = self->panel + (int64_t)self->leading * self->pivots;
        levels = larger(levels, self->level + 1);
        unclaimed += (self->parent >= 0) - self->child_count;
    }
    CHECK(columns == plan->columns && boundary == plan->boundary_count && unclaimed == 0);
    CHECK(entries == plan->factor_entries && levels == plan->levels);
    free(subtree_starts);
}

static const front **find_owners(const front_plan *plan)
{
    const front **owners = zeros(plan->columns, sizeof(const front *));
    for (const front *self = plan->fronts; self < plan->fronts + plan->front_count; self++)
        for (int32_t i = 0; i < self->pivots; i++)
            owners[self->first_pivot + i] = self;
    return owners;
}

static void check_cell(const block_pattern *pattern, const front_plan *plan, const int32_t *steps,
                       const front **owners, int32_t block, int32_t cell)
{
    const int32_t *starts = pattern->row_starts;
    const int32_t other = pattern->cell_columns[cell];
    const cell_target target = plan->cell_targets[cell];
    for (int64_t i = 0; i < starts[block + 1] - starts[block]; i++) {
        for (int64_t j = 0; j < starts[other + 1] - starts[other]; j++) {
            if (block == other && (pattern->symmetry == VESTA_SYMMETRIC_LOWER ? i < j : i > j))
                continue;
            const int64_t low = smaller(steps[starts[block] + i], steps[starts[other] + j]);
            const int64_t high = larger(steps[starts[block] + i], steps[starts[other] + j]);
            const front *owner = owners[low];
            const int64_t row = target.offset + i * target.row_stride + j * target.column_stride -
                                owner->panel - (low - owner->first_pivot) * owner->leading;
            CHECK(row >= 0 && row < owner->rows && column_of_row(plan, owner, row) == high);
        }
    }
}

void check_structure(const block_pattern *pattern, const front_plan *plan)
{
    CHECK(plan->columns == pattern->columns && plan->ordering != VESTA_ORDERING_AUTO);
    CHECK(plan->nonzeros <= plan->factor_entries && plan->predicted_seconds >= 0);
    check_fronts(plan);
    int32_t *steps = invert_order(plan);
    const front **owners = find_owners(plan);
    for (int32_t block = 0; block < pattern->row_blocks; block++)
        for (int32_t cell = pattern->row_cells[block]; cell < pattern->row_cells[block + 1]; cell++)
            check_cell(pattern, plan, steps, owners, block, cell);
    free(owners);
    free(steps);
}

static void mark_cell(const block_pattern *pattern, const int32_t *steps, int32_t a, int32_t b,
                      bool *table)
{
    for (int32_t i = pattern->row_starts[a]; i < pattern->row_starts[a + 1]; i++)
        for (int32_t j = pattern->row_starts[b]; j < pattern->row_starts[b + 1]; j++)
            table[smaller(steps[i], steps[j]) * pattern->columns + larger(steps[i], steps[j])] =
                true;
}

/* Entry (i, j) of L is at [j * columns + i]. */
static bool *eliminate(const block_pattern *pattern, const int32_t *steps)
{
    const int64_t columns = pattern->columns;
    bool *table = zeros(columns * columns, sizeof *table);
    for (int32_t block = 0; block < pattern->row_blocks; block++) {
        mark_cell(pattern, steps, block, block, table);
        for (int32_t cell = pattern->row_cells[block]; cell < pattern->row_cells[block + 1]; cell++)
            mark_cell(pattern, steps, block, pattern->cell_columns[cell], table);
    }
    for (int64_t k = 0; k < columns; k++) {
        /* The first column that k updates passes the fill on to all the others. */
        int64_t j = k + 1;
        while (j < columns && !table[k * columns + j])
            j++;
        for (int64_t i = j; i < columns; i++)
            table[j * columns + i] |= table[k * columns + i];
    }
    return table;
}

void check_against_elimination(const block_pattern *pattern, const int32_t *groups,
                               const front_plan *plan)
{
    int32_t *steps = invert_order(plan);
    const front **owners = find_owners(plan);
    bool *table = eliminate(pattern, steps);
    int32_t *group_of_step = zeros(plan->columns, sizeof *group_of_step);
    for (int32_t block = 0; groups && block < pattern->row_blocks; block++)
        for (int32_t i = pattern->row_starts[block]; i < pattern->row_starts[block + 1]; i++)
            group_of_step[steps[i]] = groups[block];
    int64_t nonzeros = 0;
    int64_t flops = 0;
    for (int32_t j = 0; j < plan->columns; j++) {
        const bool *column = table + (int64_t)j * plan->columns;
        int64_t count = 0;
        int64_t held = 0;
        const front *owner = owners[j];
        if (!owner)
            abort();
        for (int32_t i = j; i < plan->columns; i++) {
            CHECK(!column[i] || group_of_step[i] >= group_of_step[j]);
            count += column[i];
        }
        for (int32_t row = 0; row < owner->rows; row++)
            held += column[column_of_row(plan, owner, row)];
        CHECK(held == count);
        nonzeros += count;
        flops += count * count;
    }
    CHECK(plan->nonzeros == nonzeros && plan->flops == (double)flops);
    free(group_of_step);
    free(table);
    free(owners);
    free(steps);
}

static bool same_bytes(const void *a, const void *b, int64_t count, size_t item_bytes)
{
    return memcmp(a, b, (size_t)count * item_bytes) == 0;
}

bool same_fronts(const front_plan *a, const front_plan *b)
{
    return a->columns == b->columns && a->front_count == b->front_count &&
           a->boundary_count == b->boundary_count && a->ordering == b->ordering &&
           a->nonzeros == b->nonzeros && a->predicted_seconds == b->predicted_seconds &&
           same_bytes(a->fronts, b->fronts, a->front_count, sizeof(front)) &&
           same_bytes(a->order, b->order, a->columns, sizeof(int32_t)) &&
           same_bytes(a->boundary_rows, b->boundary_rows, a->boundary_count, sizeof(int32_t)) &&
           same_bytes(a->parent_rows, b->parent_rows, a->boundary_count, sizeof(int32_t));
}

bool same_plan(const block_pattern *pattern, const front_plan *a, const front_plan *b)
{
    return same_fronts(a, b) &&
           same_bytes(a->cell_targets, b->cell_targets, pattern->cells, sizeof(cell_target));
}
