#pragma once

#include "symbolic/blocks/search.h"

/* How a column compares with the one before it. */
typedef enum likeness {
    UNLIKE,
    SIMILAR,      /* Most rows have both or neither. */
    NEARLY_ALIKE, /* All but a few. */
    ALIKE         /* All. */
} likeness;

/* Fills `result`, [columns], whose first is UNLIKE. The rows of `entries` are sorted. */
VESTA_NODISCARD vesta_status likeness_measure(const block_pattern *entries, int threads,
                                              uint8_t *result);
