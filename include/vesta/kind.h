/**
 * A kind of residual: its sizes, and the code that evaluates many of them at once.
 *
 * vesta/cameras.h and vesta/poses.h have the built-in kinds, and vesta/functor.hpp makes one from
 * a C++ functor. Fill in a vesta_residual_kind yourself only to give derivatives of your own.
 */
#ifndef VESTA_KIND_H
#define VESTA_KIND_H

#include "vesta/status.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
    VESTA_MAX_ARGUMENTS = 10, /**< The most blocks that one residual depends on. */
    VESTA_MAX_BLOCK_SIZE = 32 /**< The most values in a block, and the most rows in a residual. */
};

/**
 * Where a block's values lie, and how a step moves them. Quaternions are x, y, z, w. A step turns a
 * pose about its own centre, so a distant origin does no harm.
 */
typedef int32_t vesta_manifold;
enum {
    VESTA_MANIFOLD_ANY = -1,      /**< For a kind that takes whatever its group has. */
    VESTA_MANIFOLD_EUCLIDEAN = 0, /**< A step is added. */
    /** A step is a rotation vector v, and makes  exp(v) q. */
    VESTA_MANIFOLD_QUATERNION = 1,
    /** Body to world: x, y, angle. A step is added, and the angle wrapped into [-pi, pi]. */
    VESTA_MANIFOLD_SE2 = 2,
    /**
     * Body to world, as in g2o: x, y, z, then a quaternion. A step is a translation and a rotation
     * vector in the body's frame, composed on the right.
     */
    VESTA_MANIFOLD_SE3 = 3,
    /**
     * World to camera, as in COLMAP: a quaternion, then t. A step is a rotation vector and a
     * translation in the camera's frame, composed on the left.
     */
    VESTA_MANIFOLD_CAMERA_POSE = 4,
    /** A rotation vector and t, which move as a CAMERA_POSE does, then f, k1 and k2. */
    VESTA_MANIFOLD_BAL_CAMERA = 5,
    /** A vector that keeps its length. A step has one entry less, and is an angle. */
    VESTA_MANIFOLD_SPHERE = 6
};

/** One argument of all the residuals in a batch. */
typedef struct vesta_argument {
    const double *values;   /**< All the blocks of its parameter group. */
    const int32_t *indices; /**< [count] The block of each residual. */
    /**
     * [count][rows][step_size] Receives the derivatives with respect to the step. NULL if they are
     * not wanted, which may hold for some arguments only.
     */
    double *jacobian;
    int32_t size, step_size;
    vesta_manifold manifold;
    int32_t reserved;
} vesta_argument;

/** Some consecutive residuals of a group. Vesta applies their weights and their loss afterwards. */
typedef struct vesta_residual_batch {
    uint64_t struct_size;
    int64_t count;
    const void *measurements; /**< [count][measurement_bytes] */
    double *residuals;        /**< [count][rows] NaN says that one has no value at this point. */
    void *stream;             /**< On a device, work is queued here and need not be waited for. */
    int32_t rows, argument_count;
    int32_t variant;         /**< The kind's. */
    int32_t max_grid_blocks; /**< The device's limit. */
    vesta_argument arguments[VESTA_MAX_ARGUMENTS];
} vesta_residual_batch;

typedef struct vesta_residual_kind {
    uint64_t struct_size;
    const char *name; /**< For messages; may be NULL. */
    int32_t rows;
    int32_t argument_count;
    int32_t argument_sizes[VESTA_MAX_ARGUMENTS];
    vesta_manifold argument_manifolds[VESTA_MAX_ARGUMENTS];
    int32_t measurement_bytes; /**< What each residual has of its own. */
    /** How many doubles that starts with, for Vesta to check that they are finite. */
    int32_t measurement_numbers;
    int32_t variant;  /**< Passed on in each batch, so that several kinds can share their code. */
    int32_t reserved; /**< Zero. */
    /** Gets arrays in host memory. Several threads call it at once, with different batches. */
    void (*evaluate_on_host)(const vesta_residual_batch *batch);
    /**
     * Gets arrays in device memory, and returns a cudaError_t. If it is NULL, a CUDA context has
     * this kind evaluated on the host, and copies the results.
     */
    int32_t (*evaluate_on_device)(const vesta_residual_batch *batch);
} vesta_residual_kind;

VESTA_API void vesta_residual_kind_init(vesta_residual_kind *kind, size_t size);

#ifdef __cplusplus
}
#endif
#endif
