"""Speed and memory, with the contenders side by side in one run: `python -m benchmarks --help`."""
