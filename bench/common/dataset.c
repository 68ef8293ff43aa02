#include "dataset.h"

#include "measure.h"

#include <stdlib.h>
#include <string.h>

bool has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return dot && strcmp(dot, extension) == 0;
}

static double *parameters_of(const dataset *self)
{
    return self->is_graph ? self->graph.poses : self->bundle.parameters;
}

static int32_t block_width(const dataset *self, int64_t block)
{
    if (self->is_graph)
        return self->row_size;
    return block < self->bundle.cameras ? BAL_CAMERA_SIZE : BAL_POINT_SIZE;
}

dataset dataset_read(const char *path)
{
    dataset self = {.is_graph = has_extension(path, ".g2o")};
    if (self.is_graph) {
        require_tool(g2o_read(path, &self.graph));
        self.row_blocks = self.graph.edges;
        self.column_blocks = self.graph.vertices;
        self.row_size = g2o_step_size(&self.graph);
        self.parameter_count = self.graph.vertices * g2o_pose_size(&self.graph);
    } else {
        require_tool(bal_read(path, &self.bundle));
        self.row_blocks = self.bundle.observations;
        self.column_blocks = self.bundle.cameras + self.bundle.points;
        self.row_size = 2;
        self.parameter_count = bal_parameter_count(&self.bundle);
    }
    self.column_starts = allocate(self.column_blocks + 1, sizeof *self.column_starts);
    for (int64_t block = 0; block < self.column_blocks; block++)
        self.column_starts[block + 1] = self.column_starts[block] + block_width(&self, block);
    self.start = allocate(self.parameter_count, sizeof *self.start);
    memcpy(self.start, parameters_of(&self), self.parameter_count * sizeof *self.start);
    return self;
}

void dataset_release(dataset *self)
{
    bal_release(&self->bundle);
    g2o_release(&self->graph);
    free(self->column_starts);
    free(self->start);
}

void dataset_restart(dataset *self)
{
    memcpy(parameters_of(self), self->start, self->parameter_count * sizeof *self->start);
}

model *dataset_model(dataset *self, vesta_context *context)
{
    const robust_loss squares = {LOSS_NONE, 1};
    model *made = NULL;
    require_tool(self->is_graph ? pose_graph_create(context, &self->graph, squares, &made)
                                : bundle_create(context, &self->bundle, squares, &made));
    return made;
}

dataset_cell dataset_cell_of(const dataset *self, int64_t row_block, int side)
{
    const int64_t height = self->row_size;
    if (self->is_graph)
        return (dataset_cell){self->graph.ends[2 * row_block + side], self->row_size,
                              (2 * row_block + side) * height * height};
    if (side == 0)
        return (dataset_cell){(int32_t)self->bundle.cameras + self->bundle.point_of[row_block],
                              BAL_POINT_SIZE, row_block * height * BAL_POINT_SIZE};
    return (dataset_cell){self->bundle.camera_of[row_block], BAL_CAMERA_SIZE,
                          (self->row_blocks * BAL_POINT_SIZE + row_block * BAL_CAMERA_SIZE) *
                              height};
}
