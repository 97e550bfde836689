import importlib.util
import subprocess
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from extractors.geometry import Geometry
from extractors.support.errors import InputError
from extractors.video import decord_reader, pyav_reader
from extractors.video.timeline import Timeline, plan_clips
from tests.extractors.video.films import Uncropped, ffmpeg, needs_ffmpeg
from tests.helpers import number_of, write_video

needs_decord = pytest.mark.skipif(not importlib.util.find_spec("decord"), reason="needs the decord extra")
UNEVEN = [*range(20), *range(20, 50, 3)]
# Name: how it is written, and the frames that it shows.
VIDEOS = {
    "plain.mp4": ({}, range(40)),
    "vidéo 视频.mp4": ({}, range(40)),
    "uneven.mp4": ({"numbers": UNEVEN}, UNEVEN),
    "turned90.mp4": ({"rotation": 90}, range(40)),
    "turned180.mp4": ({"rotation": 180}, range(40)),
    "turned270.mp4": ({"rotation": 270}, range(40)),
    "late.ts": ({"shift": 150}, range(40)),
    "cut.mp4": ({"shift": -5}, range(5, 40)),
    "vp9.webm": ({"codec": "libvpx-vp9"}, range(40)),
    "av1.mp4": ({"codec": "libsvtav1"}, range(40)),
    "h264.avi": ({"rate": 29.4}, range(40)),
    "mpeg4.avi": ({"rate": 29.4, "codec": "mpeg4"}, range(40)),
    "single.mp4": ({"numbers": [0]}, [0]),
}


def make(folder, name):
    return write_video(folder / name, **{"numbers": range(40), **VIDEOS[name][0]})


def shown(path, decoder=pyav_reader, fps=0, bits=8):
    timeline = pyav_reader.probe(path)
    wanted, times = timeline.sample(fps)
    return [number_of(f, bits) for f in decoder.read_frames(path, timeline, wanted, Uncropped(96, 96))], times


@pytest.mark.parametrize("name", VIDEOS)
def test_right_frames_at_right_times(tmp_path, name):
    options, expected = VIDEOS[name]
    numbers, times = shown(make(tmp_path, name))
    assert numbers == list(expected)
    np.testing.assert_allclose(times, (np.array(expected) - expected[0]) / options.get("rate", 30), atol=1e-3)


@pytest.mark.parametrize("name", ["plain.mp4", "vp9.webm"])
def test_target_rate_drops_and_repeats_frames(tmp_path, name):
    path = make(tmp_path, name)
    assert shown(path, fps=10)[0] == list(range(0, 40, 3))
    assert shown(path, fps=60)[0] == [n // 2 for n in range(80)]


def test_target_rate_holds_a_frame_until_the_next(tmp_path):
    numbers, times = shown(make(tmp_path, "uneven.mp4"), fps=30)
    assert numbers[18:27] == [18, 19, 20, 20, 20, 23, 23, 23, 26]
    assert times[24] == pytest.approx(0.8)


def test_stream_that_starts_between_keyframes(tmp_path):
    data = make(tmp_path, "late.ts").read_bytes()
    (tmp_path / "joined.ts").write_bytes(data[: 188 * 3] + data[188 * (len(data) // 188 // 5) :])
    numbers, times = shown(tmp_path / "joined.ts")
    assert numbers[0] > 0 and numbers == list(range(numbers[0], 40))
    np.testing.assert_allclose(times, np.arange(len(numbers)) / 30, atol=1e-3)


@pytest.mark.parametrize("name", ["plain.mp4", "fast.mp4", "mpeg4.avi", "vp9.webm"])
@pytest.mark.parametrize("share", [0.6, 0.99])
def test_truncated_files_are_named(tmp_path, name, share):
    fast = {"numbers": range(40), "muxer": {"movflags": "faststart"}}
    path = write_video(tmp_path / name, **fast) if name == "fast.mp4" else make(tmp_path, name)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.raises(InputError, match=f"{name}: the file is truncated"):
        pyav_reader.probe(path)


@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "is empty"), (b"<html>Sign in</html>", "is a web page")]
)
def test_other_files_are_named(tmp_path, content, cause):
    (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(InputError, match=f"a.mp4: .*{cause}"):
        pyav_reader.probe(tmp_path / "a.mp4")


def test_damage_inside_a_file_is_not_hidden(tmp_path):
    path = make(tmp_path, "plain.mp4")
    data = bytearray(path.read_bytes())
    end = data.index(b"moov")
    data[end - 600 : end - 100] = b"\xff" * 500
    path.write_bytes(data)
    with pytest.raises(InputError, match=r"plain\.mp4"):
        shown(path)


def test_memory_does_not_hold_the_video(tmp_path):
    path = write_video(tmp_path / "long.mp4", range(600), codec="mpeg4")
    timeline = pyav_reader.probe(path)
    tracemalloc.start()
    frames = pyav_reader.read_frames(path, timeline, np.arange(600), Geometry(128, 112))
    assert sum(1 for _ in frames) == 600
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000  # the frames are 22 MB


@needs_decord
@pytest.mark.parametrize("name", ["plain.mp4", "uneven.mp4", "turned90.mp4", "vp9.webm"])
def test_decord_reads_what_it_can(tmp_path, name):
    assert shown(make(tmp_path, name), decord_reader)[0] == list(VIDEOS[name][1])


@needs_decord
@pytest.mark.parametrize("name", ["cut.mp4", "late.ts", "h264.avi", "av1.mp4"])
def test_decord_refuses_what_it_gets_wrong(tmp_path, name):
    with pytest.raises(InputError, match=f"{name}: decord .*--decoder pyav"):
        shown(make(tmp_path, name), decord_reader)


@needs_decord
@needs_ffmpeg
def test_decord_refuses_a_picture_that_needs_correcting(tmp_path):
    path = ffmpeg(tmp_path / "wide.mp4", f"-i {make(tmp_path, 'plain.mp4')} -vf setsar=2")
    with pytest.raises(InputError, match=r"wide\.mp4: decord .*pixel shape"):
        shown(path, decord_reader)


@needs_ffmpeg
def test_awkward_reference_videos(reference, tmp_path):
    subprocess.run(["bash", reference / "tools/make_videos.sh", tmp_path], check=True)
    special = {"vfr": [*range(60), *range(60, 120, 3)], "editlist": range(15, 120), "five": range(5)}
    causes = {"trunc": "truncated", "zero": "empty", "audio": "no video stream"}
    paths = sorted(tmp_path.iterdir())
    assert len(paths) == 25
    for path in paths:
        if cause := causes.get(path.stem.split("_")[0]):
            with pytest.raises(InputError, match=f"{path.name}: .*{cause}"):
                pyav_reader.probe(path)
            continue
        expected = np.array(special.get(path.stem, range(120)))
        numbers, times = shown(path, bits=12)
        assert numbers == expected.tolist(), path.name
        rate = 29.4 if "29.4" in path.name else 30
        np.testing.assert_allclose(times, (expected - expected[0]) / rate, atol=1e-3, err_msg=path.name)


def test_clips_worked_by_hand():
    positions, times = plan_clips(np.arange(10) / 2, 5.0, length=4, stride=4)
    assert positions.tolist() == [[0, 1, 2, 3], [4, 5, 6, 7], [6, 7, 8, 9]]
    assert times.tolist() == [[0, 2], [2, 4], [3, 5]]
    positions, times = plan_clips(np.arange(2) / 2, 1.0, length=4, stride=4)
    assert (positions.tolist(), times.tolist()) == ([[0, 1, 1, 1]], [[0, 1]])


@given(st.integers(1, 80), st.integers(1, 20), st.integers(1, 20))
def test_clips_reach_both_ends(frames, length, stride):
    timeline = Timeline(np.arange(frames) / 10, frames / 10, 1, 1, 0, "")
    positions, times = plan_clips(timeline.times, timeline.duration, length, stride)
    assert (times[0, 0], times[-1, 1]) == (0, timeline.duration)
    assert (np.diff(positions[:, 0]) > 0).all()
    assert stride > length or set(positions.flat) == set(range(frames))


def test_geometry():
    assert Geometry(128, 112).resized(480, 360) == (171, 128)
    assert Geometry(128, 112).resized(1080, 1920) == (128, 228)
    assert Geometry(128, 112, 171).resized(1080, 1920) == (171, 128)
    grid = np.dstack(np.mgrid[:128, :171])
    assert Geometry(128, 112).cropped(grid)[[0, -1], [0, -1]].tolist() == [[8, 29], [119, 140]]
