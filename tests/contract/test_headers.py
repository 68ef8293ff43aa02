"""The public headers stand alone, and the library exports what they declare and nothing else."""

import re
import unittest

from contract import BUILD, CC, CXX, ROOT, STRICT, run

HEADERS = sorted((ROOT / "include/vesta").glob("*.h"))


class Headers(unittest.TestCase):
    def compile_each(self, compiler: str, *language: str) -> None:
        self.assertTrue(HEADERS)
        for header in HEADERS:
            twice = f"#include <vesta/{header.name}>\n" * 2
            run(compiler, *language, *STRICT, "-Wpadded", "-fsyntax-only", "-", text=twice)

    def test_each_is_c11_without_implicit_padding(self) -> None:
        self.compile_each(CC, "-xc", "-std=c11", "-Wstrict-prototypes")

    def test_each_is_cpp_without_implicit_padding(self) -> None:
        self.compile_each(CXX, "-xc++", "-std=c++11")
        self.compile_each(CXX, "-xc++", "-std=c++20")

    def test_the_library_exports_exactly_their_functions(self) -> None:
        text = "".join(header.read_text() for header in HEADERS if header.name != "reference.h")
        declared = re.findall(r"^VESTA_API\b[^(;]*\b(vesta_\w+)\(", text, re.MULTILINE)
        symbols = run("nm", "--dynamic", "--defined-only", "--portability", BUILD / "libvesta.so")
        self.assertEqual({line.split()[0] for line in symbols.splitlines()}, set(declared))
