"""CuPy's arrays, on a card."""

import unittest
from typing import Any

import batch_cases
import cases
import model_cases

try:
    import cupy
    import cupyx.scipy.sparse
except ImportError:
    raise unittest.SkipTest("there is no CuPy") from None


@unittest.skipUnless(cupy.cuda.is_available(), "CuPy has no CUDA device")
class OnCard(cases.DeviceCases, model_cases.Cases, batch_cases.Cases):
    forms = ("csr", "csc", "coo")

    def array(self, a: Any) -> Any:
        return cupy.array(a)

    def sparse(self, a: Any, form: str) -> Any:
        matrix = cases.scipy_matrix(a, form)
        if form == "bsr":  # CuPy has none, but the cases that ask for one still hold.
            return matrix
        return getattr(cupyx.scipy.sparse, f"{form}_matrix")(
            matrix.astype(a.dtype if a.dtype.kind == "f" else float)
        )

    def to_numpy(self, x: Any) -> Any:
        self.assertIsInstance(x, cupy.ndarray)
        return x.get()
