"""Stand-ins for outside providers, on loopback, which the tests and the benchmarks share."""
