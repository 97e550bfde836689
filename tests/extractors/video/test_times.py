"""Times are a player's, and a file that plays is read."""

import av
import h5py
import numpy as np
import pytest

from extractors.features import ClipFeatures
from extractors.geometry import Geometry
from extractors.support.errors import InputError
from extractors.video.pyav_reader import probe, read_frames
from extractors.video.timeline import Timeline, plan_clips
from pipeline.stages.decode import read_timeline
from tests.extractors.video.films import colours, ffmpeg, joined, needs_ffmpeg, plain, tone, watch
from tests.helpers import number_of, write_video

pytestmark = needs_ffmpeg
RED_THEN_BLUE = "-f lavfi -i 'color=red:s=96x64:r=25:d=2[a];color=blue:s=96x64:r=25:d=2[b];[a][b]concat'"
NOISE = "-f lavfi -i testsrc2=s=96x64:r=25:d=4,noise=alls=30:allf=t -pix_fmt yuv420p -g 25"


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "mpg", "flv"])
def test_the_first_and_last_pictures_are_held_while_the_sound_plays(tmp_path, suffix):
    path = ffmpeg(tmp_path / f"a.{suffix}", f"{tone(10)} -itsoffset 3 {RED_THEN_BLUE} -vsync passthrough")
    timeline, times, _ = watch(path)
    assert (timeline.times[0], timeline.duration) == pytest.approx((3, 10), abs=0.1)
    assert colours(path, 2)[:20] in ("r" * 10 + "b" * 10, "r" * 11 + "b" * 9) and timeline.needs_correction
    clips = plan_clips(times, timeline.duration, 16, 16)[1]
    assert clips[0, 0] == 0 and np.diff(clips) == pytest.approx(16 / 25, abs=0.02)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
@pytest.mark.parametrize("rate", [25, 60])
def test_sound_a_few_frames_longer_changes_nothing(tmp_path, suffix, rate):
    recipe = f"{tone(2.24)} -itsoffset 0.12 {plain('red', 2, rate)} -vsync passthrough"
    timeline, times, _ = watch(ffmpeg(tmp_path / f"a.{suffix}", recipe))
    assert times == pytest.approx(np.arange(2 * rate) / rate, abs=1e-3)
    assert timeline.duration == pytest.approx(2, abs=2e-3)
    assert not timeline.needs_correction and not timeline.notes


@pytest.mark.parametrize("sound", [False, True])
@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        ("mpg", "-c:v mpeg2video -bf 2"),
        ("mpg", "-c:v libx264"),
        ("vob", ""),
        ("ts", "-c:v libx264"),
        ("ts", "-c:v mpeg2video"),
    ],
)
def test_parts_follow_one_another_when_the_clock_restarts(tmp_path, suffix, options, sound):
    parts = [("red", 2, 0), ("blue", 1, 0), ("lime", 3, 500), ("red", 1, 100), ("blue", 1, 0)]
    recipes = [
        f"{plain(colour, seconds)} {tone(seconds) if sound else ''} {options} -output_ts_offset {offset}"
        for colour, seconds, offset in parts
    ]
    timeline = probe(path := joined(tmp_path / f"a.{suffix}", *recipes))
    assert (len(timeline.times), timeline.duration) == pytest.approx((200, 8), abs=0.01)
    assert colours(path) == "rrbgggrb" and timeline.needs_correction and not timeline.notes


def test_a_still_picture_in_a_broadcast_is_no_jump_of_the_clock(tmp_path):
    picture = "-f lavfi -i \"color=red:s=96x64:r=25:d=15,select='lt(t,1)+gte(t,14)'\""
    timeline = probe(ffmpeg(tmp_path / "a.ts", f"{picture} {tone(15)} -vsync vfr -c:v libx264 -bf 0"))
    assert (timeline.times[25], timeline.duration) == pytest.approx((14, 15))


@pytest.mark.parametrize("options", ["-bf 0", "-c:v libx264"])
def test_joined_segments_are_whole(tmp_path, options):
    recipes = f"{plain('red', 2)} {options}", f"{plain('blue', 2)} {options} -output_ts_offset 2"
    timeline = probe(path := joined(tmp_path / "a.ts", *recipes))
    assert (len(timeline.times), timeline.duration, timeline.notes) == (100, 4, ())
    assert colours(path) == "rrbb"


@pytest.mark.parametrize(
    ("suffix", "first", "flags"),
    [
        ("mkv", "mjpeg -filter:v:0 trim=end_frame=1", (0, "default")),
        ("mkv", "libx264 -filter:v:0 trim=end_frame=1", ("default", "default")),
        ("mov", "mjpeg -filter:v:0 trim=end_frame=1", ("default", 0)),
        ("mp4", "libx264", (0, "default")),
    ],
)
def test_the_main_track_is_read(tmp_path, suffix, first, flags):
    tracks = f"-map 0 -map 1 -c:v:0 {first} -disposition:v:0 {flags[0]} -disposition:v:1 {flags[1]}"
    path = ffmpeg(tmp_path / f"a.{suffix}", f"{plain('blue', 2)} {plain('red', 4)} {tracks}")
    assert colours(path) == "rrrr" and probe(path).needs_correction


@pytest.mark.parametrize("rate", [100, 120, 240])
def test_fast_footage_gives_clips_of_the_usual_length(tmp_path, rate):
    timeline, times, frames = watch(write_video(tmp_path / "a.mp4", range(rate), rate=rate))
    assert [number_of(frame) for frame in frames] == [n * rate // 30 for n in range(30)]
    assert plan_clips(times, timeline.duration, 16, 16)[1][0] == pytest.approx([0, 16 / 30])
    assert timeline.needs_correction and f"{rate} frames a second" in timeline.notes[0]
    assert len(timeline.sample(rate)[0]) == rate


def test_a_held_picture_is_repeated_but_a_slide_show_is_not():
    numbers, times = Timeline(np.array([0, 0.5, 1, 3]), 3.5, 1, 1, 0, "").sample(0)
    assert (numbers.tolist(), times.tolist()) == ([0, 1, 2, 2, 2, 2, 3], [0, 0.5, 1, 1.5, 2, 2.5, 3])
    assert Timeline(np.array([0.0, 5, 10]), 15, 1, 1, 0, "").sample(0)[0].tolist() == [0, 1, 2]


def test_a_whole_number_of_seconds_is_exact(tmp_path):
    assert probe(write_video(tmp_path / "a.mp4", range(24), rate=6)).duration == 4
    assert ClipFeatures.evenly_spaced(np.zeros((2, 1)), 3.9999999999999996).duration == 4


def test_empty_packets_repeat_the_picture(tmp_path):
    path = ffmpeg(
        tmp_path / "a.ogv", f"{RED_THEN_BLUE} -c:v libtheora -g 7"
    )  # the muxer drops repeats at the end
    with av.open(path) as container:
        assert sum(not packet.size for packet in container.demux()) > 50
    assert colours(path, 25) == "r" * 50 + "b" * 50


@pytest.mark.parametrize("codec", ["mpeg2video", "libx264"])
def test_a_lost_packet_is_noted(tmp_path, codec):
    data = (path := ffmpeg(tmp_path / "a.ts", f"{NOISE} -c:v {codec} -b:v 500k")).read_bytes()
    packets = [data[at : at + 188] for at in range(0, len(data), 188)]
    inside_a_frame = [n for n, packet in enumerate(packets) if packet[1:3] == b"\x01\x00"]
    del packets[inside_a_frame[len(inside_a_frame) // 2]]
    path.write_bytes(b"".join(packets))
    timeline, _, frames = watch(path)
    assert (timeline.duration, len(frames)) == (4, 100) and "damaged" in timeline.notes[0]


def test_one_damaged_frame_that_no_header_shows_is_reported(tmp_path, capsys):
    with av.open(path := write_video(tmp_path / "a.mp4", range(60))) as container:
        place = min(list(container.demux())[20:30], key=lambda packet: packet.size).pos
    data = bytearray(path.read_bytes())
    data[place : place + 4] = b"\xff" * 4
    path.write_bytes(data)
    numbers = [number_of(frame) for frame in watch(path)[2]]
    assert numbers[:18] + numbers[36:] == [*range(18), *range(36, 60)]
    assert "a.mp4: 1 frame is damaged" in capsys.readouterr().err


@pytest.mark.parametrize("sound", ["", tone(4)])
@pytest.mark.parametrize("share", [0.3, 0.55, 0.76, 0.9])
def test_a_crashed_recording_is_read_as_far_as_it_plays(tmp_path, share, sound):
    path = ffmpeg(tmp_path / "a.mp4", f"{sound} {NOISE} -b:v 2M -movflags frag_keyframe+empty_moov")
    whole = watch(path)[2]
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    timeline, times, frames = watch(path)
    assert timeline.duration == pytest.approx(4 * share, abs=0.5) and "cut short" in timeline.notes[0]
    assert np.array_equal(frames[-1], whole[round(times[-1] * 25)])


class Stored:
    def __init__(self, path):
        self.read = lambda: h5py.File(path)


def test_a_timeline_without_the_newer_fields_still_finds_its_frames(tmp_path):
    path = write_video(tmp_path / "a.ts", range(24), rate=120, shift=300)
    with h5py.File(tmp_path / "old.h5", "w") as file:
        file["times"] = np.arange(24) / 120
        file.attrs.update(duration=0.2, width=128, height=96, rotation=0, container="mpegts")
    timeline = read_timeline(Stored(tmp_path / "old.h5"))
    assert (timeline.notes, timeline.needs_correction) == ((), False)
    frames = read_frames(path, timeline, timeline.sample(0)[0], Geometry(96, 96, 96))
    assert [number_of(frame) for frame in frames] == list(range(24))


def test_a_video_whose_start_is_destroyed_is_refused(tmp_path):
    with av.open(path := write_video(tmp_path / "a.mp4", range(60))) as container:
        places = [packet.pos for packet in container.demux()][:24]
    data = bytearray(path.read_bytes())
    for place in places:
        data[place : place + 4] = b"\xff" * 4
    path.write_bytes(data)
    with pytest.raises(InputError, match=r"a\.mp4: .*damaged"):
        probe(path)


def test_frames_without_stamps_of_their_own_are_counted(tmp_path):
    source = write_video(tmp_path / "a.mp4", range(40))
    _, times, frames = watch(ffmpeg(tmp_path / "a.mpg", f"-i {source} -c:v libx264"))
    assert [number_of(frame) for frame in frames] == list(range(40))
    assert times == pytest.approx(np.arange(40) / 30)
