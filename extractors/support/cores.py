"""Counts the processor's cores without importing torch."""

import os


def usable_cores() -> int:
    """Return how many cores this process may run on, which a scheduler such as Slurm may have limited."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
