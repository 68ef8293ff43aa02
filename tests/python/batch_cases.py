"""Batches, for the arrays of every library."""

import unittest
import warnings
from itertools import product
from typing import Any

import numpy as np
import scipy.sparse
from cases import PARTS, jacobian, positive_definite, scipy_matrix, sides
from numpy.testing import assert_allclose, assert_array_equal

import vesta

MATRICES = np.array([positive_definite(seed) for seed in range(4)])
JACOBIANS = np.array([jacobian(seed=seed) for seed in range(4)])


def stored(matrices: Any, form: str) -> Any:
    """The values of matrices that share a pattern, in the order of that form."""
    return matrices if form == "dense" else np.array([scipy_matrix(a, form).data for a in matrices])


def solve_each(matrices: Any, b: Any) -> Any:
    return np.array([np.linalg.solve(*system) for system in zip(matrices, b, strict=True)])


class Cases(unittest.TestCase):
    """Import the module and not this class, which unittest would then run."""

    forms: tuple[str, ...]

    def array(self, a: Any) -> Any:
        raise NotImplementedError

    def sparse(self, a: Any, form: str) -> Any:
        raise NotImplementedError

    def to_numpy(self, x: Any) -> Any:
        raise NotImplementedError

    def batch_forms(self) -> list[str]:
        return ["dense", *(form for form in self.forms if form != "coo")]

    def factor_batch(self, matrices: Any, form: str, **options: Any) -> vesta.BatchFactor:
        pattern = None if form == "dense" else self.sparse(matrices[0], form)
        return vesta.cholesky_batch(pattern, self.array(stored(matrices, form)), **options)

    def check_batch(self, factor: vesta.BatchFactor, b: Any, expected: Any) -> None:
        x = self.to_numpy(factor.solve(self.array(b)))
        self.assertEqual(x.shape, expected.shape)
        assert_allclose(x, expected, rtol=0, atol=1e-12)

    def test_a_batch_is_whole_or_a_triangle_in_every_form(self) -> None:
        b = sides(4, 12)
        for form, (lower, part) in product(self.batch_forms(), PARTS.items()):
            factor = self.factor_batch(
                part(MATRICES), form, lower=lower if form == "dense" else None
            )
            self.check_batch(factor, b, solve_each(MATRICES, b))
            self.assertEqual(factor.shape, (4, 12, 12))

    def test_a_batch_of_jacobians_has_a_damping_for_each(self) -> None:
        b, damping, alpha = sides(4, 18, 2), sides(4, 12), np.arange(4.0)
        normal = JACOBIANS.swapaxes(1, 2) @ JACOBIANS
        shift = damping**2 + alpha[:, None] * normal.diagonal(0, 1, 2) + 0.5
        expected = solve_each(normal + shift[..., None] * np.eye(12), JACOBIANS.swapaxes(1, 2) @ b)
        for form in self.batch_forms():
            factor = self.factor_batch(
                JACOBIANS, form, normal=True, damping=self.array(damping), alpha=alpha, beta=0.5
            )
            self.check_batch(factor, b, expected)

    def test_a_batch_keeps_its_values_and_takes_any_number_of_others(self) -> None:
        values, b = self.array(stored(MATRICES[:2], "csr")), sides(4, 12)
        factor = vesta.cholesky_batch(self.sparse(MATRICES[0], "csr"), values)
        values[...] = 0
        factor.refactor(damping=np.full(12, 2))
        self.check_batch(factor, b[:2], solve_each(MATRICES[:2] + 4 * np.eye(12), b[:2]))
        factor.refactor(self.array(stored(MATRICES, "csr")))
        self.check_batch(factor, b, solve_each(MATRICES, b))

    def test_a_failed_system_spoils_no_other(self) -> None:
        matrices, b = MATRICES.copy(), sides(4, 12)
        matrices[1, 5, 5], matrices[2, 0, 1] = -1, np.nan
        with self.assertWarnsRegex(vesta.FailedSystemsWarning, "2 of 4.*system 1 .*column 5"):
            factor = self.factor_batch(matrices, "csr")
        assert_array_equal(self.to_numpy(factor.success), [True, False, False, True])
        assert_array_equal(factor.status, [0, 100, 103, 0])
        assert_array_equal(factor.failed_columns, [-1, 5, -1, -1])
        expected = solve_each(MATRICES, b) * [[1], [np.nan], [np.nan], [1]]
        with warnings.catch_warnings():
            warnings.simplefilter("error", vesta.FailedSystemsWarning)
            self.check_batch(factor, b, expected)
            self.check_batch(self.factor_batch(matrices, "dense", on_failure="ignore"), b, expected)
        b[3, 0] = np.inf
        with self.assertWarnsRegex(vesta.FailedSystemsWarning, "3 of 4"):
            factor.solve(self.array(b))
        with self.assertRaises(vesta.NotPositiveDefiniteError) as raised:
            self.factor_batch(matrices, "csr", on_failure="raise")
        self.assertEqual(raised.exception.column, 5)

    def test_the_triangles_of_each_system_must_agree_but_for_rounding(self) -> None:
        matrices, b = MATRICES.copy(), sides(4, 12)
        matrices[:, 0, 1] *= 1 + 1e-13
        for form in self.batch_forms():
            self.check_batch(self.factor_batch(matrices, form), b, solve_each(MATRICES, b))
        matrices[2, 0, 1] *= 1.001
        for form in self.batch_forms():
            with self.assertRaisesRegex(ValueError, r"system 2 is not symmetric.*\(0, 1\)"):
                self.factor_batch(matrices, form)
            factor = self.factor_batch(matrices, form, lower=True)
            self.check_batch(factor, b, solve_each(MATRICES, b))


class SciPyCases(Cases):
    def test_values_follow_a_pattern_that_is_not_sorted(self) -> None:
        pattern = scipy.sparse.csr_matrix((np.ones(3), [0, 1, 0], [0, 1, 3]))
        factor = vesta.cholesky_batch(pattern, [[2, 3, 1]])
        self.check_batch(factor, np.array([[3, 4]]), np.ones((1, 2)))

    def test_an_entry_without_a_mirror_image_must_be_zero(self) -> None:
        pattern = scipy.sparse.csr_matrix([[1, 0, 1], [1, 1, 0], [0, 0, 1]])
        factor = vesta.cholesky_batch(pattern, [[1, 0, 0, 2, 4]])
        self.check_batch(factor, np.array([[1, 2, 4]]), np.ones((1, 3)))
        with self.assertRaisesRegex(ValueError, r"\(1, 0\) is 0.5, but \(0, 1\) is 0"):
            factor.refactor([[1, 0, 0.5, 2, 4]])

    def test_a_batch_keeps_its_systems_if_new_ones_do_not_fit(self) -> None:
        context = vesta.Context("cpu", memory_budget=100_000)
        factor = vesta.cholesky_batch(None, MATRICES, context=context)
        with self.assertRaises(vesta.OutOfMemoryError):
            factor.refactor(MATRICES.repeat(100, axis=0))
        self.check_batch(factor, sides(4, 12), solve_each(MATRICES, sides(4, 12)))

    def test_the_bad_arguments_of_a_batch_are_named(self) -> None:
        pattern, values = scipy_matrix(MATRICES[0], "csr"), stored(MATRICES, "csr")
        factor, wide = vesta.cholesky_batch(pattern, values), np.ones((1, 2, 3))
        for kind, words, call in [
            (TypeError, "CSR.*not coo", lambda: vesta.cholesky_batch(pattern.tocoo(), values)),
            (ValueError, "without a pattern", lambda: vesta.cholesky_batch(None, values)),
            (ValueError, "square", lambda: vesta.cholesky_batch(None, wide)),
            (ValueError, "on_failure", lambda: self.factor_batch(MATRICES, "csr", on_failure="no")),
            (ValueError, "values has shape", lambda: factor.refactor(values[:, 1:])),
            (ValueError, "alpha has shape", lambda: factor.refactor(alpha=np.ones(3))),
            (ValueError, "damping has shape", lambda: factor.refactor(damping=1)),
            (ValueError, "b has shape", lambda: factor.solve(np.ones(12))),
        ]:
            with self.assertRaisesRegex(kind, words):
                call()
        self.check_batch(factor, sides(4, 12), solve_each(MATRICES, sides(4, 12)))
