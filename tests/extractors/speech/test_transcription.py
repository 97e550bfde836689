"""From sound to cues, with whisper-tiny's real weights on synthesised speech."""

import re

import av
import numpy as np
import pytest

from extractors.speech import transcription, whisper_files
from extractors.speech.finding import transcript_of
from extractors.speech.transcript import Cue, Transcript
from extractors.speech.transcription import Stretch, on_players_clock
from extractors.support.errors import InputError
from tests.extractors.speech.voices import RATE, needs_espeak, require_whisper, write_sound
from tests.extractors.video.films import ffmpeg, needs_ffmpeg, plain

LINES = [
    (2, "Put the water in a large pot, and wait for ten minutes."),
    (18, "Now we open the window and look at the garden."),
]


def words(text):
    return set(re.findall(r"\w+", text.lower()))


def test_cues_move_to_the_players_clock():
    stretches = [
        Stretch(start, np.zeros(seconds * transcription.RATE)) for start, seconds in [(10, 4), (100, 6)]
    ]
    assert on_players_clock(Cue(3.7, 7, "a b"), stretches) == [Cue(100, 103, "a b")]
    assert on_players_clock(Cue(2, 8, "a b c"), stretches) == [Cue(12, 14, "a"), Cue(100, 104, "b c")]
    assert on_players_clock(Cue(9, 30, "a"), stretches) == [Cue(105, 106, "a")]
    assert on_players_clock(Cue(10, 30, "a"), stretches) == []


@needs_espeak
@needs_ffmpeg
def test_speech_is_heard_at_the_players_times_and_only_once(tmp_path, monkeypatch):
    """The sound starts 3 s late, the file's clock starts at 500 s, and a block ends in mid-speech."""
    require_whisper()
    monkeypatch.setattr(transcription, "BLOCK_SECONDS", 22)
    truth = write_sound(tmp_path / "a.wav", 25, LINES)
    recipe = f"{plain('red', 30, 5)} -itsoffset 3 -i {tmp_path}/a.wav -c:a aac -output_ts_offset 500"
    transcript = transcript_of(video := ffmpeg(tmp_path / "b.mkv", recipe), "tiny")
    assert (transcript.source, transcript.notes) == ("Whisper (tiny)", ())
    placed = 0
    for start, end, text in truth:
        cues = [cue for cue in transcript.cues if start + 2 < cue.start < cue.end < end + 4]
        assert (cues[0].start, cues[-1].end) == pytest.approx((start + 3, end + 3), abs=1)
        assert len(words(text) & words(" ".join(cue.text for cue in cues))) >= 0.7 * len(words(text))
        placed += len(cues)
    assert placed == len(transcript.cues)
    monkeypatch.setattr(transcription, "transcribe", None)
    assert transcript_of(video, "tiny") == transcript


@pytest.mark.parametrize("kind", ["silence", "noise", "music"])
def test_what_is_not_speech_never_reaches_whisper(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(transcription, "load_whisper", None)
    time, rng = np.arange(10 * RATE) / RATE, np.random.default_rng(0)
    pitch = 220 * 2 ** (rng.integers(0, 12, 30)[(3 * time).astype(int)] / 12)
    music = sum(0.2 * np.sin(2 * np.pi * pitch * n * time) / n for n in (1, 1.5, 2, 3)) * (1 - 3 * time % 1)
    sounds = {"silence": 0, "noise": rng.normal(0, 0.1, len(time)), "music": music}
    write_sound(tmp_path / "a.wav", 10, background=sounds[kind])
    assert transcript_of(tmp_path / "a.wav") == Transcript()


@needs_ffmpeg
@pytest.mark.parametrize("codec", ["aac", "ac3"])
def test_damaged_sound_gives_a_note(tmp_path, codec):
    video = ffmpeg(tmp_path / "a.mp4", f"{plain('red', 4, 5)} -f lavfi -i anullsrc=d=4 -c:a {codec}")
    with av.open(video) as container:
        packets = [(packet.pos, packet.size) for packet in container.demux(audio=0) if packet.size]
    with video.open("r+b") as file:
        for position, size in packets[len(packets) // 2 :]:
            file.seek(position)
            file.write(b"\xff" * size)
    assert transcript_of(video).notes == (
        "The sound is damaged: about 2 s of it cannot be read. The rest is used.",
    )


@needs_espeak
def test_missing_weights_give_a_note_that_is_not_remembered(tmp_path, monkeypatch):
    def no_network(*_, **__):
        raise ConnectionError

    write_sound(path := tmp_path / "a.wav", 8, LINES[:1])
    transcription.load_whisper.cache_clear()
    with monkeypatch.context() as patch:
        patch.setattr("huggingface_hub.model_info", no_network)
        patch.setattr(whisper_files, "cached_folder", lambda *_: None)
        patch.setattr(whisper_files, "_failures", {})
        transcript = transcript_of(path, "tiny")
    assert not transcript.cues and "hf download openai/whisper-tiny" in transcript.notes[0]
    require_whisper()
    assert "minutes" in words(" ".join(cue.text for cue in transcript_of(path, "tiny").cues))


@pytest.mark.parametrize(
    ("name", "message"), [("smal", "Did you mean small"), ("./gone", "no such folder"), (".", "has no")]
)
def test_a_wrong_whisper_is_refused(tmp_path, monkeypatch, name, message):
    monkeypatch.chdir(tmp_path)
    write_sound(tmp_path / "a.wav", 1)
    with pytest.raises(InputError, match=message):
        transcript_of(tmp_path / "a.wav", name)
