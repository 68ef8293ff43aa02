/* A vesta_operator is a dense or a block matrix over values that another object owns. */
#include "matrix/view.h"
#include "vesta/operator.h"

#include <stdlib.h>

struct vesta_operator {
    vesta_context *context;
    vesta_matrix *owner; /* Of the values; NULL if that is a view, whose values never move. */
    int64_t rows;
    column_range range;
    int64_t gram_count;
    bool is_dense;
    dense_matrix dense;
    block_matrix blocks;
    gram_plan *gram; /* NULL until the first block diagonal */
    arena host, structure, gram_memory;
};

static vesta_status index_columns(vesta_operator *self)
{
    backend *device = self->context->device;
    return device->matrices->index_columns(device, &self->blocks, &self->host, &self->structure);
}

static vesta_status bind_matrix(vesta_operator *self, vesta_matrix *matrix)
{
    self->owner = matrix;
    self->is_dense = matrix->is_dense;
    if (matrix->is_dense) {
        self->dense = matrix->dense;
        self->dense.columns = self->range.columns;
        return VESTA_OK;
    }
    if (self->range.blocks == matrix_column_blocks(matrix)) {
        VESTA_TRY(matrix_index_columns(matrix));
        self->blocks = matrix->blocks;
        return VESTA_OK;
    }
    VESTA_TRY(matrix_select_columns(matrix, self->range, &self->structure, &self->blocks.pattern));
    return index_columns(self);
}

static vesta_status bind_view(vesta_operator *self, const vesta_matrix *matrix, double *values)
{
    line_pattern lines;
    VESTA_TRY(matrix_select_lines(matrix, self->range, &self->structure, &lines));
    self->blocks = (block_matrix){.pattern = lines.pattern, .values = values};
    return index_columns(self);
}

static vesta_status operator_new(const vesta_matrix *matrix, column_range range,
                                 vesta_operator **op)
{
    VESTA_TRY(OBJECT_NEW(*op));
    vesta_operator *self = *op;
    self->context = matrix->context;
    self->rows = matrix->rows;
    self->range = range;
    self->structure = self->gram_memory = device_arena(matrix->context->device);
    for (int32_t block = range.first_block; block < range.first_block + range.blocks; block++)
        self->gram_count += matrix_block_size(matrix, block) * matrix_block_size(matrix, block);
    return VESTA_OK;
}

static vesta_status keep_if_bound(vesta_status bound, vesta_operator **op)
{
    if (bound != VESTA_OK) {
        vesta_operator_destroy(*op);
        *op = NULL;
    }
    return bound;
}

static vesta_status create_on_matrix(vesta_matrix *matrix, column_range range, vesta_operator **op)
{
    VESTA_TRY(operator_new(matrix, range, op));
    return keep_if_bound(bind_matrix(*op, matrix), op);
}

static vesta_status create_on_view(const vesta_matrix *matrix, const view_part *part,
                                   vesta_operator **op)
{
    VESTA_TRY(operator_new(matrix, part->range, op));
    return keep_if_bound(bind_view(*op, matrix, part->crs.values), op);
}

vesta_status vesta_operator_create_columns(vesta_matrix *matrix, int64_t first_block,
                                           int64_t blocks, vesta_operator **op)
{
    VESTA_REQUIRE(op, "the place to store the operator is NULL");
    *op = NULL;
    VESTA_REQUIRE(matrix, "the matrix of an operator is NULL");
    if (matrix->symmetry != VESTA_GENERAL)
        return VESTA_FAIL(VESTA_UNSUPPORTED, "a symmetric matrix has no operator");
    const int64_t all = matrix_column_blocks(matrix);
    VESTA_REQUIRE(first_block >= 0 && blocks >= 0 && blocks <= all - first_block,
                  "%" PRId64 " blocks from block %" PRId64 " on are not among the %" PRId64
                  " column blocks",
                  blocks, first_block, all);
    const column_range range = matrix_column_range(matrix, first_block, blocks);
    RETURN_IN_CONTEXT(matrix->context, create_on_matrix(matrix, range, op));
}

vesta_status vesta_operator_create(vesta_matrix *matrix, vesta_operator **op)
{
    return vesta_operator_create_columns(matrix, 0, matrix ? matrix_column_blocks(matrix) : 0, op);
}

vesta_status vesta_operator_create_crs(vesta_crs_view *view, vesta_part part, vesta_operator **op)
{
    VESTA_REQUIRE_POINTER(op);
    *op = NULL;
    VESTA_REQUIRE_POINTER(view);
    const view_part *found = NULL;
    VESTA_TRY(view_find_part(view, part, &found));
    RETURN_IN_CONTEXT(view->matrix->context, create_on_view(view->matrix, found, op));
}

void vesta_operator_destroy(vesta_operator *op)
{
    if (!op)
        return;
    context_release(op->context, &op->gram_memory);
    context_release(op->context, &op->structure);
    arena_release(&op->host);
    free(op);
}

int64_t vesta_operator_rows(const vesta_operator *op)
{
    return op ? op->rows : 0;
}

int64_t vesta_operator_columns(const vesta_operator *op)
{
    return op ? op->range.columns : 0;
}

int64_t vesta_operator_block_diagonal_count(const vesta_operator *op)
{
    return op ? op->gram_count : 0;
}

/* Starts every operation: the owner may have wrapped another array since the last one. */
static vesta_status find_values(vesta_operator *self)
{
    VESTA_REQUIRE(self, "the operator is NULL");
    const vesta_matrix *owner = self->owner;
    if (!owner)
        return VESTA_OK;
    if (!owner->values && owner->value_count > 0)
        return VESTA_FAIL(VESTA_INVALID_STATE, "the operator's matrix has no values: set them");
    self->blocks.values = self->dense.values = owner->values;
    if (self->is_dense && self->rows > 0 && self->range.columns > 0)
        self->dense.values += self->range.first_column *
                              (self->dense.order == VESTA_COLUMN_MAJOR ? self->dense.leading : 1);
    return VESTA_OK;
}

static vesta_status check_array(const char *name, const double *array, int64_t length)
{
    VESTA_REQUIRE(array || length == 0, "%s, which has %" PRId64 " entries, is NULL", name, length);
    return VESTA_OK;
}

static bool overlap(const double *x, int64_t x_length, const double *y, int64_t y_length)
{
    return x_length > 0 && y_length > 0 && (uintptr_t)x < (uintptr_t)(y + y_length) &&
           (uintptr_t)y < (uintptr_t)(x + x_length);
}

static vesta_status multiply(vesta_operator *self, bool transposed, double a, const double *x,
                             double b, double *y)
{
    const int64_t x_length = transposed ? self->rows : self->range.columns;
    const int64_t y_length = transposed ? self->range.columns : self->rows;
    VESTA_TRY(check_array("x", x, x_length));
    VESTA_TRY(check_array("y", y, y_length));
    VESTA_REQUIRE(!overlap(x, x_length, y, y_length), "x and y of a product overlap");
    backend *device = self->context->device;
    return self->is_dense
               ? device->matrices->dense_multiply(device, &self->dense, transposed, a, x, b, y)
               : device->matrices->block_multiply(device, &self->blocks, transposed, a, x, b, y);
}

vesta_status vesta_operator_multiply(vesta_operator *op, double a, const double *x, double b,
                                     double *y)
{
    VESTA_TRY(find_values(op));
    RETURN_IN_CONTEXT(op->context, multiply(op, false, a, x, b, y));
}

vesta_status vesta_operator_multiply_transposed(vesta_operator *op, double a, const double *x,
                                                double b, double *y)
{
    VESTA_TRY(find_values(op));
    RETURN_IN_CONTEXT(op->context, multiply(op, true, a, x, b, y));
}

static vesta_status write_norms(const vesta_operator *self, double *norms)
{
    backend *device = self->context->device;
    return self->is_dense ? device->matrices->dense_diagonal(device, &self->dense, norms)
                          : device->matrices->block_diagonal(device, &self->blocks, norms);
}

vesta_status vesta_operator_squared_column_norms(vesta_operator *op, double *norms)
{
    VESTA_TRY(find_values(op));
    VESTA_TRY(check_array("norms", norms, op->range.columns));
    RETURN_IN_CONTEXT(op->context, write_norms(op, norms));
}

static vesta_status plan_gram(vesta_operator *self)
{
    backend *device = self->context->device;
    const arena host = self->host;
    gram_plan *plan = NULL;
    const vesta_status status =
        device->matrices->plan_gram(device, &self->blocks, &self->host, &self->gram_memory, &plan);
    if (status == VESTA_OK) {
        self->gram = plan;
    } else {
        arena_rewind(&self->host, host);
        arena_release(&self->gram_memory);
    }
    return status;
}

static vesta_status write_block_diagonal(vesta_operator *self, double *blocks)
{
    backend *device = self->context->device;
    if (self->range.widest <= 1)
        return write_norms(self, blocks);
    if (!self->gram)
        VESTA_TRY(plan_gram(self));
    return device->matrices->block_gram(device, &self->blocks, self->gram, blocks);
}

vesta_status vesta_operator_block_diagonal(vesta_operator *op, double *blocks)
{
    VESTA_TRY(find_values(op));
    if (op->range.widest > MAX_GRAM_WIDTH)
        return VESTA_FAIL(VESTA_TOO_LARGE,
                          "a block diagonal takes blocks of at most %d columns, not %d",
                          MAX_GRAM_WIDTH, op->range.widest);
    VESTA_TRY(check_array("blocks", blocks, op->gram_count));
    RETURN_IN_CONTEXT(op->context, write_block_diagonal(op, blocks));
}

static vesta_status scale_columns(vesta_operator *self, const double *scales)
{
    backend *device = self->context->device;
    if (self->owner)
        self->owner->revision++;
    return self->is_dense ? device->matrices->dense_scale(device, &self->dense, scales)
                          : device->matrices->block_scale(device, &self->blocks, scales);
}

vesta_status vesta_operator_scale_columns(vesta_operator *op, const double *scales)
{
    VESTA_TRY(find_values(op));
    VESTA_TRY(check_array("scales", scales, op->range.columns));
    RETURN_IN_CONTEXT(op->context, scale_columns(op, scales));
}
