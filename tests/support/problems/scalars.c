#include "scalars.h"

#include "scratch.h"

enum {
    CAMERA = 9,
    POINT = 3
};

/* Of the `k`th unknown of one of `count` blocks. */
static int32_t column_of(const scalar_recipe *recipe, int32_t count, int32_t size, int32_t block,
                         int32_t k)
{
    return recipe->interleaved ? k * count + block : block * size + k;
}

sample *scalar_bundle(const scalar_recipe *recipe, int32_t points, int32_t cameras)
{
    const int32_t columns = CAMERA * cameras + POINT * points;
    const int64_t most_rows = (int64_t)6 * points;
    sample *self = sample_begin(recipe->name, most_rows + columns, most_rows * (CAMERA + POINT));
    self->groups = SCRATCH(int32_t, columns);
    for (int32_t column = 0; column < columns; column++)
        self->groups[sample_add_column(self, 1)] = column < CAMERA * cameras;
    /* Points come in pairs that the same two or three cameras see. */
    for (int32_t point = 0; point < points; point++)
        for (int32_t row = 0; row < 2 * (2 + point / 2 % 2); row++) {
            const int32_t camera = (point / 2 + row / 2) % cameras;
            sample_add_row(self, 1);
            for (int32_t k = 0; k < CAMERA; k++)
                if (!recipe->lacks_zeros || k != 4 - row % 2)
                    sample_add_cell(self, column_of(recipe, cameras, CAMERA, camera, k));
            for (int32_t k = 0; k < POINT; k++)
                if (!recipe->lacks_zeros || point != 2 || row != 0 || k != 0)
                    sample_add_cell(self,
                                    CAMERA * cameras + column_of(recipe, points, POINT, point, k));
        }
    sample_finish(self, recipe->unsorted);
    self->singular = true;
    return self;
}

sample *band_sample(int32_t order, int32_t width)
{
    sample *self = sample_begin("band", order, (int64_t)order * (width + 1));
    self->symmetry = VESTA_SYMMETRIC_LOWER;
    for (int32_t row = 0; row < order; row++) {
        sample_add_column(self, 1);
        sample_add_row(self, 1);
        for (int32_t column = row < width ? 0 : row - width; column <= row; column++)
            sample_add_cell(self, column);
    }
    sample_finish(self, false);
    return self;
}
