/* The solvers of vesta/eigen.hpp against Eigen's own. */
#include "vesta/eigen.hpp"

#include "context.hpp"

#include <Eigen/SparseCholesky>

#include <thread>

namespace
{

using sparse = Eigen::SparseMatrix<double>;
using dense = Eigen::MatrixXd;

/* Left uncompressed, as insert() leaves it. */
sparse banded(int rows, int columns, int reach)
{
    sparse a(rows, columns);
    for (int i = 0; i < rows; i++)
        for (const int step : {0, 1, reach})
            a.coeffRef(i, (i + step) % columns) += std::sin(i + step) + (step == 0 ? 4 : 0);
    return a;
}

sparse positive_definite(int order, int reach)
{
    const sparse a = banded(order, order, reach);
    return sparse(a.transpose()) * a;
}

void expect_near(const dense &x, const dense &expected, double tolerance = 1e-13)
{
    cr_assert(x.rows() == expected.rows() && x.cols() == expected.cols());
    const double error = (x - expected).norm() / expected.norm();
    cr_expect(error <= tolerance, "the relative error is %g", error);
}

} // namespace

Test(eigen, cholesky_agrees_with_simplicial_llt)
{
    const auto context = test_context();
    vesta::SparseCholesky<sparse, Eigen::Upper> ours(context.get());
    Eigen::SimplicialLLT<sparse, Eigen::Upper> theirs;
    const dense b = dense::Random(40, 35);
    const vesta_solver *analyzed = nullptr;
    for (const double scale : {1.0, 1.5}) {
        sparse a = scale * positive_definite(40, 7);
        a.coeffRef(1, 0) = NAN;
        ours.setShift(scale - 1, scale).analyzePattern(a);
        ours.factorize(a);
        theirs.setShift(scale - 1, scale).compute(a);
        cr_assert(ours.info() == Eigen::Success, "%s", ours.lastErrorMessage().c_str());
        expect_near(ours.solve(b), theirs.solve(b));
        cr_expect(std::fabs(ours.determinant() / theirs.determinant() - 1) < 1e-12);
        const dense half = ours.matrixL().solve(dense(ours.permutationP() * b));
        expect_near(ours.permutationPinv() * dense(ours.matrixU().solve(half)), theirs.solve(b));
        cr_expect(!analyzed || ours.handle() == analyzed);
        analyzed = ours.handle();
    }
    const dense expected = theirs.solve(b);
    expect_near(dense(sparse(ours.solve(sparse(b.sparseView())))), expected);
    dense in_place = b;
    std::thread other([&] { in_place.col(0) = ours.solve(in_place.col(0)); });
    in_place.col(1) = ours.solve(in_place.col(1));
    other.join();
    expect_near(in_place.leftCols(2), expected.leftCols(2));
}

Test(eigen, cholesky_reads_one_triangle_in_any_storage)
{
    using storage = Eigen::SparseMatrix<float, Eigen::RowMajor, int64_t>;
    const sparse a = positive_definite(30, 4);
    storage upper(30, 30);
    for (int j = 0; j < 30; j++)
        for (sparse::InnerIterator entry(a, j); entry; ++entry)
            upper.insert(entry.row(), j) = entry.row() > j ? NAN : float(entry.value());
    cr_assert(!upper.isCompressed());
    const vesta::SparseCholesky<storage, Eigen::Upper, Eigen::AMDOrdering<int64_t>> solver(upper);
    const Eigen::VectorXf x = solver.solve(Eigen::VectorXf::Ones(30));
    expect_near(a * dense(x.cast<double>()), dense::Ones(30, 1), 1e-6);
}

Test(eigen, cholesky_reports_failure_and_recovers)
{
    const auto context = test_context();
    vesta::SparseCholesky<sparse> solver(banded(5, 4, 2), context.get());
    cr_expect(solver.info() == Eigen::InvalidInput);

    sparse a = positive_definite(20, 3);
    const dense b = dense::Ones(20, 1);
    solver.analyzePattern(a);
    cr_expect(solver.info() == Eigen::Success);
    cr_expect(dense(solver.solve(b)).hasNaN() && solver.status() == VESTA_INVALID_STATE);

    a.coeffRef(13, 13) = -1;
    cr_expect(solver.compute(a).info() == Eigen::NumericalIssue);
    cr_expect(dense(solver.solve(b)).hasNaN() && std::isnan(solver.logDeterminant()));
    cr_expect(solver.matrixL().rows() == 0);
    expect_words(solver.lastErrorMessage(), "column 13");

    /* As many entries as before, in other places. */
    const Eigen::Index entries = a.nonZeros();
    a = positive_definite(20, 6);
    cr_assert(a.nonZeros() == entries);
    solver.factorize(a);
    cr_expect(dense(solver.solve(dense(b * NAN))).hasNaN() && solver.info() != Eigen::Success);
    expect_near(a * dense(solver.solve(b)), b);
    cr_expect(solver.info() == Eigen::Success && solver.lastErrorMessage().empty());
    cr_expect(solver.compute(sparse()).info() == Eigen::Success);
}

Test(eigen, cholesky_refuses_a_singular_matrix)
{
    const auto context = test_context();
    vesta::SparseCholesky<sparse> solver(context.get());
    for (const double entry : {2.0, 0.3}) {
        const sparse a = dense::Constant(2, 2, entry).sparseView();
        cr_expect(solver.compute(a).info() == Eigen::NumericalIssue);
        cr_expect(solver.lastErrorMessage().find("column") != std::string::npos);
        cr_expect(dense(solver.solve(dense::Ones(2, 1))).hasNaN());
    }
}

Test(eigen, qr_solves_tall_wide_and_deficient_systems)
{
    const auto context = test_context();
    sparse a = banded(30, 12, 5);
    const dense b = dense::Random(30, 2);
    vesta::SparseQR<sparse, Eigen::COLAMDOrdering<int>> ours(context.get());
    cr_expect(ours.rank() == -1);
    cr_assert(ours.compute(a).info() == Eigen::Success, "%s", ours.lastErrorMessage().c_str());
    const sparse wide = a.transpose();
    const dense x = Eigen::SimplicialLLT<sparse, Eigen::Upper>(wide * a).solve(dense(wide * b));
    expect_near(ours.solve(b), x);
    cr_expect(ours.rank() == 12);

    /* Of all the solutions of A'y = A'b, the one in the range of A has the least norm. */
    expect_near(ours.compute(wide).solve(dense(wide * b)), a * x);

    dense spoiled(a);
    spoiled.col(3) = spoiled.col(8);
    spoiled(0, 3) += 1e-6;
    a = spoiled.sparseView();
    cr_expect(ours.compute(a).rank() == 12);
    ours.setPivotThreshold(1e-4);
    cr_expect(ours.compute(a).rank() == 11 && ours.status() == VESTA_RANK_DEFICIENT);
    const dense image = a * dense::Ones(12, 1);
    expect_near(a * dense(ours.solve(image)), image, 1e-6);
    cr_expect(ours.info() == Eigen::Success && ours.status() == VESTA_RANK_DEFICIENT);
}
