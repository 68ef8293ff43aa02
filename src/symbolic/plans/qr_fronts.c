/*
 * Lays out one front of a multifrontal QR. Its columns are the union of those of its rows. The rows
 * are sorted by their first entries into a staircase, which is cut into chunks, and each row is
 * told its destination. backend/qr_plan.h has a picture.
 */
#include "symbolic/plans/qr_fronts.h"

#include "base/sizes.h"
#include "base/sort.h"
#include "formulas/qr_storage.h"

#include <string.h>

/* Replaces `*pointer` by an array of `capacity` items that starts with its first `count`. */
static vesta_status move_array(arena *memory, int64_t count, int64_t capacity, size_t item_bytes,
                               void *pointer)
{
    void *old = NULL;
    void *moved = NULL;
    memcpy(&old, pointer, sizeof old);
    VESTA_TRY(arena_allocate(memory, capacity, item_bytes, &moved));
    if (count > 0)
        memcpy(moved, old, (size_t)count * item_bytes);
    memcpy(pointer, &moved, sizeof moved);
    return VESTA_OK;
}

/* The old array stays in the arena, so pointers into it stay good. */
static vesta_status grow_array(arena *memory, int64_t count, int64_t more, int64_t *capacity,
                               size_t item_bytes, void *pointer)
{
    if (count + more > MAX_INDEX - QR_STRIP)
        return VESTA_FAIL(VESTA_TOO_LARGE, "the fronts have more than %d rows or columns in all",
                          MAX_INDEX - QR_STRIP);
    if (count + more <= *capacity)
        return VESTA_OK;
    *capacity = 2 * (count + more);
    return move_array(memory, count, *capacity, item_bytes, pointer);
}

#define GROW(self, array, count, more, capacity)                                                   \
    grow_array((self)->scratch, count, more, &(capacity), sizeof *(array), (void *)&(array))
#define SETTLE(memory, array, count)                                                               \
    move_array(memory, count, count, sizeof *(array), (void *)&(array))

vesta_status front_builder_init(front_builder *self, qr_plan *plan, int32_t chunk_rows,
                                arena *scratch)
{
    *self = (front_builder){.plan = plan, .scratch = scratch, .chunk_rows = chunk_rows};
    VESTA_TRY(ARENA_ARRAY(scratch, self->marks, plan->step_count));
    memset(self->marks, 0, (size_t)plan->step_count * sizeof *self->marks);
    VESTA_TRY(ARENA_ARRAY(scratch, self->members, plan->step_count));
    VESTA_TRY(ARENA_ARRAY(scratch, self->places, plan->step_count));
    VESTA_TRY(ARENA_ARRAY(scratch, self->cursors, (int64_t)plan->step_count + 1));
    return ARENA_ARRAY(scratch, self->seated, plan->step_count);
}

void union_begin(front_builder *self)
{
    self->mark++;
    self->union_size = 0;
}

static void union_take(front_builder *self, int32_t step)
{
    if (self->marks[step] != self->mark)
        self->members[self->union_size++] = step;
    self->marks[step] = self->mark;
}

void union_add(front_builder *self, const row_set *set)
{
    for (int32_t j = 0; j < set->length; j++)
        union_take(self, set->steps[j]);
}

/* Makes the present union the front's columns. */
static vesta_status list_columns(front_builder *self, qr_front *owner)
{
    qr_plan *plan = self->plan;
    owner->first_column = plan->column_count;
    owner->columns = self->union_size;
    VESTA_TRY(GROW(self, plan->steps, plan->column_count, owner->columns, self->step_capacity));
    VESTA_TRY(GROW(self, plan->places, plan->column_count, owner->columns, self->place_capacity));
    sort_keys(self->members + owner->pivots, owner->columns - owner->pivots);
    for (int32_t j = 0; j < owner->columns; j++) {
        plan->steps[plan->column_count] = (int32_t)self->members[j];
        plan->places[plan->column_count++] = -1;
        self->places[self->members[j]] = j;
    }
    return VESTA_OK;
}

/* The column of the newest front in which a row starts. */
static int32_t first_place(const front_builder *self, const row_set *set, int32_t row)
{
    const qr_plan *plan = self->plan;
    const int32_t skipped = set->source < 0 ? 0
                                            : plan->destinations[set->first + row].first -
                                                  plan->fronts[set->source].pivots;
    return self->places[set->steps[skipped]];
}

/* The first row to start in each column of the boundary goes straight into the triangle. */
static bool takes_seat(const front_builder *self, const qr_front *owner, int32_t place)
{
    if (place < owner->pivots || place >= owner->reflectors || self->seated[place])
        return false;
    self->seated[place] = true;
    return true;
}

/* Leaves in `cursors` how many rows of the stack start before each column, and before the end. */
static void count_stack(const front_builder *self, const qr_front *owner, const row_set *sets,
                        int32_t count)
{
    memset(self->seated, 0, (size_t)owner->columns * sizeof *self->seated);
    memset(self->cursors, 0, ((size_t)owner->columns + 1) * sizeof *self->cursors);
    for (const row_set *set = sets; set < sets + count; set++)
        for (int32_t row = 0; row < set->rows; row++) {
            const int32_t place = first_place(self, set, row);
            self->cursors[place + 1] += !takes_seat(self, owner, place);
        }
    for (int32_t j = 0; j < owner->columns; j++)
        self->cursors[j + 1] += self->cursors[j];
}

static double chunk_flops(const qr_front *owner, const qr_chunk *chunk)
{
    const double first = chunk->first_strip * QR_STRIP;
    const double reflectors = fmax(owner->reflectors - first, 0);
    return 4.0 * chunk->rows * reflectors * (owner->columns - first - reflectors / 2);
}

/* Gives the triangle and the chunks their storage and their slots. */
static vesta_status place_front(front_builder *self, qr_front *owner)
{
    qr_plan *plan = self->plan;
    const int32_t stack = self->cursors[owner->columns];
    owner->first_chunk = plan->chunk_count;
    owner->chunks = (int32_t)larger(divide_up(stack, self->chunk_rows), 1);
    owner->first_slot = plan->slot_count;
    VESTA_TRY(GROW(self, plan->chunks, plan->chunk_count, owner->chunks, self->chunk_capacity));
    VESTA_TRY(GROW(self, plan->destinations, plan->slot_count, (int64_t)owner->reflectors + stack,
                   self->destination_capacity));

    owner->triangle = plan->entries;
    plan->entries = qr_triangle_origin(owner, owner->reflectors - 1) + qr_leading(owner, 0);
    for (int32_t row = 0; row < owner->reflectors; row++)
        plan->destinations[plan->slot_count++] = (qr_destination){.slot = -1, .first = row};
    for (int32_t k = 0; k < owner->chunks; k++) {
        const int32_t above = k * self->chunk_rows;
        qr_chunk *chunk = &plan->chunks[plan->chunk_count++];
        *chunk = (qr_chunk){
            .values = plan->entries,
            .front = plan->front_count,
            .first_slot = plan->slot_count,
            .rows = (int32_t)smaller(stack - above, self->chunk_rows),
            .first_strip =
                k == 0 ? 0 : interval_of(self->cursors, owner->columns, above) / QR_STRIP};
        plan->slot_count += chunk->rows;
        plan->entries += (int64_t)(chunk->rows + qr_strip_columns(owner->reflectors, 0)) *
                         qr_leading(owner, chunk->first_strip);
        plan->flops += chunk_flops(owner, chunk);
    }
    return VESTA_OK;
}

static void route_row(const front_builder *self, const qr_front *owner, int32_t place,
                      qr_destination *destination)
{
    const qr_plan *plan = self->plan;
    if (takes_seat(self, owner, place)) {
        destination->origin = qr_triangle_origin(owner, place);
        destination->slot = owner->first_slot + place;
        return;
    }
    const int32_t row = self->cursors[place]++;
    const qr_chunk *chunk = &plan->chunks[owner->first_chunk + row / self->chunk_rows];
    destination->origin = qr_chunk_origin(owner, chunk, row % self->chunk_rows);
    destination->slot = owner->first_slot + owner->reflectors + row;
    plan->destinations[destination->slot] =
        (qr_destination){.slot = -1, .first = (int32_t)larger(place, owner->pivots)};
}

static void route_set(const front_builder *self, const qr_front *owner, const row_set *set)
{
    const qr_plan *plan = self->plan;
    qr_destination *destinations =
        (set->source < 0 ? plan->inputs : plan->destinations) + set->first;
    for (int32_t row = 0; row < set->rows; row++)
        route_row(self, owner, first_place(self, set, row), &destinations[row]);
    if (set->source < 0) {
        for (int32_t row = 0; row < set->rows; row++)
            plan->input_fronts[set->first + row] = plan->front_count;
        return;
    }
    qr_front *child = &plan->fronts[set->source];
    child->parent = plan->front_count;
    for (int32_t j = 0; j < set->length; j++)
        plan->places[child->first_column + child->pivots + j] = self->places[set->steps[j]];
}

vesta_status front_builder_add(front_builder *self, const row_set *sets, int32_t count,
                               int32_t first_pivot, int32_t pivots, row_set *output)
{
    qr_plan *plan = self->plan;
    VESTA_TRY(GROW(self, plan->fronts, plan->front_count, 1, self->front_capacity));
    qr_front owner = {.pivots = pivots, .parent = -1};
    int64_t rows = 0;
    union_begin(self);
    for (int32_t j = 0; j < pivots; j++)
        union_take(self, first_pivot + j);
    for (int32_t k = 0; k < count; k++) {
        union_add(self, &sets[k]);
        rows += sets[k].rows;
    }
    VESTA_TRY(list_columns(self, &owner));
    const int32_t boundary = owner.columns - pivots;
    owner.reflectors = rows > boundary ? owner.columns : pivots;

    count_stack(self, &owner, sets, count);
    VESTA_TRY(place_front(self, &owner));
    memset(self->seated, 0, (size_t)owner.columns * sizeof *self->seated);
    for (int32_t k = 0; k < count; k++)
        route_set(self, &owner, &sets[k]);
    for (int32_t j = 0; j < pivots; j++)
        plan->diagonals[first_pivot + j] = qr_triangle_origin(&owner, j) + j;

    /* Either way, the rows that leave have the slots right after those of the pivots. */
    *output = (row_set){.steps = plan->steps + owner.first_column + pivots,
                        .length = boundary,
                        .rows = (int32_t)smaller(rows, boundary),
                        .source = plan->front_count,
                        .first = owner.first_slot + pivots};
    plan->fronts[plan->front_count++] = owner;
    return VESTA_OK;
}

vesta_status front_builder_finish(front_builder *self, arena *host)
{
    qr_plan *plan = self->plan;
    VESTA_TRY(SETTLE(host, plan->fronts, plan->front_count));
    VESTA_TRY(SETTLE(host, plan->chunks, plan->chunk_count));
    VESTA_TRY(SETTLE(host, plan->steps, plan->column_count));
    VESTA_TRY(SETTLE(host, plan->places, plan->column_count));
    return SETTLE(host, plan->destinations, plan->slot_count);
}
