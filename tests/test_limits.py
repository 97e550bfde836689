"""Each limit is refused by name, before the work that it would cost."""

from fractions import Fraction

import av
import numpy as np
import pytest

import tasks
from extractors.support import limits
from extractors.support.errors import InputError
from extractors.video.pyav_reader import probe
from grounding import Grounder
from grounding.paragraph import Paragraph
from grounding.scoring.consistency import temporal_consistency
from tests.helpers import write_vectors, write_video, write_video_folder


def blank(path, width, height, seconds=(0, 1)):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("png", 1)
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = width, height, "gray"
        for second in seconds:
            frame = av.VideoFrame.from_ndarray(np.zeros((height, width), np.uint8), "gray")
            frame.pts, frame.time_base = second, Fraction(1)
            container.mux(stream.encode(frame))
    return path


def test_what_people_bring_is_taken(tmp_path):
    assert probe(blank(tmp_path / "8k.mov", 8192, 4320, [0])).width == 8192
    assert probe(blank(tmp_path / "day.mov", 64, 48, [0, 24 * 3600])).duration == 24 * 3600 + 1


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((16_386, 400), "16,386 x 400. The limit"),
        ((12_000, 12_000, [0]), "12,000 x 12,000. The limit"),
        ((2000, 2), "2,000 x 2. The limit"),
        ((64, 48, range(0, 50 * 3600, 3600)), "limit of 48 hours"),
    ],
)
def test_a_video_past_a_limit(tmp_path, shape, message):
    with pytest.raises(InputError, match=f"a.mov: .*{message}"):
        probe(blank(tmp_path / "a.mov", *shape))


def test_frames_are_counted_where_no_header_does(tmp_path, monkeypatch):
    timeline = probe(path := write_video(tmp_path / "a.ts", range(30)))
    monkeypatch.setattr(limits, "FRAMES", 20)
    for work in (lambda: probe(path), lambda: timeline.sample(25)):
        with pytest.raises(InputError, match="more frames than the limit"):
            work()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (f"000.mp4,train,0,1,{'red ' * 1251}\n", "line 10: the sentence has 5,003 characters"),
        ("003.mp4,test,0,1,red\n" * 1999, r"003\.mp4: the paragraph has 2,001 sentences.*--max-sentences"),
    ],
    ids=["sentence", "paragraph"],
)
def test_annotations_past_a_limit_stop_the_run_before_any_video_is_read(tmp_path, rows, message):
    with (write_video_folder(tmp_path / "set") / "annotations.csv").open("a") as file:
        file.write(rows)
    settings = {"dataset": tmp_path / "set", "store": tmp_path / "store", "weights": "random"}
    with pytest.raises(InputError, match=message):
        tasks.run("EvaluateCRM", **settings, glove=write_vectors(tmp_path / "v.txt"))
    assert not (tmp_path / "store/timelines").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("red " * 1251, "sentence 1: "),
        ("Red. " * 2001, "2,001 sentences"),
        ("Red. " * 200_001, "1,000,005 char"),
    ],
    ids=["sentence", "paragraph", "text"],
)
def test_a_query_past_a_limit(footage, text, message):
    with pytest.raises(InputError, match=f"{message}.*The limit is"):
        Grounder.load(footage.runs["SpanChain"]).ground("never opened.mp4", text)


def test_a_long_paragraphs_pairs_are_sampled_fairly():
    starts = np.arange(1000.0)
    paragraph = Paragraph("", ("",) * 1000, tuple((start, start + 1) for start in starts))
    swapped = np.roll(starts, 500)  # wrong for just the pairs across the halves: 500 x 500 of 499,500
    assert temporal_consistency([paragraph], swapped) == pytest.approx(100 * (1 - 250_000 / 499_500), abs=2)
