"""TranscribeVideos, and folders that have subtitles, transcripts or sound."""

import shutil
from pathlib import Path

import pytest

import tasks
from extractors.speech import transcription
from extractors.speech.transcript import Cue, Transcript
from extractors.speech.whisper_files import WhisperUnavailableError
from grounding import Grounder
from pipeline.commands.main import main
from pipeline.plans.context import Context
from pipeline.plans.run import RunPlan
from pipeline.stages.check import check_dataset
from pipeline.stages.feature_io import read_features
from pipeline.stages.speech import read_transcript
from tests.extractors.encoders.models import write_tiny_open_clip
from tests.extractors.speech.voices import srt, write_sound
from tests.extractors.video.films import ffmpeg, needs_ffmpeg, plain, tone
from tests.tasks.running import run, stamps

pytestmark = pytest.mark.usefixtures("here")
SAID, HEARD = Cue(1, 2, "Cut the onion"), Cue(0, 1, "Boil the water")
TABLE = "video,split,duration,start,end,sentence\n" + "".join(f"{v},test,4,1,3,a red door\n" for v in "abc")


def write(files):
    for name, text in files.items():
        Path("set", name).parent.mkdir(parents=True, exist_ok=True)
        Path("set", name).write_text(text)


def cues(plan):
    return {video: read_transcript(plan.transcripts[video]).cues for video in plan.transcripts.items}


@pytest.fixture
def listened(here, monkeypatch):
    """Three videos, of which only b has sound. It lists the files that a stand-in for Whisper is given."""
    Path("set").mkdir()
    for name, inputs in {
        "a": plain("red", 4),
        "b": f"{plain('green', 4)} {tone(4)}",
        "c": plain("blue", 4),
    }.items():
        ffmpeg(f"set/{name}.mp4", inputs)
    paths = []
    monkeypatch.setattr(
        transcription, "transcribe", lambda path, *_: paths.append(path.name) or Transcript((HEARD,))
    )
    return paths


@needs_ffmpeg
def test_each_transcript_is_made_once_and_outlives_its_video(listened):
    write({"my labels.csv": TABLE, "a.en.srt": srt(SAID), "a.fr.srt": srt(HEARD)})
    assert cues(run("TranscribeVideos", dataset="set")) == {"a": (SAID,), "b": (HEARD,), "c": ()}
    before = stamps("transcripts/*/*.h5")
    write({"transcripts/c.srt": srt(HEARD, SAID)})
    for video in Path("set").glob("*.mp4"):
        video.unlink()
    assert not main(["gc"])
    plan = run("TranscribeVideos", dataset="set")
    assert cues(plan) == {"a": (SAID,), "b": (HEARD,), "c": (HEARD, SAID)} and listened == ["b.mp4"]
    assert stamps("transcripts/*/*.h5")[plan.transcripts["b"].path] == before[plan.transcripts["b"].path]


@needs_ffmpeg
def test_one_transcript_among_three_videos_is_no_label(listened):
    write({"a.srt": srt(SAID)})
    assert cues(run("TranscribeVideos", dataset="set")) == {"a.mp4": (SAID,), "b.mp4": (HEARD,), "c.mp4": ()}


@needs_ffmpeg
def test_subtitles_that_are_labels_are_no_transcripts(listened):
    write({f"{video}.srt": srt(SAID) for video in "abc"} | {"transcripts/c.srt": srt(HEARD)})
    assert cues(run("TranscribeVideos", dataset="set")) == {"a": (), "b": (HEARD,), "c": (HEARD,)}
    findings = check_dataset(
        {"dataset": "set", "method": "ZeroShot", "encoder": write_tiny_open_clip(Path("tiny"))}
    )
    assert any(note.startswith("Subtitles are taken as the labels") for note in findings.notes)


@needs_ffmpeg
def test_without_whisper_a_run_uses_the_picture_and_the_next_tries_again(listened, monkeypatch, capsys):
    def unavailable(*_):
        raise WhisperUnavailableError("Fetch Whisper")

    write({"annotations.csv": TABLE})
    settings = {"dataset": "set", "encoder": write_tiny_open_clip(Path("tiny"))}
    with monkeypatch.context() as patch:
        patch.setattr(transcription, "transcribe", unavailable)
        result = tasks.run("EvaluateZeroShot", **settings)
        assert "b: Fetch Whisper" in capsys.readouterr().err
    assert result["path"] == tasks.run("EvaluateZeroShot", **settings, speech="off")["path"]
    tasks.run("TranscribeVideos", dataset="set")
    plan = RunPlan(Context(settings, "ZeroShot"))
    assert list(plan.speech.spoken) == ["b"] and plan.evaluation.path.parent != result["path"]


@needs_ffmpeg
def test_the_speech_settings_count_by_what_is_heard(listened, monkeypatch):
    monkeypatch.setattr(
        transcription, "transcribe", lambda _, whisper, *__: Transcript((Cue(0, 1, whisper),))
    )
    write({"annotations.csv": TABLE})
    settings = {"dataset": "set", "encoder": write_tiny_open_clip(Path("tiny"))}
    changes = ({}, {"speech": "off"}, {"whisper": "small"})
    assert len({tasks.run("EvaluateZeroShot", **settings, **change)["path"] for change in changes}) == 3


def test_a_folder_of_transcripts_and_sound_needs_no_videos(fail):
    write({"annotations.csv": TABLE, "transcripts/a.vtt": srt(SAID), "transcripts/b.en.srt": srt(HEARD)})
    write_sound(Path("set/c.wav"), 4)
    encoder = write_tiny_open_clip(Path("tiny"))
    findings = check_dataset({"dataset": "set", "method": "ZeroShot", "encoder": encoder})
    assert not findings.problems and any("Transcript files: 2 of 3" in line for line in findings.summary)
    plan = RunPlan(Context({"dataset": "set", "encoder": encoder}, "ZeroShot"))
    run("ImportFeatures", dataset="set", encoder=encoder)
    clips = read_features(plan.features.files["a"])
    assert (clips.values.shape, clips.values.any(), clips.duration) == ((4, 24), False, 4)
    assert Context({"dataset": "set"}, "SpanChain").encoder == "clip"
    assert "cannot be used with --speech off" in fail("EvaluateZeroShot", dataset="set", speech="off")
    assert "work from speech alone" in fail("ImportFeatures", dataset="set")
    run("TranscribeVideos", dataset="set")
    shutil.rmtree("set/transcripts")
    assert cues(run("TranscribeVideos", dataset="set")) == {"a": (SAID,), "b": (HEARD,), "c": ()}


@needs_ffmpeg
def test_a_grounder_attaches_the_transcript(listened):
    encoder = str(write_tiny_open_clip(Path("tiny")))
    grounder = Grounder.pretrained(encoder)
    assert grounder.encode("set/b.mp4").transcript.cues == (HEARD,)
    write({"b.srt": srt(SAID)})
    assert grounder.encode("set/b.mp4").transcript.cues == (SAID,)
    alone = grounder.encode("set/b.srt", duration=9)
    assert (alone.transcript.cues, alone.clips.values.shape, alone.clips.values.any()) == (
        (SAID,),
        (9, 24),
        False,
    )
    deaf = Grounder.pretrained(encoder, speech="off")
    assert deaf.encode("set/b.mp4").transcript is None
    with pytest.raises(tasks.InputError, match="has no picture, and --speech is off"):
        deaf.encode("set/b.srt")
