"""`least_squares`, against known answers and SciPy's function of that name."""

import unittest
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from typing import Any

import numpy as np
import scipy.optimize
import scipy.sparse
import scipy.sparse.linalg
from numpy.testing import assert_allclose, assert_array_equal

import vesta
from vesta._fitting.layouts import BlockLayout

TIMES = np.linspace(0, 4, 30)
SAMPLES = 2.5 * np.exp(-0.7 * TIMES) + 0.5 + 0.02 * np.random.default_rng(0).standard_normal(30)
SCHEMES = "2-point", "3-point", "cs"


def decay(p: Any, samples: Any = SAMPLES) -> Any:
    return p[0] * np.exp(-p[1] * TIMES) + p[2] - samples


def decay_jacobian(p: Any, samples: Any = None) -> Any:
    wave = np.exp(-p[1] * TIMES)
    return np.column_stack([wave, -p[0] * TIMES * wave, np.ones(30)])


def chain(x: Any) -> Any:
    """Its root is all ones, and half of its Jacobian's entries vanish at zero."""
    return np.concatenate([x - 1, 3 * (x[1:] * x[:-1] - 1)])


def chain_jacobian(x: Any) -> Any:
    units = np.eye(len(x))
    return np.vstack([units, 3 * (x[1:, None] * units[:-1] + x[:-1, None] * units[1:])])


def by_scipy(*arguments: Any, **options: Any) -> Any:
    return scipy.optimize.least_squares(*arguments, ftol=1e-15, xtol=1e-15, gtol=1e-15, **options)


class Fits(unittest.TestCase):
    def test_the_result_is_scipys_with_every_kind_of_jacobian(self) -> None:
        expected = by_scipy(decay, [1, 1, 0], decay_jacobian)
        for jac in (decay_jacobian, *SCHEMES):
            result = vesta.least_squares(decay, [1, 1, 0], jac)
            self.assertEqual(result.keys(), expected.keys())
            self.assertTrue(result.success)
            for name in ("x", "cost", "fun", "jac", "grad", "optimality", "active_mask"):
                assert_allclose(result[name], expected[name], atol=1e-6, err_msg=name)

    def test_each_loss_has_scipys_minimum_and_jacobian(self) -> None:
        def logarithm(z: Any) -> Any:
            return [2 * np.log1p(z / 2), 1 / (1 + z / 2), -0.5 / (1 + z / 2) ** 2]

        spoiled = SAMPLES + (np.arange(30) % 7 == 3)
        for loss in ("huber", "soft_l1", "cauchy", "arctan", lambda z: np.array(logarithm(z))):
            options: Any = {"loss": loss, "f_scale": 0.1, "args": [spoiled]}
            result = vesta.least_squares(decay, [2, 1, 0.4], decay_jacobian, ftol=1e-14, **options)
            expected = by_scipy(decay, [2, 1, 0.4], decay_jacobian, **options)
            for name in ("x", "cost", "fun", "jac", "grad"):
                assert_allclose(result[name], expected[name], atol=1e-6, err_msg=name)

    def test_bounds_hold_and_no_point_outside_is_tried(self) -> None:
        bounds = np.array([[0, 0.8, -np.inf], [2.4, np.inf, np.inf]])
        expected = by_scipy(decay, [1, 0.8, 0], decay_jacobian, bounds)

        def inside(p: Any) -> Any:
            self.assertTrue((p.real >= bounds[0]).all() and (p.real <= bounds[1]).all())
            return decay(p)

        for method, jac in product(["trf", "dogbox"], SCHEMES):
            result = vesta.least_squares(inside, [1, 0.8, 0], jac, bounds, method)
            assert_allclose(result.x, expected.x, atol=1e-6)
            assert_array_equal(result.active_mask, [1, -1, 0])
            assert_allclose(result.jac, expected.jac, atol=1e-6)
            self.assertLess(result.optimality, 1e-5)

    def test_trf_never_touches_a_bound(self) -> None:
        def root(x: Any) -> Any:
            self.assertGreater(x[0], 0)
            return np.sqrt(x) + 1

        for start in (0, 4):
            result = vesta.least_squares(root, start, lambda x: 0.5 / np.sqrt(x), (0, 9))
            self.assertEqual((result.success, result.active_mask[0]), (True, -1))

    def test_units_do_not_end_a_fit_early(self) -> None:
        expected = vesta.least_squares(decay, [1, 1, 0], decay_jacobian).x
        small = vesta.least_squares(lambda p: 1e-9 * decay(p), [1, 1, 0])
        assert_allclose(small.x, expected, rtol=1e-6)
        stamps = 1.7e9 + np.arange(20)
        design = np.column_stack([stamps, np.ones(20)])
        line = vesta.least_squares(
            lambda p: design @ p - np.arange(20) / 2, [0, 0], lambda _: design
        )
        self.assertAlmostEqual(line.x[0], 0.5, 6)

    def test_differences_suit_a_parameter_in_small_units_and_one_near_zero(self) -> None:
        expected = by_scipy(decay, [1, 1, 0], decay_jacobian).x
        units, start = np.array([1, 1e-12, 1]), np.array([1, 1, 1e-12])
        for jac, sparsity in product(SCHEMES, [None, np.ones((30, 3))]):
            with np.errstate(all="ignore"):
                result = vesta.least_squares(
                    lambda p: decay(p / units), start * units, jac, jac_sparsity=sparsity
                )
            assert_allclose(result.x / units, expected, rtol=1e-6)

    def test_tolerances_and_the_limit_give_their_statuses(self) -> None:
        limits: list[tuple[Any, int]] = [
            ({"gtol": 0.5}, 1),
            ({}, 2),
            ({"xtol": 0.1}, 3),
            ({"max_nfev": 2}, 0),
        ]
        for limit, status in limits:
            calls: list[Any] = []

            def counted(p: Any, calls: list[Any] = calls) -> Any:
                calls.append(p)
                return decay(p)

            result = vesta.least_squares(counted, [1, 1, 0], decay_jacobian, **limit)
            self.assertEqual((result.status, result.success), (status, status > 0))
            self.assertEqual(result.nfev, len(calls))
            self.assertLessEqual(result.nfev, limit.get("max_nfev", 20))
            assert_array_equal(result.fun, decay(result.x))
            assert_array_equal(result.jac, decay_jacobian(result.x))

    def test_a_wrong_jacobian_is_no_success(self) -> None:
        result = vesta.least_squares(decay, [1, 1, 0], lambda p: -decay_jacobian(p))
        self.assertFalse(result.success)
        self.assertIn("Jacobian", result.message)

    def test_functions_may_reuse_their_results_and_spoil_their_argument(self) -> None:
        f, j = np.empty(30), np.empty((30, 3))

        def into(buffer: Any, function: Any) -> Any:
            def written(p: Any) -> Any:
                buffer[:], p[:] = function(p), np.nan
                return buffer

            return written

        pairs: Any = [("2-point", "2-point"), (into(j, decay_jacobian), decay_jacobian)]
        for jac, plain in pairs:
            result = vesta.least_squares(into(f, decay), [1, 1, 0], jac)
            assert_array_equal(result.x, vesta.least_squares(decay, [1, 1, 0], plain).x)

    def test_single_precision_residuals_take_longer_differences(self) -> None:
        result = vesta.least_squares(lambda p: decay(p).astype(np.float32), [1, 1, 0])
        assert_allclose(result.x, by_scipy(decay, [1, 1, 0]).x, rtol=1e-3)

    def test_workers_give_the_same_differences(self) -> None:
        expected = vesta.least_squares(decay, [1, 1, 0], "3-point").x
        with ThreadPoolExecutor(2) as pool:
            for workers in (pool.map, 2):
                assert_array_equal(
                    vesta.least_squares(decay, [1, 1, 0], "3-point", workers=workers).x, expected
                )


class SparseJacobians(unittest.TestCase):
    def test_a_pattern_may_grow_and_shrink_in_any_format(self) -> None:
        forms = [scipy.sparse.csr_matrix, scipy.sparse.csc_array, scipy.sparse.coo_array]
        for form in (*forms, scipy.sparse.linalg.aslinearoperator):
            for start in (np.zeros(9), np.arange(9) % 3):
                result = vesta.least_squares(
                    chain, start, lambda x, form=form: form(chain_jacobian(x))
                )
                assert_allclose(result.x, 1)
                assert_allclose(result.jac.toarray(), chain_jacobian(np.ones(9)))

    def test_a_sparsity_lets_columns_step_together(self) -> None:
        start, calls = np.linspace(0.5, 2, 40), []

        def counted(x: Any) -> Any:
            calls.append(x)
            return chain(x)

        for jac, count in zip(SCHEMES, [3, 5, 3], strict=True):
            calls.clear()
            result = vesta.least_squares(
                counted, start, jac, jac_sparsity=chain_jacobian(start), max_nfev=1
            )
            assert_allclose(result.jac.toarray(), chain_jacobian(start), atol=1e-6)
            self.assertEqual(len(calls), count)

    def test_blocks_are_found_and_hold_the_same_matrix(self) -> None:
        random = np.random.default_rng(1)
        heights, widths = [2, 1, 3, 2, 40, 1, 2], [3, 1, 9, 2, 35]
        for _ in range(10):
            cells = random.random((7, 5)) < 0.5
            j = cells.repeat(heights, 0).repeat(widths, 1) * random.standard_normal((51, 50))
            j, b = scipy.sparse.csr_array(j), random.standard_normal(51)
            result = vesta.least_squares(
                lambda x, j=j, b=b: j @ x - b, np.zeros(50), lambda _, j=j: j
            )
            best = np.linalg.lstsq(j.toarray(), b, rcond=None)[0]
            assert_allclose(result.fun, j @ best - b, atol=1e-4)
        pattern = np.kron([[1, 0, 1], [0, 1, 1]], np.ones((2, 3)))
        layout = BlockLayout(scipy.sparse.csr_array(pattern))
        self.assertEqual((list(layout._heights), list(layout._widths)), ([2, 2], [3, 3, 3]))

    def test_a_jacobian_may_have_no_entries(self) -> None:
        result = vesta.least_squares(
            lambda x: x**2, [0], lambda x: scipy.sparse.csr_array(2 * x[None])
        )
        self.assertEqual((result.success, result.cost), (True, 0))


class Callbacks(unittest.TestCase):
    def test_a_callback_of_either_form_sees_each_new_point_and_may_stop(self) -> None:
        points: list[Any] = []
        result = vesta.least_squares(decay, [1, 1, 0], callback=points.append)
        assert_array_equal(points[-1], result.x)

        def stop(intermediate_result: Any) -> None:
            self.assertAlmostEqual(intermediate_result.cost, (decay(points[0]) ** 2).sum() / 2)
            raise StopIteration

        result = vesta.least_squares(decay, [1, 1, 0], callback=stop)
        self.assertEqual((result.status, result.success), (-2, False))
        assert_array_equal(result.x, points[0])

    def test_an_exception_passes_through_the_library(self) -> None:
        for kind in (KeyError, KeyboardInterrupt):

            def failing(p: Any, kind: type[BaseException] = kind) -> Any:
                if p[0] != 1:
                    raise kind
                return decay(p)

            with self.assertRaises(kind):
                vesta.least_squares(failing, [1, 1, 0], decay_jacobian)

    def test_a_function_may_itself_call_vesta(self) -> None:
        factor = vesta.cholesky(2 * np.eye(1))

        def outer(x: Any) -> Any:
            return factor.solve(vesta.least_squares(lambda y: y - x, [0]).x) - 3

        assert_allclose(vesta.least_squares(outer, [1]).x, 6)

    def test_a_trial_without_a_value_is_rejected(self) -> None:
        for loss in ("linear", "arctan"):
            with np.errstate(invalid="ignore"):
                assert_allclose(vesta.least_squares(lambda x: np.log(x) / 9, [30], loss=loss).x, 1)

    def test_bad_arguments_are_named(self) -> None:
        wrong: list[tuple[str, Any, str]] = [
            ("x0", [[1, 1, 0]], "x0"),
            ("x0", [1j, 1, 0], "x0"),
            ("fun", lambda p: decay(p) * np.nan, "not finite"),
            ("fun", lambda p: decay(p)[: 20 + (p[0] == 1)], r"\(20,\), not \(21,\)"),
            ("fun", lambda p: np.ma.masked_less(decay(p), 0), "masks"),
            ("jac", lambda p: decay_jacobian(p).T, r"\(3, 30\), not \(30, 3\)"),
            ("jac", "4-point", "3-point"),
            ("bounds", (0.5, 2), r"x0\[2\]"),
            ("bounds", (1, 1), "not below"),
            ("bounds", ([0, 0], 2), "shape"),
            ("loss", "tukey", "soft_l1"),
            ("x_scale", -1, "x_scale"),
            ("jac_sparsity", np.eye(3), "jac_sparsity"),
        ]
        for name, value, message in wrong:
            arguments: Any = {"fun": decay, "x0": [1, 1, 0], name: value}
            with self.assertRaisesRegex(ValueError, message):
                vesta.least_squares(**arguments)
