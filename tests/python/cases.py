"""What must hold for the arrays of every library. A test class says how to make its own."""

import unittest
import warnings
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
import scipy.optimize
import scipy.sparse
from numpy.testing import assert_allclose

import vesta


def jacobian(rows: int = 18, columns: int = 12, seed: int = 1) -> Any:
    """Of full rank, with the same pattern of 3 x 3 blocks for every seed."""
    pattern = np.eye(rows // 3, columns // 3) + np.eye(rows // 3, columns // 3, -2)
    values = np.random.default_rng(seed).uniform(0.5, 1, (rows, columns))
    return np.kron(pattern, np.ones((3, 3))) * values + 2 * np.eye(rows, columns)


def positive_definite(seed: int = 1) -> Any:
    j = jacobian(seed=seed)
    return j.T @ j


def sides(*shape: int) -> Any:
    return np.random.default_rng(0).standard_normal(shape)


# The ways to give a symmetric matrix, under the `lower` that reads each.
PARTS: dict[bool | None, Callable[[Any], Any]] = {None: np.copy, True: np.tril, False: np.triu}


def scipy_matrix(a: Any, form: str) -> Any:
    if form == "bsr":
        return scipy.sparse.bsr_matrix(a, blocksize=(3, 3))
    return scipy.sparse.coo_matrix(a).asformat(form)


class Cases(unittest.TestCase):
    """Import the module and not this class, which unittest would then run."""

    forms: tuple[str, ...] = ("csr", "csc", "bsr", "coo")

    def array(self, a: Any) -> Any:
        raise NotImplementedError

    def sparse(self, a: Any, form: str) -> Any:
        raise NotImplementedError

    def to_numpy(self, x: Any) -> Any:
        """Also checks that x is of the right library and on the right device."""
        raise NotImplementedError

    def each_form(self, a: Any) -> list[Any]:
        dense = [self.array(a), self.array(a.T.copy()).T, self.array(a.repeat(2, 1))[:, ::2]]
        return dense + [self.sparse(a, form) for form in self.forms]

    def check(self, x: Any, expected: Any) -> None:
        self.assertEqual(tuple(x.shape), expected.shape)
        assert_allclose(self.to_numpy(x), expected, rtol=0, atol=1e-12)

    def test_cholesky_reads_one_triangle_of_every_form(self) -> None:
        a, b = positive_definite(), sides(12)
        expected = np.linalg.solve(a, b)
        for lower in (True, False):
            spoiled = np.tril(a) + 9 * np.triu(a, 1)
            for matrix in self.each_form(spoiled if lower else spoiled.T.copy()):
                self.check(vesta.cholesky(matrix, lower=lower).solve(self.array(b)), expected)

    def test_either_triangle_alone_is_the_matrix(self) -> None:
        a, b = positive_definite(), sides(12)
        for triangle in (np.tril(a), np.triu(a)):
            for matrix in self.each_form(triangle):
                self.check(vesta.cholesky(matrix).solve(self.array(b)), np.linalg.solve(a, b))

    def test_a_triangle_of_blocks_may_have_whole_blocks_on_its_diagonal(self) -> None:
        a, b = positive_definite(), sides(12)
        upper = a * np.kron(np.triu(np.ones((4, 4))), np.ones((3, 3)))
        for triangle in (upper, upper.T.copy()):
            factor = vesta.cholesky(self.sparse(triangle, "bsr"))
            self.check(factor.solve(self.array(b)), np.linalg.solve(a, b))
            triangle[0, 1] += 1
            with self.assertRaisesRegex(ValueError, "not symmetric"):
                vesta.cholesky(self.sparse(triangle, "bsr"))

    def test_triangles_that_disagree_are_refused_in_any_units(self) -> None:
        units = 10.0 ** np.linspace(-100, 100, 12)
        for row, column, factor in [(0, 1, 1.0001), (6, 0, 0), (2, 7, -1)]:
            a = positive_definite() * np.outer(units, units)
            a[row, column] *= factor
            for matrix in self.each_form(a):
                with self.assertRaisesRegex(ValueError, rf"not symmetric.*\({row}, {column}\)"):
                    vesta.cholesky(matrix)

    def test_triangles_that_differ_by_rounding_are_accepted_in_any_units(self) -> None:
        units, b = 2.0 ** np.arange(-60, 60, 10), sides(12)
        for kind in (np.float64, np.float32):
            a = np.linalg.inv(positive_definite()).astype(kind)
            a[0, 1] *= kind(1 + 100 * np.finfo(kind).eps)
            a[0, 3], a[3, 0] = 0, np.finfo(kind).eps * a[0, 0]
            whole = (np.tril(a) + np.tril(a, -1).T).astype(np.float64)
            for matrix in self.each_form(a * np.outer(units, units).astype(kind)):
                x = self.to_numpy(vesta.cholesky(matrix).solve(self.array(b * units)))
                assert_allclose(x * units, np.linalg.solve(whole, b), rtol=1e-9)

    def test_a_value_that_is_not_finite_is_noticed_in_either_triangle(self) -> None:
        for place, value in product([(0, 1), (1, 0), (1, 1)], [np.nan, np.inf]):
            a = positive_definite()
            a[place] = value
            for matrix in (self.array(a), self.sparse(a, "csr")):
                with self.assertRaises(vesta.NotFiniteError):
                    vesta.cholesky(matrix)

    def test_refactor_looks_at_the_triangles_again(self) -> None:
        a, b = positive_definite(seed=2), sides(12)
        skewed = a + np.triu(a, 1)
        for first, later in product(PARTS.values(), repeat=2):
            matrices = map(self.each_form, (first(positive_definite()), later(a), skewed))
            for old, new, wrong in zip(*matrices, strict=True):
                factor = vesta.cholesky(old)
                factor.refactor(new)
                with self.assertRaisesRegex(ValueError, "not symmetric"):
                    factor.refactor(wrong)
                self.check(factor.solve(self.array(b)), np.linalg.solve(a, b))

    def test_refactor_takes_a_matrix_that_has_lost_entries(self) -> None:
        random, b = np.random.default_rng(3), sides(18)
        for form, _ in product(self.forms, range(3)):
            j = jacobian(seed=2) * ((random.random((18, 12)) < 0.7) | np.eye(18, 12, dtype=bool))
            j[6:9, :3] = 0
            a = np.tril(j.T @ j, -1) * (random.random((12, 12)) < 0.7)
            a += a.T + 50 * np.eye(12)
            later = form if form == "bsr" else random.choice(["csr", "csc"])
            factor = vesta.qr(self.sparse(jacobian(), form))
            factor.refactor(self.sparse(j, later))
            self.check(factor.solve(self.array(b)), np.linalg.pinv(j) @ b)
            for lower, first in PARTS.items():
                factor = vesta.cholesky(self.sparse(first(positive_definite()), form), lower=lower)
                factor.refactor(self.sparse(a, later))
                self.check(factor.solve(self.array(b[:12])), np.linalg.solve(a, b[:12]))

    def test_arrays_may_change_after_the_call(self) -> None:
        a, b, d = positive_definite(), sides(12), np.linspace(1, 2, 12)
        for make, precision in product((vesta.cholesky, vesta.qr), ("double", "extra")):
            matrix, damping = self.array(a.copy()), self.array(d.copy())
            options: dict[str, Any] = {"damping": damping, "precision": precision}
            factor = make(matrix, **options)
            matrix[...], damping[...] = np.nan, np.nan
            left, right = (a, b) if make is vesta.cholesky else (a.T @ a, a.T @ b)
            self.check(factor.solve(self.array(b)), np.linalg.solve(left + np.diag(d**2), right))
            factor.refactor()
            self.check(factor.solve(self.array(b)), np.linalg.solve(a, b))

    def test_right_sides_come_in_any_layout_and_type(self) -> None:
        a, b = positive_definite(), sides(12, 6)
        factor, x = vesta.cholesky(self.array(a)), np.linalg.solve(a, b)
        self.check(factor.solve(self.array(b)), x)
        self.check(factor.solve(self.array(b.T.copy()).T), x)
        self.check(factor.solve(self.array(b)[:, ::2]), x[:, ::2])
        self.check(factor.solve(self.array(b)[:, 1]), x[:, 1])
        self.check(factor.solve(self.array(b)[:, :0]), x[:, :0])
        for kind in (np.float32, np.int64):
            self.check(factor.solve(self.array(np.eye(12, dtype=kind))), np.linalg.inv(a))

    def test_a_factor_takes_new_values_and_dampings(self) -> None:
        a, b, d = positive_definite(seed=2), sides(12), np.linspace(1, 2, 12)
        damped = a + np.diag(d**2 + 0.5 * a.diagonal() + 3)
        for old, new in zip(self.each_form(positive_definite()), self.each_form(a), strict=True):
            factor = vesta.cholesky(old)
            factor.refactor(new)
            self.check(factor.solve(self.array(b)), np.linalg.solve(a, b))
            factor.refactor(damping=self.array(d), alpha=0.5, beta=3)
            self.check(factor.solve(self.array(b)), np.linalg.solve(damped, b))
            self.assertAlmostEqual(factor.logdet(), np.linalg.slogdet(damped)[1], 10)

    def test_another_pattern_is_refused_and_the_factor_is_kept(self) -> None:
        a, b = positive_definite(), sides(12)
        moved = np.roll(a, 1, (0, 1))
        factor = vesta.cholesky(self.sparse(a, "csr"))
        for other in (self.sparse(moved, "csr"), self.array(a)):
            with self.assertRaisesRegex(ValueError, "pattern"):
                factor.refactor(other)
        self.check(factor.solve(self.array(b)), np.linalg.solve(a, b))

    def test_normal_equations(self) -> None:
        j, b = jacobian(), sides(18)
        expected = np.linalg.solve(j.T @ j + 0.1 * np.eye(12), j.T @ b)
        for matrix in self.each_form(j):
            factor = vesta.cholesky(matrix, normal=True, beta=0.1)
            self.check(factor.solve(self.array(b)), expected)
            assert_allclose(factor.logdet(), np.linalg.slogdet(j.T @ j + 0.1 * np.eye(12))[1])

    def test_normal_equations_keep_six_digits_by_default(self) -> None:
        years = np.arange(1950.0, 2026)
        j, b = np.vander(years, 4), np.sin((years - 2000) / 5)
        expected: Any = np.polynomial.Polynomial.fit(years, b, 3).convert().coef[::-1]
        for matrix in (self.array(j), self.sparse(j, "csr")):
            x = vesta.cholesky(matrix, normal=True).solve(self.array(b))
            assert_allclose(self.to_numpy(x), expected, rtol=1e-6)
        named = vesta.cholesky(self.sparse(j, "csr"), normal=True, method="sparse-cholesky")
        self.assertEqual(named.method, "sparse-cholesky")

    def test_qr_factors_every_form_again(self) -> None:
        j, b, d = jacobian(seed=2), sides(18, 2), np.linspace(1, 2, 12)
        expected = np.linalg.solve(j.T @ j + np.diag(d**2), j.T @ b)
        for old, new in zip(self.each_form(jacobian()), self.each_form(j), strict=True):
            factor = vesta.qr(old)
            self.check(factor.solve(self.array(b)), np.linalg.pinv(jacobian()) @ b)
            self.assertEqual((factor.rank, factor.dependent_columns()), (12, []))
            factor.refactor(new, damping=self.array(d))
            self.check(factor.solve(self.array(b)), expected)

    def test_lstsq_of_a_wide_matrix(self) -> None:
        j, b = jacobian().T.copy(), sides(12)
        damped = np.linalg.solve(j.T @ j + np.eye(18), j.T @ b)
        for matrix in (self.array(j), self.sparse(j, "csr")):
            self.check(vesta.lstsq(matrix, self.array(b)), np.linalg.pinv(j) @ b)
            self.check(vesta.lstsq(matrix, self.array(b), beta=1), damped)

    def test_lstsq_gives_the_solution_of_least_norm_at_any_rank(self) -> None:
        random = np.random.default_rng(4)
        for (rows, columns), rank in product([(9, 6), (6, 6), (6, 9)], [0, 1, 4, 6]):
            left, right = (random.integers(-3, 4, (size, rank)) for size in (rows, columns))
            j, b = 1.0 * left @ right.T, sides(rows, 2)
            for matrix in (self.array(j), self.sparse(j, "csr")):
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore", vesta.RankDeficientWarning)
                    x = vesta.lstsq(matrix, self.array(b))
                self.check(x, np.linalg.pinv(j, 1e-10) @ b)

    def test_a_deficient_rank_warns_and_is_solved(self) -> None:
        j, b = jacobian(), sides(18)
        j[:, 4] = j[:, 9]
        nearly = j + 1e-6 * np.eye(18, 12)
        for make in (self.array, lambda a: self.sparse(a, "csr")):
            with self.assertWarns(vesta.RankDeficientWarning) as caught:
                factor = vesta.qr(make(j))
            self.assertEqual((caught.filename, factor.rank), (__file__, 11))
            self.assertIn(factor.dependent_columns(), ([4], [9]))
            x = self.to_numpy(factor.solve(self.array(b)))
            assert_allclose(j.T @ (j @ x - b), 0, atol=1e-12)
            self.assertEqual(vesta.qr(make(nearly)).rank, 12)
            with self.assertWarns(vesta.RankDeficientWarning):
                self.assertEqual(vesta.qr(make(nearly), rank_tolerance=1e-4).rank, 11)

    def test_a_failed_factor_names_the_column_and_recovers(self) -> None:
        a, b = positive_definite(), sides(12)
        factor = vesta.cholesky(self.sparse(a, "csr"))
        a[7, 7] = -1
        with self.assertRaisesRegex(vesta.NotPositiveDefiniteError, "column 7") as caught:
            factor.refactor(self.sparse(a, "csr"))
        self.assertEqual((caught.exception.column, caught.exception.status), (7, 100))
        with self.assertRaises(vesta.InvalidArgumentError):
            factor.solve(self.array(b))
        factor.refactor(beta=100)
        self.check(factor.solve(self.array(b)), np.linalg.solve(a + 100 * np.eye(12), b))

    def test_a_singular_matrix_names_a_column_at_the_latest_when_it_is_used(self) -> None:
        """A grid with Neumann boundaries, whose last pivot is rounding of either sign."""
        for side, weight in product([3, 4, 6], [1, 0.3]):
            difference = np.diff(np.eye(side), axis=0)
            line = weight * difference.T @ difference
            a = np.kron(line, np.eye(side)) + np.kron(np.eye(side), line)
            for matrix, solves in product([self.array(a), self.sparse(a, "csr")], [True, False]):
                with self.assertRaises(vesta.NotPositiveDefiniteError) as caught:
                    factor = vesta.cholesky(matrix)
                    _ = factor.solve(self.array(sides(len(a)))) if solves else factor.logdet()
                self.assertIn(caught.exception.column, range(len(a)))

    def test_auto_least_squares_goes_on_to_qr(self) -> None:
        j, b = jacobian(), sides(18)
        j[:, 4] = j[:, 9] + 1e-9 * sides(18)[::-1]
        factor = vesta.cholesky(self.array(j), normal=True)
        x = self.to_numpy(factor.solve(self.array(b)))
        assert_allclose(x, np.linalg.pinv(j) @ b, rtol=1e-4)
        self.assertEqual((factor.method, factor.rank), ("dense-qr", 12))

    def test_solve_and_logdet_need_no_factor(self) -> None:
        a, b = positive_definite(), sides(12, 2)
        for matrix in self.each_form(a):
            self.check(vesta.solve(matrix, self.array(b)), np.linalg.solve(a, b))
            self.assertAlmostEqual(vesta.logdet(matrix), np.linalg.slogdet(a)[1])

    def test_a_covariance_has_entries_or_blocks_of_the_inverse(self) -> None:
        inverse = np.linalg.inv(positive_definite() + np.eye(12))
        blocks = inverse.reshape(4, 3, 4, 3).swapaxes(1, 2)
        for a, normal in [(positive_definite(), False), (jacobian(), True)]:
            for form, matrix in zip([None] * 3 + [*self.forms], self.each_form(a), strict=True):
                factor = vesta.cholesky(matrix, normal=normal, beta=1)
                expected = blocks if form == "bsr" else inverse
                diagonal = np.array([expected[k, k] for k in range(len(expected))])
                self.check(factor.covariance(), diagonal)
                self.check(factor.covariance([2]), diagonal[2:3])
                pairs = self.array(np.array([[0, 3], [2, 0]]))
                self.check(factor.covariance(pairs), expected[[0, 2], [3, 0]])
                self.check(factor.covariance([]), diagonal[:0])
        with self.assertRaisesRegex(ValueError, "index 12"):
            factor.covariance([(0, 12)])

    def test_l_and_the_half_solves_are_of_the_permuted_matrix(self) -> None:
        h, b = positive_definite() + np.eye(12), sides(12, 2)
        for a, normal in [(positive_definite(), False), (jacobian(), True)]:
            for matrix in self.each_form(a):
                factor = vesta.cholesky(matrix, normal=normal, beta=1)
                p = factor.permutation()
                lower = np.linalg.cholesky(h[p][:, p])
                assert_allclose(scipy.sparse.csc_matrix(factor.L()).toarray(), lower, atol=1e-12)
                self.check(factor.solve_L(self.array(b)), np.linalg.solve(lower, b))
                self.check(factor.solve_Lt(self.array(b[:, 0])), np.linalg.solve(lower.T, b[:, 0]))

    def test_bad_arguments_are_named(self) -> None:
        a = self.array(positive_definite())
        factor = vesta.cholesky(a)
        with self.assertRaisesRegex(ValueError, "12 rows"):
            factor.solve(self.array(sides(11)))
        with self.assertRaisesRegex(ValueError, "damping has shape"):
            factor.refactor(damping=self.array(sides(3)))
        with self.assertRaisesRegex(ValueError, "2 dimensions"):
            vesta.cholesky(self.array(sides(3)))
        with self.assertRaisesRegex(TypeError, "complex"):
            vesta.cholesky(self.array(1j * np.eye(2)))
        with self.assertRaisesRegex(vesta.InvalidArgumentError, "square"):
            vesta.cholesky(self.array(jacobian()))
        with self.assertRaises(vesta.NotFiniteError):
            factor.solve(self.array(np.full(12, np.nan)))


class DeviceCases(Cases):
    def test_values_on_the_device_are_borrowed_on_request(self) -> None:
        a, b = self.array(positive_definite()), sides(12)
        factor = vesta.cholesky(a, copy=False)
        a *= 2
        factor.refactor()
        self.check(factor.solve(self.array(b)), np.linalg.solve(2 * positive_definite(), b))
        with self.assertRaisesRegex(ValueError, "on the device"):
            factor.refactor(positive_definite())
        a[0, 1] = 0
        with self.assertRaisesRegex(ValueError, "not symmetric"):
            factor.refactor()

    def test_host_and_device_arrays_mix(self) -> None:
        a, b = positive_definite(), sides(12)
        self.check(vesta.cholesky(a).solve(self.array(b)), np.linalg.solve(a, b))
        factor = vesta.cholesky(self.sparse(a, "csr"))
        assert_allclose(factor.solve(b), np.linalg.solve(a, b), atol=1e-12)
        factor.refactor(scipy_matrix(2 * a, "csr"))
        self.check(factor.solve(self.array(b)), np.linalg.solve(2 * a, b))
        with self.assertRaisesRegex(ValueError, "CUDA device"):
            vesta.cholesky(self.array(a), context=vesta.Context("cpu"))

    def test_least_squares_takes_its_steps_on_the_device(self) -> None:
        j, b = jacobian(), sides(18)
        expected = scipy.optimize.lsq_linear(j, b, (0, np.inf), "bvls").x
        for matrix in (j, scipy_matrix(j, "csr")):
            result = vesta.least_squares(
                lambda x: j @ x - b,
                np.ones(12),
                lambda _, given=matrix: given,
                (0, np.inf),
                context=vesta.default_context(0),
            )
            assert_allclose(result.x, expected, atol=1e-6)
