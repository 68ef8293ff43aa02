/* The table of front kernels for a vector unit and a precision. */
#pragma once

#include "front_assembly.hpp"
#include "front_factor.hpp"
#include "front_panels.hpp"
#include "front_product.hpp"
#include "front_sweeps.hpp"

namespace host
{

template <typename Unit, typename T>
constexpr front_kernels front_table = {
    sizeof(T),           subtract_product<Unit, T>, factor_columns<Unit, T>, add_update<Unit, T>,
    add_cells<Unit, T>,  add_shift<Unit, T>,        sweep<Unit, T, false>,   sweep<Unit, T, true>,
    sweep_rows<Unit, T>, log_pivots<Unit, T>,
};

} // namespace host
