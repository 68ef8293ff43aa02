/**
 * Sparse solvers with Eigen's interface: change the name of the solver's type and nothing else.
 *
 * Needs Eigen 3.4 or later. The members that the solvers share are in detail/eigen_solver.hpp, and
 * docs/eigen.md lists where they differ from Eigen's own.
 */
#ifndef VESTA_EIGEN_HPP
#define VESTA_EIGEN_HPP

#include "vesta/detail/eigen_solver.hpp"

#include <cmath>

namespace vesta
{

/**
 * In place of Eigen::SimplicialLLT or Eigen::CholmodSupernodalLLT. Only the triangle `UpLo` is
 * read. `Ordering` is ignored, because Vesta orders for its own factorization.
 */
template <typename MatrixType, int UpLo = Eigen::Lower, typename Ordering = void>
class SparseCholesky
    : public detail::EigenSolver<SparseCholesky<MatrixType, UpLo, Ordering>, MatrixType>
{
    using Base = detail::EigenSolver<SparseCholesky, MatrixType>;
    friend Base;

  public:
    using typename Base::Scalar;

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

  private:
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
