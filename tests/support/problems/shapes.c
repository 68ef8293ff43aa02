#include "shapes.h"

#include "scratch.h"

/* A prior has this many rows more than its block has columns, so it is well conditioned. */
enum {
    SPARE_PRIOR_ROWS = 3
};

static int32_t draw(size_range range)
{
    return (int32_t)random_integer(range.least, range.most);
}

static int64_t *some_order(int64_t count, bool shuffled)
{
    if (shuffled)
        return random_permutation(count);
    int64_t *order = SCRATCH(int64_t, count);
    for (int64_t i = 0; i < count; i++)
        order[i] = i;
    return order;
}

static void add_pair_row(sample *self, int32_t size, int64_t first, int64_t second)
{
    sample_add_row(self, size);
    sample_add_cell(self, first);
    sample_add_cell(self, second);
}

/* Returns the column block of each point, then of each camera, intrinsics and unused block. */
static int32_t *add_bundle_columns(sample *self, const bundle_recipe *recipe, int64_t blocks)
{
    const int64_t *roles = some_order(blocks, recipe->scattered);
    int32_t *block_of = SCRATCH(int32_t, blocks);
    self->groups = SCRATCH(int32_t, blocks);
    for (int64_t i = 0; i < blocks; i++) {
        const bool point =
            roles[i] < recipe->points || (recipe->unused_blocks && roles[i] == blocks - 1);
        const bool intrinsics =
            roles[i] >= recipe->points + recipe->cameras && recipe->intrinsics_size.most > 0;
        const size_range kept_size = intrinsics ? recipe->intrinsics_size : recipe->camera_size;
        block_of[roles[i]] = sample_add_column(self, draw(point ? recipe->point_size : kept_size));
        self->groups[i] = point ? 0 : 1;
    }
    return block_of;
}

static void add_observations(sample *self, const bundle_recipe *recipe, const int32_t *block_of,
                             int64_t most)
{
    int32_t *points = SCRATCH(int32_t, most);
    int32_t *cameras = SCRATCH(int32_t, most);
    int64_t count = 0;
    for (int32_t point = 0; point < recipe->points; point++) {
        const int32_t track =
            point == 0 && recipe->long_track ? recipe->long_track : draw(recipe->track);
        const int64_t *seen_by = random_permutation(recipe->cameras);
        for (int32_t i = 0; i < track; i++, count++) {
            points[count] = point;
            cameras[count] = (int32_t)seen_by[i % recipe->cameras];
        }
    }
    const int32_t *camera_blocks = block_of + recipe->points;
    const int64_t *order = some_order(count, recipe->scattered);
    for (int64_t i = 0; i < count; i++) {
        const int32_t camera = cameras[order[i]];
        add_pair_row(self, draw(recipe->row_size), block_of[points[order[i]]],
                     camera_blocks[camera]);
        if (recipe->intrinsics)
            sample_add_cell(self, camera_blocks[recipe->cameras + camera % recipe->intrinsics]);
    }
}

sample *bundle_sample(const bundle_recipe *recipe)
{
    const int64_t used = recipe->points + recipe->cameras + recipe->intrinsics;
    const int64_t blocks = used + (recipe->unused_blocks ? 2 : 0);
    const int64_t observations = (int64_t)recipe->points * recipe->track.most + recipe->long_track;
    const int64_t most_rows = observations + 2 * blocks + 1;
    sample *self = sample_begin(recipe->name, most_rows, 3 * most_rows);
    self->singular = recipe->unused_blocks || (!recipe->priors && recipe->track.least < 2);
    const int32_t *block_of = add_bundle_columns(self, recipe, blocks);
    add_observations(self, recipe, block_of, observations);
    if (recipe->priors) {
        sample_add_row(self, draw(recipe->row_size));
        for (int64_t i = 0; i < used; i++) {
            sample_add_row(self, self->column_sizes[block_of[i]] + SPARE_PRIOR_ROWS);
            sample_add_cell(self, block_of[i]);
        }
        for (int32_t i = recipe->points + 1; i < recipe->points + recipe->cameras; i += 2)
            add_pair_row(self, draw(recipe->row_size), block_of[i], block_of[i - 1]);
    }
    sample_finish(self, recipe->scattered);
    return self;
}

/* Lists the earlier poses that `pose` is joined to, and returns how many there are. */
static int32_t earlier_neighbours(const graph_recipe *recipe, int32_t pose, int64_t *neighbours)
{
    const graph_shape shape = recipe->shape;
    const int32_t width = recipe->width;
    const int32_t place = width ? pose % width : pose;
    int32_t count = 0;
    if (place > 0 && (shape == GRAPH_CHAIN || shape == GRAPH_LOOPS || shape == GRAPH_GRID))
        neighbours[count++] = pose - 1;
    if (place > 0 && (shape == GRAPH_LOOPS || shape == GRAPH_FOREST))
        neighbours[count++] = pose - random_integer(1, place);
    if (place > 0 && shape == GRAPH_ARROWS)
        neighbours[count++] = pose - place;
    if (pose >= width && shape == GRAPH_GRID)
        neighbours[count++] = pose - width;
    const int32_t clique = shape == GRAPH_FAN_IN ? recipe->poses - width : 0;
    if (pose >= clique && (shape == GRAPH_CLIQUE || shape == GRAPH_FAN_IN))
        for (int32_t other = 0; other < pose; other++)
            if (other >= clique || random_integer(0, 3) == 0)
                neighbours[count++] = other;
    return count;
}

sample *graph_sample(const graph_recipe *recipe)
{
    const int64_t poses = recipe->poses;
    int64_t rows_per_pose = recipe->shape == GRAPH_CLIQUE ? poses + 2 : 4;
    if (recipe->shape == GRAPH_FAN_IN)
        rows_per_pose += recipe->width;
    sample *self = sample_begin(recipe->name, rows_per_pose * poses, 2 * rows_per_pose * poses);
    for (int64_t pose = 0; pose < poses; pose++)
        sample_add_column(self, draw(recipe->size));
    int64_t *neighbours = SCRATCH(int64_t, poses + 2);
    for (int32_t pose = 0; pose < poses; pose++) {
        const int32_t size = self->column_sizes[pose];
        /* Two priors, so that poses of one size give rows of one size too. */
        add_pair_row(self, size, pose, pose);
        add_pair_row(self, size, pose, pose);
        const int32_t count = earlier_neighbours(recipe, pose, neighbours);
        for (int32_t i = 0; i < count; i++)
            add_pair_row(self, size, neighbours[i], pose);
    }
    sample_finish(self, recipe->scattered);
    return self;
}

sample *dense_sample(int32_t rows, int32_t columns)
{
    sample *self = sample_begin("dense", 1, 1);
    self->singular = rows < columns;
    if (columns > 0)
        sample_add_column(self, columns);
    if (rows > 0)
        sample_add_row(self, rows);
    if (rows > 0 && columns > 0)
        sample_add_cell(self, 0);
    sample_finish(self, false);
    return self;
}

sample *tridiagonal_sample(int32_t order, int32_t rows_of_ones)
{
    sample *self = sample_begin("tridiagonal", order + rows_of_ones, (3L + rows_of_ones) * order);
    for (int32_t column = 0; column < order; column++)
        sample_add_column(self, 1);
    for (int32_t row = 0; row < order + rows_of_ones; row++) {
        sample_add_row(self, 1);
        const int32_t end = row + 2 < order ? row + 2 : order;
        for (int32_t column = row > 0 && row < order ? row - 1 : 0; column < end; column++)
            sample_add_cell(self, column);
    }
    sample_finish(self, false);
    FOR_EACH_ENTRY (entry, self)
        *entry.value = entry.row >= order ? 1 : *entry.value + 5 * (entry.row == entry.column);
    return self;
}

/* Column 1 is so close to column 0 that the rounding in their difference, column 2, looks real. */
sample *hidden_dependence_sample(void)
{
    sample *matrix = dense_sample(30, 6);
    FOR_EACH_ENTRY (entry, matrix) {
        if (entry.column == 1)
            *entry.value = entry.value[-1] + 1e-5 * *entry.value;
        if (entry.column == 2)
            *entry.value = entry.value[-1] - entry.value[-2];
        if (entry.column == 5)
            *entry.value = 0;
    }
    return matrix;
}

sample *mixed_sample(vesta_symmetry symmetry)
{
    const bundle_recipe recipe = {"mixed",
                                  .points = 9,
                                  .cameras = 4,
                                  .row_size = {1, 4},
                                  .point_size = {1, 4},
                                  .camera_size = {2, 7},
                                  .track = {1, 3},
                                  .priors = true,
                                  .scattered = true};
    sample *jacobian = bundle_sample(&recipe);
    return symmetry == VESTA_GENERAL ? jacobian : sample_symmetric(jacobian, symmetry);
}
