/* A pool of threads. A header cannot count on OpenMP, which its user would have to turn on. */
#ifndef VESTA_DETAIL_WORKERS_HPP
#define VESTA_DETAIL_WORKERS_HPP

#include <algorithm>
#include <atomic>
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

class Workers
{
  public:
    /* Does the items from `first` up to `end`. */
    using Task = std::function<void(int64_t first, int64_t end)>;

    /* The calling thread is one of them. */
    explicit Workers(int threads)
    {
        try {
            for (int i = 1; i < threads; i++)
                threads_.emplace_back([this] { serve(); });
        } catch (...) {
            stop();
            throw;
        }
    }

    ~Workers()
    {
        stop();
    }

    int threads() const
    {
        return static_cast<int>(threads_.size()) + 1;
    }

    /* Shares out the items from `first` up to `end`. Rethrows what the earliest share threw. */
    void run(int64_t first, int64_t end, const Task &task)
    {
        const int64_t shares = shares_per_thread * int64_t{threads()};
        std::unique_lock<std::mutex> lock(mutex_);
        task_ = &task;
        next_ = first;
        end_ = failed_at_ = end;
        share_ = std::max<int64_t>(1, (end - first) / shares);
        started_.notify_all();
        work(lock);
        finished_.wait(lock, [this] { return working_ == 0; });
        if (failure_)
            std::rethrow_exception(std::exchange(failure_, nullptr));
    }

  private:
    /* Several each, so that a thread that starts late holds nobody up. */
    static constexpr int shares_per_thread = 8;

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
