/* Carries numbers between host code and the device arrays that vesta_minimize() hands out. */
#ifndef VESTA_DETAIL_COURIER_HPP
#define VESTA_DETAIL_COURIER_HPP

#include "vesta/detail/handles.hpp"

#include <algorithm>

namespace vesta
{
namespace detail
{

/*
 * Pinning a whole Jacobian takes longer than evaluating it, so there are two pinned trays: the host
 * fills one while the other travels. The API copies only to and from a buffer, hence the relay.
 */
class Courier
{
  public:
    /* A tray holds `capacity` numbers. */
    Courier(vesta_context *context, int64_t capacity)
        : context_(context), capacity_(std::max<int64_t>(capacity, 1)),
          trays_(
              create<PinnedBuffer>(vesta_pinned_host_buffer_create, context, 2 * bytes(capacity_))),
          relay_(create<DeviceBuffer>(vesta_device_buffer_create, context, bytes(capacity_)))
    {
    }

    /* Free to write until it is sent. */
    double *tray() const
    {
        auto *both = static_cast<double *>(vesta_pinned_host_buffer_data(trays_.get()));
        return second_ ? both + capacity_ : both;
    }

    struct Parcel {
        double *to;
        int64_t count;
    };

    /* Queues the tray's numbers for the parcels' device arrays, in order, and changes trays. */
    void send(std::initializer_list<Parcel> parcels)
    {
        /* The other tray has had all the time that this one took to fill. */
        check(vesta_context_synchronize(context_));
        const double *from = tray();
        for (const Parcel &parcel : parcels) {
            copy(parcel.to, VESTA_MEMORY_DEVICE, from, VESTA_MEMORY_HOST, parcel.count);
            from += parcel.count;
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
            check(vesta_device_buffer_write(relay_.get(), 0, size, from + done, from_memory));
            check(vesta_device_buffer_read(relay_.get(), 0, size, to + done, to_memory));
        }
    }

    vesta_context *context_;
    int64_t capacity_;
    PinnedBuffer trays_;
    DeviceBuffer relay_;
    bool second_ = false;
};

} // namespace detail
} // namespace vesta

#endif
