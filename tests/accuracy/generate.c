/* Problems with chosen singular values: a diagonal matrix, mixed by layers of plane rotations. */
#include "problem.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef enum spectrum {
    GEOMETRIC,
    ONE_SMALL,
    FREE_GAUGE /* One singular value is zero, and damping stands in for it. */
} spectrum;

typedef struct recipe {
    const char *kind;
    bool symmetric;
    spectrum values;
    double misfit;  /* The size of what is added to each entry of b. */
    double grading; /* Unknowns are scaled by up to this power of ten, either way. */
    bool large;     /* Full, and many tiles wide. */
} recipe;

static const recipe RECIPES[] = {{"spd", .symmetric = true},
                                 {"spd-graded", .symmetric = true, .grading = 60},
                                 {"spd-large", .symmetric = true, .large = true},
                                 {"small-residual", .misfit = 0},
                                 {"large-residual", .misfit = 1},
                                 {"graded", .misfit = 1e-6, .grading = 60},
                                 {"nearly-deficient", .values = ONE_SMALL, .misfit = 1e-3},
                                 {"free-gauge", .values = FREE_GAUGE, .misfit = 1e-3}};

enum {
    KINDS = sizeof RECIPES / sizeof *RECIPES,
    LAST_EXPONENT = 15,
    QUICK_COLUMNS = 24,
    USUAL_COLUMNS = 80,
    LARGE_COLUMNS = 600,
    SPARSE_LAYERS = 4,
    FULL_LAYERS = 12
};

typedef struct draft {
    int64_t rows, columns, leading;
    double *values;
    unsigned short seed[3];
} draft;

static double uniform(draft *self)
{
    return 2 * erand48(self->seed) - 1;
}

/* Each layer pairs lines twice as far apart as the last, so a few layers leave the matrix sparse.
 */
static void mix(draft *self, int layers, bool rows, bool columns)
{
    const int64_t count = columns ? self->columns : self->rows;
    for (int layer = 0, distance = 1; layer < layers; layer++) {
        for (int64_t i = 0; i < count; i++) {
            const int64_t other = i ^ distance;
            if (other < i || other >= count)
                continue;
            const double angle = 0.8 + 0.4 * uniform(self);
            const double c = cos(angle);
            const double s = sin(angle);
            for (int side = !rows; side <= columns; side++) {
                const int64_t along = side ? 1 : self->leading;
                const int64_t across = side ? self->leading : 1;
                for (int64_t k = 0; k < (side ? self->rows : self->columns); k++) {
                    double *x = &self->values[i * across + k * along];
                    double *y = &self->values[other * across + k * along];
                    const double first = *x;
                    *x = c * first + s * *y;
                    *y = c * *y - s * first;
                }
            }
        }
        distance = distance < count - distance ? 2 * distance : 1;
    }
}

/* A least-squares matrix has a zero row after each of the diagonal's. */
static void fill_matrix(draft *self, const recipe *kind, double condition)
{
    const int64_t spread = self->rows / self->columns;
    for (int64_t j = 0; j < self->columns; j++) {
        const int64_t rank = j * 7 % self->columns; /* No size here is a multiple of 7. */
        const double last = kind->values == ONE_SMALL ? 1 / condition : 0;
        self->values[j * self->leading + j * spread] =
            kind->values == GEOMETRIC ? pow(condition, (double)-rank / (double)(self->columns - 1))
            : j > 0                   ? 1
                                      : last;
    }
    const int layers = kind->large ? FULL_LAYERS : SPARSE_LAYERS;
    mix(self, layers, kind->symmetric, true);
    if (!kind->symmetric)
        mix(self, layers, true, false);
}

static void fill_right_side(draft *self, const recipe *kind, double *b)
{
    for (int64_t j = 0; j < self->columns; j++) {
        const double unknown = uniform(self);
        for (int64_t i = 0; i < self->rows; i++)
            b[i] += self->values[j * self->leading + i] * unknown;
    }
    for (int64_t i = 0; i < self->rows; i++)
        b[i] += kind->misfit * uniform(self);
}

static void grade(draft *self, const recipe *kind, double *b)
{
    for (int64_t j = 0; j < self->columns; j++) {
        const double scale = pow(10, kind->grading * uniform(self));
        for (int64_t i = 0; i < self->rows; i++) {
            self->values[j * self->leading + i] *= scale;
            if (kind->symmetric)
                self->values[i * self->leading + j] *= scale;
        }
        b[j] *= kind->symmetric ? scale : 1;
    }
}

bool problem_generate(int index, bool quick, problem *self)
{
    const recipe *kind = &RECIPES[index % KINDS];
    const int exponent = 1 + index / KINDS * (quick ? 2 : 1);
    if (exponent > LAST_EXPONENT)
        return false;
    const double condition = pow(10, exponent);
    const bool large = kind->large && exponent % 2 == 1 && exponent < 10;
    const int64_t columns = quick ? QUICK_COLUMNS : large ? LARGE_COLUMNS : USUAL_COLUMNS;
    const int64_t rows = kind->symmetric ? columns : 2 * columns;
    const int64_t leading = rows + (kind->values == FREE_GAUGE ? columns : 0);
    draft matrix = {rows, columns, leading, allocate(leading * columns, sizeof(double)),
                    .seed = {1, (unsigned short)index, 3}};
    *self = (problem){.kind = kind->kind, .b = {.rows = leading, .columns = 1, .entries = leading}};
    (void)snprintf(self->name, sizeof self->name, "%s-1e%d", kind->kind, exponent);
    self->b.values = allocate(leading, sizeof(double));
    fill_matrix(&matrix, kind, condition);
    fill_right_side(&matrix, kind, self->b.values);
    grade(&matrix, kind, self->b.values);

    /* A power of two, so that its square is exact. */
    const double damping = leading > rows ? ldexp(1, -ilogb(condition)) : 0;
    for (int64_t j = 0; j < leading - rows; j++)
        matrix.values[j * leading + rows + j] = damping;
    problem_set_matrix(self, leading, columns, kind->symmetric, matrix.values);
    self->given_rows = rows;
    self->beta = damping * damping;
    free(matrix.values);
    return true;
}
