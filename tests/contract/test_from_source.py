"""FetchContent and pip, which both compile the library.

CTest leaves these out, because they are quick only where ccache has the objects: .ci/run has just
built them, with the same flags and at the same depth. pip needs its package index.
"""

import os
import shutil
import sys
from pathlib import Path

from contract import CC, CMAKE, CXX, ROOT, InFolder, first_program, run, write_client

SETTINGS = ["VESTA_WERROR=ON", "VESTA_WITH_CUDA=OFF", "CMAKE_BUILD_TYPE=Release"]


class FromSource(InFolder):
    def setUp(self) -> None:
        super().setUp()
        self.build = ROOT / "build-client"
        self.addCleanup(shutil.rmtree, self.build, ignore_errors=True)

    def test_fetch_content(self) -> None:
        write_client(self.folder, "FetchContent")
        configure: list[str | Path] = [CMAKE, "-S", self.folder, "-B", self.build]
        configure += [f"-D{setting}" for setting in SETTINGS]
        run(*configure, f"-DVESTA_URL={ROOT.as_uri()}")
        self.assertTrue((self.build / "_deps/vesta-src/.git").is_dir())
        # The clone has neither uncommitted changes nor the paths that ccache knows.
        run(*configure, f"-DFETCHCONTENT_SOURCE_DIR_VESTA={ROOT}")
        run(CMAKE, "--build", self.build)
        self.assertEqual(run(self.build / "example"), first_program().output)
        built = {
            path.name for path in self.build.rglob("libvesta*") if path.suffix in (".so", ".a")
        }
        self.assertEqual(built, {"libvesta.so"})

    def test_a_wheel_passes_the_python_tests(self) -> None:
        pip: list[str | Path] = [sys.executable, "-m", "pip"]
        settings = [f"--config-settings=cmake.define.{setting}" for setting in SETTINGS]
        settings.append(f"--config-settings=build-dir={self.build}")
        # Left alone, pip takes Python's own compilers, whose objects ccache does not have.
        compilers = {**os.environ, "CC": CC, "CXX": CXX}
        run(*pip, "wheel", "--no-deps", "--wheel-dir", self.folder, *settings, ROOT, env=compilers)
        (wheel,) = self.folder.glob("vesta-*-py3-none-linux_*.whl")
        site = self.folder / "site"
        run(*pip, "install", "--no-deps", "--target", site, wheel)
        self.assertTrue((site / "vesta/py.typed").exists())
        environment = {**os.environ, "PYTHONPATH": str(site), "VESTA_LIBRARY": ""}
        run(sys.executable, "-B", "-m", "unittest", cwd=ROOT / "tests/python", env=environment)
