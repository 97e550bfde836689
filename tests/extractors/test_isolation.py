import ctypes
import os
import signal
import time
from pathlib import Path

import pytest

from extractors.errors import InputError, Mishap
from extractors.isolation import isolated, pulse


def misbehave(path):
    yield os.getpid()
    if path.name == "crash":
        ctypes.string_at(0)
    if path.name == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    if path.name == "hang":
        ctypes.PyDLL(None).sleep(600)  # holds the GIL, so only another process can end it
    if path.name == "odd":
        raise ZeroDivisionError("no rate")
    for _ in range(30 * (path.name == "slow")):
        time.sleep(0.05)
        pulse()
    print("noise on standard output", flush=True)
    yield path.name


def read(name):
    return isolated("tests.extractors.test_isolation:misbehave", Path(name), (), 1)


@pytest.mark.parametrize(
    ("name", "message"),
    [("crash", "SIGSEGV"), ("hang", "no progress in 1 s"), ("killed", "SIGKILL"), ("odd", "no rate")],
)
def test_a_decoders_end_is_named_and_the_next_video_is_read(name, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}") as raised:
        list(read(name))
    assert isinstance(raised.value, Mishap) == (name == "killed")  # nothing says that the video did it
    assert list(read("good"))[1] == "good"


def test_neither_slow_work_nor_a_slow_taker_is_a_hang():
    process, name = read("slow")
    frames = read("good")
    assert next(frames) == process  # one process serves video after video
    time.sleep(1.5)
    assert [name, *frames] == ["slow", "good"]
