/* Whatever blocks are found in a random pattern, they must hold exactly its entries. */
#include "base/scramble.h"
#include "matrix/pattern.h"
#include "symbolic/blocks/blocks.h"

#include <criterion/criterion.h>
#include <string.h>

enum {
    MOST = 64, /* rows or columns */
    TRIALS = 600
};

typedef struct trial {
    uint64_t state;
    block_pattern pattern;
    int32_t row_cells[MOST + 1], columns[MOST * MOST];
    int64_t offsets[MOST * MOST];
    int32_t source_of[MOST][MOST]; /* -1 where there is no entry */
} trial;

static int32_t draw(trial *self, int32_t bound)
{
    return scramble_below(self->state++, bound);
}

/* Gives each line a block: runs of some size, or else lines anywhere. */
static void draw_blocks(trial *self, bool apart, int32_t *blocks)
{
    const int32_t size = 1 + draw(self, draw(self, 4) ? 6 : 24);
    for (int32_t line = 0; line < MOST; line++)
        blocks[line] = apart ? draw(self, MOST / size) : line / size;
}

/* Random cells, perhaps with missing entries, even on the diagonal, and rows that fall. */
static void draw_pattern(trial *self, vesta_symmetry symmetry)
{
    const bool general = symmetry == VESTA_GENERAL;
    const int32_t columns = 1 + draw(self, MOST);
    const int32_t rows = general ? 1 + draw(self, MOST) : columns;
    const bool lacks = draw(self, 2);
    const bool falls = draw(self, 2);
    int32_t blocks[2][MOST];
    draw_blocks(self, draw(self, 3) == 0, blocks[0]);
    draw_blocks(self, false, blocks[1]);
    const uint64_t salt = scramble(self->state);
    int32_t cells = 0;
    memset(self->source_of, -1, sizeof self->source_of);
    for (int32_t i = 0; i < rows; i++) {
        for (int32_t k = 0; k < columns; k++) {
            const int32_t j = falls ? columns - 1 - k : k;
            const int64_t a = blocks[general][i];
            const int64_t b = blocks[0][j];
            const bool linked =
                a == b || scramble_below(salt + MOST * smaller(a, b) + larger(a, b), 3) == 0;
            if (!linked || !in_triangle(symmetry, i, j) || (lacks && draw(self, 50) == 0))
                continue;
            self->columns[cells] = j;
            self->offsets[cells] = self->source_of[i][j] = 2 * cells;
            cells++;
        }
        self->row_cells[i + 1] = cells;
    }
    self->pattern = (block_pattern){rows,
                                    columns,
                                    cells,
                                    rows,
                                    columns,
                                    1,
                                    1,
                                    symmetry,
                                    .row_cells = self->row_cells,
                                    .cell_columns = self->columns,
                                    .cell_offsets = self->offsets};
}

static int32_t expected_source(const trial *self, const found_blocks *found, int32_t i, int32_t j)
{
    const vesta_symmetry symmetry = self->pattern.symmetry;
    if (!in_triangle(symmetry, i, j))
        return -1;
    const int32_t row = found->order && symmetry != VESTA_GENERAL ? found->order[i] : i;
    const int32_t column = found->order ? found->order[j] : j;
    return in_triangle(symmetry, row, column) ? self->source_of[row][column]
                                              : self->source_of[column][row];
}

static void check_entries(const trial *self, const found_blocks *found)
{
    const block_pattern *pattern = &found->pattern;
    int32_t held = 0;
    bool right = true;
    for (int32_t row = 0; row < pattern->row_blocks; row++)
        for (int32_t cell = pattern->row_cells[row]; cell < pattern->row_cells[row + 1]; cell++) {
            const int32_t *starts = pattern->column_starts + pattern->cell_columns[cell];
            const int32_t *source = found->sources + pattern->cell_offsets[cell];
            right &= in_triangle(pattern->symmetry, row, pattern->cell_columns[cell]);
            for (int32_t i = pattern->row_starts[row]; i < pattern->row_starts[row + 1]; i++)
                for (int32_t j = starts[0]; j < starts[1]; j++, source++) {
                    right &= *source == expected_source(self, found, i, j);
                    held += *source >= 0;
                }
        }
    cr_assert(right && held == self->pattern.cells);
}

Test(blocks, hold_each_entry_of_a_random_pattern_once_and_in_its_place)
{
    static trial self;
    int with_blocks = 0;
    int reordered = 0;
    for (int k = 0; k < TRIALS; k++) {
        draw_pattern(&self, k % 3);
        arena memory = {0};
        found_blocks found;
        cr_assert_eq(blocks_find(&self.pattern, &(const block_search){.threads = 1},
                                 (found_memory){&memory, &memory, &memory}, &found),
                     VESTA_OK);
        if (found.pattern.cells > 0)
            check_entries(&self, &found);
        with_blocks += found.pattern.cells > 0;
        reordered += found.order != NULL;
        arena_release(&memory);
    }
    cr_assert(with_blocks > TRIALS / 3 && reordered > TRIALS / 30, "%d, %d", with_blocks,
              reordered);
}
