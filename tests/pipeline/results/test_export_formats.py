"""SubRip, YouTube chapters and edit lists, against hand-worked values and FFmpeg."""

import itertools
import shutil
import subprocess

import pytest

from grounding import InputError, Moment
from pipeline.results.exports import FORMATS, GroundedVideo
from pipeline.results.timecodes import Timecodes
from tests.helpers import HOSTILE, write_video

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")


def render(name, answers, duration=4000, path=None, caveats=()):
    moments = [Moment(n, text, 1, start, end, None, None) for n, (text, start, end) in enumerate(answers)]
    return FORMATS[name].render([GroundedVideo("a.mp4", duration, moments, path)], caveats)


def test_subrip_is_numbered_in_the_order_of_time():
    assert render("srt", [("Late.", 3661.5, 3662), ("Early.", 0.25, 59.9996)]) == (
        "1\n00:00:00,250 --> 00:01:00,000\nEarly.\n\n2\n01:01:01,500 --> 01:01:02,000\nLate.\n\n"
    )


@needs_ffmpeg
def test_ffmpeg_reads_subrip_text_as_text(tmp_path):
    texts = [HOSTILE, r"<i>a</i> {\an8} C:\New", "00:00:07,000 --> 00:00:09,000", "12", "café"]
    (tmp_path / "a.srt").write_text(render("srt", [(text, n, n + 0.5) for n, text in enumerate(texts)]))
    converted = subprocess.check_output(["ffmpeg", "-v", "error", "-i", tmp_path / "a.srt", "-f", "ass", "-"])
    cues = [line.split(",", 9) for line in converted.decode().splitlines() if line.startswith("Dialogue")]
    assert [cue[1:3] for cue in cues] == [[f"0:00:0{n}.00", f"0:00:0{n}.50"] for n in range(5)]
    assert not any("{" in cue[9] or r"\N" in cue[9] for cue in cues)
    as_seen = str.maketrans("\uff5b\uff5d", "{}", "\u2060")
    assert [cue[9].translate(as_seen) for cue in cues] == texts


def test_youtube_chapters():
    chapters = [("Start", 0, 10.9), ("<b> at 3:15", 10.9, 3725.5), ("End", 3725.5, 4000)]
    assert render("youtube", chapters) == "0:00 Start\n0:10 \uff1cb\uff1e at 3\u223615\n1:02:05 End\n"


@pytest.mark.parametrize(
    ("edges", "title", "message"),
    [
        ((0, 20, 40), "a", "at least 3 chapters"),
        ((0, 10, 20, 29.9), "a", "too short for 3 chapters"),
        ((1, 20, 40, 60), "a", "start at 0:00"),
        ((0, 9.9, 40, 60), "a", "at least 10 s each"),
        ((0, 20, 51, 60), "a", "at least 10 s each"),
        ((0, 40, 20, 60), "a", "are in order"),
        ((0, 20, 40, 60), "é" * 900, "holds 5,000"),
    ],
)
def test_chapters_that_youtube_would_ignore_are_refused(edges, title, message):
    with pytest.raises(InputError, match=message):
        render("youtube", [(title, *span) for span in itertools.pairwise(edges)], edges[-1])


@pytest.mark.parametrize(("whole", "skipped"), [(30, 2), (60, 4)])
def test_drop_frame_timecodes_equal_counting_the_labels(whole, skipped):
    codes = Timecodes.of_video(whole / 1.001)
    labels = [
        f"00:{minute:02d}:{second:02d};{frame:02d}"
        for minute, second, frame in itertools.product(range(12), range(60), range(whole))
        if second or frame >= skipped or minute % 10 == 0
    ]
    assert list(map(codes.text, range(len(labels)))) == labels
    assert list(map(codes.frame, labels)) == list(range(len(labels)))
    assert codes.frame("01:00:00;00") == 107_892 * whole // 30


@pytest.mark.parametrize(
    ("rate", "mode", "times"),
    [
        (25, "NON-DROP", "00:01:00:13 00:10:00:00 01:00:00:00 01:08:59:12"),  # frames 1513 and 15000
        (24000 / 1001, "NON-DROP", "00:01:00:11 00:09:59:10 01:00:00:00 01:08:58:23"),  # 1451 and 14386
        (30000 / 1001, "DROP", "00:01:00;16 00:10:00;00 01:00:00;00 01:08:59;14"),  # 1814 and 17982
    ],
)
def test_an_edit_list_counts_the_frames_of_its_video(tmp_path, rate, mode, times):
    path = write_video(tmp_path / "my take.mp4", range(30), rate=rate)
    lines = render("edl", [("One\n002", 60.52, 600), ("Two", 0, 0)], path=path, caveats=["X"]).splitlines()
    assert lines[:2] == ["TITLE: my take", f"FCM: {mode} FRAME"]
    assert lines[3:5] == [f"001  AX       V     C        {times}", "* FROM CLIP NAME: my take.mp4"]
    assert lines[5:7] == ["* COMMENT: One 002", "* COMMENT: X"]
    second = lines[9].split()
    assert second[0] == "002" and second[5].endswith("01") and second[6] == times.split()[3]


@needs_ffmpeg
def test_an_edit_list_follows_a_cameras_timecode_and_sound(tmp_path):
    inputs = ["-f", "lavfi", "-i", "testsrc=d=2:s=64x48:r=30000/1001", "-f", "lavfi", "-i", "sine=d=2"]
    options = ["-ac", "2", "-timecode", "10:00:59:00"]
    subprocess.run(["ffmpeg", "-v", "error", *inputs, *options, tmp_path / "a.mov"], check=True)
    text = render("edl", [("a", 1, 2)], 2, tmp_path / "a.mov")
    assert "NON-DROP" in text and "AA/V  C        10:01:00:00 10:01:01:00 01:00:00:00" in text


def test_an_edit_list_has_at_most_999_events(tmp_path):
    path = write_video(tmp_path / "a.mp4", range(3))
    assert "\n999  AX" in render("edl", [("a", 0, 1)] * 999, path=path)
    with pytest.raises(InputError, match="at most 999"):
        render("edl", [("a", 0, 1)] * 1000, path=path)
