/* The reprojection error of a BAL camera, differentiated by hand. */
#include "formulas/models/bal_camera.hpp"
#include "formulas/models/poses.h"
#include "vesta/cameras.h"
#include "vesta/detail/kind_launch.hpp"

using vesta::detail::block_of;

namespace
{

struct bal_evaluator {
    static constexpr int ARGUMENTS = 2;
    static constexpr int JACOBIAN_VALUES = 2 * (3 + 9);

    template <bool Differentiates>
    VESTA_INLINE static void evaluate(const vesta_residual_batch &batch, int64_t i,
                                      double *const *cells)
    {
        const double *camera = block_of(batch.arguments[1], i);
        const double *pixel = static_cast<const double *>(batch.measurements) + 2 * i;
        double rotation[4], local[3];
        quaternion_of_vector(camera, rotation);
        quaternion_rotate(rotation, block_of(batch.arguments[0], i), local);
        for (int k = 0; k < 3; k++)
            local[k] += camera[3 + k];
        const bal_projection<double> seen = bal_project(camera + 6, local);
        for (int64_t axis = 0; axis < 2; axis++) {
            batch.residuals[2 * i + axis] = seen.pixel[axis] - pixel[axis];
            if (Differentiates && cells[0])
                quaternion_rotate_back(rotation, seen.by_point[axis], cells[0] + 3 * axis);
            if (Differentiates && cells[1]) {
                double *row = cells[1] + 9 * axis;
                cross3(local, seen.by_point[axis], row);
                for (int k = 0; k < 3; k++) {
                    row[3 + k] = seen.by_point[axis][k];
                    row[6 + k] = seen.by_intrinsics[axis][k];
                }
            }
        }
    }
};

} // namespace

const vesta_residual_kind *vesta_bal_reprojection(void)
{
    static constexpr vesta_residual_kind kind = vesta::detail::kind_of<bal_evaluator>(
        "BAL reprojection", 2, 2, {{3, VESTA_MANIFOLD_EUCLIDEAN}, {9, VESTA_MANIFOLD_BAL_CAMERA}});
    return &kind;
}
