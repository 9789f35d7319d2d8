"""The benchmarks of `labelwarp fit`. Test photos are scored here, and choose nothing."""
