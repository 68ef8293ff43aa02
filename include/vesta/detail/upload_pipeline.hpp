/* Copies numbers between host code and the device arrays that vesta_minimize() hands out. */
#ifndef VESTA_DETAIL_UPLOAD_PIPELINE_HPP
#define VESTA_DETAIL_UPLOAD_PIPELINE_HPP

#include "vesta/detail/handles.hpp"

#include <algorithm>

namespace vesta
{
namespace detail
{

/*
 * A double-buffered upload. Pinning a whole Jacobian takes longer than evaluating it, so there are
 * two pinned chunks: the host fills one while the other is uploaded. The C API copies only to and
 * from its own buffers, so all data passes through a staging buffer on the device.
 */
class UploadPipeline
{
  public:
    /* A chunk holds `capacity` numbers. */
    UploadPipeline(vesta_context *context, int64_t capacity)
        : context_(context), capacity_(std::max<int64_t>(capacity, 1)),
          chunks_(
              create<PinnedBuffer>(vesta_pinned_host_buffer_create, context, 2 * bytes(capacity_))),
          staging_(create<DeviceBuffer>(vesta_device_buffer_create, context, bytes(capacity_)))
    {
    }

    /* Free to write until it is sent. */
    double *chunk() const
    {
        auto *both = static_cast<double *>(vesta_pinned_host_buffer_data(chunks_.get()));
        return second_ ? both + capacity_ : both;
    }

    struct Destination {
        double *to;
        int64_t count;
    };

    /* Queues copies of consecutive parts of the chunk to the device, and switches chunks. */
    void send(std::initializer_list<Destination> destinations)
    {
        /* Waits for the other chunk's upload, which ran while this one was being filled. */
        check(vesta_context_synchronize(context_));
        const double *from = chunk();
        for (const Destination &destination : destinations) {
            copy(destination.to, VESTA_MEMORY_DEVICE, from, VESTA_MEMORY_HOST, destination.count);
            from += destination.count;
        }
        second_ = !second_;
    }

    /* `from` is pageable, and so free for reuse on return. */
    void upload(double *to, const double *from, int64_t count)
    {
        copy(to, VESTA_MEMORY_DEVICE, from, VESTA_MEMORY_HOST, count);
    }

    /* `to` is pageable, and so complete on return. */
    void download(double *to, const double *from, int64_t count)
    {
        copy(to, VESTA_MEMORY_HOST, from, VESTA_MEMORY_DEVICE, count);
    }

  private:
    static int64_t bytes(int64_t count)
    {
        return count * static_cast<int64_t>(sizeof(double));
    }

    void copy(double *to, vesta_memory to_memory, const double *from, vesta_memory from_memory,
              int64_t count)
    {
        for (int64_t done = 0; done < count; done += capacity_) {
            const int64_t size = bytes(std::min(capacity_, count - done));
            check(vesta_device_buffer_write(staging_.get(), 0, size, from + done, from_memory));
            check(vesta_device_buffer_read(staging_.get(), 0, size, to + done, to_memory));
        }
    }

    vesta_context *context_;
    int64_t capacity_;
    PinnedBuffer chunks_;
    DeviceBuffer staging_;
    bool second_ = false;
};

} // namespace detail
} // namespace vesta

#endif
