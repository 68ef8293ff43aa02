"""Includes point one way, and vendor code stays where it belongs."""

import re
import unittest
from pathlib import Path

from contract import ROOT

SEAMS = {"include", "src/base", "src/backend", "src/formulas"}
# What each layer may include besides itself.
LAYERS = {
    "include": set(),
    "src/base": {"include"},
    "src/backend": SEAMS,
    "src/formulas": SEAMS,
    "src/runtime": SEAMS,
    "src/matrix": SEAMS | {"src/runtime"},
    "src/symbolic": SEAMS | {"src/runtime"},
    "src/solve": SEAMS | {"src/runtime", "src/matrix", "src/symbolic"},
    "src/covariance": SEAMS | {"src/runtime", "src/matrix", "src/symbolic", "src/solve"},
    "src/nonlinear": SEAMS | {"src/runtime", "src/matrix", "src/symbolic", "src/solve"},
    "src/cli": {"include", "src/base", "gpu/common/grid.cuh"},
    "gpu/common/grid.cuh": {"src/base"},
    "gpu": SEAMS | {"gpu/common/grid.cuh"},
    "cpu_ref/host": SEAMS,
    "cpu_ref/suitesparse": SEAMS | {"cpu_ref/host"},
}
# The only layers that may include these outside headers. CHOLMOD and SPQR are under the GPL.
VENDORS = {
    r"cuda|cublas|cusolver|cusparse|cub/|nvtx": {"gpu", "gpu/common/grid.cuh", "src/cli"},
    r"(suitesparse/)?(cholmod|SuiteSparseQR)": {"cpu_ref/suitesparse"},
    r"cudss": set(),
}
SEARCH_PATH = ["include", "src", "src/cli", ".", "gpu/ptx", "cpu_ref"]
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def sources() -> list[Path]:
    return [
        path
        for folder in ("include", "src", "gpu", "cpu_ref")
        for path in (ROOT / folder).rglob("*")
        if path.suffix in {".c", ".cpp", ".cu", ".h", ".hpp", ".cuh"}
    ]


def layer_of(path: Path) -> str | None:
    return next((layer for layer in LAYERS if path.is_relative_to(ROOT / layer)), None)


def may_include(source: Path, name: str) -> bool:
    layer = layer_of(source)
    if layer is None:
        return False
    for folder in [source.parent, *(ROOT / folder for folder in SEARCH_PATH)]:
        if (folder / name).is_file():
            return layer_of((folder / name).resolve()) in LAYERS[layer] | {layer}
    return all(layer in layers for vendor, layers in VENDORS.items() if re.match(vendor, name))


class Layers(unittest.TestCase):
    def test_every_include_points_down(self) -> None:
        includes = [
            (path, name) for path in sources() for name in INCLUDE.findall(path.read_text())
        ]
        self.assertTrue(includes)
        wrong = [f"{path}: {name}" for path, name in includes if not may_include(path, name)]
        self.assertEqual(wrong, [])

    def test_wrong_includes_are_noticed(self) -> None:
        for source, name in [
            ("src/base/a.c", "backend/backend.h"),
            ("src/cli/a.c", "../backend/backend.h"),
            ("src/cli/a.c", "device.h"),
            ("gpu/a.c", "runtime/backends.h"),
            ("include/vesta/a.h", "cuda_runtime_api.h"),
            ("src/solve/a.c", "cholmod.h"),
        ]:
            self.assertFalse(may_include(ROOT / source, name), f"{source} includes {name}")

    def test_one_file_of_the_library_tests_for_cuda(self) -> None:
        library = [path for path in sources() if layer_of(path) != "src/cli"]
        testers = [path for path in library if "VESTA_HAVE_CUDA" in path.read_text()]
        self.assertEqual(testers, [ROOT / "src/runtime/backends.c"])
