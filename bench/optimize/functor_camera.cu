#include "functor_camera.h"

#include "vesta/functor.hpp"

namespace
{

struct observation {
    double u, v;

    template <typename T>
    VESTA_HOST_DEVICE bool operator()(const T *point, const T *camera, T *residuals) const
    {
        T turned[3];
        vesta::rotate_by_vector(camera, point, turned);
        const T depth = -(turned[2] + camera[5]);
        const T x = (turned[0] + camera[3]) / depth;
        const T y = (turned[1] + camera[4]) / depth;
        const T square = x * x + y * y;
        const T zoom = camera[6] * (1.0 + square * (camera[7] + square * camera[8]));
        residuals[0] = zoom * x - u;
        residuals[1] = zoom * y - v;
        return true;
    }
};

} // namespace

const vesta_residual_kind *functor_camera(void)
{
    return vesta::functor_kind<observation, 2, 3, 9>();
}
