/*
 * Every direct method is the same three stages, some of them empty:
 *
 *   1. form the matrix to factor (a copy, the normal equations, or a Schur complement);
 *   2. factor it, dense or sparse;
 *   3. solve in "solving order": eliminated columns first, constant ones left out.
 */
#ifndef VESTA_SOLVE_SOLVER_H
#define VESTA_SOLVE_SOLVER_H

#include "backend/factorization.h"
#include "backend/schur.h"
#include "matrix/matrix.h"

struct vesta_solver {
    vesta_matrix *matrix;
    backend *device;
    vesta_solver_report report;

    /* From the analysis. */
    arena host, structure;
    block_partition partition; /* Of a dense matrix, only the column counts. */
    int32_t *to_solving;       /* What to gather by; both NULL when the orders are the same. */
    int32_t *from_solving;
    schur_complement *schur; /* NULL when the matrix needs no forming by blocks. */
    block_pattern reduced;   /* What a sparse factorization factors; in device memory. */
    front_plan plan;
    factorization *factor; /* NULL when no column is kept. */
    bool sparse;

    /* From the first factorization. */
    arena numeric;
    bool reserved;
    double *shift;          /* [columns] the squared damping */
    double *residual;       /* [rows] a right-hand side that came from the host */
    double *reduced_values; /* the values of `reduced`, where they are not the matrix's */

    /* Room for `capacity` right-hand sides, in the matrix's order and in solving order. */
    arena vectors;
    int64_t capacity;
    double *given, *ordered;

    bool factored;
    uint64_t revision; /* of the values that were factored */
};

static inline int64_t solving_columns(const vesta_solver *self)
{
    return (int64_t)self->partition.eliminated_columns + self->partition.kept_columns;
}

/* Picks the method and builds everything that depends on the structure alone. */
VESTA_NODISCARD vesta_status solver_analyze(vesta_solver *self,
                                            const vesta_solver_options *options);

/* Takes the storage for factoring, or for `count` right-hand sides, from the arena. */
VESTA_NODISCARD vesta_status solver_reserve(vesta_solver *self, arena *device);
VESTA_NODISCARD vesta_status solver_reserve_vectors(vesta_solver *self, int64_t count,
                                                    arena *device);

/* Makes room for at least `count` right-hand sides. */
VESTA_NODISCARD vesta_status solver_hold_vectors(vesta_solver *self, int64_t count);

/* VESTA_INVALID_STATE unless there is a factor of the current values. */
VESTA_NODISCARD vesta_status solver_check_factored(const vesta_solver *self);

#endif
