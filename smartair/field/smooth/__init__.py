"""The smooth field: Gaussian processes that share one learned kernel, fitted to a moving probe."""
