"""What the benchmarks share: servers to measure, lean clients, meters and the report."""
