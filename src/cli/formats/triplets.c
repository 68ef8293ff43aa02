/*
 * Sorting. Most files are in order by rows or by columns, and need no counting sort or one. In any
 * other order a counting sort would miss the cache at each entry. So the entries are first parted
 * into bands of rows that fit the cache, and each band gets a radix sort.
 */
#include "formats/triplets.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "support/arrays.h"

enum {
    BAND_ENTRIES = 1 << 14, /* Two copies of these fit a second-level cache. */
    MOST_BAND_BITS = 9,     /* With more bands, their ends would not stay in the cache. */
    MOST_DIGIT_BITS = 12    /* Fewer counters than a band has entries. */
};

vesta_status triplets_create(int64_t capacity, triplets *self)
{
    *self = (triplets){0};
    VESTA_TRY(ALLOCATE_ARRAY(self->rows, capacity));
    VESTA_TRY(ALLOCATE_ARRAY(self->columns, capacity));
    return ALLOCATE_ARRAY(self->values, capacity);
}

void triplets_release(triplets *self)
{
    free(self->rows);
    free(self->columns);
    free(self->values);
    *self = (triplets){0};
}

/* Some bits of the row or of the column index. */
typedef struct digit {
    bool of_row;
    int shift;
    int bits;
} digit;

/* Each pass moves the entries from one copy to the other. */
typedef struct copies {
    triplets *from;
    triplets *to;
} copies;

static int bits_to_count(int64_t count)
{
    int bits = 0;
    while ((int64_t)1 << bits < count)
        bits++;
    return bits;
}

/* A stable counting sort of a range. It leaves in `ends` where each value of the digit ends. */
static copies sort_by(copies pair, int64_t begin, int64_t end, digit key, int64_t *ends)
{
    const triplets from = *pair.from;
    const triplets to = *pair.to;
    const int32_t *indices = key.of_row ? from.rows : from.columns;
    const int64_t mask = ((int64_t)1 << key.bits) - 1;
    memset(ends, 0, (size_t)(mask + 1) * sizeof *ends);
    for (int64_t k = begin; k < end; k++)
        ends[indices[k] >> key.shift & mask]++;
    for (int64_t value = 0, start = begin; value <= mask; value++) {
        const int64_t count = ends[value];
        ends[value] = start;
        start += count;
    }
    for (int64_t k = begin; k < end; k++) {
        const int64_t place = ends[indices[k] >> key.shift & mask]++;
        to.rows[place] = from.rows[k];
        to.columns[place] = from.columns[k];
        to.values[place] = from.values[k];
    }
    return (copies){pair.to, pair.from};
}

/* Sorts a range by the lowest `bits` of an index, in digits of about equal width. */
static copies sort_by_digits(copies pair, int64_t begin, int64_t end, bool of_row, int bits)
{
    int64_t ends[1 << MOST_DIGIT_BITS];
    int shift = 0;
    for (int left = (bits + MOST_DIGIT_BITS - 1) / MOST_DIGIT_BITS; left > 0; left--) {
        const int width = (bits - shift) / left;
        pair = sort_by(pair, begin, end, (digit){of_row, shift, width}, ends);
        shift += width;
    }
    return pair;
}

static copies sort_in_bands(copies pair, int row_bits, int column_bits)
{
    const int64_t count = pair.from->count;
    int band_bits = bits_to_count(count / BAND_ENTRIES);
    band_bits = band_bits < MOST_BAND_BITS ? band_bits : MOST_BAND_BITS;
    band_bits = band_bits < row_bits ? band_bits : row_bits;
    int64_t ends[1 << MOST_BAND_BITS];
    const copies banded =
        sort_by(pair, 0, count, (digit){true, row_bits - band_bits, band_bits}, ends);
    /* All bands take as many passes, so they end in the same copy. */
    for (int64_t band = 0, begin = 0; band < 1 << band_bits; begin = ends[band++]) {
        pair = sort_by_digits(banded, begin, ends[band], false, column_bits);
        pair = sort_by_digits(pair, begin, ends[band], true, row_bits - band_bits);
    }
    return pair;
}

static vesta_status sort_by_rows(copies *pair, int row_bits)
{
    int64_t *ends = NULL;
    VESTA_TRY(ALLOCATE_ARRAY(ends, (int64_t)1 << row_bits));
    *pair = sort_by(*pair, 0, pair->from->count, (digit){true, 0, row_bits}, ends);
    free(ends);
    return VESTA_OK;
}

vesta_status triplets_sort(triplets *self, int64_t rows, int64_t columns)
{
    int disordered = 0;
    int columns_fall = 0;
    for (int64_t k = 1; k < self->count; k++) {
        const int falls = self->columns[k - 1] > self->columns[k];
        columns_fall |= falls;
        disordered |=
            (self->rows[k - 1] > self->rows[k]) | ((self->rows[k - 1] == self->rows[k]) & falls);
    }
    if (!disordered)
        return VESTA_OK;

    triplets spare;
    copies pair = {self, &spare};
    vesta_status status = triplets_create(self->count, &spare);
    spare.count = self->count;
    if (status == VESTA_OK && columns_fall)
        pair = sort_in_bands(pair, bits_to_count(rows), bits_to_count(columns));
    else if (status == VESTA_OK)
        status = sort_by_rows(&pair, bits_to_count(rows));
    const triplets sorted = *pair.from;
    triplets_release(pair.to);
    *self = sorted;
    return status;
}
