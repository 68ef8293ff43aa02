/*
 * What all methods share: checks, damping, right-hand sides, memory and the report. The rest is
 * behind a `solver_family`, which works in "solving order": eliminated columns first, then kept
 * ones, and constant ones left out.
 */
#ifndef VESTA_SOLVE_SOLVER_H
#define VESTA_SOLVE_SOLVER_H

#include "backend/factorization.h"
#include "backend/schur.h"
#include "matrix/matrix.h"
#include "symbolic/schur/partition.h"

/* Pointers are to device memory, and the calls are made in the matrix's context. */
typedef struct solver_family {
    /*
     * Refuses what it cannot serve, calls solver_order_columns(), builds `state` from the structure
     * alone, and fills in what it knows of the report. The precision is DOUBLE or SINGLE.
     */
    vesta_status (*analyze)(vesta_solver *solver, const vesta_solver_options *options);

    /* Takes all that factoring and solving need from an arena, which may only be counting. */
    vesta_status (*reserve)(vesta_solver *solver, arena *device);

    /*
     * `shift` is the squared damping, in the matrix's order, or NULL; it lasts until the next call.
     * Waits. `failed` (host memory) is the first column, in solving order, with a bad pivot, or -1.
     * VESTA_RANK_DEFICIENT leaves a factor to solve with.
     */
    vesta_status (*factor)(vesta_solver *solver, const double *shift, int64_t *failed);

    /* Solves the normal equations, or the symmetric system, in place and in solving order. */
    vesta_status (*solve)(vesta_solver *solver, vector_panel vectors);

    /* Minimizes for one residual vector b, with x in solving order. If NULL, solve() gets J'b. */
    vesta_status (*solve_residual)(vesta_solver *solver, const double *b, double *x);

    /*
     * Stores v' inverse(H) v in host memory, for the damped matrix H and a vector in solving order,
     * which it may overwrite. Waits. NULL unless the factor is Cholesky's.
     */
    vesta_status (*inverse_form)(vesta_solver *solver, double *vector, double *result);

    /* Writes the logarithm of each diagonal entry of the factor, in any order. NULL without one. */
    vesta_status (*log_pivots)(vesta_solver *solver, double *logarithms);

    /* Lists up to `capacity`, and returns how many there are. NULL unless it finds the rank. */
    int64_t (*dependent_columns)(const vesta_solver *solver, int64_t capacity, int64_t *columns);

    /*
     * Changes the factor to DOUBLE or SINGLE, after which reserve() is due again. Without an FP32
     * factor this is NULL, or returns VESTA_UNSUPPORTED and changes nothing.
     */
    vesta_status (*set_precision)(vesta_solver *solver, vesta_precision precision);

    /* Frees `state`, which is not NULL but may be partly built. */
    void (*destroy)(vesta_solver *solver);
} solver_family;

extern const solver_family cholesky_family;
extern const solver_family qr_family;
extern const solver_family iterative_family;

/* What a solver of that family holds. Each may be NULL. */
typedef struct cholesky_parts {
    const schur_complement *schur;
    const factorization *factor;
    const front_plan *plan; /* Only for a back end's sparse factor. */
    bool is_reference;
} cholesky_parts;

cholesky_parts cholesky_parts_of(const vesta_solver *self);

/* What a caller inside the library knows of the solves to come. Zeros claim nothing. */
typedef struct solver_use {
    bool judges_results; /* It needs no check for singularity, as an optimizer that tries its steps.
                          */
    bool keeps_digits;   /* Least squares without enough damping is to be refined. */
    bool on_device;      /* No residual vector will lie in host memory. */
    int64_t other_bytes; /* Device memory that the caller has yet to take. */
    /* Where the address of a device vector [rows] will be that factoring and solving may spoil. */
    double *const *spare_rows;
} solver_use;

struct vesta_solver {
    vesta_matrix *matrix;
    solver_use use;
    arena choice;                    /* Host memory that outlasts the methods that AUTO tries. */
    struct qr_fallback *qr_fallback; /* In `choice`. NULL unless AUTO may go on to QR. */
    vesta_solver *stand_in;          /* Its solver, while that has the current factor. */
    backend *device;
    vesta_solver_report report;
    const solver_family *family;
    void *state; /* The family's own. */

    /* From the analysis. A family may add to the arenas. */
    arena host, structure;
    block_partition partition; /* Of a dense matrix, and for QR, only the column counts. */
    int32_t *to_solving;       /* What to gather by; both NULL when the orders are the same. */
    int32_t *from_solving;
    double planned_seconds;        /* For a sparse factorization, by its plan; else 0. */
    const int32_t *free_columns;   /* Negative for each constant column; may be NULL without any. */
    struct refinement *refinement; /* NULL until it is needed, or likely to be. */
    int64_t longest_sum;           /* For singularity.c; 0 until it is counted. */

    /* From the first factorization. */
    arena numeric, factor_memory; /* The second is the family's. */
    bool reserved;
    bool displaced;   /* A fallback freed the FP32 factor, and then failed. */
    double *shift;    /* [columns] the squared damping */
    double *residual; /* [rows] a right-hand side that came from the host */

    /* Room for `capacity` right-hand sides, in the matrix's order and in solving order. */
    arena vectors;
    int64_t capacity;
    double *given, *ordered;

    bool factored;
    bool has_covariance;       /* Even if not `factored`: a covariance can make its own factor. */
    uint64_t revision;         /* of the values that were factored */
    const double *given_shift; /* `shift`, or NULL if the caller gave no damping */
    /*
     * About the largest scaled condition number that the damping allows: infinite without one, and
     * 0 if the caller does not care. NaN asks the family to measure it as it factors.
     */
    double condition_bound;
    /* Asks the family, as it factors, for the inverse_form() of `ordered`, which spares a wait. */
    bool probe_goes_along;
    double first_form;

    /* For the solve in progress. */
    stopping_rule rule;
    bool unconverged;       /* An iterative method ran out of iterations. */
    bool refinement_failed; /* So x is that of a plain solve. */
};

static inline int64_t solving_columns(const vesta_solver *self)
{
    return (int64_t)self->partition.eliminated_columns + self->partition.kept_columns;
}

/* Whether there is a factor to solve with after a factorization that ended so. */
static inline bool leaves_factor(vesta_status status)
{
    return status == VESTA_OK || status == VESTA_RANK_DEFICIENT;
}

/* Whether solving for a residual vector is more accurate than solving for J' times it. */
static inline bool solver_prefers_residuals(const vesta_solver *self)
{
    return self->family->solve_residual != NULL;
}

/* vesta_solver_analyze(), with complete options. */
VESTA_NODISCARD vesta_status solver_create(vesta_matrix *matrix,
                                           const vesta_solver_options *options, solver_use use,
                                           vesta_solver **solver);

/* Up to this condition number, a plain solve of the normal equations has six correct digits. */
#define HARMLESS_CONDITION 1e9

/* Whether solutions with the current factor must be refined to keep their digits. */
static inline bool solver_guards_digits(const vesta_solver *self)
{
    return self->use.keeps_digits && self->condition_bound > HARMLESS_CONDITION;
}

static inline bool solver_refines(const vesta_solver *self)
{
    return self->report.precision == VESTA_PRECISION_MIXED ||
           self->report.precision == VESTA_PRECISION_EXTRA || solver_guards_digits(self);
}

/* The solver that public calls work with. */
#define SOLVER_IN_USE(solver) ((solver)->stand_in ? (solver)->stand_in : (solver))

/* Picks the method and builds everything that depends on the structure alone. */
VESTA_NODISCARD vesta_status solver_analyze(vesta_solver *self,
                                            const vesta_solver_options *options);

/* Its two cases, with checked options: AUTO, and any other method. */
VESTA_NODISCARD vesta_status solver_choose_method(vesta_solver *solver,
                                                  const vesta_solver_options *options);
VESTA_NODISCARD vesta_status solver_analyze_method(vesta_solver *self,
                                                   const vesta_solver_options *options);

/* VESTA_UNSUPPORTED for a dense matrix, in the name of the method. */
VESTA_NODISCARD vesta_status solver_require_sparse(const vesta_matrix *matrix, vesta_method method);

/* Undoes solver_analyze_method(), however far it came, and all that followed. */
void solver_forget_method(vesta_solver *self);

/*
 * Sets `partition`, unless AUTO has, and the solving order. A dense matrix eliminates nothing and
 * keeps its constant columns in place, marked by -1 in `to_solving`: they stand for columns of the
 * identity.
 */
VESTA_NODISCARD vesta_status solver_order_columns(vesta_solver *self,
                                                  const vesta_solver_options *options,
                                                  elimination wanted);

/* Takes a solver that was analyzed for DOUBLE on to MIXED or EXTRA, if that is due. */
VESTA_NODISCARD vesta_status solver_settle_precision(vesta_solver *self, vesta_precision asked);

/* The caller's number for a column in solving order. */
int64_t solver_column_of(const vesta_solver *self, int64_t solving_column);

/* Takes the storage for factoring from the arenas. */
VESTA_NODISCARD vesta_status solver_reserve(vesta_solver *self, arena *device,
                                            arena *factor_memory);

/* What that and one right-hand side will take. */
VESTA_NODISCARD vesta_status solver_count_storage(vesta_solver *self, int64_t *bytes);

/* Makes room for at least `count` right-hand sides. */
VESTA_NODISCARD vesta_status solver_hold_vectors(vesta_solver *self, int64_t count);

/* The size of that room, whatever is held now. */
VESTA_NODISCARD vesta_status solver_count_vectors(const vesta_solver *self, int64_t count,
                                                  int64_t *bytes);

/* May replace the squared damping, which is NULL for none, by another array. */
typedef struct shift_filter {
    vesta_status (*apply)(void *data, const double **shift); /* NULL leaves it alone. */
    void *data;
} shift_filter;

/* vesta_solver_factor(), with a say in the damping, for a caller who judges the factor itself. */
VESTA_NODISCARD vesta_status solver_factor(vesta_solver *solver, const vesta_damping *damping,
                                           shift_filter filter);

/*
 * Takes a MIXED solver on to DOUBLE, and factors again with the same damping. Unless the status
 * leaves_factor(), it is still MIXED.
 */
VESTA_NODISCARD vesta_status solver_fall_back(vesta_solver *self, vesta_fallback reason);

/* Makes a displaced factor again. */
VESTA_NODISCARD vesta_status solver_restore_factor(vesta_solver *self);

/* For results that come from the factor alone, which refinement cannot improve. */
VESTA_NODISCARD vesta_status solver_require_full_factor(vesta_solver *self);

/*
 * Solves once with the factor, for one vector x in the matrix's order: in place, or else for the
 * residual vector b, if the family prefers those.
 */
VESTA_NODISCARD vesta_status solver_apply_factor(vesta_solver *self, const double *b, double *x);

/* VESTA_INVALID_STATE unless there is a factor of the current values. */
VESTA_NODISCARD vesta_status solver_check_factored(const vesta_solver *self);

/* VESTA_NOT_FINITE, for a solve that met NaN or an infinity. */
VESTA_NODISCARD vesta_status solver_fail_not_finite(void);

#endif
