/*
 * The pieces of stretched rows as input of a QR plan. A dense row's last piece takes that row's
 * place, and each other piece is an input after the matrix's rows, in the order of the links.
 */
#pragma once

#include "symbolic/plans/qr_fronts.h"
#include "symbolic/plans/qr_stretching.h"

/*
 * Gives a plan that has its steps the pieces' entries and weights, in `host`. Stores a set for each
 * piece, in `scratch`.
 */
VESTA_NODISCARD vesta_status pieces_list(const stretching *stretched, qr_plan *plan, arena *host,
                                         arena *scratch, row_set **sets);

/* Sets the entries' targets and seats, once the plan has its fronts. */
void pieces_locate(const stretching *stretched, qr_plan *plan);
