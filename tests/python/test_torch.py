"""PyTorch tensors, on the CPU and on a card."""

import unittest
import warnings
from typing import Any

import cases
import numpy as np
from cases import positive_definite, sides

try:
    import torch
except ImportError:
    raise unittest.SkipTest("there is no PyTorch") from None

import vesta


class OnHost(cases.Cases):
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

    def test_gradients_are_refused_and_not_dropped(self) -> None:
        a, b = positive_definite(), sides(12)
        tracked = self.array(a).requires_grad_()
        with self.assertRaisesRegex(ValueError, "gradients"):
            vesta.cholesky(tracked)
        with torch.no_grad():
            self.check(vesta.cholesky(tracked).solve(self.array(b)), np.linalg.solve(a, b))


@unittest.skipUnless(torch.cuda.is_available(), "PyTorch has no CUDA device")
class OnCard(OnHost, cases.DeviceCases):
    device = "cuda"

    def test_work_queued_on_the_current_stream_comes_first(self) -> None:
        a, b = positive_definite(), sides(12)
        matrix, side = self.array(a), self.array(b)
        factor, busy = vesta.cholesky(matrix), torch.zeros(4096, 4096, device="cuda")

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
