/*
 * The gauge of a COLMAP model: where it lies, how it is turned and how large it is, none of which
 * changes its cost. Holding a frame during the solve would leave the rest of the scene to swing
 * about it, which takes more steps, and several times the conjugate-gradient iterations. So nothing
 * is held, and the result is moved back afterwards.
 */
#pragma once

#include "problems/colmap_usage.h"

typedef struct colmap_gauge colmap_gauge;

/* Notes the gauge that `scene` has now. Both must outlive it. Destroy it after a failure too. */
VESTA_NODISCARD vesta_status colmap_gauge_create(colmap_reconstruction *scene,
                                                 const colmap_usage *usage, colmap_gauge **result);

/*
 * Shifts each component to the origin. At map coordinates, rounding would give the directions of
 * the gauge a slope, and the solve would spend its last steps on that.
 */
void colmap_gauge_centre(colmap_gauge *self, int threads);

/* Gives the scene its gauge again. The images' poses must be up to date, and are afterwards. */
void colmap_gauge_restore(colmap_gauge *self, int threads);

/* Accepts NULL. */
void colmap_gauge_destroy(colmap_gauge *self);
