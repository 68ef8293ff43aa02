/* Where the eliminated and the kept blocks lie in solving order. */
#pragma once

#include "backend/implicit.h"
#include "base/formula.h"

SHARED_FORMULA part_extent extent_of(const block_partition *whole, part which)
{
    const part_extent eliminated = {0,
                                    whole->eliminated_blocks,
                                    0,
                                    whole->eliminated_columns,
                                    whole->eliminated_size,
                                    whole->largest_eliminated};
    const part_extent kept = {eliminated.blocks,   whole->kept_blocks, eliminated.columns,
                              whole->kept_columns, whole->kept_size,   whole->largest_kept};
    return which == PART_KEPT ? kept : eliminated;
}
