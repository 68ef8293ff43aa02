"""Programs that follow the released manual and headers, which come from git, keep working."""

import re
import shutil
import tempfile
import unittest
from collections.abc import Iterator
from pathlib import Path

import test_manual
from contract import (
    BUILD,
    CC,
    ROOT,
    STRICT,
    Example,
    InFolder,
    examples,
    functions_in,
    run,
    symbols_of,
)

COMMIT = "b0a9008598880c69ad2983cb81ed0bdd813798d9"  # Version 0.1.0.
SCRATCH = tempfile.TemporaryDirectory()
RELEASE = Path(SCRATCH.name)


def setUpModule() -> None:
    unittest.addModuleCleanup(SCRATCH.cleanup)
    try:
        run("git", "cat-file", "-e", COMMIT, cwd=ROOT)
    except (AssertionError, FileNotFoundError):
        raise unittest.SkipTest("there is no git history back to the release") from None
    tar = RELEASE / "release.tar"
    run("git", "archive", "-o", tar, COMMIT, "README.md", "docs", "include", cwd=ROOT)
    run("tar", "-xf", tar, cwd=RELEASE)


class NotRebuilt(test_manual.Manual):
    """The released examples, with the released headers and today's library."""

    def examples(self, language: str) -> list[Example]:
        found = examples(language, root=RELEASE)
        self.assertTrue(found)
        return found

    def install(self) -> Path:
        prefix = super().install()
        shutil.rmtree(prefix / "include")
        shutil.copytree(RELEASE / "include", prefix / "include")
        return prefix


class Rebuilt(test_manual.Manual):
    """With today's headers, those released examples that today's manual no longer has."""

    def examples(self, language: str) -> list[Example]:
        kept = {(each.code, each.output) for each in examples(language)}
        released = examples(language, root=RELEASE)
        return [each for each in released if (each.code, each.output) not in kept]


def constants(code: str) -> Iterator[str]:
    """C expressions for each enum value, each field's offset and size, and each fixed size."""
    for body in re.findall(r"\benum \{(.*?)\}", code, re.DOTALL):
        yield from re.findall(r"(?:^|,)\s*(\w+)", body)
    for name in re.findall(r"^typedef \w+_t (\w+);", code, re.MULTILINE):
        yield f"sizeof({name})"
    for body, struct in re.findall(r"\bstruct \w+ \{(.*?)\} (\w+);", code, re.DOTALL):
        if "struct_size" not in body:
            yield f"sizeof({struct})"
        plain = re.sub(r"\(\*(\w+)\)\([^)]*\)", r" \1", body)  # Without functions' parameters.
        for field in re.findall(r"(\w+)(?:\[\w+\])*[,;]", plain):
            yield f"offsetof({struct}, {field})"
            yield f"sizeof((({struct} *)0)->{field})"


class Interface(InFolder):
    def setUp(self) -> None:
        super().setUp()
        self.headers = sorted((RELEASE / "include/vesta").glob("*.h"))
        text = "".join(header.read_text() for header in self.headers)
        self.code = re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)
        self.includes = "".join(f"#include <vesta/{header.name}>\n" for header in self.headers)

    def evaluate(self, include: Path) -> list[str]:
        prints = "".join(
            f'printf("{each} = %lld\\n", (long long){each});\n' for each in constants(self.code)
        )
        source = f"#include <stdio.h>\n{self.includes}int main(void) {{\n{prints}}}\n"
        run(CC, "-xc", "-std=c11", f"-I{include}", "-o", self.folder / "print", "-", text=source)
        return run(self.folder / "print").splitlines()

    def test_fields_and_enum_values_are_unchanged(self) -> None:
        released = self.evaluate(RELEASE / "include")
        self.assertIn("VESTA_METHOD_CG = 9", released)
        self.assertIn("offsetof(vesta_allocator, release) = 16", released)
        self.assertIn("sizeof(((vesta_device_properties *)0)->name) = 256", released)
        self.assertEqual(self.evaluate(ROOT / "include"), released)

    def test_every_function_is_still_exported(self) -> None:
        declared = functions_in(self.headers)
        self.assertIn("vesta_solver_solve", declared)
        exported = symbols_of(BUILD / "libvesta.so", "--dynamic", "--defined-only")
        if reference := next(BUILD.rglob("libvesta_ref.so"), None):
            exported |= symbols_of(reference, "--dynamic", "--defined-only")
        else:
            declared -= functions_in([RELEASE / "include/vesta/reference.h"])
        self.assertEqual(declared - exported, set())

    def test_functions_and_callbacks_keep_their_types(self) -> None:
        """C allows a declaration to be repeated only with a compatible type."""
        old = re.findall(r"^(?:VESTA_API\b|typedef [^;{]*\(\*)[^;]*;", self.code, re.MULTILINE)
        self.assertGreater(len(old), len(functions_in(self.headers)))
        source = self.includes + "\n".join(old)
        run(CC, "-xc", "-std=c11", *STRICT, "-fsyntax-only", "-", text=source)
