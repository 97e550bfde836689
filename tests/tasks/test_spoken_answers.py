"""Speech through the tasks, `ground` and `search`. Both encoders are stand-ins that have learned nothing."""

import csv
import io
import json
from pathlib import Path

import pytest

import tasks
from grounding import Grounder
from pipeline.commands.main import main
from pipeline.search import Searcher
from tests.extractors.encoders.models import write_tiny_open_clip
from tests.helpers import write_video
from tests.spoken import DURATION, STARTS, STEPS, talk, word_encoder, write_vtt  # noqa: F401

pytestmark = pytest.mark.usefixtures("here", "word_encoder")


@pytest.fixture
def encoder(here):
    return str(write_tiny_open_clip(Path("tiny")).absolute())


@pytest.fixture
def videos(here):
    for name in "ab":
        write_video(Path(f"videos/{name}.mp4"), range(name == "a", DURATION), rate=1)
    write_vtt(Path("videos/b.vtt"), talk())
    return "videos"


def test_transcripts_alone_are_scored_and_the_controls_lose_the_speech(encoder):
    rows = ["video,split,duration,start,end,sentence"]
    for name, split, shift in (("a", "train", 0), ("b", "test", 20), ("c", "test", -15)):
        steps = [" ".join(name * 2 + word for word in step.split()) for step in STEPS]
        starts = [start + shift for start in STARTS]
        write_vtt(Path(f"set/transcripts/{name}.vtt"), talk(steps, starts))
        rows += [f"{name},{split},{DURATION},{t},{t + 15},{step}" for t, step in zip(starts, steps)]
    Path("set/annotations.csv").write_text("\n".join(rows))
    result = tasks.run("EvaluateZeroShot", dataset="set", encoder=encoder)
    assert result["miou"] > 65 and result["spoken_paragraphs"] == 2
    assert all(control["miou"] < 35 for control in result["controls"].values())
    assert not any("LEAK" in caveat for caveat in result["caveats"])


def test_ground_says_what_each_answer_rests_on(encoder, videos, capsys):
    def ground(*flags):
        main(["ground", videos, *STEPS, "--encoder", encoder, *flags])
        return capsys.readouterr().out

    silent, spoken = (video["moments"] for video in json.loads(ground("--format", "json"))["videos"])
    assert "rests_on" not in silent[0]
    assert [(m["rests_on"], m["said"]) for m in spoken] == [("speech", step) for step in STEPS]
    assert [m["start"] for m in spoken] == pytest.approx(STARTS, abs=5)
    assert [row["said"] for row in csv.DictReader(io.StringIO(ground("--format", "csv")))] == [""] * 4 + STEPS
    assert f'speech: "{STEPS[0]}"' in ground() and "speech" not in ground("--speech", "off")


def test_another_language_is_refused_only_without_speech(encoder, videos, monkeypatch):
    grounder, sentence = Grounder.pretrained(encoder), "Un hombre abre la puerta de la cocina."
    monkeypatch.setattr(grounder.model.text_encoder, "objection", lambda _: "not English")
    assert grounder.ground("videos/b.mp4", sentence)[0].rests_on == "speech"
    with pytest.raises(tasks.InputError, match="not English"):
        grounder.ground("videos/a.mp4", sentence)


def test_search_finds_a_spoken_moment(encoder, videos):
    tasks.run("IndexVideos", dataset=videos, encoder=encoder)
    best = next(found for found in Searcher.open(videos).search(STEPS[2], top=30) if found.said)
    assert (Path(best.video).stem, best.said) == ("b", STEPS[2]) and not best.unlikely
    assert best.start == pytest.approx(STARTS[2], abs=8)
    assert not any(found.said for found in Searcher.open(videos, speech="off").search(STEPS[2]))
