"""Tests take pycolmap from here, so that they are skipped where it is missing."""

import unittest

try:
    import pycolmap
except ImportError:
    raise unittest.SkipTest("pycolmap is not installed") from None

pycolmap.logging.minloglevel = int(pycolmap.logging.Level.ERROR)

__all__ = ["pycolmap"]
