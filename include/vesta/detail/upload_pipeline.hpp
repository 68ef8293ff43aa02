/* Copies numbers between host code and the device arrays that vesta_minimize() hands out. */
#ifndef VESTA_DETAIL_UPLOAD_PIPELINE_HPP
#define VESTA_DETAIL_UPLOAD_PIPELINE_HPP

#include "vesta/detail/handles.hpp"

#include <algorithm>
#include <mutex>
#include <vector>

namespace vesta
{
namespace detail
{

/*
 * Pinning a whole Jacobian takes longer than evaluating it, so it travels in pinned chunks: one for
 * each thread to fill, and one more that is on its way. The C API copies only to and from its own
 * buffers, so all data passes through a staging buffer on the device.
 */
class UploadPipeline
{
  public:
    /* A chunk holds `capacity` numbers. */
    UploadPipeline(vesta_context *context, int64_t capacity, int threads)
        : context_(context), staging_size_(std::max<int64_t>(capacity, 1) * threads),
          chunks_(create<PinnedBuffer>(vesta_pinned_host_buffer_create, context,
                                       bytes(staging_size_ + capacity))),
          staging_(create<DeviceBuffer>(vesta_device_buffer_create, context, bytes(staging_size_)))
    {
        travelling_ = static_cast<double *>(vesta_pinned_host_buffer_data(chunks_.get()));
        for (int i = 1; i <= threads; i++)
            free_.push_back(travelling_ + i * capacity);
    }

    struct Destination {
        double *to;
        int64_t count;
    };

    /*
     * Calls fill(chunk), and queues copies of consecutive parts of the chunk to the device. The
     * threads may all do this at once: they take turns with the context.
     */
    template <typename Function>
    void send(std::initializer_list<Destination> destinations, const Function &fill)
    {
        double *chunk = take_chunk();
        try {
            fill(chunk);
            queue(destinations, chunk);
        } catch (...) {
            give_back(chunk);
            throw;
        }
        give_back(chunk);
    }

    /* If `from` is pageable, it is free for reuse on return. */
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

    double *take_chunk()
    {
        const std::lock_guard<std::mutex> lock(free_mutex_);
        double *chunk = free_.back();
        free_.pop_back();
        return chunk;
    }

    void give_back(double *chunk)
    {
        const std::lock_guard<std::mutex> lock(free_mutex_);
        free_.push_back(chunk);
    }

    /* Exchanges the chunk for the one before, which has travelled while this one was filled. */
    void queue(std::initializer_list<Destination> destinations, double *&chunk)
    {
        const std::lock_guard<std::mutex> lock(context_mutex_);
        check(vesta_context_synchronize(context_));
        std::swap(chunk, travelling_);
        const double *from = travelling_;
        for (const Destination &destination : destinations) {
            upload(destination.to, from, destination.count);
            from += destination.count;
        }
    }

    void copy(double *to, vesta_memory to_memory, const double *from, vesta_memory from_memory,
              int64_t count)
    {
        for (int64_t done = 0; done < count; done += staging_size_) {
            const int64_t size = bytes(std::min(staging_size_, count - done));
            check(vesta_device_buffer_write(staging_.get(), 0, size, from + done, from_memory));
            check(vesta_device_buffer_read(staging_.get(), 0, size, to + done, to_memory));
        }
    }

    vesta_context *context_;
    int64_t staging_size_;
    PinnedBuffer chunks_;
    DeviceBuffer staging_;
    std::vector<double *> free_;
    double *travelling_;
    std::mutex free_mutex_, context_mutex_;
};

} // namespace detail
} // namespace vesta

#endif
