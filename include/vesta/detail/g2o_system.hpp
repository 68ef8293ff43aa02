/* What the solvers of vesta/g2o.hpp share: a symmetric block matrix over the C API. */
#ifndef VESTA_DETAIL_G2O_SYSTEM_HPP
#define VESTA_DETAIL_G2O_SYSTEM_HPP

#include "vesta/detail/handles.hpp"

#include <g2o/core/batch_stats.h>
#include <g2o/core/sparse_block_matrix.h>

#include <algorithm>
#include <numeric>
#include <type_traits>
#include <utility>
#include <vector>

namespace vesta
{
namespace detail
{

static_assert(std::is_same<g2o::MatrixX::Scalar, double>::value,
              "Vesta needs a g2o that was built for double precision");

/*
 * g2o stores the upper triangle by columns, in column-major blocks. Those are the very numbers of
 * the lower triangle by rows, in row-major cells, so its block (r, c) is our cell (c, r).
 */
struct G2oPattern {
    std::vector<int32_t> sizes;
    std::vector<int64_t> row_cells{0};
    std::vector<int32_t> cell_columns; /* Ascending in each row. */

    bool operator==(const G2oPattern &other) const
    {
        return sizes == other.sizes && row_cells == other.row_cells &&
               cell_columns == other.cell_columns;
    }
};

class G2oSystem
{
  public:
    using Pairs = std::vector<std::pair<int, int>>;

    /** The outcome of the last analysis, solve or marginals, which g2o sees only as a bool. */
    vesta_status status() const
    {
        return status_;
    }

    const std::string &lastErrorMessage() const
    {
        return message_;
    }

    /** For the rest of the C API. Null until an analysis has succeeded. */
    vesta_solver *handle() const
    {
        return solver_.get();
    }

  protected:
    G2oSystem(vesta_context *context, const vesta_solver_options *options)
        : context_(context), options_(options ? *options : initialized(vesta_solver_options_init))
    {
    }

    template <typename Function>
    bool attempt(Function function)
    {
        try {
            function();
            status_ = VESTA_OK;
            message_.clear();
        } catch (const Failure &failure) {
            status_ = failure.status;
            message_ = failure.what();
        }
        return status_ == VESTA_OK;
    }

    /* Keeps the last analysis, and the place of the values, if the pattern is the same. */
    void analyze(G2oPattern &&pattern)
    {
        if (solver_ && pattern == pattern_)
            return;
        solver_.reset();
        matrix_.reset();
        pinned_.reset();
        pattern_ = std::move(pattern);
        place_cells();
        vesta_context *context = context_ ? context_ : own_context();
        auto layout = initialized(vesta_block_sparse_layout_init);
        layout.row_blocks = layout.column_blocks = static_cast<int64_t>(pattern_.sizes.size());
        layout.row_block_sizes = layout.column_block_sizes = pattern_.sizes.data();
        layout.row_cells = pattern_.row_cells.data();
        layout.cell_columns = pattern_.cell_columns.data();
        layout.cell_offsets = offsets_.data();
        layout.value_count = offsets_.back();
        layout.symmetry = VESTA_SYMMETRIC_LOWER;
        matrix_ = create<Matrix>(vesta_matrix_create_block_sparse, context, &layout);
        hold_values(context);
        solver_ = create<Solver>(vesta_solver_analyze, matrix_.get(), &options_);
        if (g2o::G2OBatchStatistics *statistics = g2o::G2OBatchStatistics::globalStats())
            statistics->timeSymbolicDecomposition = report().analyze_seconds;
    }

    const G2oPattern &pattern() const
    {
        return pattern_;
    }

    /* The first column of each block, and the order of the matrix after the last. */
    const std::vector<int> &block_starts() const
    {
        return starts_;
    }

    double *cell_values(int64_t cell) const
    {
        return values_ + offsets_[cell];
    }

    /* The cell must be in the pattern. */
    double *block_values(int one, int other) const
    {
        const int32_t *columns = pattern_.cell_columns.data();
        const int64_t *cells = &pattern_.row_cells[std::max(one, other)];
        return cell_values(
            std::lower_bound(columns + cells[0], columns + cells[1], std::min(one, other)) -
            columns);
    }

    void clear_values()
    {
        std::fill_n(values_, offsets_.back(), 0.0);
        values_changed();
    }

    void values_changed()
    {
        uploaded_ = false;
    }

    /* g2o applies x even after a failure, so x is then zero. It may be b. */
    template <typename Prepare>
    bool solve_system(Prepare prepare, double lambda, const double *b, double *x, size_t size)
    {
        const bool solved = attempt([&] {
            prepare();
            const vesta_damping damping = upload(lambda);
            check(vesta_solver_factor(solver_.get(), &damping));
            check(vesta_solver_solve(solver_.get(), b, x, nullptr));
        });
        if (!solved)
            std::fill_n(x, size, 0.0);
        else if (g2o::G2OBatchStatistics *statistics = g2o::G2OBatchStatistics::globalStats()) {
            const vesta_solver_report last = report();
            statistics->timeNumericDecomposition = last.factor_seconds;
            statistics->choleskyNNZ = static_cast<size_t>(last.factor_nonzeros);
        }
        return solved;
    }

    /* Calls `store` with the index and the column-major block of the inverse for each pair. */
    template <typename Store>
    void invert(const Pairs &pairs, double lambda, Store store)
    {
        const vesta_damping damping = upload(lambda);
        if (pairs.empty())
            return;
        /* The row-major block (c, r) is the column-major block (r, c). */
        std::vector<int32_t> rows, columns;
        for (const auto &pair : pairs) {
            rows.push_back(pair.second);
            columns.push_back(pair.first);
        }
        auto options = initialized(vesta_covariance_options_init);
        options.pair_count = static_cast<int64_t>(pairs.size());
        options.row_blocks = rows.data();
        options.column_blocks = columns.data();
        const auto covariance = create<Handle<vesta_covariance, vesta_covariance_destroy>>(
            vesta_covariance_analyze, solver_.get(), &options);
        auto sizes = initialized(vesta_covariance_report_init);
        check(vesta_covariance_get_report(covariance.get(), &sizes));
        std::vector<double> values(static_cast<size_t>(sizes.value_count));
        check(vesta_covariance_factor(covariance.get(), &damping));
        const vesta_status outcome =
            vesta_covariance_compute(covariance.get(), values.data(), VESTA_MEMORY_HOST);
        const double *block = values.data();
        for (size_t k = 0;
             k < pairs.size() && (outcome == VESTA_OK || outcome == VESTA_RANK_DEFICIENT); k++) {
            const int count = pattern_.sizes[rows[k]] * pattern_.sizes[columns[k]];
            store(k, block, count);
            block += count;
        }
        check(outcome);
    }

    void invert(const Pairs &pairs, double lambda, g2o::SparseBlockMatrix<g2o::MatrixX> &inverse)
    {
        inverse.clear(true); /* Assignment would leak its blocks. */
        inverse = empty_matrix();
        invert(pairs, lambda, [&](size_t k, const double *block, int count) {
            std::copy_n(block, count, inverse.block(pairs[k].first, pairs[k].second, true)->data());
        });
    }

    g2o::SparseBlockMatrix<g2o::MatrixX> empty_matrix() const
    {
        const int blocks = static_cast<int>(pattern_.sizes.size());
        return {starts_.data() + 1, starts_.data() + 1, blocks, blocks};
    }

  private:
    /* Up to here the CPU is done with an optimization before a card has been set up for it. */
    static constexpr int64_t most_host_values = 1 << 16;

    /* Cells start at even places, since g2o may map a block as aligned to 16 bytes. */
    void place_cells()
    {
        starts_.assign(1, 0);
        offsets_.assign(1, 0);
        for (size_t row = 0; row < pattern_.sizes.size(); row++) {
            const int64_t height = pattern_.sizes[row];
            starts_.push_back(starts_.back() + pattern_.sizes[row]);
            for (int64_t cell = pattern_.row_cells[row]; cell < pattern_.row_cells[row + 1]; cell++)
                offsets_.push_back(offsets_.back() +
                                   (height * pattern_.sizes[pattern_.cell_columns[cell]] + 1) / 2 *
                                       2);
        }
    }

    /* A graph that has once been large enough for a card keeps it. */
    vesta_context *own_context()
    {
        if (!own_context_ || (kept_to_host_ && offsets_.back() > most_host_values)) {
            own_context_.reset();
            kept_to_host_ = offsets_.back() <= most_host_values;
            auto options = initialized(vesta_context_options_init);
            options.backend = kept_to_host_ ? VESTA_BACKEND_CPU : VESTA_BACKEND_AUTO;
            own_context_ = create<Context>(vesta_context_create, &options);
        }
        return own_context_.get();
    }

    /* The CPU solves with the values in place. A card gets them from pinned memory, if any is had.
     */
    void hold_values(vesta_context *context)
    {
        in_place_ = vesta_context_stream(context) == nullptr;
        vesta_pinned_host_buffer *pinned = nullptr;
        const int64_t bytes = offsets_.back() * static_cast<int64_t>(sizeof(double));
        if (!in_place_ && vesta_pinned_host_buffer_create(context, bytes, &pinned) == VESTA_OK)
            pinned_.reset(pinned);
        pageable_ = std::vector<double>(pinned ? 0 : static_cast<size_t>(offsets_.back()));
        values_ = pinned ? static_cast<double *>(vesta_pinned_host_buffer_data(pinned))
                         : pageable_.data();
        clear_values();
    }

    /* Trials of one iteration differ only in lambda, so they share an upload. */
    vesta_damping upload(double lambda)
    {
        if (!solver_ && status_ != VESTA_OK) /* The analysis failed, and that is still the cause. */
            throw Failure(status_, message_);
        if (!solver_)
            throw Failure(VESTA_INVALID_STATE, "there is no system: call optimize() first");
        if (!uploaded_ && offsets_.back() > 0)
            check(in_place_ ? vesta_matrix_wrap_values(matrix_.get(), values_)
                            : vesta_matrix_set_values(matrix_.get(), values_, VESTA_MEMORY_HOST));
        uploaded_ = true;
        auto damping = initialized(vesta_damping_init);
        damping.beta = lambda;
        return damping;
    }

    vesta_solver_report report() const
    {
        auto result = initialized(vesta_solver_report_init);
        return vesta_solver_get_report(solver_.get(), &result) == VESTA_OK ? result
                                                                           : vesta_solver_report{};
    }

    Context own_context_;
    vesta_context *context_;
    vesta_solver_options options_;
    G2oPattern pattern_;
    std::vector<int> starts_{0};
    std::vector<int64_t> offsets_{0}; /* [cells + 1] */
    std::vector<double> pageable_;
    PinnedBuffer pinned_;
    double *values_ = nullptr;
    Matrix matrix_;
    Solver solver_;
    bool kept_to_host_ = false, in_place_ = false, uploaded_ = false;
    vesta_status status_ = VESTA_OK;
    std::string message_;
};

} // namespace detail
} // namespace vesta

#endif
