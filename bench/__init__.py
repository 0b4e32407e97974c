"""Benchmarks. Run one with `./run python -m bench.NAME`; `--help` lists its flags."""
