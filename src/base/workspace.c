#include "base/workspace.h"

#include "base/sizes.h"

static vesta_status take_most(growing_workspace *self, int64_t piece_bytes, int64_t pieces)
{
    for (;; pieces = divide_up(pieces, 2)) {
        const vesta_status status =
            arena_allocate(&self->memory, pieces, (size_t)piece_bytes, (void *)&self->values);
        if (status != VESTA_OUT_OF_DEVICE_MEMORY || pieces == 1)
            return status;
    }
}

vesta_status workspace_hold(growing_workspace *self, int64_t piece_bytes, int64_t *pieces)
{
    const int64_t bytes = size_product(piece_bytes, *pieces);
    if (bytes > self->asked_bytes || piece_bytes > self->memory.bytes) {
        workspace_release(self);
        VESTA_TRY(take_most(self, piece_bytes, *pieces));
        self->asked_bytes = bytes;
    }
    *pieces = smaller(*pieces, self->memory.bytes / piece_bytes);
    return VESTA_OK;
}

vesta_status workspace_hold_all(growing_workspace *self, int64_t bytes)
{
    int64_t pieces = 1;
    return bytes > 0 ? workspace_hold(self, bytes, &pieces) : VESTA_OK;
}

int64_t workspace_growth(const growing_workspace *self, int64_t piece_bytes)
{
    return larger(piece_bytes - self->memory.bytes, 0);
}

void workspace_release(growing_workspace *self)
{
    arena_release(&self->memory);
    self->values = NULL;
    self->asked_bytes = 0;
}
