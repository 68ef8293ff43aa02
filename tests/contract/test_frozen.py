"""A program built against the headers of a release keeps working with today's library."""

import re
from collections.abc import Iterator
from pathlib import Path

from contract import BUILD, CC, ROOT, STRICT, WARNINGS, InFolder, functions_in, run, symbols_of

RELEASE = ROOT / "tests/contract/frozen/0.1"
FROZEN = sorted((RELEASE / "vesta").glob("*.h"))
CODE = re.sub(r"/\*.*?\*/", "", "".join(header.read_text() for header in FROZEN), flags=re.DOTALL)
INCLUDES = "".join(f"#include <vesta/{header.name}>\n" for header in FROZEN)


def constants() -> Iterator[str]:
    """C expressions for each enum value, each field's offset and size, and each fixed size."""
    for body in re.findall(r"\benum \{(.*?)\}", CODE, re.DOTALL):
        yield from re.findall(r"(?:^|,)\s*(\w+)", body)
    for name in re.findall(r"^typedef \w+_t (\w+);", CODE, re.MULTILINE):
        yield f"sizeof({name})"
    for body, struct in re.findall(r"\bstruct \w+ \{(.*?)\} (\w+);", CODE, re.DOTALL):
        if "struct_size" not in body:
            yield f"sizeof({struct})"
        plain = re.sub(r"\(\*(\w+)\)\([^)]*\)", r" \1", body)  # Without functions' parameters.
        for field in re.findall(r"(\w+)(?:\[\w+\])*[,;]", plain):
            yield f"offsetof({struct}, {field})"
            yield f"sizeof((({struct} *)0)->{field})"


class Frozen(InFolder):
    def evaluate(self, include: Path) -> list[str]:
        prints = "".join(
            f'printf("{each} = %lld\\n", (long long){each});\n' for each in constants()
        )
        source = f"#include <stdio.h>\n{INCLUDES}int main(void) {{\n{prints}}}\n"
        run(CC, "-xc", "-std=c11", f"-I{include}", "-o", self.folder / "print", "-", text=source)
        return run(self.folder / "print").splitlines()

    def test_fields_and_enum_values_are_unchanged(self) -> None:
        released = self.evaluate(RELEASE)
        self.assertIn("VESTA_METHOD_CG = 9", released)
        self.assertIn("offsetof(vesta_allocator, release) = 16", released)
        self.assertIn("sizeof(((vesta_device_properties *)0)->name) = 256", released)
        self.assertEqual(self.evaluate(ROOT / "include"), released)

    def test_every_function_is_still_exported(self) -> None:
        declared = functions_in(FROZEN)
        self.assertIn("vesta_solver_solve", declared)
        exported = symbols_of(BUILD / "libvesta.so", "--dynamic", "--defined-only")
        if reference := next(BUILD.rglob("libvesta_ref.so"), None):
            exported |= symbols_of(reference, "--dynamic", "--defined-only")
        else:
            declared -= functions_in([RELEASE / "vesta/reference.h"])
        self.assertEqual(declared - exported, set())

    def test_functions_and_callbacks_keep_their_types(self) -> None:
        """C allows a declaration to be repeated only with a compatible type."""
        old = re.findall(r"^(?:VESTA_API\b|typedef [^;{]*\(\*)[^;]*;", CODE, re.MULTILINE)
        self.assertGreater(len(old), len(functions_in(FROZEN)))
        run(CC, "-xc", "-std=c11", *STRICT, "-fsyntax-only", "-", text=INCLUDES + "\n".join(old))

    def test_an_old_client_runs(self) -> None:
        client = self.folder / "client"
        link = [f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lvesta"]
        run(CC, "-std=c11", *WARNINGS, f"-I{RELEASE}", RELEASE / "client.c", "-o", client, *link)
        self.assertEqual(run(client), "dense-cholesky 3.000 2.000 0.333 0.500\n")
