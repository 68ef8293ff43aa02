/* What the caller may add to Ceres's options, and the context that serves one call. */
#ifndef VESTA_DETAIL_CERES_CONTEXT_HPP
#define VESTA_DETAIL_CERES_CONTEXT_HPP

#include "vesta/detail/handles.hpp"

#include <utility>

namespace vesta
{

/** What Ceres's options have no field for. */
struct CeresOptions {
    /** Null takes the CPU for a small problem, and otherwise makes a context for the call. */
    vesta_context *context = nullptr;
    /** AUTO follows linear_solver_type. Any other method takes its place. */
    vesta_method method = VESTA_METHOD_AUTO;
    vesta_precision precision = VESTA_PRECISION_AUTO;
    /** How much of the Jacobian the threads hold on its way to the device. Up to twice this is
     * pinned. */
    int64_t chunk_bytes = int64_t{16} << 20;
};

namespace detail
{

/*
 * The caller's context, or else one that suits the size of the Jacobian. A thread keeps its last
 * context on the CPU, which holds no memory: making one asks the processor and the system about
 * themselves, and that takes as long as a tiny solve.
 */
class CeresContext
{
  public:
    CeresContext(vesta_context *given, int threads, int64_t jacobian_values)
        : context_(given), threads_(threads), on_host_(jacobian_values <= most_host_values)
    {
        if (given)
            return;
        if (on_host_ && spare().threads == threads)
            made_ = std::move(spare().context);
        if (!made_) {
            auto settings = initialized(vesta_context_options_init);
            settings.backend = on_host_ ? VESTA_BACKEND_CPU : VESTA_BACKEND_AUTO;
            settings.threads = threads;
            made_ = create<Context>(vesta_context_create, &settings);
        }
        context_ = made_.get();
    }

    ~CeresContext()
    {
        if (made_ && on_host_)
            spare() = {std::move(made_), threads_};
    }

    vesta_context *get() const
    {
        return context_;
    }

  private:
    /* Up to here, a whole solve on the CPU takes about as long as setting a card up for it. */
    static constexpr int64_t most_host_values = 1 << 18;

    struct Spare {
        Context context;
        int threads = 0;
    };

    static Spare &spare()
    {
        static thread_local Spare kept;
        return kept;
    }

    vesta_context *context_;
    Context made_;
    int threads_;
    bool on_host_;
};

} // namespace detail
} // namespace vesta

#endif
