/* The arrays through which a view becomes scalar CSR. A line is one row of a cell. */
#pragma once

#include "backend/views.h"
#include "base/formula.h"
#include "base/sizes.h"

SHARED_FORMULA void store_index(int32_t bits, void *indices, int64_t i, int64_t value)
{
    if (bits == 32)
        ((int32_t *)indices)[i] = (int32_t)value;
    else
        ((int64_t *)indices)[i] = value;
}

/* All but the offsets. */
static inline vesta_status allocate_lines(int64_t count, arena *device, line_pattern *lines)
{
    if (count > MAX_INDEX)
        return VESTA_FAIL(VESTA_TOO_LARGE,
                          "the cells of a view have %" PRId64
                          " rows in all, more than the limit of %d",
                          count, MAX_INDEX);
    lines->pattern.cells = (int32_t)count;
    VESTA_TRY(ARENA_ARRAY(device, lines->pattern.cell_columns, count));
    return ARENA_ARRAY(device, lines->sources, count);
}

static inline vesta_status allocate_moves(int64_t count, arena *device, line_moves *moves)
{
    moves->count = count;
    VESTA_TRY(ARENA_ARRAY(device, moves->from, count));
    VESTA_TRY(ARENA_ARRAY(device, moves->to, count));
    return ARENA_ARRAY(device, moves->lengths, count);
}
