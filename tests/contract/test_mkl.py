"""However CMake finds MKL, only one OpenMP runtime is linked.

Empty libraries with MKL's names stand in for it, so this checks what is linked, and no results.
"""

import os
import re
from pathlib import Path

from contract import BUILD, CC, CMAKE, ROOT, InFolder, run

LAYERS = ["intel_lp64", "gnu_thread", "intel_thread", "sequential", "core", "rt"]
SEQUENTIAL = {"mkl_intel_lp64", "mkl_sequential", "mkl_core"}
PROJECT = f"""
cmake_minimum_required(VERSION 3.22)
project(Client C CXX)
include({ROOT}/cmake/Dependencies.cmake)
add_library(client SHARED client.c)
target_link_libraries(client PRIVATE vesta_host_libraries)
"""
CLIENT = """
void sgemm_(void);
void multiply(void) {
#pragma omp parallel
    sgemm_();
}
"""
PLAYS_MKL_RT = """
#include <stdio.h>
static int layer;
int MKL_Set_Threading_Layer(int asked) { return layer = asked; }
int main(void) { printf(layer == 3 ? "GNU" : "its own"); }
"""


class Mkl(InFolder):
    def setUp(self) -> None:
        super().setUp()
        self.mkl = self.folder / "mkl/lib"
        self.mkl.mkdir(parents=True)
        for name in ["iomp5", *(f"mkl_{layer}" for layer in LAYERS)]:
            file = f"lib{name}.so.2"
            code = "void sgemm_(void) {} void cheev_(void) {}"
            run(CC, "-shared", f"-Wl,-soname,{file}", "-xc", "-", "-o", self.mkl / file, text=code)
            (self.mkl / f"lib{name}.so").symlink_to(file)
        for name in ("blas", "lapack"):
            (self.mkl / f"lib{name}.so").symlink_to("libmkl_rt.so.2")
        (self.folder / "CMakeLists.txt").write_text(PROJECT)
        (self.folder / "client.c").write_text(CLIENT)

    def linked_with(self, vendor: str) -> set[str]:
        """The names of the layers of MKL and the OpenMP runtimes that a library then needs."""
        build = self.folder / "build"
        settings = [f"-DBLA_VENDOR={vendor}", f"-DCMAKE_PREFIX_PATH={self.mkl.parent}"]
        # The compilers and OpenMP are found only once.
        forget = ["-UBLAS_*", "-ULAPACK_*"]
        environment = {**os.environ, "MKLROOT": str(self.mkl.parent)}
        run(CMAKE, "-S", self.folder, "-B", build, *forget, *settings, env=environment)
        run(CMAKE, "--build", build)
        entries = run("readelf", "--dynamic", build / "libclient.so")
        return set(re.findall(r"NEEDED.*\[lib(mkl_\w+|\w*omp\w*)\.so", entries))

    def test_the_threading_layer_is_that_of_the_compilers_runtime(self) -> None:
        gnu = {"gomp", "mkl_intel_lp64", "mkl_gnu_thread", "mkl_core"}
        llvm = {"omp", "mkl_intel_lp64", "mkl_intel_thread", "mkl_core"}
        self.assertIn(self.linked_with("Intel10_64lp"), [gnu, llvm])
        for vendor in ("All", "Intel10_64lp_seq"):
            linked = self.linked_with(vendor)
            self.assertTrue(linked in [gnu, llvm] or linked - {"gomp", "omp"} <= SEQUENTIAL, linked)

    def test_mkl_without_that_layer_is_refused(self) -> None:
        for file in self.mkl.glob("libmkl_*_thread.so*"):
            file.unlink()
        for vendor in ("Intel10_64_dyn", "Generic"):
            with self.assertRaisesRegex(AssertionError, "The BLAS is MKL"):
                self.linked_with(vendor)

    def test_mkl_rt_is_asked_for_the_gnu_layer_before_the_program_starts(self) -> None:
        program, library = self.folder / "program", BUILD / "libvesta.so"
        link: list[str | Path] = ["-Wl,--no-as-needed", library, f"-Wl,-rpath,{BUILD}"]
        run(CC, "-xc", "-", "-xnone", "-rdynamic", "-o", program, *link, text=PLAYS_MKL_RT)
        is_gnu = "libgomp" in run("readelf", "--dynamic", library)
        for asked, layer in [(None, "GNU"), ("INTEL", "GNU"), ("SEQUENTIAL", "its own")]:
            environment = {**os.environ, "MKL_THREADING_LAYER": asked}
            output = run(program, env={k: v for k, v in environment.items() if v is not None})
            self.assertEqual(output, layer if is_gnu else "its own")
