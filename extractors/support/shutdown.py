"""Ending a process at once. Nothing half done counts in a store, so there is little to tidy."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_chores: dict[object, Callable[[], object]] = {}


@contextmanager
def cleanup_on_stop(chore: Callable[[], object]) -> Iterator[None]:
    """`chore` is done if one of the functions below ends the process within the block."""
    _chores[key := object()] = chore
    try:
        yield
    finally:
        del _chores[key]


def stop_on_signals(farewell: str) -> None:
    """A KeyboardInterrupt can be swallowed by a library, or wait on its threads."""
    first = os.getpid()

    def stop(number: int, _: object) -> None:
        _tidy()
        if os.getpid() == first:  # not from every worker
            with suppress(OSError):
                os.write(2, f"\n{farewell}\n".encode())
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, stop)


def stop_when(gone: Callable[[], bool], every: float) -> None:
    def watch() -> None:
        while not gone():
            time.sleep(every)
        _tidy()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def stop_with_parent(parent: int) -> None:
    stop_when(lambda: os.getppid() != parent, 0.05)


def _tidy() -> None:
    for chore in list(_chores.values()):
        with suppress(Exception):
            chore()
