"""Many systems with one pattern: `cholesky_batch`."""
