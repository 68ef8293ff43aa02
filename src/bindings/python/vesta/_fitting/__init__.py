"""SciPy's `least_squares`, over the library's minimizer."""
