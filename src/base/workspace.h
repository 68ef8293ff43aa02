/*
 * Memory that grows on demand, such as for many right-hand sides. It is used in equal pieces that
 * work side by side, so more of them are faster, but one is enough.
 */
#pragma once

#include "base/arena.h"

BEGIN_C_LINKAGE

/* Starts as zeros, but for the arena. */
typedef struct growing_workspace {
    arena memory;
    double *values;
    int64_t asked_bytes; /* The most so far. What was refused once is not asked for again. */
} growing_workspace;

/* Makes space for `pieces`, which is lowered if memory is short. The contents are lost. */
VESTA_NODISCARD vesta_status workspace_hold(growing_workspace *self, int64_t piece_bytes,
                                            int64_t *pieces);

/* The same for a single piece, which may be empty. */
VESTA_NODISCARD vesta_status workspace_hold_all(growing_workspace *self, int64_t bytes);

/* The bytes that holding one piece would add. */
int64_t workspace_growth(const growing_workspace *self, int64_t piece_bytes);

void workspace_release(growing_workspace *self);

END_C_LINKAGE
