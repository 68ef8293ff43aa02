/* The parameter blocks of a ceres::Problem, found by their addresses. */
#ifndef VESTA_DETAIL_CERES_BLOCKS_HPP
#define VESTA_DETAIL_CERES_BLOCKS_HPP

#include "vesta/detail/handles.hpp"
#include "vesta/detail/workers.hpp"

#include <ceres/manifold.h>
#include <ceres/problem.h>

#include <cmath>
#include <limits>

namespace vesta
{
namespace detail
{

struct CeresBlock {
    double *values; /* The caller's. */
    const ceres::Manifold *manifold;
    int32_t size, tangent_size;
    /* Where a variable starts in the state, in a step, and among the manifolds' Jacobians. */
    int32_t state, column;
    int64_t plus_jacobian;
    int32_t column_block; /* -1 unless it is a variable. */
    bool constant, bounded;
};

/* Ceres writes "none" as the largest number. */
inline std::pair<double, double> bounds_of(const ceres::Problem &problem, const CeresBlock &block,
                                           int entry)
{
    using Limits = std::numeric_limits<double>;
    const double lower = problem.GetParameterLowerBound(block.values, entry);
    const double upper = problem.GetParameterUpperBound(block.values, entry);
    return {lower > -Limits::max() ? lower : -Limits::infinity(),
            upper < Limits::max() ? upper : Limits::infinity()};
}

class CeresBlocks
{
  public:
    explicit CeresBlocks(const ceres::Problem &problem)
    {
        addresses_.reserve(problem.NumParameterBlocks());
        while ((int64_t{1} << bits_) < 2 * int64_t{problem.NumParameterBlocks()})
            bits_++;
        table_.assign(size_t{1} << bits_, -1);
    }

    /*
     * Numbers blocks in the order in which they first appear, and returns the number of each. One
     * thread must do the adding, so all first drop the addresses that they have just seen.
     */
    Array<int32_t> add_all(const Array<double *> &addresses, Workers &workers)
    {
        const auto size = static_cast<int64_t>(addresses.size());
        std::vector<std::vector<double *>> fresh(Workers::segments_of(size));
        const int bits = std::min(bits_, recent_bits);
        workers.for_each_segment(size, [&](int64_t segment, int64_t first, int64_t end) {
            std::vector<double *> recent(size_t{1} << bits), kept;
            kept.reserve(end - first);
            for (int64_t i = first; i < end; i++)
                if (std::exchange(recent[hash(addresses[i], bits)], addresses[i]) != addresses[i])
                    kept.push_back(addresses[i]);
            fresh[segment] = kept;
        });
        for (const std::vector<double *> &segment : fresh)
            for (double *address : segment)
                add(address);
        Array<int32_t> numbers(size);
        workers.run(0, size, [&](int64_t first, int64_t end) {
            for (int64_t i = first; i < end; i++)
                numbers[i] = find(addresses[i]);
        });
        return numbers;
    }

    /*
     * Adds the missing blocks, and describes all. Ceres keeps them in a tree: listing it is slow
     * enough to avoid, and the search for each answer is worth the threads.
     */
    void complete(const ceres::Problem &problem, Workers &workers, bool with_bounds)
    {
        std::vector<double *> all;
        if (count() < problem.NumParameterBlocks())
            problem.GetParameterBlocks(&all);
        for (double *address : all)
            add(address);
        blocks_.resize(addresses_.size());
        workers.run(0, count(), [&](int64_t first, int64_t end) {
            for (int64_t i = first; i < end; i++) {
                CeresBlock &block = blocks_[i] = read(problem, addresses_[i]);
                for (int entry = 0; with_bounds && entry < block.size; entry++)
                    block.bounded |= check_entry(problem, block, entry);
            }
        });
    }

    int32_t count() const
    {
        return static_cast<int32_t>(addresses_.size());
    }

    /* -1 if the problem has no such block. */
    int32_t find(const double *address) const
    {
        return table_[slot_of(address)];
    }

    CeresBlock &operator[](int32_t index)
    {
        return blocks_[index];
    }

    const CeresBlock &operator[](int32_t index) const
    {
        return blocks_[index];
    }

  private:
    static constexpr int recent_bits = 12; /* So many addresses fit in the fastest cache. */

    void add(double *address)
    {
        int32_t &index = table_[slot_of(address)];
        if (index < 0) {
            index = count();
            addresses_.push_back(address);
        }
    }

    static CeresBlock read(const ceres::Problem &problem, double *address)
    {
        CeresBlock block{};
        block.values = address;
        block.manifold = problem.GetManifold(address);
        block.size = problem.ParameterBlockSize(address);
        block.tangent_size = block.manifold ? block.manifold->TangentSize() : block.size;
        block.constant = problem.IsParameterBlockConstant(address);
        block.column_block = -1;
        return block;
    }

    /*
     * Returns whether the entry has a bound. As in Ceres, a block must be finite and feasible even
     * if it is constant or unused.
     */
    static bool check_entry(const ceres::Problem &problem, const CeresBlock &block, int i)
    {
        const auto refuse = [&](vesta_status status, const char *reason) {
            throw Failure(status, "entry " + std::to_string(i) + " of a parameter block of size " +
                                      std::to_string(block.size) + reason);
        };
        const double value = block.values[i];
        const auto [lower, upper] = bounds_of(problem, block, i);
        if (!std::isfinite(value))
            refuse(VESTA_NOT_FINITE, " is not finite");
        if (block.constant && (value < lower || value > upper))
            refuse(VESTA_INVALID_ARGUMENT, " is constant, and outside its bounds");
        if (!block.constant && lower >= upper)
            refuse(VESTA_INVALID_ARGUMENT, " has a lower bound that is not below its upper one");
        return std::isfinite(lower) || std::isfinite(upper);
    }

    /* Fibonacci hashing. */
    static size_t hash(const double *address, int bits)
    {
        const uint64_t golden = 0x9e3779b97f4a7c15;
        return reinterpret_cast<uintptr_t>(address) / sizeof(double) * golden >> (64 - bits);
    }

    /* By linear probing: where the address is, or where it belongs. */
    size_t slot_of(const double *address) const
    {
        size_t slot = hash(address, bits_);
        while (table_[slot] >= 0 && addresses_[table_[slot]] != address)
            slot = (slot + 1) & (table_.size() - 1);
        return slot;
    }

    std::vector<double *> addresses_;
    Array<CeresBlock> blocks_;
    std::vector<int32_t> table_;
    int bits_ = 1;
};

} // namespace detail
} // namespace vesta

#endif
