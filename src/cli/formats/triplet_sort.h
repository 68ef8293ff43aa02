#ifndef VESTA_CLI_FORMATS_TRIPLET_SORT_H
#define VESTA_CLI_FORMATS_TRIPLET_SORT_H

#include "formats/triplets.h"

/* Sorts the entries of a `rows` x `columns` matrix by row, then column. Equals keep their order. */
VESTA_NODISCARD vesta_status triplets_sort(triplets *self, int64_t rows, int64_t columns);

#endif
