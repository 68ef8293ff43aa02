/*
 * The passes that sum over each point's observations. term() gives the SUMS numbers of the
 * observation at a position in the order by point, and finish() takes a point's totals.
 */
#pragma once

#include "formulas/bundle/observation.hpp"
#include "formulas/bundle/triangles.hpp"
#include "formulas/models/pass.hpp"

constexpr int POINT_TRIANGLE = 6;

struct alignas(16) point_factor {
    double entries[POINT_TRIANGLE];
};

VESTA_INLINE point_factor &factor_of(const bundle &scene, int64_t point)
{
    return reinterpret_cast<point_factor *>(scene.point_factors)[point];
}

/* to = inverse(V) x. It overwrites x. */
VESTA_INLINE void solve_point(const bundle &scene, int64_t point, double *x, double *to)
{
    const point_factor factor = factor_of(scene, point);
    multiply_lower<3>(factor.entries, x);
    multiply_upper<3>(factor.entries, x);
    for (int k = 0; k < 3; k++)
        to[k] = x[k];
}

template <typename Family>
struct point_linearization {
    static constexpr int SUMS = 7; /* The gradient, the norms, and the cost. */
    bundle scene;
    const double *values;
    double *descent, *norms;

    VESTA_INLINE void term(int64_t position, int64_t point, double *sums) const
    {
        const frame<Family> view = frame_of<Family>(scene, scene.by_point.views[position]);
        const exact_observation<Family> rows = observe(scene, view, values, point, position);
        observation_record record;
        convert(rows.local, record.point);
        record.weight = static_cast<float>(rows.weight);
        scene.by_point.records[position] = record;
        double e[2][3];
        for (int axis = 0; axis < 2; axis++)
            quaternion_rotate_back(view.rotation, rows.seen.by_point[axis], e[axis]);
        for (int k = 0; k < 3; k++) {
            sums[k] = rows.weight * (e[0][k] * rows.residual[0] + e[1][k] * rows.residual[1]);
            sums[3 + k] = rows.weight * (e[0][k] * e[0][k] + e[1][k] * e[1][k]);
        }
        sums[6] = rows.cost;
    }

    VESTA_INLINE void finish(int64_t point, double *sums) const
    {
        const uint32_t held = held_coordinates(&scene.points.blocks, point);
        const int64_t column = scene.points.first_column + 3 * point;
        for (int k = 0; k < 3; k++) {
            descent[column + k] = held >> k & 1 ? 0 : -sums[k];
            norms[column + k] = held >> k & 1 ? 0 : sums[3 + k];
        }
        scene.point_work[point] = sums[6];
    }
};

template <typename Family>
struct point_costs {
    static constexpr int SUMS = 1;
    bundle scene;
    const double *values;

    VESTA_INLINE void term(int64_t position, int64_t point, double *sums) const
    {
        const frame<Family> view = frame_of<Family>(scene, scene.by_point.views[position]);
        sums[0] = observe(scene, view, values, point, position).cost;
    }

    VESTA_INLINE void finish(int64_t point, double *sums) const
    {
        scene.point_work[point] = sums[0];
    }
};

/* The cameras' part of the step is in the coarse frames. */
template <typename Family>
struct point_curvature {
    static constexpr int SUMS = 1;
    bundle scene;
    const double *step;

    VESTA_INLINE void term(int64_t position, int64_t point, double *sums) const
    {
        const widened_frame<Family> view(scene, scene.by_point.views[position]);
        const auto rows = recorded_rows(scene, view, scene.by_point.records[position]);
        double shift[3], u[2];
        quaternion_rotate(view.rotation, step + scene.points.first_column + 3 * point, shift);
        rows.multiply(view.step, shift, u);
        sums[0] = rows.weight * squared_radius(u);
    }

    VESTA_INLINE void finish(int64_t point, double *sums) const
    {
        scene.point_work[point] = sums[0];
    }
};

template <typename Family>
struct point_factorization {
    static constexpr int SUMS = POINT_TRIANGLE;
    bundle scene;
    const double *damping;

    VESTA_INLINE void term(int64_t position, int64_t /*point*/, double *sums) const
    {
        const widened_frame<Family> view(scene, scene.by_point.views[position]);
        const auto rows = recorded_rows(scene, view, scene.by_point.records[position]);
        double e[2][3];
        for (int axis = 0; axis < 2; axis++)
            quaternion_rotate_back(view.rotation, rows.seen.by_point[axis], e[axis]);
        for (int i = 0; i < 3; i++)
            for (int k = 0; k <= i; k++)
                sums[packed(i, k)] = rows.weight * (e[0][i] * e[0][k] + e[1][i] * e[1][k]);
    }

    VESTA_INLINE void finish(int64_t point, double *sums) const
    {
        DEVICE_UNROLLED
        for (int k = 0; k < 3; k++) {
            const int64_t column = free_column(scene.points, point, k);
            damp_or_hold<3>(sums, k, column < 0 ? -1 : damping[column] * damping[column]);
        }
        invert_root<3>(sums, DBL_EPSILON);
        point_factor factor;
        for (int k = 0; k < POINT_TRIANGLE; k++)
            factor.entries[k] = sums[k];
        factor_of(scene, point) = factor;
    }
};

/* z = inverse(V) (b - E'F x),  with x in the coarse frames. b and z have only the points' columns.
 */
template <typename Family>
struct point_solution {
    static constexpr int SUMS = 3;
    bundle scene;
    const double *b; /* NULL for zeros. */
    double *z;

    VESTA_INLINE void term(int64_t position, int64_t /*point*/, double *sums) const
    {
        const widened_frame<Family> view(scene, scene.by_point.views[position]);
        const auto rows = recorded_rows(scene, view, scene.by_point.records[position]);
        double u[2], force[3];
        rows.multiply(view.step, nullptr, u);
        rows.pull(u, force);
        quaternion_rotate_back(view.rotation, force, sums);
    }

    VESTA_INLINE void finish(int64_t point, double *sums) const
    {
        for (int k = 0; k < 3; k++)
            sums[k] = (b ? b[3 * point + k] : 0) - sums[k];
        solve_point(scene, point, sums, z + 3 * point);
    }
};

/* The same with x = 0, which needs no observations. Its result is the `point_work`. */
struct point_elimination {
    bundle scene;
    const double *b;
};

template <typename Runner>
PASS_ITEM void apply(const point_elimination &pass, int64_t point)
{
    double x[3] = {pass.b[3 * point], pass.b[3 * point + 1], pass.b[3 * point + 2]};
    solve_point(pass.scene, point, x, pass.scene.point_work + 3 * point);
}
