#include "symbolic/plans/qr_pieces.h"

#include "base/sizes.h"
#include "formulas/qr_storage.h"

#include <math.h>
#include <string.h>

static int32_t piece_length(const row_piece *piece)
{
    return piece->links_below + piece->entries + (piece->link >= 0);
}

static int32_t piece_input(const qr_plan *plan, const row_piece *piece)
{
    return piece->link >= 0 ? plan->rows + piece->link : piece->row;
}

/* In this order the steps ascend. */
static void list_entries(const stretching *stretched, const qr_plan *plan, const row_piece *piece,
                         qr_piece_entry *entries)
{
    const int32_t *link_steps = plan->column_steps + plan->columns;
    const row_entry *own = stretched->entries + piece->first_entry;
    const double weight = piece->weight;
    for (int32_t k = 0; k < piece->links_below; k++)
        *entries++ = (qr_piece_entry){
            .source = -1, .weight = weight, .step = link_steps[piece->first_link + k]};
    for (int32_t k = 0; k < piece->entries; k++)
        *entries++ = (qr_piece_entry){
            .source = own[k].source, .weight = weight, .step = plan->column_steps[own[k].column]};
    if (piece->link >= 0)
        *entries =
            (qr_piece_entry){.source = -1, .weight = -weight, .step = link_steps[piece->link]};
}

/*
 * The first piece to start in a column may have its seat. The slot of a right-hand side cannot
 * depend on the values, so a last piece needs a link there, at which it is always seated.
 */
static vesta_status offer_seats(const stretching *stretched, qr_plan *plan, arena *scratch)
{
    bool *taken = NULL;
    VESTA_TRY(ARENA_ARRAY(scratch, taken, plan->step_count));
    memset(taken, 0, (size_t)plan->step_count * sizeof *taken);
    for (int32_t k = 0, first = 0; k < stretched->piece_count; k++) {
        const row_piece *piece = &stretched->pieces[k];
        bool *seat = &taken[plan->piece_entries[first].step];
        const int32_t head = !*seat && (piece->link >= 0 || piece->links_below > 0) ? first : -1;
        *seat = *seat || head >= 0;
        for (int32_t j = 0; j < piece_length(piece); j++)
            plan->piece_entries[first++].head = head;
    }
    return VESTA_OK;
}

vesta_status pieces_list(const stretching *stretched, qr_plan *plan, arena *host, arena *scratch,
                         row_set **sets)
{
    for (int32_t k = 0; k < stretched->piece_count; k++)
        plan->piece_entry_count += piece_length(&stretched->pieces[k]);
    int32_t *steps = NULL;
    VESTA_TRY(ARENA_ARRAY(host, plan->piece_entries, plan->piece_entry_count));
    VESTA_TRY(ARENA_ARRAY(host, plan->row_weights, plan->rows));
    VESTA_TRY(ARENA_ARRAY(scratch, steps, plan->piece_entry_count));
    VESTA_TRY(ARENA_ARRAY(scratch, *sets, stretched->piece_count));
    for (int32_t row = 0; row < plan->rows; row++)
        plan->row_weights[row] = 1;

    /* By the matrix-tree theorem, the links alone have the product of the weights as determinant.
     */
    long double logarithms = 0;
    for (int32_t k = 0, first = 0; k < stretched->piece_count; k++) {
        const row_piece *piece = &stretched->pieces[k];
        list_entries(stretched, plan, piece, plan->piece_entries + first);
        (*sets)[k] = (row_set){steps + first, piece_length(piece), 1, -1, piece_input(plan, piece)};
        first += piece_length(piece);
        logarithms += log(piece->weight);
        if (piece->link < 0)
            plan->row_weights[piece->row] = piece->weight;
    }
    plan->log_of_weights = (double)logarithms;
    for (int32_t k = 0; k < plan->piece_entry_count; k++)
        steps[k] = plan->piece_entries[k].step;
    return offer_seats(stretched, plan, scratch);
}

static int32_t place_in(const qr_plan *plan, const qr_front *owner, int32_t step)
{
    return interval_of(plan->steps + owner->first_column, owner->columns, step);
}

/* A piece may first go to a front that only shrinks rows. Its seat is where it meets its pivot. */
static void locate_piece(qr_plan *plan, const row_piece *piece, qr_piece_entry *entries)
{
    const int32_t input = piece_input(plan, piece);
    const qr_front *first = &plan->fronts[plan->input_fronts[input]];
    const qr_front *owner = first;
    while (owner->pivots == 0)
        owner = &plan->fronts[owner->parent];
    const int32_t pivot = place_in(plan, owner, entries[0].step);
    for (qr_piece_entry *entry = entries; entry < entries + piece_length(piece); entry++) {
        entry->target = plan->inputs[input].origin + place_in(plan, first, entry->step);
        entry->seat = qr_triangle_origin(owner, pivot) + place_in(plan, owner, entry->step);
    }
    if (piece->links_below > 0)
        plan->inputs[input].slot = owner->first_slot + pivot;
    plan->input_fronts[input] = -1; /* The row is not to be loaded whole. */
}

void pieces_locate(const stretching *stretched, qr_plan *plan)
{
    for (int32_t k = 0, first = 0; k < stretched->piece_count; k++) {
        locate_piece(plan, &stretched->pieces[k], plan->piece_entries + first);
        first += piece_length(&stretched->pieces[k]);
    }
}
