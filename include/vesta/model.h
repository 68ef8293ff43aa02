/**
 * A model is a nonlinear least-squares problem given as arrays: groups of parameter blocks, and
 * groups of residuals that point into them. It is evaluated and solved where its context computes.
 * docs/models.md is the guide.
 *
 * A model keeps copies of all that it is given, and writes to the caller's arrays only in the
 * `*_get_*` calls. Every call returns once it has finished with those arrays. A call that refuses
 * its input names the group and the entry, and leaves the model as it was.
 */
#ifndef VESTA_MODEL_H
#define VESTA_MODEL_H

#include "vesta/kind.h"
#include "vesta/minimize.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct vesta_model vesta_model;

/** Blocks of one size on one manifold. */
typedef struct vesta_parameter_group {
    uint64_t struct_size;
    const char *name; /**< For messages; may be NULL. */
    int64_t count;
    vesta_manifold manifold;
    int32_t size;         /**< The values in a block. 0 will do where the manifold has only one. */
    const double *values; /**< [count][size] Quaternions are normalized. */
    const uint8_t *constant_blocks; /**< [count] Non-zero holds a block. May be NULL. */
    /** [count] Bit k holds entry k of that block's step at zero. May be NULL. */
    const uint32_t *constant_coordinates;
    uint32_t shared_constant_coordinates; /**< The same, for every block. */
    vesta_memory memory;                  /**< Where the arrays lie. */
} vesta_parameter_group;

/** What turns a residual r into the e whose squared length enters the loss. */
typedef int32_t vesta_weighting;
enum {
    VESTA_WEIGHTS_NONE = 0,
    /** One number w for each residual:  e = w r.  Zero removes it, even if r is not finite. */
    VESTA_WEIGHTS_SCALAR = 1,
    VESTA_WEIGHTS_DIAGONAL = 2, /**< One for each row, such as 1 / sigma. */
    /**
     * The upper triangle of an information matrix W, row by row:  |e|^2 = r'W r.  Negative
     * eigenvalues are taken as zero, and counted in the report.
     */
    VESTA_WEIGHTS_INFORMATION = 3
};

/** A residual costs rho(|e|^2) / 2. These are Ceres's functions, with its meaning of the scale. */
typedef int32_t vesta_loss;
enum {
    VESTA_LOSS_NONE = 0,
    VESTA_LOSS_HUBER = 1,
    VESTA_LOSS_CAUCHY = 2,
    VESTA_LOSS_SOFT_L1 = 3,
    VESTA_LOSS_TUKEY = 4,
    VESTA_LOSS_ARCTAN = 5
};

/** Residuals of one kind. No residual may name the same block twice. */
typedef struct vesta_residual_group {
    uint64_t struct_size;
    const char *name; /**< For messages; NULL takes the kind's. */
    const vesta_residual_kind *kind;
    int64_t count;
    /** For each of the kind's arguments, its parameter group, and [count] indices into that. */
    int32_t parameter_groups[VESTA_MAX_ARGUMENTS];
    /** NULL means the only block of a group that has one, and else block i for residual i. */
    const int32_t *indices[VESTA_MAX_ARGUMENTS];
    const void *measurements; /**< [count] of what the kind says. */
    const double *weights;
    vesta_weighting weighting;
    vesta_loss loss;
    double loss_scale;   /**< Default 1. */
    vesta_memory memory; /**< Where the arrays lie. */
    int32_t reserved;    /**< Zero. */
} vesta_residual_group;

/** Where a solve starts the poses that relative poses connect. */
typedef int32_t vesta_start;
enum {
    /**
     * From a chordal relaxation where that does better, and else as GIVEN. Always as GIVEN with a
     * loss, with bounds, with no iterations, and for poses that an earlier solve has left.
     * It also moves a bundle adjustment onto distant priors, which is reported as GIVEN.
     */
    VESTA_START_AUTO = 0,
    VESTA_START_GIVEN = 1,
    VESTA_START_CHORDAL = 2
};

typedef struct vesta_block_id {
    int32_t group, index;
} vesta_block_id;

typedef struct vesta_model_report {
    uint64_t struct_size;
    int64_t rows, columns;
    int64_t indefinite_weights; /**< Information matrices that are not positive definite. */
    int32_t analyses;           /**< How often a solve has had to analyze the structure. */
    vesta_start start;          /**< That of the last solve: GIVEN or CHORDAL. */
} vesta_model_report;

VESTA_API void vesta_parameter_group_init(vesta_parameter_group *group, size_t size);
VESTA_API void vesta_residual_group_init(vesta_residual_group *group, size_t size);
VESTA_API void vesta_model_report_init(vesta_model_report *report, size_t size);

/** Names such as "camera-pose", "soft-l1" and "chordal"; NULL past the last value. */
VESTA_API const char *vesta_manifold_name(vesta_manifold manifold);
VESTA_API const char *vesta_loss_name(vesta_loss loss);
VESTA_API const char *vesta_start_name(vesta_start start);

VESTA_API VESTA_NODISCARD vesta_status vesta_model_create(vesta_context *context,
                                                          vesta_model **model);
VESTA_API void vesta_model_destroy(vesta_model *model);

/**
 * Each sort of group is numbered from 0 in the order of adding. Groups may be added after a solve
 * too; the next solve then analyzes again.
 *
 * @param id  Receives the number. May be NULL.
 * @retval VESTA_NOT_FINITE        A value, a measurement or a weight is not.
 * @retval VESTA_INVALID_ARGUMENT  An index is out of range, or a group does not suit the kind.
 */
VESTA_API VESTA_NODISCARD vesta_status
vesta_model_add_parameters(vesta_model *model, const vesta_parameter_group *group, int32_t *id);
VESTA_API VESTA_NODISCARD vesta_status vesta_model_add_residuals(vesta_model *model,
                                                                 const vesta_residual_group *group,
                                                                 int32_t *id);

/**
 * These replace a whole array of a group, or its loss, and keep the analysis. `id` is that of a
 * parameter group for values, and of a residual group for all else.
 */
VESTA_API VESTA_NODISCARD vesta_status vesta_model_set_values(vesta_model *model, int32_t id,
                                                              const double *values,
                                                              vesta_memory memory);
VESTA_API VESTA_NODISCARD vesta_status vesta_model_set_measurements(vesta_model *model, int32_t id,
                                                                    const void *measurements,
                                                                    vesta_memory memory);
VESTA_API VESTA_NODISCARD vesta_status vesta_model_set_weights(vesta_model *model, int32_t id,
                                                               vesta_weighting weighting,
                                                               const double *weights,
                                                               vesta_memory memory);
VESTA_API VESTA_NODISCARD vesta_status vesta_model_set_loss(vesta_model *model, int32_t id,
                                                            vesta_loss loss, double scale);

/**
 * Replaces the bounds on a parameter group's values, and keeps the analysis. A solve first moves
 * the values inside. Only those to which a step is simply added can have bounds, so no rotation
 * can. Covariances ignore the bounds.
 *
 * @param lower, upper  [count][size] NULL or an infinity for none.
 */
VESTA_API VESTA_NODISCARD vesta_status vesta_model_set_bounds(vesta_model *model, int32_t id,
                                                              const double *lower,
                                                              const double *upper,
                                                              vesta_memory memory);

VESTA_API VESTA_NODISCARD vesta_status vesta_model_set_start(vesta_model *model, vesta_start start);

/**
 * vesta_minimize(), from the model's values and into them. The analysis is kept for the next solve
 * with the same solver options. Elimination groups count the blocks of all groups, in order.
 */
VESTA_API VESTA_NODISCARD vesta_status vesta_model_solve(vesta_model *model,
                                                         const vesta_minimize_options *options,
                                                         vesta_minimize_summary *summary);

/** @param values  [count][size] A block that has not moved keeps its bits. */
VESTA_API VESTA_NODISCARD vesta_status vesta_model_get_values(vesta_model *model, int32_t id,
                                                              double *values, vesta_memory memory);

/** @param residuals  [count][rows] At the present values, before the weights and the loss. */
VESTA_API VESTA_NODISCARD vesta_status vesta_model_get_residuals(vesta_model *model, int32_t id,
                                                                 double *residuals,
                                                                 vesta_memory memory);

/** @retval VESTA_NOT_FINITE  The message names the first residual that is not. */
VESTA_API VESTA_NODISCARD vesta_status vesta_model_get_cost(vesta_model *model, double *cost);

/**
 * Evaluates at the present values, and lends the weighted Jacobian and residuals until the next
 * call on the model. Row blocks are the residuals and column blocks the parameter blocks, group
 * after group. The columns of constant coordinates are zero, and a wholly constant group has no
 * cells.
 *
 * @param residuals  Receives [rows] numbers in device memory. May be NULL.
 */
VESTA_API VESTA_NODISCARD vesta_status vesta_model_linearize(vesta_model *model,
                                                             vesta_matrix **jacobian,
                                                             const double **residuals);

/**
 * The covariances of pairs of blocks at the present values, in the coordinates of their steps.
 * Constant blocks and coordinates have none, and must fix the gauge. It ends as
 * vesta_covariance_compute() does.
 *
 * @param rows, columns  [count] In host memory. NULL columns are the same as the rows.
 * @param values         A row-major block for each pair, each right after the last.
 */
VESTA_API VESTA_NODISCARD vesta_status vesta_model_get_covariance(vesta_model *model, int64_t count,
                                                                  const vesta_block_id *rows,
                                                                  const vesta_block_id *columns,
                                                                  double *values,
                                                                  vesta_memory memory);

VESTA_API VESTA_NODISCARD vesta_status vesta_model_get_report(const vesta_model *model,
                                                              vesta_model_report *report);

#ifdef __cplusplus
}
#endif
#endif
