/* J'r with the recorded J and the residuals at a trial point, which corrects a step for curvature.
 */
#pragma once

#include "formulas/bundle/view_passes.hpp"

/* The residual, scaled so that the record's weight gives it the root of its own. */
template <typename Family>
VESTA_INLINE void rescale_residual(const exact_observation<Family> &trial, double recorded_weight,
                                   double *u)
{
    const double scale = recorded_weight > 0 ? sqrt(trial.weight / recorded_weight) : 0;
    for (int axis = 0; axis < 2; axis++)
        u[axis] = scale * trial.residual[axis];
}

template <typename Family>
struct point_trial_descent {
    static constexpr int SUMS = 3;
    bundle scene;
    const double *values;
    double *y;

    VESTA_INLINE void term(int64_t position, int64_t point, double *sums) const
    {
        const int64_t index = scene.by_point.views[position];
        const widened_frame<Family> view(scene, index);
        const auto rows = recorded_rows(scene, view, scene.by_point.records[position]);
        double u[2], force[3];
        rescale_residual(observe(scene, frame_of<Family>(scene, index), values, point, position),
                         rows.weight, u);
        rows.pull(u, force);
        quaternion_rotate_back(view.rotation, force, sums);
    }

    VESTA_INLINE void finish(int64_t point, double *sums) const
    {
        for (int k = 0; k < 3; k++) {
            const int64_t column = free_column(scene.points, point, k);
            if (column >= 0)
                y[column] -= sums[k];
        }
    }
};

/* Its sums are laid out as those of a view_product. */
template <typename Family>
struct view_trial_descent {
    using number = double;
    static constexpr int SUMS = view_product<Family>::SUMS;
    bundle scene;
    const double *values;

    VESTA_INLINE int64_t begin(int64_t view) const
    {
        return view;
    }

    void foresee(int64_t j) const
    {
        __builtin_prefetch(values + scene.points.first_value +
                           3 * int64_t{scene.by_view.points[j]});
    }

    VESTA_INLINE void add(int64_t view, int64_t j, double *sums) const
    {
        const auto rows =
            recorded_rows(scene, widened_frame<Family>(scene, view), scene.by_view.records[j]);
        double u[2];
        rescale_residual(observe(scene, frame_of<Family>(scene, view), values,
                                 scene.by_view.points[j], scene.by_view.positions[j]),
                         rows.weight, u);
        rows.add_transposed(u, sums);
    }
};
