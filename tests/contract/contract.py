"""What the contract tests share. CTest names the tools and the build folder in the environment."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("VESTA_BUILD", ROOT / "build"))
CC = os.environ.get("CC", "cc")
CXX = os.environ.get("CXX", "c++")
CMAKE = os.environ.get("CMAKE", "cmake")
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{ROOT / 'include'}"]


def run(*command: str | Path, text: str = "") -> str:
    """Gives `text` to a command that must succeed, and returns what it prints."""
    result = subprocess.run(command, input=text, capture_output=True, text=True)
    if result.returncode != 0:
        words = " ".join(map(str, command))
        raise AssertionError(f"{words} exited {result.returncode}\n{result.stdout}{result.stderr}")
    return result.stdout
