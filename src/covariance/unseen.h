/* Telling a direction in a block that no row sees from one that is only weak. */
#pragma once

#include "covariance/scaled_rows.h"

/*
 * Marks in `dependent` [columns] one column for each direction of each block that no row sees, to
 * rounding. Holding those columns fixed picks a place along the directions, and does nothing else.
 */
VESTA_NODISCARD vesta_status find_unseen_directions(const scaled_rows *rows, uint8_t *dependent);
