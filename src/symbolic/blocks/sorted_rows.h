#pragma once

#include "symbolic/blocks/search.h"

/*
 * Gives a pattern of 1 x 1 blocks whose columns rise in each row, over the same values. `order`
 * lists the columns in a new order, which a symmetric pattern's rows take too, or is NULL. The
 * result may share the arrays of `entries`.
 */
VESTA_NODISCARD vesta_status rows_sort(const block_pattern *entries, const int32_t *order,
                                       int threads, arena *memory, block_pattern *sorted);
