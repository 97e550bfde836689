"""Benchmarks of speed and memory that compare alternatives in one run: `python -m benchmarks --help`."""
