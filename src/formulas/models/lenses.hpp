/*
 * A lens takes a point in the camera's frame to the image plane, in units of the focal length:
 *
 *     static constexpr int EXTRAS;
 *     template <typename T> static bool project(const T *extras, const T *point, T *plane);
 *
 * It returns false if the point has no image. The thresholds and the series are those of COLMAP, so
 * that a reconstruction has the same residuals here as there. T is a float, a double or a jet of
 * either, so every constant is an integer or is converted to T.
 */
#pragma once

#include "base/formula.h"

/* A shorter length counts as zero, in FP32 too. */
constexpr double NEGLIGIBLE_LENGTH = DBL_EPSILON;

template <typename T>
INLINED_FORMULA T squared_radius(const T *plane)
{
    return plane[0] * plane[0] + plane[1] * plane[1];
}

template <typename T>
INLINED_FORMULA void scale_plane(const T &gain, const T *from, T *plane)
{
    plane[0] = gain * from[0];
    plane[1] = gain * from[1];
}

/* k[0] x + k[1] x^2 + ..., by Horner's rule. */
template <int Terms, typename T>
INLINED_FORMULA T power_series(const T *k, const T &x)
{
    if constexpr (Terms == 1)
        return k[0] * x;
    else
        return (k[0] + power_series<Terms - 1>(k + 1, x)) * x;
}

/* Brown, "Decentering distortion of lenses" (1966). p1 is the term along y, as in OpenCV. */
template <typename T>
INLINED_FORMULA void add_tangential(const T &p1, const T &p2, const T *from, const T &square,
                                    T *plane)
{
    const T along = 2 * (p2 * from[0] + p1 * from[1]);
    plane[0] += along * from[0] + p2 * square;
    plane[1] += along * from[1] + p1 * square;
}

struct pinhole_lens {
    static constexpr int EXTRAS = 0;

    template <typename T>
    INLINED_FORMULA bool project(const T *, const T *point, T *plane)
    {
        if (point[2] < T(NEGLIGIBLE_LENGTH))
            return false;
        scale_plane(1 / point[2], point, plane);
        return true;
    }
};

/* The equidistant projection: the radius is the angle from the optical axis. */
struct fisheye_lens {
    static constexpr int EXTRAS = 0;

    template <typename T>
    INLINED_FORMULA bool project(const T *extras, const T *point, T *plane)
    {
        if (!pinhole_lens::project(extras, point, plane))
            return false;
        /* On the axis the radius has no derivative, and the gain is 1. */
        const T square = squared_radius(plane);
        if (square > T(NEGLIGIBLE_LENGTH * NEGLIGIBLE_LENGTH)) {
            const T radius = sqrt(square);
            scale_plane(atan(radius) / radius, plane, plane);
        }
        return true;
    }
};

/* A lens without extras, followed by a distortion of its image plane. */
template <typename Ideal, typename Distortion>
struct distorted_lens {
    static constexpr int EXTRAS = Distortion::EXTRAS;

    template <typename T>
    INLINED_FORMULA bool project(const T *extras, const T *point, T *plane)
    {
        T ideal[2];
        if (!Ideal::project(extras, point, ideal))
            return false;
        Distortion::distort(extras, ideal, squared_radius(ideal), plane);
        return true;
    }
};

template <int Terms>
struct radial_distortion {
    static constexpr int EXTRAS = Terms;

    template <typename T>
    INLINED_FORMULA void distort(const T *k, const T *ideal, const T &square, T *plane)
    {
        scale_plane(1 + power_series<Terms>(k, square), ideal, plane);
    }
};

/* k1 k2 p1 p2 */
struct opencv_distortion {
    static constexpr int EXTRAS = 4;

    template <typename T>
    INLINED_FORMULA void distort(const T *extras, const T *ideal, const T &square, T *plane)
    {
        radial_distortion<2>::distort(extras, ideal, square, plane);
        add_tangential(extras[2], extras[3], ideal, square, plane);
    }
};

/* k1 k2 p1 p2 k3, then k4 k5 k6 in the denominator. */
struct rational_distortion {
    static constexpr int EXTRAS = 8;

    template <typename T>
    INLINED_FORMULA void distort(const T *extras, const T *ideal, const T &square, T *plane)
    {
        const T k[3] = {extras[0], extras[1], extras[4]};
        scale_plane((1 + power_series<3>(k, square)) / (1 + power_series<3>(extras + 5, square)),
                    ideal, plane);
        add_tangential(extras[2], extras[3], ideal, square, plane);
    }
};

/* k1 k2 p1 p2 k3 k4 sx1 sy1 */
struct thin_prism_distortion {
    static constexpr int EXTRAS = 8;

    template <typename T>
    INLINED_FORMULA void distort(const T *extras, const T *ideal, const T &square, T *plane)
    {
        const T k[4] = {extras[0], extras[1], extras[4], extras[5]};
        radial_distortion<4>::distort(k, ideal, square, plane);
        add_tangential(extras[2], extras[3], ideal, square, plane);
        plane[0] += extras[6] * square;
        plane[1] += extras[7] * square;
    }
};

/* k0 to k5, p0 p1, s0 to s3. The tangential and prism terms act on the radial term's result. */
struct rad_tan_thin_prism_distortion {
    static constexpr int EXTRAS = 12;

    template <typename T>
    INLINED_FORMULA void distort(const T *extras, const T *ideal, const T &square, T *plane)
    {
        T radial[2];
        radial_distortion<6>::distort(extras, ideal, square, radial);
        const T radial_square = squared_radius(radial);
        plane[0] = radial[0] + power_series<2>(extras + 8, radial_square);
        plane[1] = radial[1] + power_series<2>(extras + 10, radial_square);
        add_tangential(extras[7], extras[6], radial, radial_square, plane);
    }
};

/*
 * The radius r becomes  atan(2 r tan(omega / 2)) / omega.  See Devernay and Faugeras, "Straight
 * lines have to be straight" (2001).
 */
struct field_of_view_distortion {
    static constexpr int EXTRAS = 1;

    template <typename T>
    INLINED_FORMULA void distort(const T *extras, const T *ideal, const T &square, T *plane)
    {
        const T &omega = extras[0];
        const T largest_series_square = T(1e-4);
        T gain;
        if (omega * omega < largest_series_square) {
            /* Taylor's series subtracts this term. COLMAP adds it, and its files are fitted so. */
            gain = 1 + omega * omega * (4 * square - 1) / 12;
        } else {
            const T slope = 2 * tan(omega / 2);
            if (square < largest_series_square) {
                gain = slope * (1 - slope * slope * square / 3) / omega;
            } else {
                const T radius = sqrt(square);
                gain = atan(slope * radius) / (radius * omega);
            }
        }
        scale_plane(gain, ideal, plane);
    }
};

/*
 * The ray of the image point p is (p, 1 + k |p|^2), which is a quadratic equation for p. See
 * Fitzgibbon, "Simultaneous linear estimation of multiple view geometry and lens distortion"
 * (2001). Such a lens can see behind itself.
 */
struct division_lens {
    static constexpr int EXTRAS = 1;

    template <typename T>
    INLINED_FORMULA bool project(const T *k, const T *point, T *plane)
    {
        const T discriminant = point[2] * point[2] - 4 * k[0] * squared_radius(point);
        if (discriminant <= 0)
            return false;
        const T denominator = point[2] + sqrt(discriminant);
        if (denominator == 0)
            return false;
        scale_plane(2 / denominator, point, plane);
        return true;
    }
};

/* Khomutenko, Garcia and Martinet, "An enhanced unified camera model" (2016). */
struct enhanced_unified_lens {
    static constexpr int EXTRAS = 2;

    template <typename T>
    INLINED_FORMULA bool project(const T *extras, const T *point, T *plane)
    {
        const T &alpha = extras[0], &beta = extras[1];
        const T square = beta * squared_radius(point) + point[2] * point[2];
        if (point[2] < T(NEGLIGIBLE_LENGTH) || square <= 0)
            return false;
        const T moved[3] = {point[0], point[1], alpha * sqrt(square) + (1 - alpha) * point[2]};
        return pinhole_lens::project(extras, moved, plane);
    }
};

/* The longitude and the latitude, each as a share of the image from 0 to 1. */
struct equirectangular_lens {
    static constexpr int EXTRAS = 0;

    template <typename T>
    INLINED_FORMULA bool project(const T *, const T *point, T *plane)
    {
        const T half_turn = T(3.141592653589793), half = T(0.5);
        const T square = point[0] * point[0] + point[2] * point[2];
        const T horizontal = sqrt(square);
        if (horizontal + fabs(point[1]) < T(NEGLIGIBLE_LENGTH))
            return false;
        if (square == 0) {
            /* Neither angle has a derivative at a pole. */
            plane[0] = half;
            plane[1] = T(point[1] > 0 ? 1 : 0);
        } else {
            plane[0] = half + atan2(point[0], point[2]) / (2 * half_turn);
            plane[1] = half + atan2(point[1], horizontal) / half_turn;
        }
        return true;
    }
};
