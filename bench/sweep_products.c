/* TEMPORARY: times the block products under each setting of the tuning switches. */
#include "settings.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct shape {
    const char *name;
    vesta_block_layout layout;
    vesta_matrix *matrix;
    bool as_view;
} shape;

static uint64_t state = 1;
static double normal(void)
{
    return sqrt(-2 * log(0.5 * random_entry(&state) + 0.5 + 1e-300)) *
           cos(M_PI * random_entry(&state));
}

/* kind 0: a Jacobian; 1: G; 2: a pose graph. */
static shape make(const char *name, int kind, int points, int cameras, double spread, int size)
{
    const int64_t most = (int64_t)points * 6;
    int32_t *heights = allocate(most, 4), *widths = allocate(points + cameras, 4);
    int32_t *columns = allocate(2 * most, 4);
    int64_t *starts = allocate(most + 1, 8), *offsets = allocate(2 * most, 8);
    int *seen = allocate(cameras, 4);
    int64_t rows = 0, cells = 0;
    for (int b = 0; b < points + cameras; b++)
        widths[b] = kind == 2 ? size : b < cameras ? 9 : 3;
    for (int p = 0; p < points; p++) {
        const int track =
            kind == 2 ? 3 : (int)fmin(2 + round(exp(1.2 * normal()) * 1.485), cameras / 4);
        const double home = kind == 2 ? p : (random_entry(&state) + 1) / 2 * cameras;
        for (int k = 0; k < track; k++) {
            const int c = (int)(home + spread * normal() + 8.0 * cameras) % cameras;
            if (kind == 2 ? c == p : seen[c] == p + 1)
                continue;
            seen[c] = p + 1;
            if (kind != 1)
                columns[cells++] = kind == 2 ? p : cameras + p;
            columns[cells++] = c;
            if (kind != 1)
                heights[rows] = kind == 2 ? size : 2, starts[++rows] = cells;
        }
        if (kind == 1)
            heights[rows] = 3, starts[++rows] = cells;
    }
    for (int64_t r = 0; r < rows; r++)
        offsets[2 * r] = 6 * r, offsets[2 * r + 1] = 6 * rows + 18 * r;
    return (shape){name,
                   {sizeof(vesta_block_layout), rows, kind == 0 ? points + cameras : cameras,
                    heights, widths, starts, columns, kind == 0 ? offsets : NULL, 0, 0, 0},
                   NULL,
                   false};
}

static double time_of(vesta_context *context, vesta_operator *op, int what, double *x, double *y)
{
    double start = 0;
    for (int run = -2; run < 8; run++) {
        if (run == 0) {
            require(vesta_context_synchronize(context));
            start = now_milliseconds();
        }
        require(what == 0   ? vesta_operator_multiply(op, 1, x, 1, y)
                : what == 1 ? vesta_operator_multiply_transposed(op, 1, x, 1, y)
                : what == 2 ? vesta_operator_squared_column_norms(op, y)
                : what == 3 ? vesta_operator_block_diagonal(op, y)
                            : vesta_operator_scale_columns(op, x));
    }
    require(vesta_context_synchronize(context));
    return (now_milliseconds() - start) * 125;
}

int main(int count, char **arguments)
{
    const settings chosen = {.threads = 16};
    vesta_context *context = settings_context(&chosen, VESTA_BACKEND_CUDA);
    shape shapes[] = {
        make("J1778", 0, 993923, 1778, 141, 0), {0},
        make("G1778", 1, 993923, 1778, 141, 0), make("J356", 0, 226730, 356, 28, 0),
        make("G356", 1, 226730, 356, 28, 0),    make("J13682", 0, 1500000, 13682, 12, 0),
        make("6x6", 2, 250000, 250000, 500, 6), make("3x3", 2, 500000, 500000, 500, 3),
        make("J49", 0, 7776, 49, 10, 0),        make("G49", 1, 7776, 100, 10, 0)};
    shapes[1] = shapes[0], shapes[1].name = "view1778", shapes[1].as_view = true;
    enum {
        SHAPES = sizeof shapes / sizeof *shapes
    };
    double *x = vesta_device_buffer_data(device_array(context, 200 << 20, NULL));
    double *y = vesta_device_buffer_data(device_array(context, 200 << 20, NULL));
    require(vesta_vector_fill(context, 25 << 20, 1.0123456789, x));
    require(vesta_vector_fill(context, 25 << 20, 0.987654321, y));
    vesta_crs_view *view = NULL;
    printf("%-36s", "us for Ax/A'x; MB of values");
    for (shape *s = shapes; s < shapes + SHAPES; s++) {
        double *values = NULL;
        require(vesta_matrix_create_block_sparse(context, &s->layout, &s->matrix));
        require(vesta_matrix_values(s->matrix, &values));
        require(
            vesta_vector_fill(context, vesta_matrix_value_count(s->matrix), 0.123456789, values));
        if (s->as_view) {
            require(vesta_crs_view_create(s->matrix, NULL, &view));
            require(vesta_crs_view_set_values(view, values, VESTA_MEMORY_DEVICE));
        }
        printf(" %s:%ld", s->name, (long)vesta_matrix_value_count(s->matrix) / 125000);
    }
    for (int i = 1; i < count; i++) {
        printf("\n%-36s", arguments[i]);
        const char *names[] = {"SORT",  "SHORT", "LANE_CELLS", "THREADS", "TALL",
                               "LANES", "LOADS", "A",          "B",       "C"};
        for (int n = 0; n < 10; n++) {
            char name[64], key[64];
            sprintf(name, "VESTA_T_%s", names[n]);
            sprintf(key, ",%s=", names[n]);
            const char *at = strstr(arguments[i], key);
            at ? setenv(name, at + strlen(key), 1) : unsetenv(name);
        }
        for (shape *s = shapes; s < shapes + SHAPES; s++) {
            vesta_operator *op = NULL;
            require(s->as_view ? vesta_operator_create_crs(view, VESTA_PART_WHOLE, &op)
                               : vesta_operator_create_columns(s->matrix, 0,
                                                               s->layout.column_blocks - 1, &op));
            const double forward = time_of(context, op, 0, x, y);
            printf(" %4.0f/%-4.0f", forward, time_of(context, op, 1, x, y));
            if (i == 1)
                for (int what = 2; what < 5; what++)
                    printf("[%.0f]", time_of(context, op, what, x, y));
            vesta_operator_destroy(op);
        }
    }
    puts("");
    return 0;
}
