import ctypes
import errno
import os
import resource
import signal
import time
from pathlib import Path

import av
import numpy as np
import pytest

from extractors.geometry import Geometry
from extractors.support.errors import InputError, TransientError, as_input_error
from extractors.video import pyav_reader
from extractors.video.isolation import report_alive, run_isolated
from tests.extractors.video.films import ffmpeg, needs_ffmpeg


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
    for _ in range(30 if path.name == "slow" else 0):
        time.sleep(0.05)
        report_alive()
    print("noise on standard output", flush=True)
    yield path.name


def read(name):
    return run_isolated("tests.extractors.video.test_isolation:misbehave", Path(name), (), 1)


@pytest.mark.parametrize(
    ("name", "message"),
    [("crash", "SIGSEGV"), ("hang", "no progress in 1 s"), ("killed", "SIGKILL"), ("odd", "no rate")],
)
def test_a_decoders_failure_is_named_and_the_next_video_is_read(name, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}") as raised:
        list(read(name))
    # Nothing shows that the video caused these two.
    assert isinstance(raised.value, TransientError) == (name in ("killed", "odd"))
    assert list(read("good"))[1] == "good"


def test_neither_slow_work_nor_a_slow_consumer_is_a_hang():
    process, name = read("slow")
    frames = read("good")
    assert next(frames) == process  # one process serves video after video
    time.sleep(1.5)
    assert [name, *frames] == ["slow", "good"]


def raise_error_of_kind(path, kind):
    if kind == "ours":
        raise TypeError(f"open({path}) got an unexpected keyword argument")
    with as_input_error(path, "cannot be read", av.FFmpegError, OSError):
        if kind == "files":
            raise OSError(errno.EMFILE, os.strerror(errno.EMFILE), str(path))
        av.error.err_check(-errno.ENOMEM if kind == "memory" else -errno.EINVAL)


def failure(name, kind, function="tests.extractors.video.test_isolation:raise_error_of_kind"):
    with pytest.raises(InputError, match=f"^{name}: ") as raised:
        list(run_isolated(function, Path(name), (kind,), 10))
    return raised.type, str(raised.value).removeprefix(name)


@pytest.mark.parametrize(
    ("kind", "cause"), [("ours", "TypeError"), ("files", "Too many open files"), ("memory", "out of memory")]
)
def test_our_faults_and_the_machines_blame_no_video_and_read_the_same_for_all(kind, cause):
    error, message = failure("a.mp4", kind)
    assert error is TransientError and cause in message
    assert failure("other.mkv", kind) == (error, message)


def test_a_missing_library_is_not_the_videos_fault_but_bad_data_is():
    error, message = failure("a.mp4", "", "no_such_module:read")
    assert error is TransientError and "ModuleNotFoundError" in message
    assert failure("a.mp4", "data")[0] is InputError


def decode_with_little_memory(path, megabytes):
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (used + (megabytes << 20), before[1]))
    try:
        timeline = pyav_reader.probe(path)
        frames = pyav_reader.read_frames(path, timeline, np.arange(len(timeline.times)), Geometry(16, 16))
        return sum(1 for _ in frames), timeline.notes
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


@needs_ffmpeg
@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="needs Linux")
@pytest.mark.parametrize("codec", ["libx264 -preset ultrafast", "mpeg4"])
def test_a_decoder_that_lacks_memory_blames_no_video(tmp_path, codec):
    path = ffmpeg(tmp_path / "a.mp4", f"-f lavfi -i color=s=4096x4096:r=4:d=1 -c:v {codec}")
    outcomes = []
    for megabytes in (4, 16, 40, 60, 90, 2000):
        try:
            outcomes += run_isolated(f"{__name__}:decode_with_little_memory", path, (megabytes,), 60)
        except TransientError:
            outcomes.append("transient")
    assert outcomes[0] == "transient" and set(outcomes) == {"transient", (4, ())}
