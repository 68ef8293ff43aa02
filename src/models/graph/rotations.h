/* The first stage of a chordal start. */
#pragma once

#include "models/graph/relaxation.h"

/* The components that relative poses with a weight on their rotation connect. */
typedef struct rotation_components {
    int32_t *firsts; /* [blocks] The first block of the same component. */
    /* [blocks] At a first block: no constant or prior says how the component is turned. */
    uint8_t *floats;
} rotation_components;

/*
 * Makes the relaxation's `values` those `given` in host memory, with new rotations. A component
 * that floats keeps that of its first pose. The components last as long as the relaxation.
 */
VESTA_NODISCARD vesta_status rotations_relax(relaxation *linear, const double *given,
                                             rotation_components *components);

/*
 * Sets a pose's rotation to the one nearest to a matrix, of which the plane takes the upper left 2
 * x 2. Leaves the pose alone if the matrix is zero or not finite.
 */
void rotations_project(int32_t dimension, const double matrix[3][3], double *pose);
