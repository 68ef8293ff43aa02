/**
 * A kind of residual from a C++17 functor, written as for Ceres's AutoDiffCostFunction:
 *
 *     struct decay {
 *         double time, value;  // Its members are one residual's measurement.
 *         template <typename T>
 *         VESTA_HOST_DEVICE bool operator()(const T *x, T *residuals) const
 *         {
 *             residuals[0] = x[0] * exp(-x[1] * time) - value;
 *             return true;  // False says that it has no value here.
 *         }
 *     };
 *     group.kind = vesta::functor_kind<decay, 1, 2>();
 *     group.measurements = decays.data();
 *
 * Compiled by nvcc it runs on the card, and otherwise on the host's threads. It sees the values of
 * its blocks, on whatever manifold their groups have.
 */
#ifndef VESTA_FUNCTOR_HPP
#define VESTA_FUNCTOR_HPP

#include "vesta/detail/kind_launch.hpp"
#include "vesta/detail/step_derivatives.hpp"
#include "vesta/model.h"
#include "vesta/rotation.hpp"

#include <utility>

/*
 * nvcc only warns if a functor, or a function that it calls, is for the host alone. It then drops
 * the code around that call, and the kernel computes nothing. These make that an error.
 */
#ifdef __NVCC_DIAG_PRAGMA_SUPPORT__
#pragma nv_diag_error 20011, 20013, 20014, 20015
#endif

namespace vesta
{
namespace detail
{

template <typename Functor, int Rows, int... Sizes>
struct functor_evaluator {
    static constexpr int ARGUMENTS = sizeof...(Sizes);
    static constexpr int VARIABLES = (Sizes + ...);
    static constexpr int JACOBIAN_VALUES = Rows * VARIABLES;

    using variable = Jet<double, VARIABLES>;

    /* The variables of the arguments before this one. */
    VESTA_HOST_DEVICE static constexpr int first_of(int argument)
    {
        int first = 0, a = 0;
        ((first += a++ < argument ? Sizes : 0), ...);
        return first;
    }

    template <typename... Arguments>
    VESTA_INLINE static bool call(const vesta_residual_batch &batch, int64_t i,
                                  Arguments... arguments)
    {
        if constexpr (std::is_empty_v<Functor>)
            return Functor()(arguments...);
        else
            return static_cast<const Functor *>(batch.measurements)[i](arguments...);
    }

    template <int First, int Size>
    VESTA_INLINE static void seed(const double *block, variable *variables)
    {
        for (int k = 0; k < Size; k++)
            variables[First + k] = variable(block[k], First + k);
    }

    template <int First, int Size>
    VESTA_INLINE static void store(const vesta_argument &argument, int64_t i,
                                   const variable *residuals, double *cell)
    {
        if (!cell)
            return;
        for (int row = 0; row < Rows; row++, cell += argument.step_size)
            by_step<Size>(argument.manifold, block_of(argument, i), residuals[row].v + First, cell);
    }

    template <bool Differentiates, int... A>
    VESTA_INLINE static void evaluate(const vesta_residual_batch &batch, int64_t i,
                                      [[maybe_unused]] double *const *cells,
                                      std::integer_sequence<int, A...>)
    {
        double *result = batch.residuals + i * Rows;
        if constexpr (Differentiates) {
            variable variables[VARIABLES], residuals[Rows];
            (seed<first_of(A), Sizes>(block_of(batch.arguments[A], i), variables), ...);
            const variable *given = variables;
            const bool has_value = call(batch, i, (given + first_of(A))..., residuals);
            for (int row = 0; row < Rows; row++)
                result[row] = has_value ? residuals[row].a : NAN;
            (store<first_of(A), Sizes>(batch.arguments[A], i, residuals, cells[A]), ...);
        } else {
            double residuals[Rows] = {};
            const bool has_value = call(batch, i, block_of(batch.arguments[A], i)..., residuals);
            for (int row = 0; row < Rows; row++)
                result[row] = has_value ? residuals[row] : NAN;
        }
    }

    template <bool Differentiates>
    VESTA_INLINE static void evaluate(const vesta_residual_batch &batch, int64_t i,
                                      double *const *cells)
    {
        evaluate<Differentiates>(batch, i, cells, std::make_integer_sequence<int, ARGUMENTS>());
    }
};

} // namespace detail

inline namespace VESTA_KIND_TARGET
{

/**
 * The kind of a functor with `Rows` residuals and blocks of these sizes. A group's measurements are
 * an array of functors; one without members needs none.
 */
template <typename Functor, int Rows, int... Sizes>
const vesta_residual_kind *functor_kind()
{
    /* Eigen's types of fixed size can be copied as bytes, but are not trivially copyable. */
    static_assert(
        std::is_trivially_destructible_v<Functor> && !std::is_polymorphic_v<Functor>,
        "Vesta copies functors as bytes, so they can own no memory and nothing is virtual");
    static_assert(sizeof...(Sizes) >= 1 && sizeof...(Sizes) <= VESTA_MAX_ARGUMENTS,
                  "a functor takes from 1 to VESTA_MAX_ARGUMENTS blocks");
    static_assert(Rows >= 1 && Rows <= VESTA_MAX_BLOCK_SIZE &&
                      ((Sizes >= 1 && Sizes <= VESTA_MAX_BLOCK_SIZE) && ...),
                  "a residual and a block have from 1 to VESTA_MAX_BLOCK_SIZE entries");
    static const vesta_residual_kind kind = [] {
        auto made = detail::kind_of<detail::functor_evaluator<Functor, Rows, Sizes...>>(
            "functor", Rows, 0, {{Sizes, VESTA_MANIFOLD_ANY}...});
        made.measurement_bytes = std::is_empty_v<Functor> ? 0 : sizeof(Functor);
        return made;
    }();
    return &kind;
}

} // namespace VESTA_KIND_TARGET
} // namespace vesta

#endif
