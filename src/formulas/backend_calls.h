/* Shorthands for what most users of a back end ask of it. */
#pragma once

#include "backend/vectors.h"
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

/* The vectors from `first` on, but no more than `most`. */
static inline vector_panel some_vectors(vector_panel all, int64_t first, int64_t most)
{
    const vector_panel some = {all.values + first * all.leading, all.leading,
                               smaller(most, all.count - first)};
    return some;
}

/* The same vectors without their first rows. */
static inline vector_panel from_row(vector_panel vectors, int64_t row)
{
    vectors.values += row;
    return vectors;
}
