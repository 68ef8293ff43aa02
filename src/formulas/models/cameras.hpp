/*
 * COLMAP's camera models. Each is a lens, whose image plane is scaled by the focal lengths and
 * shifted by the principal point. Its parameters come in that order, and the lens's extras last.
 */
#pragma once

#include "formulas/models/lenses.hpp"
#include "vesta/cameras.h"
#include "vesta/detail/jet.hpp"

/* A model with no focal length has the image's size in place of the principal point. */
template <vesta_camera_model Id, int Focals, typename Lens>
struct camera_model {
    static constexpr vesta_camera_model ID = Id;
    static constexpr int FOCALS = Focals;
    static constexpr int FIRST_EXTRA = Focals + 2;
    static constexpr int PARAMETERS = FIRST_EXTRA + Lens::EXTRAS;
    static constexpr bool IS_PANORAMA = Focals == 0;

    /* Returns false, and writes nothing, if the point has no image. */
    template <typename T>
    INLINED_FORMULA bool project(const T *parameters, const T *point_in_camera, T *pixel)
    {
        T plane[2];
        if (!Lens::project(parameters + FIRST_EXTRA, point_in_camera, plane))
            return false;
        for (int axis = 0; axis < 2; axis++)
            pixel[axis] = to_pixel(parameters, axis, plane[axis]);
        return true;
    }

    /*
     * The same with the derivatives, for a float or a double. Only the lens needs jets.
     * `by_parameters` is [2][PARAMETERS] or NULL; those of an image's size are zero.
     */
    template <typename S>
    INLINED_FORMULA bool differentiate(const S *parameters, const S *point_in_camera, S *pixel,
                                       S (*by_point)[3], S *by_parameters)
    {
        constexpr int VARIABLES = 3 + Lens::EXTRAS;
        vesta::Jet<S, VARIABLES> variables[VARIABLES], plane[2];
        for (int k = 0; k < VARIABLES; k++)
            variables[k] = {k < 3 ? point_in_camera[k] : parameters[FIRST_EXTRA + k - 3], k};
        if (!Lens::project(variables + 3, variables, plane))
            return false;
        for (int axis = 0; axis < 2; axis++) {
            const S scale = parameters[scale_index(axis)];
            pixel[axis] = to_pixel(parameters, axis, plane[axis].a);
            for (int k = 0; k < 3; k++)
                by_point[axis][k] = scale * plane[axis].v[k];
            if (!by_parameters)
                continue;
            for (int k = 0; k < Focals; k++)
                *by_parameters++ = k == scale_index(axis) ? plane[axis].a : 0;
            for (int k = 0; k < 2; k++)
                *by_parameters++ = k == axis && !IS_PANORAMA ? 1 : 0;
            for (int k = 3; k < VARIABLES; k++)
                *by_parameters++ = scale * plane[axis].v[k];
        }
        return true;
    }

    /* Turns a projection into a residual. A panorama's takes the short way across its seam. */
    template <typename T>
    INLINED_FORMULA void subtract(const T *parameters, const T *measured, T *pixel)
    {
        pixel[0] -= measured[0];
        pixel[1] -= measured[1];
        if constexpr (IS_PANORAMA)
            pixel[0] -= parameters[0] * floor(pixel[0] / parameters[0] + T(0.5));
    }

  private:
    INLINED_FORMULA int scale_index(int axis)
    {
        return Focals == 1 ? 0 : axis;
    }

    template <typename T>
    INLINED_FORMULA T to_pixel(const T *parameters, int axis, const T &coordinate)
    {
        const T scaled = parameters[scale_index(axis)] * coordinate;
        return IS_PANORAMA ? scaled : scaled + parameters[Focals + axis];
    }
};

template <typename Distortion>
using pinhole_with = distorted_lens<pinhole_lens, Distortion>;
template <typename Distortion>
using fisheye_with = distorted_lens<fisheye_lens, Distortion>;

template <typename... Models>
struct camera_list {
    static constexpr int COUNT = sizeof...(Models);

    /* Calls visit(Model{}) with the model of this id. Returns false if there is none. */
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
    template <typename Visit>
    INLINED_FORMULA bool with(vesta_camera_model id, const Visit &visit)
    {
        return ((id == Models::ID && (visit(Models{}), true)) || ...);
    }
};

using simple_pinhole_camera = camera_model<VESTA_CAMERA_SIMPLE_PINHOLE, 1, pinhole_lens>;
using pinhole_camera = camera_model<VESTA_CAMERA_PINHOLE, 2, pinhole_lens>;

using all_cameras = camera_list<
    simple_pinhole_camera, pinhole_camera,
    camera_model<VESTA_CAMERA_SIMPLE_RADIAL, 1, pinhole_with<radial_distortion<1>>>,
    camera_model<VESTA_CAMERA_RADIAL, 1, pinhole_with<radial_distortion<2>>>,
    camera_model<VESTA_CAMERA_OPENCV, 2, pinhole_with<opencv_distortion>>,
    camera_model<VESTA_CAMERA_OPENCV_FISHEYE, 2, fisheye_with<radial_distortion<4>>>,
    camera_model<VESTA_CAMERA_FULL_OPENCV, 2, pinhole_with<rational_distortion>>,
    camera_model<VESTA_CAMERA_FOV, 2, pinhole_with<field_of_view_distortion>>,
    camera_model<VESTA_CAMERA_SIMPLE_RADIAL_FISHEYE, 1, fisheye_with<radial_distortion<1>>>,
    camera_model<VESTA_CAMERA_RADIAL_FISHEYE, 1, fisheye_with<radial_distortion<2>>>,
    camera_model<VESTA_CAMERA_THIN_PRISM_FISHEYE, 2, fisheye_with<thin_prism_distortion>>,
    camera_model<VESTA_CAMERA_RAD_TAN_THIN_PRISM_FISHEYE, 2,
                 fisheye_with<rad_tan_thin_prism_distortion>>,
    camera_model<VESTA_CAMERA_SIMPLE_DIVISION, 1, division_lens>,
    camera_model<VESTA_CAMERA_DIVISION, 2, division_lens>,
    camera_model<VESTA_CAMERA_SIMPLE_FISHEYE, 1, fisheye_lens>,
    camera_model<VESTA_CAMERA_FISHEYE, 2, fisheye_lens>,
    camera_model<VESTA_CAMERA_EUCM, 2, enhanced_unified_lens>,
    camera_model<VESTA_CAMERA_EQUIRECTANGULAR, 0, equirectangular_lens>>;

constexpr int MOST_CAMERA_PARAMETERS = 16;

template <typename Visit>
INLINED_FORMULA bool with_camera_model(vesta_camera_model id, const Visit &visit)
{
    return all_cameras::with(id, visit);
}
