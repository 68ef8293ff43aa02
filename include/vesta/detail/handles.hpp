/* What the C++ adapters share: owning handles, and statuses that travel as exceptions. */
#ifndef VESTA_DETAIL_HANDLES_HPP
#define VESTA_DETAIL_HANDLES_HPP

#include "vesta/vesta.h"

#include <memory>
#include <stdexcept>
#include <string>

namespace vesta
{
namespace detail
{

/* Never leaves an adapter, which reports it in the way of the library that it stands in for. */
struct Failure : std::runtime_error {
    Failure(vesta_status outcome, const std::string &message)
        : std::runtime_error(message), status(outcome)
    {
    }

    vesta_status status;
};

inline void check(vesta_status status)
{
    if (status != VESTA_OK)
        throw Failure(status, vesta_error_message());
}

template <typename T>
T initialized(void (*init)(T *, size_t))
{
    T value;
    init(&value, sizeof value);
    return value;
}

template <typename T, void (*destroy)(T *)>
struct Destroyer {
    void operator()(T *object) const
    {
        destroy(object);
    }
};

template <typename T, void (*destroy)(T *)>
using Handle = std::unique_ptr<T, Destroyer<T, destroy>>;

using Context = Handle<vesta_context, vesta_context_destroy>;
using DeviceBuffer = Handle<vesta_device_buffer, vesta_device_buffer_destroy>;
using PinnedBuffer = Handle<vesta_pinned_host_buffer, vesta_pinned_host_buffer_destroy>;
using Matrix = Handle<vesta_matrix, vesta_matrix_destroy>;
using Solver = Handle<vesta_solver, vesta_solver_destroy>;

/* Calls a function of the C API whose last parameter receives the new object. */
template <typename Owner, typename Function, typename... Arguments>
Owner create(Function function, Arguments... arguments)
{
    typename Owner::pointer object = nullptr;
    check(function(arguments..., &object));
    return Owner(object);
}

} // namespace detail
} // namespace vesta

#endif
