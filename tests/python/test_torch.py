"""PyTorch tensors, on the CPU and on a card."""

import unittest
import warnings
from collections.abc import Callable
from typing import Any

import batch_cases
import cases
import model_cases
import numpy as np
import sample_problems
from cases import positive_definite, sides

try:
    import torch
except ImportError:
    raise unittest.SkipTest("there is no PyTorch") from None

import vesta


class OnHost(cases.Cases, model_cases.Cases, batch_cases.Cases):
    device = "cpu"

    def setUp(self) -> None:
        warnings.filterwarnings("ignore", "Sparse .* tensor support is in beta")

    def array(self, a: Any) -> Any:
        return torch.tensor(a, device=self.device)

    def sparse(self, a: Any, form: str) -> Any:
        layout, block = getattr(torch, f"sparse_{form}"), (3, 3) if form == "bsr" else None
        return torch.tensor(a).to_sparse(layout=layout, blocksize=block).to(self.device)

    def to_numpy(self, x: Any) -> Any:
        self.assertEqual(x.device.type, self.device)
        return x.cpu().numpy()

    def test_gradients_that_cannot_be_had_are_refused_and_not_dropped(self) -> None:
        a, b = self.array(positive_definite()), self.array(sides(12))
        factor = vesta.cholesky(a)
        scene = sample_problems.bundle()
        calls: list[tuple[Callable[[Any], object], Any]] = [
            (lambda tracked: factor.refactor(damping=tracked), b),
            (lambda tracked: factor.refactor(beta=tracked), b[0].abs()),
            (lambda tracked: factor.solve([tracked] * 12), b[0]),
            (lambda tracked: vesta.cholesky(tracked).covariance(), a),
            (lambda tracked: vesta.cholesky(tracked).L(), a),
            (lambda tracked: vesta.cholesky(tracked).solve_L(b), a),
            (factor.solve_Lt, b),
            (
                lambda tracked: vesta.bundle_adjust(**scene | {"pixels": tracked}),
                self.array(scene["pixels"]),
            ),
        ]
        for call, value in calls:
            tracked = value.clone().requires_grad_()
            with self.assertRaisesRegex(ValueError, "gradients"):
                call(tracked)
            if value.ndim:
                with torch.no_grad():
                    call(tracked)

    def test_no_argument_may_carry_a_forward_mode_gradient(self) -> None:
        a, b = self.array(positive_definite()), self.array(sides(12))
        warnings.filterwarnings("ignore", ".*torch.jit.script")
        factor, forward = vesta.cholesky(a), torch.autograd.forward_ad
        calls: list[tuple[Callable[[Any], object], Any]] = [
            (vesta.cholesky, a),
            (factor.refactor, a),
            (factor.solve, b),
            (lambda tracked: vesta.lstsq(a, tracked), b),
            (lambda tracked: factor.refactor(damping=tracked), b),
            (lambda tracked: factor.refactor(beta=tracked), b[0].abs()),
        ]
        for call, value in calls:
            # Unlike the reverse mode, the forward mode goes on under no_grad().
            with forward.dual_level(), torch.no_grad():
                call(value)
                with self.assertRaisesRegex(ValueError, "forward-mode"):
                    call(forward.make_dual(value, torch.ones_like(value)))
        with self.assertRaisesRegex(ValueError, "forward-mode"):
            torch.func.jvp(factor.solve, (b,), (b,))
        for form in self.forms:
            sparse = self.sparse(positive_definite(), form)
            with forward.dual_level():
                vesta.cholesky(sparse)

    def test_masks_are_refused_and_not_dropped(self) -> None:
        warnings.filterwarnings("ignore", "The PyTorch API of MaskedTensors")
        a, b = self.array(positive_definite()), self.array(sides(12))
        with self.assertRaisesRegex(ValueError, "masks"):
            vesta.lstsq(torch.masked.masked_tensor(a, a < 5), b)
        with self.assertRaisesRegex(ValueError, "masks"):
            vesta.lstsq(a, torch.masked.masked_tensor(b, b > 0))

    def test_sparse_values_may_change_after_the_call(self) -> None:
        a, b = positive_definite(), sides(12)
        for form in ("csr", "csc", "bsr"):
            matrix = self.sparse(a, form)
            factor = vesta.cholesky(matrix)
            matrix.values().zero_()
            factor.refactor()
            self.check(factor.solve(self.array(b)), np.linalg.solve(a, b))


@unittest.skipUnless(torch.cuda.is_available(), "PyTorch has no CUDA device")
class OnCard(OnHost, cases.DeviceCases):
    device = "cuda"

    def test_work_queued_on_the_current_stream_comes_first(self) -> None:
        a, b = positive_definite(), sides(12)
        matrix, side = self.array(a), self.array(b)
        # Comparing the triangles would wait for the stream by itself.
        factor, busy = vesta.cholesky(matrix, lower=True), torch.zeros(4096, 4096, device="cuda")

        def double_late(array: Any) -> None:
            for _ in range(20):
                busy @ busy
            array.mul_(2)

        torch.cuda.synchronize()
        for scale, stream in [(2, torch.cuda.Stream()), (4, torch.cuda.default_stream())]:
            with torch.cuda.stream(stream):
                double_late(matrix)
                factor.refactor(matrix)
                double_late(side)
                x = factor.solve(side)
            self.check(x, np.linalg.solve(scale * a, scale * b))
