"""Gene shaving of two blocks by their generalised SVD."""
