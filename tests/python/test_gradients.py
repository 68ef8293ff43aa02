"""Gradients in PyTorch, on the CPU and on a card."""

import unittest
import warnings
from collections.abc import Callable
from itertools import product
from typing import Any
from unittest import mock

import numpy as np
import scipy.sparse
from cases import jacobian, positive_definite, sides

try:
    import torch
except ImportError:
    raise unittest.SkipTest("there is no PyTorch") from None

import vesta
from vesta import _library as c

FORMS = "dense", "csr", "csc", "bsr", "coo"


class OnHost(unittest.TestCase):
    device = "cpu"

    def setUp(self) -> None:
        warnings.filterwarnings("ignore", "Sparse .*(in beta|invariant checks)")

    def tracked(self, a: Any) -> Any:
        return torch.tensor(a, device=self.device, requires_grad=True)

    def in_form(self, dense: Any, pattern: Any, form: str) -> Any:
        """The entries of `pattern`, with gradients that reach `dense`."""
        if form == "dense":
            return dense * dense.new_tensor(pattern != 0)
        if form == "bsr":
            blocks = scipy.sparse.bsr_matrix(pattern, blocksize=(3, 3))
            blocks.sort_indices()
            rows = np.repeat(np.arange(len(blocks.indptr) - 1), np.diff(blocks.indptr))
            cells = (
                self.in_form(dense, pattern, "dense").unflatten(1, (-1, 3)).unflatten(0, (-1, 3))
            )
            values = cells[rows, :, blocks.indices]
            return torch.sparse_bsr_tensor(
                blocks.indptr, blocks.indices, values, dense.shape, device=self.device
            )
        places = scipy.sparse.coo_matrix(pattern).asformat(form)
        entries = places.tocoo()
        values = dense[entries.row, entries.col]
        if form == "coo":
            return torch.sparse_coo_tensor(
                np.array([entries.row, entries.col]), values, dense.shape, device=self.device
            )
        make = getattr(torch, f"sparse_{form}_tensor")
        return make(places.indptr, places.indices, values, dense.shape, device=self.device)

    def gradcheck(self, function: Callable[..., Any], *arrays: Any) -> None:
        torch.manual_seed(0)
        inputs = [self.tracked(a) for a in arrays]
        self.assertTrue(
            torch.autograd.gradcheck(function, inputs, atol=1e-8, rtol=1e-6, fast_mode=True)
        )

    def test_solve_and_logdet_of_a_whole_matrix_or_a_triangle(self) -> None:
        a = positive_definite()
        parts = [(a, None), (np.tril(a), None), (np.triu(a), None), (a, True), (a, False)]
        for form, (pattern, lower) in product(FORMS, parts):

            def both(
                m: Any, b: Any, form: str = form, pattern: Any = pattern, lower: Any = lower
            ) -> Any:
                # PyTorch cannot always add two sparse gradients, so each call has its own matrix.
                m = (m + m.T) / 2 if lower is None else m
                first, second = (self.in_form(m, pattern, form) for _ in range(2))
                options = {"lower": lower, "alpha": 0.1, "beta": 0.2}
                return vesta.solve(first, b, **options), vesta.logdet(second, **options)

            with self.subTest(form=form, lower=lower):
                self.gradcheck(both, a, sides(12, 2))

    def test_least_squares_tall_or_wide_and_damped_or_not(self) -> None:
        for form, j, alpha in product(FORMS, [jacobian(), jacobian().T.copy()], [0, 0.3]):

            def solved(m: Any, b: Any, form: str = form, j: Any = j, alpha: float = alpha) -> Any:
                return vesta.lstsq(self.in_form(m, j, form), b, alpha=alpha)

            with self.subTest(form=form, shape=j.shape, alpha=alpha):
                self.gradcheck(solved, j, sides(len(j)))

    def test_least_squares_of_a_constant_deficient_rank(self) -> None:
        warnings.filterwarnings("ignore", category=vesta.RankDeficientWarning)
        for rows, columns in [(7, 4), (4, 7)]:
            factors = sides(rows, 2), sides(2, columns) + 1
            self.gradcheck(lambda u, v, b: vesta.lstsq(u @ v, b), *factors, sides(rows, 2) ** 2)

    def test_one_factor_of_a_jacobian_serves_solves_and_a_determinant(self) -> None:
        for form in FORMS:

            def both(m: Any, b: Any, form: str = form) -> Any:
                matrix = self.in_form(m, jacobian(), form)
                factor = vesta.cholesky(self.in_form(2 * m, jacobian(), form), normal=True)
                factor.refactor(matrix, alpha=0.1)
                return factor.solve(b), factor.logdet()

            self.gradcheck(both, jacobian(), sides(18))

    def test_a_matrix_of_scipys_passes_the_gradient_of_b(self) -> None:
        for a in (positive_definite(), jacobian()):
            factor = vesta.cholesky(scipy.sparse.csr_matrix(a), normal=len(a) == 18)
            self.gradcheck(factor.solve, sides(len(a), 3))

    def test_gradients_are_pytorchs_and_take_no_second_factor(self) -> None:
        a, b = self.tracked(positive_definite().astype(np.float32)), self.tracked(sides(12))
        with mock.patch.object(c, "solver_factor", wraps=c.solver_factor) as factoring:
            factor = vesta.cholesky(a)
            ours = torch.autograd.grad(b @ factor.solve(b) + factor.logdet(), (a, b))
        self.assertEqual(factoring.call_count, 1)
        cost = b @ torch.linalg.solve(a.double(), b) + torch.logdet(a.double())
        torch.testing.assert_close(ours, torch.autograd.grad(cost, (a, b)))

    def test_second_derivatives_are_refused(self) -> None:
        a, b = self.tracked(positive_definite()), self.tracked(sides(12))
        costs = [
            (vesta.logdet(a), a),
            (vesta.solve(a, b).sum(), a),
            (vesta.lstsq(a, b).sum(), a),
            (vesta.solve(a.detach(), b).square().sum(), b),
        ]
        for cost, leaf in costs:
            (plain,) = torch.autograd.grad(cost, leaf, retain_graph=True)
            (first,) = torch.autograd.grad(cost, leaf, create_graph=True)
            self.assertTrue(torch.equal(first, plain))
            with self.assertRaisesRegex(RuntimeError, "no second derivatives"):
                torch.autograd.grad((first * leaf).sum(), leaf)

    def test_a_sparse_leaf_gets_a_sparse_gradient(self) -> None:
        a = torch.tensor(positive_definite(), device=self.device)
        for leaf in (a.to_sparse(), a.to_sparse_csr()):
            vesta.logdet(leaf.requires_grad_()).backward()
            self.assertEqual(leaf.grad.layout, leaf.layout)
            torch.testing.assert_close(leaf.grad.to_dense(), a.inverse() * (a != 0))

    def test_the_matrix_may_change_before_the_backward_pass_but_not_the_factor(self) -> None:
        j, b = self.tracked(jacobian()), sides(18)
        expected = torch.autograd.grad(vesta.lstsq(j, b).sum(), j)
        scratch = j.clone()
        x = vesta.lstsq(scratch, b)
        scratch.detach().zero_()
        torch.testing.assert_close(torch.autograd.grad(x.sum(), j), expected)
        factor = vesta.qr(j)
        x = factor.solve(b)
        factor.refactor(beta=1)
        with self.assertRaisesRegex(RuntimeError, "refactored"):
            x.sum().backward()


@unittest.skipUnless(torch.cuda.is_available(), "PyTorch has no CUDA device")
class OnCard(OnHost):
    device = "cuda"
