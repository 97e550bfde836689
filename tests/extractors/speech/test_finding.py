"""Transcripts from files and subtitle tracks, and videos that have none."""

import subprocess
import sys

import pytest

from extractors.speech.file_names import transcript_file_of
from extractors.speech.finding import duration_without_picture, transcript_of
from extractors.speech.transcript import Cue, Transcript
from extractors.support.errors import InputError
from pipeline.commands.main import main
from tests.extractors.speech.voices import srt, write_sound
from tests.extractors.video.films import ffmpeg, needs_ffmpeg, plain

CUES = (Cue(1, 2, "Crème & sugar"), Cue(3, 5, "Stir it"))


def write(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(srt(*CUES), encoding="utf-8")


@pytest.mark.parametrize(
    ("video", "others", "expected"),
    [
        ("a.mp4", ["a.de.srt", "a.en.srt", "a.vtt"], "a.vtt"),
        ("a.mp4", ["a.de.srt", "a.en.srt"], "a.en.srt"),
        ("a.mp4", ["a.srt", "transcripts/a.vtt"], "transcripts/a.vtt"),
        ("videos/day/a.mp4", ["transcripts/day/a.srt"], "transcripts/day/a.srt"),
        ("a [1].mp3", ["Subs/a [1].srt"], "Subs/a [1].srt"),
        ("a.mp4", ["a.en.forced.srt", "ab.srt"], None),
        ("my.mp4", ["my.day.mp4", "my.day.srt"], None),
    ],
)
def test_the_transcript_file_of_a_video(tmp_path, video, others, expected):
    write(tmp_path, video, *others)
    assert transcript_file_of(tmp_path / video) == (expected and tmp_path / expected)


def test_a_bad_cue_is_left_out_with_a_note(tmp_path):
    (path := tmp_path / "a.srt").write_text(srt(*reversed(CUES), (9, 8, "Backwards")), encoding="utf-16")
    transcript = transcript_of(path)
    assert transcript.cues == CUES and "a.srt, line 10" in transcript.notes[0]
    assert (duration_without_picture(path), duration_without_picture(path, 20)) == (5, 20)
    path.write_text("Only words")
    with pytest.raises(InputError, match=r"a\.srt: holds no cue"):
        duration_without_picture(path, 20)


@needs_ffmpeg
@pytest.mark.parametrize(
    ("name", "options"),
    [("a.mkv", ""), ("a.mp4", "-c:s mov_text"), ("a.mkv", "-c:s ass -output_ts_offset 100")],
)
def test_a_subtitle_track_is_on_the_players_clock(tmp_path, name, options):
    write(tmp_path, "other.srt")
    video = ffmpeg(tmp_path / name, f"{plain('red', 6, 5)} -i {tmp_path / 'other.srt'} {options}")
    assert transcript_of(video) == Transcript(CUES, "a subtitle track")


@needs_ffmpeg
def test_a_video_without_sound_loads_nothing_heavy(tmp_path):
    video = ffmpeg(tmp_path / "a.mp4", plain("red", 1))
    program = (
        "import sys, pathlib; from extractors.speech.finding import transcript_of; "
        "print(transcript_of(pathlib.Path(sys.argv[1])), *{'torch', 'faster_whisper'} & set(sys.modules))"
    )
    printed = subprocess.run([sys.executable, "-c", program, video], capture_output=True, text=True).stdout
    assert printed == f"{Transcript()}\n"


@needs_ffmpeg
@pytest.mark.parametrize("name", ["a.mp3", "a.m4a", "a.opus", "a.flac"])
def test_the_duration_of_a_sound_file(tmp_path, name):
    write_sound(tmp_path / "a.wav", 3)
    assert duration_without_picture(ffmpeg(tmp_path / name, f"-i {tmp_path}/a.wav")) == pytest.approx(
        3, abs=0.1
    )


@pytest.mark.parametrize("ending", ["srt", "vtt"])
def test_the_command_writes_subtitles_and_replaces_none(tmp_path, ending, capsys):
    write(tmp_path, "a.mp4", "a.srt")
    output = tmp_path / f"out.{ending}"
    command = ["transcribe", str(tmp_path / "a.mp4"), "--output", str(output)]
    assert not main(command)
    assert output.read_text(encoding="utf-8").startswith("WEBVTT" if ending == "vtt" else srt(*CUES))
    assert transcript_of(output).cues == CUES
    assert main(command) and "exists already" in capsys.readouterr().err
