/* Every layout becomes lists of single entries, which all the systems share. */
#include "batch/entries.h"

#include "base/sort.h"
#include "formulas/fronts.h"
#include "matrix/pattern.h"

/* Pairs, each for the list that its key names. They are only counted until there are arrays. */
typedef struct keyed_pairs {
    int64_t count;
    int32_t *keys;
    index_pair *pairs;
} keyed_pairs;

static void add_pair(keyed_pairs *self, int64_t key, int64_t first, int64_t second)
{
    if (self->keys) {
        self->keys[self->count] = (int32_t)key;
        self->pairs[self->count] = (index_pair){(int32_t)first, (int32_t)second};
    }
    self->count++;
}

/* Makes room for the pairs that were counted, and starts again. */
static vesta_status hold_pairs(keyed_pairs *self, const char *things, arena *scratch)
{
    VESTA_TRY(check_batch_size(self->count, things));
    VESTA_TRY(ARENA_ARRAY(scratch, self->keys, self->count));
    VESTA_TRY(ARENA_ARRAY(scratch, self->pairs, self->count));
    self->count = 0;
    return VESTA_OK;
}

/* Sorts the pairs into lists, on the host and on the device. */
static vesta_status make_lists(const plan_draft *self, const keyed_pairs *given, int32_t lists,
                               pair_lists *on_host, pair_lists *on_device)
{
    int32_t *order = NULL;
    VESTA_TRY(ARENA_ARRAY(self->scratch, order, given->count));
    VESTA_TRY(ARENA_ARRAY(self->scratch, on_host->starts, (int64_t)lists + 1));
    VESTA_TRY(ARENA_ARRAY(self->scratch, on_host->pairs, given->count));
    sort_by_counting((int32_t)given->count, given->keys, lists, on_host->starts, order);
    for (int64_t k = 0; k < given->count; k++)
        on_host->pairs[k] = given->pairs[order[k]];
    VESTA_TRY(DRAFT_UPLOAD(self, on_device->starts, on_host->starts, (int64_t)lists + 1));
    return DRAFT_UPLOAD(self, on_device->pairs, on_host->pairs, given->count);
}

typedef struct entry_collector {
    vesta_symmetry symmetry;
    bool by_column;
    keyed_pairs entries;
} entry_collector;

static vesta_status collect_patch(void *data, const matrix_patch *patch)
{
    entry_collector *self = data;
    const bool symmetric = self->symmetry != VESTA_GENERAL;
    for (int64_t i = 0; i < patch->rows; i++)
        for (int64_t j = 0; j < patch->columns; j++) {
            const int64_t row = patch->first_row + i;
            const int64_t column = patch->first_column + j;
            const int64_t place = patch->offset + i * patch->row_stride + j * patch->column_stride;
            if (!in_triangle(self->symmetry, row, column))
                continue;
            if (!self->by_column)
                add_pair(&self->entries, row, column, place);
            if (self->by_column || (symmetric && row != column))
                add_pair(&self->entries, column, row, place);
        }
    return VESTA_OK;
}

static vesta_status list_lines(const plan_draft *self, const vesta_matrix *pattern, bool by_column,
                               pair_lists *on_host, pair_lists *on_device)
{
    entry_collector collector = {.symmetry = pattern->symmetry, .by_column = by_column};
    VESTA_TRY(matrix_visit_patches(pattern, collect_patch, &collector));
    VESTA_TRY(hold_pairs(&collector.entries, "entries", self->scratch));
    VESTA_TRY(matrix_visit_patches(pattern, collect_patch, &collector));
    const int32_t lines = by_column ? self->plan->columns : self->plan->rows;
    return make_lists(self, &collector.entries, lines, on_host, on_device);
}

/* Finds the entries of H in the factor. */
typedef struct locator {
    const plan_draft *draft;
    int32_t *steps;  /* [columns] */
    int32_t *owners; /* [columns] The front of which each is a pivot. */
} locator;

static vesta_status locator_create(const plan_draft *draft, locator *self)
{
    const front_plan *tree = draft->fronts;
    self->draft = draft;
    VESTA_TRY(ARENA_ARRAY(draft->scratch, self->steps, tree->columns));
    VESTA_TRY(ARENA_ARRAY(draft->scratch, self->owners, tree->columns));
    for (int32_t index = 0, step = 0; index < tree->front_count; index++)
        for (int32_t pivot = 0; pivot < tree->fronts[index].pivots; pivot++, step++) {
            self->steps[tree->order[step]] = step;
            self->owners[tree->order[step]] = index;
        }
    return VESTA_OK;
}

/* The row must not be eliminated before the column. */
static int32_t locate(const locator *self, int32_t row, int32_t column)
{
    const front_plan *tree = self->draft->fronts;
    const front *owner = &tree->fronts[self->owners[column]];
    return self->draft->panels[self->owners[column]] +
           (self->steps[column] - owner->first_pivot) * owner->rows +
           row_of_step(owner, tree->boundary_rows, self->steps[row]);
}

/* Adds the term of entry (row, column) of H, unless its mirror image is the one in the factor. */
static void add_term(const locator *self, int32_t row, int32_t column, index_pair places,
                     keyed_pairs *terms)
{
    if (self->steps[row] >= self->steps[column])
        add_pair(terms, locate(self, row, column), places.first, places.second);
}

static vesta_status list_terms(const locator *places, const pair_lists *rows)
{
    const plan_draft *self = places->draft;
    batch_plan *plan = self->plan;
    keyed_pairs terms = {0};
    for (int32_t row = 0; row < plan->rows; row += plan->lines) {
        const int64_t length = block_size(rows->starts, row);
        terms.count += plan->symmetric ? length : length * (length + 1) / 2;
    }
    VESTA_TRY(hold_pairs(&terms, "products in J'J", self->scratch));
    for (int32_t row = 0; row < plan->rows; row += plan->lines) {
        const index_pair *first = rows->pairs + rows->starts[row];
        const index_pair *end = rows->pairs + rows->starts[row + 1];
        for (const index_pair *a = first; a < end; a++) {
            if (plan->symmetric)
                add_term(places, row, a->first, (index_pair){a->second, 0}, &terms);
            else
                for (const index_pair *b = first; b < end; b++)
                    add_term(places, a->first, b->first, (index_pair){a->second, b->second},
                             &terms);
        }
    }
    pair_lists on_host = {0};
    return make_lists(self, &terms, plan->factor_entries, &on_host, &plan->terms);
}

/* The rows of a dense J, or of its cells if all have one shape, share their terms. */
static void choose_lines(const vesta_matrix *pattern, batch_plan *plan)
{
    const block_pattern *cells = &pattern->pattern;
    plan->lines = 1;
    if (plan->symmetric || plan->rows == 0)
        return;
    if (pattern->is_dense) {
        plan->lines = plan->rows;
        plan->line_stride =
            pattern->dense.order == VESTA_ROW_MAJOR ? (int32_t)pattern->dense.leading : 1;
    } else if (cells->row_size > 0 && cells->column_size > 0) {
        plan->lines = cells->row_size;
        plan->line_stride = cells->column_size;
    }
}

vesta_status plan_entries(const plan_draft *self, const vesta_matrix *pattern)
{
    batch_plan *plan = self->plan;
    pair_lists rows = {0};
    VESTA_TRY(list_lines(self, pattern, false, &rows, &plan->by_row));
    pair_lists columns = rows;
    if (!plan->symmetric)
        VESTA_TRY(list_lines(self, pattern, true, &columns, &plan->by_column));

    locator places = {0};
    int32_t *diagonal = NULL;
    VESTA_TRY(locator_create(self, &places));
    VESTA_TRY(ARENA_ARRAY(self->scratch, diagonal, plan->columns));
    for (int32_t column = 0; column < plan->columns; column++) {
        diagonal[column] = locate(&places, column, column);
        plan->longest_sum = (int32_t)larger(plan->longest_sum, block_size(columns.starts, column));
    }
    VESTA_TRY(DRAFT_UPLOAD(self, plan->diagonal_places, diagonal, plan->columns));
    choose_lines(pattern, plan);
    return list_terms(&places, &rows);
}
