/*
 * A front is worked on in strips of a few columns. A lane holds one row of a strip in registers,
 * and its own copy of the triangle at the strip's top, so that the pivots of a strip need no
 * barriers between them.
 */
#pragma once

#include "formulas/models/pass.hpp"

constexpr int STRIP = 3; /* Divides the sizes of points, poses and cameras. */

struct strip_row {
    double at[STRIP];
};

/* Lower triangular. Once factored, it has its diagonal inverted. */
struct strip_triangle {
    double at[STRIP][STRIP];
};

/* The columns from `first` on of a column-major panel. The last strip may be narrower. */
struct panel_strip {
    double *columns;
    int32_t leading, first, width;
};

PASS_ITEM panel_strip strip_of(double *panel, int32_t rows, int32_t pivots, int32_t first)
{
    const int32_t offset = first * rows;
    return {panel + offset, rows, first, pivots - first < STRIP ? pivots - first : STRIP};
}

/* Padded with zeros. */
PASS_ITEM strip_row load_entries(const double *from, int32_t stride, int32_t width)
{
    strip_row result;
    UNROLLED
    for (int32_t c = 0, offset = 0; c < STRIP; c++, offset += stride)
        result.at[c] = c < width ? from[offset] : 0;
    return result;
}

PASS_ITEM void store_entries(const strip_row &entries, int32_t stride, int32_t width, double *to)
{
    UNROLLED
    for (int32_t c = 0, offset = 0; c < STRIP; c++, offset += stride)
        if (c < width)
            to[offset] = entries.at[c];
}

PASS_ITEM strip_row load_row(const panel_strip &strip, int32_t row)
{
    return load_entries(strip.columns + row, strip.leading, strip.width);
}

PASS_ITEM void store_row(const panel_strip &strip, int32_t row, const strip_row &entries)
{
    store_entries(entries, strip.leading, strip.width, strip.columns + row);
}

/* Padded with the identity. */
PASS_ITEM strip_triangle load_triangle(const panel_strip &strip)
{
    strip_triangle result = {};
    UNROLLED
    for (int r = 0; r < STRIP; r++) {
        UNROLLED
        for (int c = 0; c <= r; c++)
            result.at[r][c] =
                r < strip.width ? strip.columns[c * strip.leading + strip.first + r] : r == c;
    }
    return result;
}

/* Cholesky's method. A pivot that is not positive gives an infinity or NaN, which flows on. */
template <typename Team>
PASS_ITEM strip_triangle factor_triangle(strip_triangle l)
{
    UNROLLED
    for (int r = 0; r < STRIP; r++) {
        UNROLLED
        for (int c = 0; c <= r; c++) {
            double entry = l.at[r][c];
            UNROLLED
            for (int k = 0; k < c; k++)
                entry -= l.at[r][k] * l.at[c][k];
            l.at[r][c] = c < r ? entry * l.at[c][c] : Team::inverse_root(entry);
        }
    }
    return l;
}

PASS_ITEM strip_row solve_lower(const strip_triangle &l, strip_row x)
{
    UNROLLED
    for (int c = 0; c < STRIP; c++) {
        UNROLLED
        for (int k = 0; k < c; k++)
            x.at[c] -= x.at[k] * l.at[c][k];
        x.at[c] *= l.at[c][c];
    }
    return x;
}

PASS_ITEM strip_row solve_transposed(const strip_triangle &l, strip_row x)
{
    UNROLLED
    for (int c = STRIP - 1; c >= 0; c--) {
        UNROLLED
        for (int k = c + 1; k < STRIP; k++)
            x.at[c] -= x.at[k] * l.at[k][c];
        x.at[c] *= l.at[c][c];
    }
    return x;
}

PASS_ITEM double dot(const strip_row &a, const strip_row &b)
{
    double sum = 0;
    UNROLLED
    for (int c = 0; c < STRIP; c++)
        sum += a.at[c] * b.at[c];
    return sum;
}
