/* Functors as a user writes them. One program has them both from a .cu and from a .cpp file. */
#pragma once

#include "kinds.h"
#include "vesta/functor.hpp"

/* What vesta_reprojection(VESTA_CAMERA_PINHOLE) computes. */
struct pinhole {
    double pixel[2];

    template <typename T>
    VESTA_HOST_DEVICE bool operator()(const T *point, const T *pose, const T *intrinsics,
                                      T *residuals) const
    {
        T local[3];
        vesta::rotate_by_quaternion(pose, point, local);
        for (int k = 0; k < 2; k++)
            residuals[k] = intrinsics[k] * (local[k] + pose[4 + k]) / (local[2] + pose[6]) +
                           intrinsics[2 + k] - pixel[k];
        return true;
    }
};

/* It depends on every value of blocks that have the size of each manifold. */
struct mixture {
    template <typename T>
    VESTA_HOST_DEVICE bool operator()(const T *three, const T *four, const T *seven, const T *nine,
                                      T *residuals) const
    {
        residuals[0] = residuals[1] = T(0);
        for (int k = 0; k < 9; k++)
            residuals[k % 2] += (k + 1) * nine[k] * seven[k % 7] + four[k % 4] * three[k % 3];
        return true;
    }
};

/* Every operation of a jet, for x and y in (0, 1). Its Jacobian is too large for shared memory. */
struct elementary {
    static constexpr int ROWS = 32;

    template <typename T>
    VESTA_HOST_DEVICE bool operator()(const T *xy, const T *vector, T *residuals) const
    {
        const T &x = xy[0], &y = xy[1];
        T compound = +x;
        compound += y;
        compound *= compound;
        compound -= 0.25;
        compound /= y;
        const int comparisons = (x < y) + 2 * (x <= 0.7) + 4 * (x > 0.5) + 8 * (1 >= y) +
                                16 * (x == y) + 32 * (x != 2) + 64 * vesta::isfinite(x) +
                                128 * vesta::isnan(y);
        const T values[ROWS - 3] = {compound,
                                    comparisons * x,
                                    (x + 2) * (3 + y) - (x - 4) / (5 - y),
                                    -x * 2 + 3 * y + x / 4 + 5 / y,
                                    vesta::abs(-x) + 2 * fabs(y),
                                    floor(x) + ceil(y) * x,
                                    sqrt(x),
                                    cbrt(-x),
                                    exp(x),
                                    expm1(x),
                                    log(x),
                                    log1p(x),
                                    log2(x),
                                    log10(x),
                                    sin(x),
                                    cos(x),
                                    tan(x),
                                    asin(x),
                                    acos(x),
                                    atan(x),
                                    sinh(x),
                                    cosh(x),
                                    tanh(x),
                                    atan2(x, -y),
                                    hypot(x, y),
                                    pow(x, 2.5) + pow(3.0, y),
                                    pow(x, y),
                                    pow(-x, T(3)),
                                    fmin(x, y) + 2 * fmax(x, y)};
        for (int row = 0; row < ROWS - 3; row++)
            residuals[row] = values[row];
        const T point[3] = {x, y, vector[3]};
        vesta::rotate_by_vector(vector, point, residuals + ROWS - 3);
        return true;
    }
};

struct logarithm : logarithm_term {
    template <typename T>
    VESTA_HOST_DEVICE bool operator()(const T *x, T *residuals) const
    {
        if (sign * x[0] <= 0)
            return false;
        residuals[0] = power * log(sign * x[0]) - target;
        return true;
    }
};

struct ten_blocks {
    template <typename T>
    VESTA_HOST_DEVICE bool operator()(const T *a, const T *b, const T *c, const T *d, const T *e,
                                      const T *f, const T *g, const T *h, const T *i, const T *j,
                                      T *residuals) const
    {
        residuals[0] = *a * *b + *c * *d + *e * *f + *g * *h + *i * *j;
        return true;
    }
};

static functor_kinds make_kinds()
{
    return {vesta::functor_kind<pinhole, 2, 3, 7, 4>(),
            vesta::functor_kind<mixture, 2, 3, 4, 7, 9>(),
            vesta::functor_kind<elementary, elementary::ROWS, 2, 4>(),
            vesta::functor_kind<logarithm, 1, 1>(),
            vesta::functor_kind<ten_blocks, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1>()};
}
