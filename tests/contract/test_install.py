"""What is installed into a prefix works from there, in each way that the manual offers."""

import os
import re
import tarfile
import unittest
from pathlib import Path

from contract import (
    BUILD,
    CMAKE,
    InFolder,
    examples,
    first_program,
    run,
    symbols_of,
    write_client,
)

# None is under the GPL, but for GCC's with the runtime exception.
PERMITTED = re.compile(
    r"ld-linux|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|g?omp|blas|lapack|camd)\.so"
    r"|lib(openblas|mkl_)"
)
GPL = re.compile("cholmod|spqr|SuiteSparseQR|umfpack|rbio|vesta_ref", re.IGNORECASE)
with_static = unittest.skipUnless((BUILD / "libvesta.a").exists(), "libvesta.a is not built")


def dynamic_entries(binary: Path, kind: str) -> list[str]:
    return re.findall(rf"\({kind}\).*\[(.*)\]", run("readelf", "--dynamic", binary))


class Install(InFolder):
    def setUp(self) -> None:
        super().setUp()
        self.prefix = self.install()
        self.shared = next(self.prefix.rglob("libvesta.so"))
        write_client(self.folder, "find_package")

    def build_with_cmake(self, target: str) -> Path:
        project, build = self.folder / "CMakeLists.txt", self.folder / "build"
        project.write_text(project.read_text().replace("Vesta::vesta", target))
        run(CMAKE, "-S", self.folder, "-B", build, f"-DCMAKE_PREFIX_PATH={self.prefix}")
        run(CMAKE, "--build", build)
        return build / "example"

    def build_with_pkg_config(self, module: str) -> Path:
        (command,) = (each for each in examples("sh", "installing.md") if "pkg-config" in each.code)
        environment = {**os.environ, "PKG_CONFIG_PATH": str(self.shared.parent / "pkgconfig")}
        run("sh", text=command.code.replace("vesta", module), cwd=self.folder, env=environment)
        return self.folder / "example"

    def check_client(self, program: Path, *, static: bool) -> None:
        self.assertEqual("libvesta.so.0" in dynamic_entries(program, "NEEDED"), not static)
        self.assertEqual(run(program), first_program().output)

    def test_find_package(self) -> None:
        self.check_client(self.build_with_cmake("Vesta::vesta"), static=False)

    def test_pkg_config(self) -> None:
        self.check_client(self.build_with_pkg_config("vesta"), static=False)

    @with_static
    def test_find_package_with_the_static_library(self) -> None:
        self.check_client(self.build_with_cmake("Vesta::static"), static=True)

    @with_static
    def test_pkg_config_with_the_static_library(self) -> None:
        self.check_client(self.build_with_pkg_config("vesta-static"), static=True)

    @with_static
    def test_the_static_library_has_the_same_names_and_calls_no_gpl_code(self) -> None:
        static = self.shared.with_suffix(".a")
        exported = symbols_of(self.shared, "--dynamic", "--defined-only")
        self.assertEqual(symbols_of(static, "--extern-only", "--defined-only"), exported)
        self.assertEqual(list(filter(GPL.search, symbols_of(static, "--undefined-only"))), [])

    def test_the_shared_library_links_nothing_under_the_gpl(self) -> None:
        needed = dynamic_entries(self.shared, "NEEDED")
        self.assertIn("libc.so.6", needed)
        self.assertEqual([name for name in needed if not PERMITTED.match(name)], [])
        loaded = [line.split()[0] for line in run("ldd", self.shared).splitlines()]
        self.assertEqual(list(filter(GPL.search, loaded)), [])

    @unittest.skipUnless((BUILD / "vesta").exists(), "the tool is not built")
    def test_the_tool_runs_on_the_installed_library(self) -> None:
        tool = self.prefix / "bin/vesta"
        self.assertIn("cpu", run(tool, "info").lower())
        self.assertIn(str(self.prefix), run("ldd", tool))

    @unittest.skipUnless((BUILD / "vesta-mpi").exists(), "vesta-mpi is not built")
    def test_the_tool_for_ranks_runs_on_the_installed_libraries(self) -> None:
        tool = self.prefix / "bin/vesta-mpi"
        self.assertIn("mpirun", run(tool, "--help"))
        self.assertRegex(run("ldd", tool), rf"libvesta_mpi\S* => {re.escape(str(self.prefix))}")

    def test_the_archive_holds_what_is_installed(self) -> None:
        cpack = Path(CMAKE).with_name("cpack")
        run(cpack, "--config", BUILD / "CPackConfig.cmake", "-B", self.folder / "packed")
        with tarfile.open(next(self.folder.glob("packed/vesta-*.tar.gz"))) as archive:
            packed = {name.partition("/")[2] for name in archive.getnames()} - {""}
        installed = {str(path.relative_to(self.prefix)) for path in self.prefix.rglob("*")}
        self.assertEqual(packed, installed)
