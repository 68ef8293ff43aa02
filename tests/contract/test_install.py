"""What is installed into a prefix works from there, even after the prefix has moved."""

import tempfile
import unittest
from pathlib import Path

from contract import BUILD, CMAKE, ROOT, run


class Install(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        run(CMAKE, "--install", BUILD, "--prefix", self.folder / "staging")
        self.prefix = (self.folder / "staging").rename(self.folder / "prefix")

    def test_a_cmake_project_finds_and_uses_the_library(self) -> None:
        source, build = ROOT / "tests/contract/consumer", self.folder / "consumer"
        run(CMAKE, "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={self.prefix}")
        run(CMAKE, "--build", build)
        self.assertIn(run(build / "consumer"), ["cpu\n", "cuda\n"])

    @unittest.skipUnless((BUILD / "vesta").exists(), "the tool is not built")
    def test_the_tool_runs_on_the_installed_library(self) -> None:
        tool = self.prefix / "bin/vesta"
        self.assertIn("cpu", run(tool, "info").lower())
        self.assertIn(str(self.prefix), run("ldd", tool))
