/* A pool of threads. A header cannot count on OpenMP, which its user would have to turn on. */
#ifndef VESTA_DETAIL_WORKERS_HPP
#define VESTA_DETAIL_WORKERS_HPP

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace vesta
{
namespace detail
{

class Stopwatch
{
  public:
    double seconds() const
    {
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
    }

  private:
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/* Leaves new elements unwritten, so that the threads which fill an array also take its page faults.
 */
template <typename T>
struct UnwrittenAllocator : std::allocator<T> {
    template <typename Other>
    struct rebind {
        using other = UnwrittenAllocator<Other>;
    };

    template <typename Element>
    void construct(Element *place)
    {
        ::new (static_cast<void *>(place)) Element;
    }
};

template <typename T>
using Array = std::vector<T, UnwrittenAllocator<T>>;

class Workers
{
  public:
    /* The calling thread is one of them. The others start once there has been work enough. */
    explicit Workers(int threads) : wanted_(threads)
    {
        if (threads > 1) {
            static const auto cores = static_cast<int>(std::thread::hardware_concurrency());
            wanted_ = cores > 0 ? std::min(threads, cores) : threads;
        }
    }

    ~Workers()
    {
        stop();
    }

    int threads() const
    {
        return wanted_;
    }

    /*
     * Calls task(from, to) for shares of the items from `first` up to `end`. Rethrows what the
     * earliest share threw. The calling thread starts alone, to see how long the items take.
     */
    template <typename Function>
    void run(int64_t first, int64_t end, const Function &task)
    {
        if (wanted_ <= 1 || end - first <= 1)
            return task(first, end);
        const Stopwatch clock;
        double seconds = 0;
        for (int64_t done = 0; first < end && !has_long_items_;) {
            const int64_t from = std::exchange(first, std::min(first + 3 * done + 1, end));
            task(from, first);
            seconds = clock.seconds();
            has_long_items_ = done == 0 && seconds > start_seconds;
            done += first - from;
            if (is_worth_sharing(seconds * static_cast<double>(end - first) /
                                 static_cast<double>(done)))
                break;
        }
        alone_seconds_ += seconds;
        if (first < end)
            share_out(first, end, std::cref(task));
    }

    /*
     * The sums of measure(from, to) up to each segment of `count` items, and last the total. The
     * segments do not depend on the threads, so neither does any rounding.
     */
    template <typename Sum, typename Function>
    std::vector<Sum> prefix_sums(int64_t count, const Function &measure)
    {
        std::vector<Sum> sums(segments_of(count) + 1);
        for_each_segment(count, [&](int64_t segment, int64_t first, int64_t end) {
            sums[segment + 1] = measure(first, end);
        });
        for (size_t i = 1; i < sums.size(); i++)
            sums[i] += sums[i - 1];
        return sums;
    }

    /* Calls task(segment, from, to) for the segments of prefix_sums(). */
    template <typename Function>
    void for_each_segment(int64_t count, const Function &task)
    {
        run(0, segments_of(count), [&](int64_t first, int64_t end) {
            for (int64_t i = first; i < end; i++)
                task(i, i * segment_size, std::min((i + 1) * segment_size, count));
        });
    }

    static int64_t segments_of(int64_t count)
    {
        return (count + segment_size - 1) / segment_size;
    }

  private:
    using Task = std::function<void(int64_t first, int64_t end)>;

    /* Several each, so that a thread that starts late holds nobody up. */
    static constexpr int shares_per_thread = 16;
    static constexpr int64_t segment_size = 4096;
    /* Work must take about this long to repay waking the threads, and starting one of them. */
    static constexpr double wake_seconds = 2e-4, start_seconds = 5e-4;

    bool is_worth_sharing(double seconds) const
    {
        return seconds > wake_seconds &&
               (!threads_.empty() || alone_seconds_ + seconds > start_seconds * wanted_);
    }

    void share_out(int64_t first, int64_t end, const Task &task)
    {
        while (static_cast<int>(threads_.size()) + 1 < wanted_)
            threads_.emplace_back([this] { serve(); });
        std::unique_lock<std::mutex> lock(mutex_);
        task_ = &task;
        next_ = first;
        end_ = failed_at_ = end;
        share_ = std::max<int64_t>(1, (end - first) / (shares_per_thread * int64_t{wanted_}));
        started_.notify_all();
        work(lock);
        finished_.wait(lock, [this] { return working_ == 0; });
        if (failure_)
            std::rethrow_exception(std::exchange(failure_, nullptr));
    }

    void serve()
    {
        std::unique_lock<std::mutex> lock(mutex_);
        while (!stopping_) {
            if (next_ < end_)
                work(lock);
            else
                started_.wait(lock);
        }
    }

    void work(std::unique_lock<std::mutex> &lock)
    {
        working_++;
        lock.unlock();
        for (int64_t first = 0; (first = next_.fetch_add(share_)) < end_;)
            attempt(first);
        lock.lock();
        if (--working_ == 0)
            finished_.notify_one();
    }

    /* Shares start in order, so every one before a failure is still done. */
    void attempt(int64_t first)
    {
        try {
            (*task_)(first, std::min(first + share_, end_));
        } catch (...) {
            const std::lock_guard<std::mutex> lock(mutex_);
            next_ = end_;
            if (first < failed_at_) {
                failed_at_ = first;
                failure_ = std::current_exception();
            }
        }
    }

    void stop()
    {
        std::unique_lock<std::mutex> lock(mutex_);
        stopping_ = true;
        started_.notify_all();
        lock.unlock();
        for (std::thread &thread : threads_)
            thread.join();
    }

    int wanted_;
    double alone_seconds_ = 0;
    bool has_long_items_ = false; /* Timing one of them would keep the other threads waiting. */
    std::mutex mutex_;
    std::condition_variable started_, finished_;
    const Task *task_ = nullptr;
    std::atomic<int64_t> next_{0};
    int64_t end_ = 0, share_ = 1, failed_at_ = 0;
    std::exception_ptr failure_;
    int working_ = 0;
    bool stopping_ = false;
    std::vector<std::thread> threads_;
};

} // namespace detail
} // namespace vesta

#endif
