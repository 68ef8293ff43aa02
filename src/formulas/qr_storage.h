/* Where things lie in the storage of a multifrontal QR factorization. */
#pragma once

#include "backend/qr_plan.h"
#include "base/formula.h"
#include "base/sizes.h"

SHARED_FORMULA int32_t qr_strips(int32_t columns)
{
    return (columns + QR_STRIP - 1) / QR_STRIP;
}

/* How many of the first `columns` lie in a strip. */
SHARED_FORMULA int32_t qr_strip_columns(int32_t columns, int32_t strip)
{
    const int32_t left = columns - strip * QR_STRIP;
    return left < 0 ? 0 : left < QR_STRIP ? left : QR_STRIP;
}

/* The stored length of a row that starts at a strip. */
SHARED_FORMULA int32_t qr_leading(const qr_front *owner, int32_t strip)
{
    return (owner->columns + QR_ALIGNMENT - 1) / QR_ALIGNMENT * QR_ALIGNMENT - strip * QR_STRIP;
}

/* Entry (row, j) is at the result plus j. A row of the triangle starts at its diagonal's strip. */
SHARED_FORMULA int64_t qr_triangle_origin(const qr_front *owner, int32_t row)
{
    const int32_t strip = row / QR_STRIP;
    const int64_t above = (int64_t)strip * QR_STRIP;
    return owner->triangle + above * (qr_leading(owner, 0) + qr_leading(owner, strip - 1)) / 2 +
           (row - above) * qr_leading(owner, strip) - above;
}

SHARED_FORMULA int64_t qr_chunk_origin(const qr_front *owner, const qr_chunk *chunk, int32_t row)
{
    return chunk->values + (int64_t)row * qr_leading(owner, chunk->first_strip) -
           (int64_t)chunk->first_strip * QR_STRIP;
}

SHARED_FORMULA bool qr_keeps_stack(const qr_front *owner)
{
    return owner->reflectors == owner->columns;
}

/* Whether no later chunk touches the task's strip of the triangle. */
SHARED_FORMULA bool qr_finishes_strip(const qr_plan *plan, const qr_front *owner, qr_task task)
{
    return task.chunk + 1 == owner->first_chunk + owner->chunks ||
           plan->chunks[task.chunk + 1].first_strip > task.strip;
}
