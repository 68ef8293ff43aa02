"""The README's example works as it is printed."""

import re
import tempfile
import unittest
from pathlib import Path

from contract import BUILD, CC, ROOT, STRICT, run


class Readme(unittest.TestCase):
    def test_the_first_c_example_compiles_and_runs(self) -> None:
        readme = (ROOT / "README.md").read_text()
        examples = re.findall(r"^```c\n(.*?)^```", readme, re.MULTILINE | re.DOTALL)
        self.assertTrue(examples, "the README has no C example")
        with tempfile.TemporaryDirectory() as folder:
            program = Path(folder, "example")
            link = [f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lvesta", "-lm"]
            run(CC, "-std=c11", *STRICT, "-xc", "-", "-o", program, *link, text=examples[0])
            self.assertNotEqual(run(program), "")
