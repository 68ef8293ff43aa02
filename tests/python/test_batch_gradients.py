"""The gradients of batches in PyTorch, on the CPU and on a card."""

import gc
import unittest
import weakref
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from batch_cases import JACOBIANS, MATRICES, stored
from cases import PARTS, scipy_matrix, sides

try:
    import torch
except ImportError:
    raise unittest.SkipTest("there is no PyTorch") from None

import vesta


def solve(pattern: Any, options: Any, values: Any, b: Any, *damping: Any) -> Any:
    terms = dict(zip(["damping", "alpha", "beta"], damping, strict=False))
    return vesta.cholesky_batch(pattern, values, **options, **terms).solve(b)


class OnHost(unittest.TestCase):
    device = "cpu"

    def tracked(self, a: Any) -> Any:
        return torch.tensor(a, device=self.device, requires_grad=True)

    def check_gradients(self, matrices: Any, form: str, b: Any, **options: Any) -> None:
        pattern = None if form == "dense" else scipy_matrix(matrices[0], form)
        arguments = stored(matrices, form), b, sides(2, 12), np.array([0.3, 0.1]), np.array(0.2)
        call = partial(solve, pattern, options)
        torch.autograd.gradcheck(call, [*map(self.tracked, arguments)], fast_mode=True)

    def test_values_dampings_and_sides_of_symmetric_systems(self) -> None:
        for form, lower in product(["dense", "csr", "csc", "bsr"], [True, False]):
            self.check_gradients(PARTS[lower](MATRICES[:2]), form, sides(2, 12), lower=lower)

    def test_values_dampings_and_sides_of_least_squares(self) -> None:
        for form, count in product(["dense", "csr", "bsr"], [(), (2,)]):
            self.check_gradients(JACOBIANS[:2], form, sides(2, 18, *count), normal=True)

    def test_a_whole_matrix_has_a_symmetric_gradient(self) -> None:
        a, b = self.tracked(MATRICES), self.tracked(sides(4, 12))
        (gradient,) = torch.autograd.grad(solve(None, {}, a, b).square().sum(), a)
        (general,) = torch.autograd.grad(torch.linalg.solve(a, b).square().sum(), a)
        torch.testing.assert_close(gradient, (general + general.mT) / 2)

    def test_an_unrolled_optimizer_needs_one_analysis_and_leaks_nothing(self) -> None:
        j, b = self.tracked(JACOBIANS), self.tracked(sides(4, 18))
        factor = vesta.cholesky_batch(None, j.detach(), normal=True)

        def by_vesta(jacobian: Any) -> Any:
            factor.refactor(jacobian, beta=0.1)
            return factor.solve(b)

        def by_torch(jacobian: Any) -> Any:
            normal = jacobian.mT @ jacobian + 0.1 * torch.eye(12).to(j)
            return torch.linalg.solve(normal, jacobian.mT @ b[..., None])[..., 0]

        gradients = []
        for step in (by_vesta, by_torch):
            x = torch.zeros(4, 12).to(j)
            for _ in range(3):
                x = step(j * (1 + x[:, None] ** 2))
            gradients.append(torch.autograd.grad(x.sum(), (j, b)))
        torch.testing.assert_close(*gradients)
        torch.testing.assert_close(factor.solve(b), x)
        alive = weakref.ref(factor._solver)
        factor = vesta.cholesky_batch(None, MATRICES)
        gc.collect()
        self.assertIsNone(alive())

    def test_a_failed_system_adds_nothing_to_a_shared_gradient(self) -> None:
        jacobians, b = JACOBIANS.copy(), torch.tensor(sides(4, 18), device=self.device)
        jacobians[1, 0, 0] = np.nan
        j, beta = self.tracked(jacobians), self.tracked(0.5)
        factor = vesta.cholesky_batch(None, j, normal=True, beta=beta, on_failure="ignore")
        loss = factor.solve(b)[factor.success].sum()
        others = [0, 2, 3]
        expected = vesta.cholesky_batch(None, j[others], normal=True, beta=beta).solve(b[others])
        torch.testing.assert_close(
            torch.autograd.grad(loss, (j, beta)), torch.autograd.grad(expected.sum(), (j, beta))
        )

    def test_float32_gets_gradients_of_its_type_and_second_ones_are_refused(self) -> None:
        j = self.tracked(JACOBIANS.astype(np.float32))
        x = solve(None, {"normal": True}, j, sides(4, 18))
        (gradient,) = torch.autograd.grad(x.square().sum(), j, create_graph=True)
        self.assertEqual((x.dtype, gradient.dtype), (torch.float64, torch.float32))
        with self.assertRaisesRegex(RuntimeError, "second derivatives"):
            gradient.sum().backward()


@unittest.skipUnless(torch.cuda.is_available(), "PyTorch has no CUDA device")
class OnCard(OnHost):
    device = "cuda"
