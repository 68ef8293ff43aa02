/* Shorthands for what most users of a back end ask of it. */
#pragma once

#include "backend/backend.h"
#include "base/sizes.h"

static inline arena device_arena(backend *self)
{
    arena empty = {&self->memory, NULL, 0, false};
    return empty;
}

/* As on cards that are not made for computing. */
static inline bool has_slow_doubles(const backend *self)
{
    return self->costs.single_flop_rate >= 8 * self->costs.double_flop_rate;
}

static inline vesta_status backend_copy(backend *self, void *to, const void *from, int64_t bytes)
{
    const copy_shape shape = {bytes, 1, bytes, bytes};
    return bytes == 0 ? VESTA_OK : self->runtime->copy(self, to, from, shape);
}

static inline vesta_status copy_columns(backend *self, int64_t length, int64_t count, double *to,
                                        int64_t to_leading, const double *from,
                                        int64_t from_leading)
{
    const copy_shape shape = {bytes_of_doubles(length), count, bytes_of_doubles(to_leading),
                              bytes_of_doubles(from_leading)};
    return self->runtime->copy(self, to, from, shape);
}
