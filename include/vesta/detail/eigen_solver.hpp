/* What the solvers of vesta/eigen.hpp share: Eigen's sparse solver concept over the C API. */
#ifndef VESTA_DETAIL_EIGEN_SOLVER_HPP
#define VESTA_DETAIL_EIGEN_SOLVER_HPP

#include "vesta/detail/handles.hpp"

#include <Eigen/SparseCore>

#include <algorithm>
#include <limits>
#include <mutex>
#include <type_traits>
#include <vector>

namespace vesta
{
namespace detail
{

/* `Derived` has solver_options(), and may hide damping() and forget_factor(). */
template <typename Derived, typename MatrixType_>
class EigenSolver : public Eigen::SparseSolverBase<Derived>
{
  public:
    using MatrixType = MatrixType_;
    using Scalar = typename MatrixType::Scalar;
    using RealScalar = Scalar;
    using StorageIndex = typename MatrixType::StorageIndex;
    enum {
        ColsAtCompileTime = MatrixType::ColsAtCompileTime,
        MaxColsAtCompileTime = MatrixType::MaxColsAtCompileTime
    };
    static_assert(std::is_same<Scalar, double>::value || std::is_same<Scalar, float>::value,
                  "Vesta solves real systems, in double or float");
    static_assert(sizeof(StorageIndex) == 4 || sizeof(StorageIndex) == 8,
                  "Vesta takes indices of 32 or 64 bits");

    /** Reads the pattern alone, and keeps the last analysis if the pattern is the same. */
    void analyzePattern(const MatrixType &a)
    {
        attempt(a, [this](const MatrixType &compressed) { analyze(compressed); });
    }

    /** Analyzes first if the pattern is not the one last analyzed. */
    void factorize(const MatrixType &a)
    {
        attempt(a, [this](const MatrixType &compressed) {
            analyze(compressed);
            factor(compressed);
        });
    }

    Derived &compute(const MatrixType &a)
    {
        factorize(a);
        return this->derived();
    }

    Eigen::Index rows() const
    {
        return rows_;
    }

    Eigen::Index cols() const
    {
        return columns_;
    }

    /** The outcome of the last analysis, factorization or solve. */
    Eigen::ComputationInfo info() const
    {
        const vesta_status outcome = status();
        if (outcome == VESTA_OK || outcome == VESTA_RANK_DEFICIENT)
            return Eigen::Success;
        if (outcome == VESTA_NOT_CONVERGED)
            return Eigen::NoConvergence;
        return outcome < VESTA_INVALID_ARGUMENT ? Eigen::NumericalIssue : Eigen::InvalidInput;
    }

    /** The same in Vesta's terms, which tell more apart. */
    vesta_status status() const
    {
        const std::lock_guard<std::mutex> lock(mutex_);
        return status_;
    }

    std::string lastErrorMessage() const
    {
        const std::lock_guard<std::mutex> lock(mutex_);
        return message_;
    }

    /** For the rest of the C API. Null until an analysis has succeeded. */
    vesta_solver *handle() const
    {
        return solver_.get();
    }

    /* Eigen calls these two to evaluate solve(). A failure fills x with NaN. */
    template <typename Rhs, typename Dest>
    void _solve_impl(const Eigen::MatrixBase<Rhs> &b, Eigen::MatrixBase<Dest> &x) const
    {
        forget_last_solve();
        x = solve_columns(b.template cast<double>()).template cast<Scalar>();
    }

    template <typename Rhs, typename Dest>
    void _solve_impl(const Eigen::SparseMatrixBase<Rhs> &b, Eigen::SparseMatrixBase<Dest> &x) const
    {
        forget_last_solve();
        /* Enough to keep a card busy, without making all of b dense. */
        const Eigen::Index panel = 64;
        const Eigen::SparseMatrix<double> &sides = b.template cast<double>();
        Eigen::SparseMatrix<double> solutions(columns_, sides.cols());
        for (Eigen::Index first = 0; first < sides.cols(); first += panel) {
            const Eigen::Index count = std::min(panel, sides.cols() - first);
            solutions.middleCols(first, count) =
                solve_columns(Eigen::MatrixXd(sides.middleCols(first, count))).sparseView();
        }
        x.derived() = solutions.template cast<Scalar>();
    }

  protected:
    /* A null context means one of the solver's own, made at the first analysis. */
    EigenSolver(vesta_context *context, vesta_symmetry symmetry)
        : context_(context), symmetry_(symmetry)
    {
    }

    const vesta_damping *damping() const
    {
        return nullptr;
    }

    void forget_factor()
    {
    }

    /* Makes the next factorization analyze again, because solver_options() has changed. */
    void forget_pattern()
    {
        starts_.clear();
    }

    /* Runs a call that reads the factor, and returns whether it succeeded. */
    template <typename Function>
    bool with_factor(Function function) const
    {
        const std::lock_guard<std::mutex> lock(mutex_);
        if (!factored_ && status_ == VESTA_OK)
            record(VESTA_INVALID_STATE, "there is no factor: call compute() or factorize() first");
        if (!factored_)
            return false;
        try {
            check(function(solver_.get()));
            return true;
        } catch (const Failure &failure) {
            record(failure.status, failure.what());
            return failure.status == VESTA_RANK_DEFICIENT;
        }
    }

  private:
    void record(vesta_status outcome, const char *message) const
    {
        status_ = outcome;
        message_ = message;
    }

    /* Goes back to the outcome of the factorization. */
    void forget_last_solve() const
    {
        const std::lock_guard<std::mutex> lock(mutex_);
        if (factored_)
            record(factor_status_, factor_message_.c_str());
    }

    template <typename Function>
    void attempt(const MatrixType &a, Function function)
    {
        this->m_isInitialized = true;
        factored_ = false;
        this->derived().forget_factor();
        record(VESTA_OK, "");
        try {
            if (a.isCompressed())
                return function(a);
            MatrixType compressed = a;
            compressed.makeCompressed();
            function(compressed);
        } catch (const Failure &failure) {
            record(failure.status, failure.what());
        }
    }

    bool has_pattern_of(const MatrixType &a) const
    {
        return !starts_.empty() && a.rows() == rows_ && a.cols() == columns_ &&
               std::equal(starts_.begin(), starts_.end(), a.outerIndexPtr()) &&
               std::equal(indices_.begin(), indices_.end(), a.innerIndexPtr());
    }

    void analyze(const MatrixType &a)
    {
        if (has_pattern_of(a))
            return;
        forget_pattern();
        solver_.reset();
        matrix_.reset();
        rows_ = a.rows();
        columns_ = a.cols();
        if (!context_) {
            own_context_ = create<Context>(vesta_context_create, nullptr);
            context_ = own_context_.get();
        }
        auto layout = initialized(vesta_compressed_layout_init);
        layout.rows = rows_;
        layout.columns = columns_;
        layout.starts = a.outerIndexPtr();
        layout.indices = a.innerIndexPtr();
        layout.start_bits = layout.index_bits = 8 * sizeof(StorageIndex);
        layout.order = MatrixType::IsRowMajor ? VESTA_ROW_MAJOR : VESTA_COLUMN_MAJOR;
        layout.symmetry = symmetry_;
        matrix_ = create<Matrix>(vesta_matrix_create_compressed, context_, &layout);
        const vesta_solver_options options = this->derived().solver_options();
        solver_ = create<Solver>(vesta_solver_analyze, matrix_.get(), &options);
        indices_.assign(a.innerIndexPtr(), a.innerIndexPtr() + a.nonZeros());
        starts_.assign(a.outerIndexPtr(), a.outerIndexPtr() + a.outerSize() + 1);
    }

    void factor(const MatrixType &a)
    {
        /* Copies only to widen floats. */
        const Eigen::Ref<const Eigen::ArrayXd> values = a.coeffs().template cast<double>();
        check(vesta_matrix_set_values(matrix_.get(), values.data(), VESTA_MEMORY_HOST));
        const vesta_status outcome = vesta_solver_factor(solver_.get(), this->derived().damping());
        factored_ = outcome == VESTA_OK || outcome == VESTA_RANK_DEFICIENT;
        factor_status_ = outcome;
        factor_message_ = outcome == VESTA_OK ? "" : vesta_error_message();
        check(outcome);
    }

    Eigen::MatrixXd solve_columns(const Eigen::MatrixXd &b) const
    {
        Eigen::MatrixXd x(columns_, b.cols());
        auto options = initialized(vesta_solve_options_init);
        options.count = b.cols();
        const auto solve = [&](vesta_solver *solver) {
            return vesta_solver_solve(solver, b.data(), x.data(), &options);
        };
        if (b.rows() != rows_) {
            const std::lock_guard<std::mutex> lock(mutex_);
            record(VESTA_INVALID_ARGUMENT, "b does not have the rows of the matrix");
        }
        if (b.rows() != rows_ || !with_factor(solve))
            x.setConstant(std::numeric_limits<double>::quiet_NaN());
        return x;
    }

    Context own_context_;
    vesta_context *context_;
    vesta_symmetry symmetry_;
    Matrix matrix_;
    Solver solver_;
    Eigen::Index rows_ = 0, columns_ = 0;
    std::vector<StorageIndex> starts_, indices_; /* The pattern that was analyzed. */
    bool factored_ = false;
    vesta_status factor_status_ = VESTA_OK;
    std::string factor_message_;
    /* Eigen's solve() is const, so programs call it from several threads. */
    mutable std::mutex mutex_;
    mutable vesta_status status_ = VESTA_OK;
    mutable std::string message_;
};

} // namespace detail
} // namespace vesta

#endif
