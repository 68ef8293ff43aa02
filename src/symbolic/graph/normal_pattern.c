/*
 * The symbolic product J'J, by blocks. It lists the rows of each column of J, and then joins each
 * column to the earlier columns that those rows use.
 */
#include "symbolic/graph/normal_pattern.h"

#include "base/sizes.h"

#include <string.h>

typedef struct column_lists {
    const block_pattern *pattern;
    const uint8_t *constant;
    int32_t *starts; /* [column_blocks + 2] */
    int32_t *rows;   /* The row blocks of each column block, without those that repeat. */
    int32_t *marks;  /* [column_blocks] */
} column_lists;

bool repeats_previous_row(const block_pattern *pattern, int32_t block)
{
    const int32_t length = block_size(pattern->row_cells, block);
    const int32_t *columns = pattern->cell_columns + pattern->row_cells[block];
    return block > 0 && length == block_size(pattern->row_cells, block - 1) &&
           (length == 0 || memcmp(columns, columns - length, length * sizeof *columns) == 0);
}

/* The two passes of a counting sort by column: the first counts the rows, the second lists them. */
static void visit_cells(const column_lists *self, bool lists)
{
    const block_pattern *pattern = self->pattern;
    for (int32_t row = 0; row < pattern->row_blocks; row++) {
        if (repeats_previous_row(pattern, row))
            continue;
        for (int32_t cell = pattern->row_cells[row]; cell < pattern->row_cells[row + 1]; cell++) {
            int32_t *cursor = self->starts + pattern->cell_columns[cell] + 1;
            if (lists)
                self->rows[cursor[0]++] = row;
            else
                cursor[1]++;
        }
    }
}

static vesta_status list_columns(column_lists *self, arena *memory)
{
    const int64_t length = (int64_t)self->pattern->column_blocks + 2;
    VESTA_TRY(ARENA_ARRAY(memory, self->starts, length));
    VESTA_TRY(ARENA_ARRAY(memory, self->marks, length));
    memset(self->starts, 0, (size_t)length * sizeof *self->starts);
    visit_cells(self, false);
    for (int64_t i = 1; i < length; i++)
        self->starts[i] += self->starts[i - 1];
    VESTA_TRY(ARENA_ARRAY(memory, self->rows, self->starts[length - 1]));
    visit_cells(self, true);
    return VESTA_OK;
}

/* Counts the earlier blocks that share a row with this one; `list` may be NULL. */
static int32_t find_neighbors(const column_lists *self, int32_t block, int32_t *list)
{
    const block_pattern *pattern = self->pattern;
    int32_t count = 0;
    if (self->constant && self->constant[block])
        return 0;
    for (int32_t k = self->starts[block]; k < self->starts[block + 1] && count < block; k++) {
        const int32_t row = self->rows[k];
        for (int32_t cell = pattern->row_cells[row]; cell < pattern->row_cells[row + 1]; cell++) {
            const int32_t other = pattern->cell_columns[cell];
            if (other >= block || self->marks[other] == block ||
                (self->constant && self->constant[other]))
                continue;
            self->marks[other] = block;
            if (list)
                list[count] = other;
            count++;
        }
    }
    return count;
}

/* A row's blocks form a clique. Checking its size first saves a long count that must fail. */
static vesta_status check_longest_row(const block_pattern *pattern, const uint8_t *constant)
{
    for (int32_t row = 0; row < pattern->row_blocks; row++) {
        int64_t length = 0;
        for (int32_t cell = pattern->row_cells[row]; cell < pattern->row_cells[row + 1]; cell++)
            length += !constant || !constant[pattern->cell_columns[cell]];
        if (length * (length - 1) / 2 > MAX_INDEX)
            return VESTA_FAIL(VESTA_TOO_LARGE,
                              "a line of %" PRId64 " cells gives the factor more than %d cells",
                              length, MAX_INDEX);
    }
    return VESTA_OK;
}

vesta_status normal_pattern_create(const block_pattern *general, const uint8_t *constant,
                                   arena *memory, block_pattern *normal)
{
    const int32_t blocks = general->column_blocks;
    *normal = (block_pattern){.row_blocks = blocks,
                              .column_blocks = blocks,
                              .rows = general->columns,
                              .columns = general->columns,
                              .row_size = general->column_size,
                              .column_size = general->column_size,
                              .symmetry = VESTA_SYMMETRIC_LOWER,
                              .row_starts = general->column_starts,
                              .column_starts = general->column_starts};
    VESTA_TRY(check_longest_row(general, constant));
    column_lists lists = {.pattern = general, .constant = constant};
    VESTA_TRY(list_columns(&lists, memory));
    VESTA_TRY(ARENA_ARRAY(memory, normal->row_cells, (int64_t)blocks + 1));

    memset(lists.marks, -1, (size_t)blocks * sizeof *lists.marks);
    normal->row_cells[0] = 0;
    for (int32_t block = 0; block < blocks; block++) {
        const int64_t cells = (int64_t)normal->cells + find_neighbors(&lists, block, NULL);
        if (cells > MAX_INDEX)
            return VESTA_FAIL(VESTA_TOO_LARGE, "the factor would have more than %d cells",
                              MAX_INDEX);
        normal->row_cells[block + 1] = normal->cells = (int32_t)cells;
    }
    VESTA_TRY(ARENA_ARRAY(memory, normal->cell_columns, normal->cells));
    memset(lists.marks, -1, (size_t)blocks * sizeof *lists.marks);
    for (int32_t block = 0; block < blocks; block++)
        find_neighbors(&lists, block, normal->cell_columns + normal->row_cells[block]);
    return VESTA_OK;
}
