/* A functor that holds Eigen's types and computes with them. */
#include "vesta/functor.hpp"

#include <Eigen/Core>
#include <criterion/criterion.h>

namespace
{

struct taxicab_distance {
    Eigen::Vector2d corner;

    template <typename T>
    bool operator()(const T *point, T *residuals) const
    {
        const Eigen::Map<const Eigen::Matrix<T, 2, 1>> position(point);
        residuals[0] = (position - corner.cast<T>()).cwiseAbs().sum();
        return true;
    }
};

} // namespace

Test(eigen_functor, takes_absolute_values_of_jets)
{
    const taxicab_distance functor = {{4, 1}};
    const vesta_residual_kind *kind = vesta::functor_kind<taxicab_distance, 1, 2>();
    const double point[2] = {1, 3};
    const int32_t index = 0;
    double residual = 0, jacobian[2] = {};
    vesta_residual_batch batch = {};
    batch.count = batch.rows = batch.argument_count = 1;
    batch.measurements = &functor;
    batch.residuals = &residual;
    batch.arguments[0] = {point, &index, jacobian, 2, 2, VESTA_MANIFOLD_EUCLIDEAN, 0};
    kind->evaluate_on_host(&batch);
    cr_expect(residual == 5 && jacobian[0] == -1 && jacobian[1] == 1);
}

Test(eigen_functor, finds_the_limits_of_a_double_in_a_jet)
{
    using jet = vesta::Jet<double, 2>;
    cr_expect(Eigen::NumTraits<jet>::epsilon() == std::numeric_limits<double>::epsilon());
    cr_expect(std::numeric_limits<jet>::max() == std::numeric_limits<double>::max());
    cr_expect(std::numeric_limits<jet>::infinity().a == INFINITY);
}
