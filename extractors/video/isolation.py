"""Runs decoders in separate processes, so that a video that hangs or crashes one affects no other video.

multiprocessing is not suitable: a fork inherits torch's threads, and a spawn runs the user's script again.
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
_CRASH_SIGNALS = ("SIGSEGV", "SIGABRT", "SIGBUS", "SIGFPE", "SIGILL")
_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2")
_MACHINE_ERRORS = (errno.ENOMEM, errno.EMFILE, errno.ENFILE, errno.EAGAIN, errno.ENOSPC, errno.ESTALE)
_SPARE_BYTES = 32 << 20

_idle_processes: list["_DecoderProcess"] = []
_pipe_to_parent: IO[bytes] | None = None  # set only in a decoding process
_pipe_lock = threading.Lock()  # every decoding thread reports that it is alive
_last_report_time = 0.0


def run_isolated(
    function: str, path: Path, arguments: Sequence[object], timeout: float, most: int | None = None
) -> Iterator[Any]:
    """Call "module:function" with the path and `arguments` in another process, and yield its result.

    If the function returns an iterator, its items are yielded, at most `most` of them. The process is killed
    if it sends nothing for `timeout` seconds.
    """
    try:
        process, finished = _get_process(), False
    except OSError as error:
        raise TransientError(f"{path}: its decoder could not be started ({error.strerror})") from error
    try:
        process.send((Path.cwd(), function, path, arguments, most))
        process.receive(path, _START_SECONDS)
        while not finished:
            kind, value = process.receive(path, timeout)
            finished = kind in ("end", "error")
            if kind == "error":
                raise value
            if kind == "item":
                yield value
    finally:
        if finished:
            _idle_processes.append(process)
        else:
            process.close()


def report_alive() -> None:
    """Tell the parent process that the decoder still works. Call it from slow loops that yield nothing."""
    global _last_report_time
    if _pipe_to_parent and time.monotonic() - _last_report_time > _TICK:
        _last_report_time = time.monotonic()
        _send("alive")


def is_machine_fault(error: BaseException | None) -> bool:
    """Return whether an error comes from the machine, such as a lack of memory, and not from a file."""
    disk_failed = type(error) is OSError and error.errno == errno.EIO  # FFmpeg's EIO is often a short file
    return isinstance(error, MemoryError) or getattr(error, "errno", None) in _MACHINE_ERRORS or disk_failed


def require_memory(size: int = 0) -> None:
    """Raise the system's error unless `size` bytes, and a margin, can still be allocated."""
    mmap.mmap(-1, size + _SPARE_BYTES).close()


@contextmanager
def machine_faults(path: Path) -> Iterator[None]:
    """Turn a fault of the machine into a TransientError, so that the file is not blamed for it."""
    try:
        yield
    except Exception as error:
        if is_machine_fault(error):
            raise _transient_error(path, error) from error
        try:
            require_memory()  # FFmpeg often blames the data when it cannot get memory
        except (OSError, MemoryError) as shortage:
            raise _transient_error(path, shortage) from error
        raise


def _transient_error(path: Path, error: BaseException) -> TransientError:
    """Return an error for a failure that the video did not cause.

    The cause does not name the file, so that failures with the same cause can be reported together.
    """
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return TransientError(f"{path}: its decoder ran out of memory")
    if is_machine_fault(error):
        return TransientError(f"{path}: the machine could not read it ({getattr(error, 'strerror', '')})")
    cause = traceback.format_exception_only(error)[-1].strip()
    cause = cause.replace(str(path.absolute()), "the video").replace(str(path), "the video")
    return TransientError(f"{path}: a fault in paraground or its libraries, not in the video ({cause})")


class _DecoderProcess:
    """A child process that handles one request at a time, and is killed if it hangs."""

    def __init__(self) -> None:
        self.parent_pid, self.ticks_left, self.hung = os.getpid(), float("inf"), False
        self.child: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import {__name__} as m; m._serve({self.parent_pid})"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OMP_NUM_THREADS": "1"},
            start_new_session=True,  # only the parent should get Ctrl-C
        )
        threading.Thread(target=self._watch, daemon=True).start()

    def send(self, request: object) -> None:
        with suppress(BrokenPipeError):  # `receive` reports the cause
            pickle.dump(request, self.child.stdin)
            self.child.stdin.flush()

    def receive(self, path: Path, timeout: float) -> tuple[str, Any]:
        """Return the next message's kind and value. Raise an InputError if the process hangs or dies."""
        self.ticks_left = timeout / _TICK
        try:
            return pickle.load(self.child.stdout)
        except (EOFError, pickle.UnpicklingError):
            code = self.child.wait()
        finally:
            self.ticks_left = float("inf")
        if self.hung:
            raise InputError(f"{path}: the decoder hangs on it: no progress in {timeout:g} s")
        cause = next((known.name for known in signal.Signals if known == -code), f"exit status {code}")
        if cause in _CRASH_SIGNALS:
            raise InputError(f"{path}: the decoder crashes on it ({cause})")
        raise TransientError(
            f"{path}: its decoder was stopped ({cause}), perhaps for lack of memory. Run again"
        )

    def close(self) -> None:
        self.child.kill()
        with suppress(BrokenPipeError), self.child:
            pass

    def _watch(self) -> None:
        """Kill the process when its time runs out.

        This counts ticks and does not read the clock, so that a suspended job blames no video when it
        resumes.
        """
        while self.child.poll() is None:
            time.sleep(_TICK)
            self.ticks_left -= 1
            if self.ticks_left < 0:
                self.hung = True
                self.child.kill()


def _get_process() -> _DecoderProcess:
    """Return an idle decoding process, or start a new one."""
    with suppress(IndexError):
        while process := _idle_processes.pop():
            if process.parent_pid == os.getpid() and process.child.poll() is None:  # a fork inherits the list
                return process
    return _DecoderProcess()


@atexit.register
def _close_idle_processes() -> None:
    for process in _idle_processes:
        if process.parent_pid == os.getpid():
            process.close()


def _serve(parent: int) -> None:
    """Handle requests until the parent closes the pipe. This is the decoding process's main loop."""
    global _pipe_to_parent
    for name in _STOP_SIGNALS:  # Slurm sends them to every process of a job; only the parent acts
        with suppress(AttributeError):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    stop_with_parent(parent)
    _pipe_to_parent = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # keep what libraries print out of the pipe
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        while True:
            _handle_request(*pickle.load(sys.stdin.buffer))
    os._exit(0)


def _handle_request(
    folder: Path, function: str, path: Path, arguments: Sequence[object], most: int | None
) -> None:
    """Send "start" after the imports, an "item" for each result, and then "end" or "error"."""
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
        _send("error", _transient_error(path, cause) if cause and is_machine_fault(cause) else error)
    except Exception as error:  # a reader turns what is wrong with a file into an InputError
        _send("error", _transient_error(path, error))
    else:
        _send("end")


def _send(kind: str, value: object = None) -> None:
    assert _pipe_to_parent
    with _pipe_lock:
        pickle.dump((kind, value), _pipe_to_parent, pickle.HIGHEST_PROTOCOL)
        _pipe_to_parent.flush()
