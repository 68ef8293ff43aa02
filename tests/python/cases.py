"""What must hold for the arrays of every library. A test class says how to make its own."""

import unittest
from typing import Any

import numpy as np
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
    def test_values_on_the_device_are_not_copied(self) -> None:
        a, b = self.array(positive_definite()), sides(12)
        factor = vesta.cholesky(a)
        a *= 2
        factor.refactor()
        self.check(factor.solve(self.array(b)), np.linalg.solve(2 * positive_definite(), b))

    def test_host_and_device_arrays_mix(self) -> None:
        a, b = positive_definite(), sides(12)
        self.check(vesta.cholesky(a).solve(self.array(b)), np.linalg.solve(a, b))
        factor = vesta.cholesky(self.array(a))
        with self.assertRaisesRegex(ValueError, "on the device"):
            factor.refactor(2 * a)
        assert_allclose(factor.solve(b), np.linalg.solve(a, b), atol=1e-12)
        with self.assertRaisesRegex(ValueError, "CUDA device"):
            vesta.cholesky(self.array(a), context=vesta.Context("cpu"))
