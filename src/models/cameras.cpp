/* What a caller may ask about a camera model. */
#include "formulas/models/cameras.hpp"

#include <cstring>
#include <iterator>

static const char *const NAMES[] = {"SIMPLE_PINHOLE",
                                    "PINHOLE",
                                    "SIMPLE_RADIAL",
                                    "RADIAL",
                                    "OPENCV",
                                    "OPENCV_FISHEYE",
                                    "FULL_OPENCV",
                                    "FOV",
                                    "SIMPLE_RADIAL_FISHEYE",
                                    "RADIAL_FISHEYE",
                                    "THIN_PRISM_FISHEYE",
                                    "RAD_TAN_THIN_PRISM_FISHEYE",
                                    "SIMPLE_DIVISION",
                                    "DIVISION",
                                    "SIMPLE_FISHEYE",
                                    "FISHEYE",
                                    "EUCM",
                                    "EQUIRECTANGULAR"};
static_assert(std::size(NAMES) == all_cameras::COUNT);

const char *vesta_camera_model_name(vesta_camera_model model)
{
    return model >= 0 && model < all_cameras::COUNT ? NAMES[model] : nullptr;
}

vesta_camera_model vesta_camera_model_from_name(const char *name)
{
    for (vesta_camera_model model = 0; name && model < all_cameras::COUNT; model++)
        if (std::strcmp(name, NAMES[model]) == 0)
            return model;
    return VESTA_CAMERA_UNKNOWN;
}

int32_t vesta_camera_parameter_count(vesta_camera_model model)
{
    int32_t count = 0;
    with_camera_model(model, [&](auto camera) { count = camera.PARAMETERS; });
    return count;
}

template <typename Camera>
static vesta_intrinsics_role role_of(Camera, int parameter)
{
    if (Camera::IS_PANORAMA)
        return VESTA_INTRINSICS_METADATA;
    if (parameter < Camera::FOCALS)
        return VESTA_INTRINSICS_FOCAL;
    return parameter < Camera::FIRST_EXTRA ? VESTA_INTRINSICS_PRINCIPAL_POINT
                                           : VESTA_INTRINSICS_EXTRA;
}

uint32_t vesta_camera_parameter_mask(vesta_camera_model model, vesta_intrinsics_role roles)
{
    uint32_t mask = 0;
    with_camera_model(model, [&](auto camera) {
        for (int k = 0; k < camera.PARAMETERS; k++)
            if (roles & role_of(camera, k))
                mask |= 1U << k;
    });
    return mask;
}

int32_t vesta_camera_project(vesta_camera_model model, const double *intrinsics,
                             const double point[3], double pixel[2])
{
    bool has_image = false;
    if (intrinsics && point && pixel)
        with_camera_model(
            model, [&](auto camera) { has_image = camera.project(intrinsics, point, pixel); });
    return has_image;
}
