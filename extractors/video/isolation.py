"""Runs decoders in processes of their own, so that a video that hangs or crashes one costs only itself.

multiprocessing would not do: a fork inherits torch's threads, and a spawn runs the user's script again.
"""

import atexit
import errno
import mmap
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from pkgutil import resolve_name
from typing import IO, Any

from extractors.support.errors import InputError, TransientError
from extractors.support.shutdown import stop_with_parent

_TICK = 0.1  # seconds
_START_SECONDS = 600  # imports from a network disk can be slow, and are not the video's fault
_CRASHES = ("SIGSEGV", "SIGABRT", "SIGBUS", "SIGFPE", "SIGILL")
_STOPS = ("SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2")
_MACHINE_ERRORS = (errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.EAGAIN, errno.ENOSPC, errno.ESTALE)
_SPARE_BYTES = 32 << 20

_idle: list["_Process"] = []
_answers: IO[bytes] | None = None  # within a decoding process
_last_pulse = 0.0


def isolated(
    function: str, path: Path, arguments: Sequence[object], patience: float, most: int | None = None
) -> Iterator[Any]:
    """What `module:function` returns for a path and `arguments`, or the `most` first items that it yields.

    It is given up if it shows no sign of life for `patience` seconds.
    """
    try:
        process, finished = _take(), False
    except OSError as error:
        raise TransientError(f"{path}: its decoder could not be started ({error.strerror})") from error
    try:
        process.ask((Path.cwd(), function, path, arguments, most))
        process.answer(path, _START_SECONDS)
        while not finished:
            kind, value = process.answer(path, patience)
            finished = kind in ("end", "error")
            if kind == "error":
                raise value
            if kind == "item":
                yield value
    finally:
        if finished:
            _idle.append(process)
        else:
            process.close()


def report_alive() -> None:
    """A sign of life, from work that is slow to yield."""
    global _last_pulse
    if _answers and time.monotonic() - _last_pulse > _TICK:
        _last_pulse = time.monotonic()
        _send("pulse")


def is_machine_fault(error: BaseException | None) -> bool:
    """Whether an error says that the machine ran out of something, and so says nothing about a file."""
    disk_failed = type(error) is OSError and error.errno == errno.EIO  # FFmpeg's EIO is often a short file
    return isinstance(error, MemoryError) or getattr(error, "errno", None) in _MACHINE_ERRORS or disk_failed


def require_memory(size: int = 0) -> None:
    """Raise the system's error unless that many bytes, and some to spare, could still be had."""
    mmap.mmap(-1, size + _SPARE_BYTES).close()


@contextmanager
def machine_faults(path: Path) -> Iterator[None]:
    """Turn the machine's faults into a Mishap, before anything can blame the file for them."""
    try:
        yield
    except Exception as error:
        if is_machine_fault(error):
            raise _not_the_videos_fault(path, error) from error
        try:
            require_memory()  # FFmpeg often blames the data when it cannot get memory
        except (OSError, MemoryError) as shortage:
            raise _not_the_videos_fault(path, shortage) from error
        raise


def _not_the_videos_fault(path: Path, error: BaseException) -> TransientError:
    """The cause is worded without the file, so that many failures can be told as one."""
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return TransientError(f"{path}: its decoder ran out of memory")
    if is_machine_fault(error):
        return TransientError(f"{path}: the machine could not read it ({getattr(error, 'strerror', '')})")
    cause = traceback.format_exception_only(error)[-1].strip()
    cause = cause.replace(str(path.absolute()), "the video").replace(str(path), "the video")
    return TransientError(f"{path}: a fault in paraground or its libraries, not in the video ({cause})")


class _Process:
    def __init__(self) -> None:
        self.owner, self.ticks_left, self.hung = os.getpid(), float("inf"), False
        self.child: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__} as own; own._serve({self.owner})"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OMP_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is for its parent
        )
        threading.Thread(target=self._watch, daemon=True).start()

    def ask(self, request: object) -> None:
        with suppress(BrokenPipeError):  # the answer will say why
            pickle.dump(request, self.child.stdin)
            self.child.stdin.flush()

    def answer(self, path: Path, patience: float) -> tuple[str, Any]:
        self.ticks_left = patience / _TICK
        try:
            return pickle.load(self.child.stdout)
        except (EOFError, pickle.UnpicklingError):
            code = self.child.wait()
        finally:
            self.ticks_left = float("inf")
        if self.hung:
            raise InputError(f"{path}: the decoder hangs on it: no progress in {patience:g} s")
        cause = next((own.name for own in signal.Signals if own == -code), f"exit status {code}")
        if cause in _CRASHES:
            raise InputError(f"{path}: the decoder crashes on it ({cause})")
        raise TransientError(
            f"{path}: its decoder was stopped ({cause}), perhaps for lack of memory. Run again"
        )

    def close(self) -> None:
        self.child.kill()
        with suppress(BrokenPipeError), self.child:
            pass

    def _watch(self) -> None:
        """Counts ticks, not the clock, so that a suspended job blames no video when it wakes."""
        while self.child.poll() is None:
            time.sleep(_TICK)
            self.ticks_left -= 1
            if self.ticks_left < 0:
                self.hung = True
                self.child.kill()


def _take() -> _Process:
    with suppress(IndexError):
        while process := _idle.pop():
            if process.owner == os.getpid() and process.child.poll() is None:  # a fork inherits the list
                return process
    return _Process()


@atexit.register
def _close_idle() -> None:
    for process in _idle:
        if process.owner == os.getpid():
            process.close()


def _serve(parent: int) -> None:
    global _answers
    for name in _STOPS:  # Slurm sends them to all of a job, and it is the parent's to act on them
        with suppress(AttributeError):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    stop_with_parent(parent)
    _answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints is no answer
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        while True:
            _carry_out(*pickle.load(sys.stdin.buffer))
    os._exit(0)


def _carry_out(
    folder: Path, function: str, path: Path, arguments: Sequence[object], most: int | None
) -> None:
    try:
        try:
            os.chdir(folder)
            read = resolve_name(function)
        finally:
            _send("start")
        result = read(path, *arguments)
        for item in islice(result, most) if isinstance(result, Iterator) else [result]:
            _send("item", item)
    except InputError as error:
        cause = error.__cause__
        _send("error", _not_the_videos_fault(path, cause) if cause and is_machine_fault(cause) else error)
    except Exception as error:  # a reader turns what is wrong with a file into an InputError
        _send("error", _not_the_videos_fault(path, error))
    else:
        _send("end")


def _send(kind: str, value: object = None) -> None:
    assert _answers
    pickle.dump((kind, value), _answers, pickle.HIGHEST_PROTOCOL)
    _answers.flush()
