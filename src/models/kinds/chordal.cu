#include "models/kinds/chordal.h"

#include "models/kinds/pose_errors.hpp"

namespace
{

constexpr int PRIOR = 4; /* In a variant, above the row. */

/* A row of the rotation matrix of q, or zero if q is. */
VESTA_INLINE void matrix_row(const double *q, int row, double *result)
{
    double axis[3] = {};
    axis[row] = dot3(q, q) + q[3] * q[3];
    quaternion_rotate_back(q, axis, result);
}

/* The residual is  turn x - target  for the first argument's x. The target is the second's x. */
template <int Dimension>
struct chordal_rotation {
    static constexpr int ROWS = Dimension == 2 ? PLANAR_STEP : SPATIAL_STEP;
    static constexpr int ARGUMENTS = 2;
    static constexpr int JACOBIAN_VALUES = 2 * ROWS * ROWS;

    double turn[3][3] = {}, x[3] = {}, target[3] = {};

    VESTA_INLINE void take_planar(const vesta_residual_batch &batch, int64_t i, bool is_prior)
    {
        const double angle = measurement_of<PLANAR_POSE>(batch, i)[2];
        const double measured[2] = {cos(angle), sin(angle)};
        turn[0][0] = turn[1][1] = is_prior ? 1 : measured[0];
        turn[1][0] = is_prior ? 0 : measured[1];
        turn[0][1] = -turn[1][0];
        for (int k = 0; k < 2; k++) {
            x[k] = block_of(batch.arguments[0], i)[k];
            target[k] = is_prior ? measured[k] : block_of(batch.arguments[1], i)[k];
        }
    }

    /* A prior measures the pose's sensor, if it has one. */
    VESTA_INLINE void take_spatial(const vesta_residual_batch &batch, int64_t i, bool is_prior)
    {
        const double identity[SPATIAL_POSE] = {0, 0, 0, 0, 0, 0, 1};
        const double *second =
            batch.argument_count == 2 ? block_of(batch.arguments[1], i) : identity;
        double measured[SPATIAL_POSE];
        take_measured_pose<3>(batch, i, measured);
        const double *q = (is_prior ? second : measured) + 3;
        const double back[4] = {-q[0], -q[1], -q[2], q[3]};
        for (int k = 0; k < 3; k++)
            matrix_row(back, k, turn[k]);
        matrix_row(block_of(batch.arguments[0], i) + 3, batch.variant % PRIOR, x);
        matrix_row((is_prior ? measured : second) + 3, batch.variant % PRIOR, target);
    }

    template <bool Differentiates>
    VESTA_INLINE static void evaluate(const vesta_residual_batch &batch, int64_t i,
                                      double *const *cells)
    {
        const bool is_prior = batch.variant >= PRIOR;
        chordal_rotation edge;
        if constexpr (Dimension == 2)
            edge.take_planar(batch, i, is_prior);
        else
            edge.take_spatial(batch, i, is_prior);
        for (int row = 0; row < ROWS; row++) {
            const bool is_used = row < Dimension;
            batch.residuals[ROWS * i + row] =
                is_used ? dot3(edge.turn[row], edge.x) - edge.target[row] : 0;
            double by_first[ROWS] = {}, by_second[ROWS] = {};
            for (int k = 0; is_used && k < Dimension; k++) {
                by_first[k] = edge.turn[row][k];
                by_second[k] = k == row && !is_prior ? -1 : 0;
            }
            if constexpr (Differentiates) {
                store_row<ROWS>(cells[0], row, by_first);
                store_row<ROWS>(cells[1], row, by_second);
            }
        }
    }
};

} // namespace

void chordal_substitute(vesta_residual_kind *kind, int32_t is_prior, int32_t row)
{
    const vesta_residual_kind code = kind->rows == PLANAR_STEP
                                         ? kind_of<chordal_rotation<2>>(nullptr, 0, 0, {})
                                         : kind_of<chordal_rotation<3>>(nullptr, 0, 0, {});
    kind->evaluate_on_host = code.evaluate_on_host;
    kind->evaluate_on_device = code.evaluate_on_device;
    kind->variant = (is_prior ? PRIOR : 0) + row;
}
