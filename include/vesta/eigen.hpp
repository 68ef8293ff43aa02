/**
 * Sparse solvers with Eigen's interface: change the name of the solver's type and nothing else.
 *
 * Needs Eigen 3.4 or later. The members that the solvers share are in detail/eigen_solver.hpp, and
 * docs/eigen.md lists where they differ from Eigen's own.
 */
#ifndef VESTA_EIGEN_HPP
#define VESTA_EIGEN_HPP

#include "vesta/detail/eigen_solver.hpp"

#include <Eigen/OrderingMethods>

#include <cmath>

namespace vesta
{

/**
 * In place of Eigen::SimplicialLLT or Eigen::CholmodSupernodalLLT. Only the triangle `UpLo_` is
 * read. `Ordering` is ignored, because Vesta orders for its own factorization.
 */
template <typename MatrixType, int UpLo_ = Eigen::Lower, typename Ordering = void>
class SparseCholesky
    : public detail::EigenSolver<SparseCholesky<MatrixType, UpLo_, Ordering>, MatrixType>
{
    using Base = detail::EigenSolver<SparseCholesky, MatrixType>;
    friend Base;

  public:
    using typename Base::Scalar;
    using typename Base::StorageIndex;
    enum {
        UpLo = UpLo_
    };
    using CholMatrixType = Eigen::SparseMatrix<Scalar, Eigen::ColMajor, StorageIndex>;
    using MatrixL = Eigen::TriangularView<const CholMatrixType, Eigen::Lower>;
    using MatrixU =
        Eigen::TriangularView<const typename CholMatrixType::AdjointReturnType, Eigen::Upper>;
    using Permutation = Eigen::PermutationMatrix<Eigen::Dynamic, Eigen::Dynamic, StorageIndex>;

    SparseCholesky() : SparseCholesky(nullptr)
    {
    }

    /** `context` must outlive the solver. */
    explicit SparseCholesky(vesta_context *context)
        : Base(context, (UpLo & Eigen::Lower) != 0 ? VESTA_SYMMETRIC_LOWER : VESTA_SYMMETRIC_UPPER)
    {
    }

    explicit SparseCholesky(const MatrixType &a, vesta_context *context = nullptr)
        : SparseCholesky(context)
    {
        this->compute(a);
    }

    /** Later factorizations raise each diagonal entry d to offset + scale * d. */
    SparseCholesky &setShift(Scalar offset, Scalar scale = 1)
    {
        shift_.beta = offset;
        shift_.alpha = double{scale} - 1;
        return *this;
    }

    /** NaN if there is no factor. */
    Scalar logDeterminant() const
    {
        double result = std::numeric_limits<double>::quiet_NaN();
        this->with_factor(
            [&](vesta_solver *solver) { return vesta_solver_log_determinant(solver, &result); });
        return static_cast<Scalar>(result);
    }

    Scalar determinant() const
    {
        return std::exp(logDeterminant());
    }

    /**
     * The factors of P A inverse(P) = L U, as in Eigen. The first call after a factorization copies
     * them to the host. They are empty if there is no factor.
     */
    const MatrixL matrixL() const
    {
        return MatrixL(copied().l);
    }

    const MatrixU matrixU() const
    {
        return MatrixU(copied().l.adjoint());
    }

    const Permutation &permutationP() const
    {
        return copied().p;
    }

    const Permutation &permutationPinv() const
    {
        return copied().inverse_p;
    }

  private:
    struct HostFactor {
        CholMatrixType l;
        Permutation p, inverse_p;
        bool current = false;
    };

    const HostFactor &copied() const
    {
        static_assert(
            !std::is_same<Ordering, Eigen::NaturalOrdering<StorageIndex>>::value,
            "Vesta's factor is always permuted: name another ordering, and apply permutationP()");
        this->with_factor([this](vesta_solver *solver) {
            if (!copy_.current)
                copy_factor(solver);
            return VESTA_OK;
        });
        return copy_;
    }

    void copy_factor(vesta_solver *solver) const
    {
        int64_t order = 0, entries = 0;
        detail::check(vesta_solver_factor_size(solver, &order, &entries));
        if (entries > std::numeric_limits<StorageIndex>::max())
            throw detail::Failure(VESTA_TOO_LARGE,
                                  "the factor needs a matrix type with 64-bit indices");
        std::vector<int64_t> columns(order), starts(order + 1);
        std::vector<int32_t> rows(entries);
        std::vector<double> values(entries);
        detail::check(vesta_solver_permutation(solver, columns.data()));
        detail::check(
            vesta_solver_export_factor(solver, starts.data(), rows.data(), values.data()));
        copy_.l.resize(order, order);
        copy_.l.resizeNonZeros(starts[order]);
        std::copy(starts.begin(), starts.end(), copy_.l.outerIndexPtr());
        std::copy_n(rows.begin(), starts[order], copy_.l.innerIndexPtr());
        std::copy_n(values.begin(), starts[order], copy_.l.valuePtr());
        copy_.inverse_p.resize(order);
        std::copy(columns.begin(), columns.end(), copy_.inverse_p.indices().data());
        copy_.p = copy_.inverse_p.inverse();
        copy_.current = true;
    }

    void forget_factor()
    {
        copy_ = HostFactor();
    }

    static vesta_solver_options solver_options()
    {
        auto options = detail::initialized(vesta_solver_options_init);
        options.method = VESTA_METHOD_SPARSE_CHOLESKY;
        return options;
    }

    const vesta_damping *damping() const
    {
        return &shift_;
    }

    vesta_damping shift_ = detail::initialized(vesta_damping_init);
    mutable HostFactor copy_;
};

/**
 * In place of Eigen::SparseQR, for any shape. A deficient rank is a success, as it is in Eigen.
 * `Ordering` is ignored.
 */
template <typename MatrixType, typename Ordering = void>
class SparseQR : public detail::EigenSolver<SparseQR<MatrixType, Ordering>, MatrixType>
{
    using Base = detail::EigenSolver<SparseQR, MatrixType>;
    friend Base;

  public:
    SparseQR() : SparseQR(nullptr)
    {
    }

    /** `context` must outlive the solver. */
    explicit SparseQR(vesta_context *context) : Base(context, VESTA_GENERAL)
    {
        options_.method = VESTA_METHOD_SPARSE_QR;
    }

    explicit SparseQR(const MatrixType &a, vesta_context *context = nullptr) : SparseQR(context)
    {
        this->compute(a);
    }

    /** The rank_tolerance of later factorizations: relative to each column, unlike Eigen's. */
    void setPivotThreshold(typename Base::Scalar threshold)
    {
        options_.rank_tolerance = threshold;
        this->forget_pattern();
    }

    /** -1 if there is no factor. */
    Eigen::Index rank() const
    {
        auto report = detail::initialized(vesta_solver_report_init);
        const auto read = [&](vesta_solver *solver) {
            return vesta_solver_get_report(solver, &report);
        };
        return this->with_factor(read) ? report.rank : -1;
    }

  private:
    vesta_solver_options solver_options() const
    {
        return options_;
    }

    vesta_solver_options options_ = detail::initialized(vesta_solver_options_init);
};

} // namespace vesta

#endif
