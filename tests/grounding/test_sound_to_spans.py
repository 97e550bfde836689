"""From sound to spans, with the default Whisper and sentence encoder, on synthesised speech."""

import numpy as np
import pytest

from extractors.config import SpeechConfig
from extractors.speech import sentence_encoder
from extractors.speech.transcript import Cue, Transcript
from grounding import Grounder, InputError
from tests.extractors.encoders.models import write_tiny_open_clip
from tests.extractors.speech.voices import needs_espeak, require_whisper, write_sound
from tests.spoken import write_vtt

DURATION = 120
STEPS = {  # by sentence: when it starts, and what is said during it
    "Cut the potatoes.": (
        12,
        ["First we cut the potatoes into small pieces.", "A sharp knife is best for cutting potatoes."],
    ),
    "Melt the butter in a pan.": (
        38,
        ["Now melt some butter in a hot pan.", "Wait until all the butter has melted."],
    ),
    "Mix the eggs with milk.": (
        62,
        ["Break three eggs and add a cup of milk.", "Mix the eggs and the milk very well."],
    ),
    "Put the cheese on top.": (
        96,
        ["Finally we put a lot of cheese on top.", "The cheese should cover everything."],
    ),
}
CHATTER = [
    (2, "Hello my friends, and welcome to my channel."),
    (27, "We had lovely weather on our holiday."),
    (52, "My sister is coming to visit next week."),
    (80, "Please leave a comment under this video."),
    (112, "Thank you for watching, and see you soon."),
]
STEP_SECONDS = 10


def mean_iou(moments):
    found = np.array([(moment.start, moment.end) for moment in moments])
    true = np.array([(start, start + STEP_SECONDS) for start, _ in STEPS.values()])
    inner = np.minimum(found, true)[:, 1] - np.maximum(found, true)[:, 0]
    outer = np.maximum(found, true)[:, 1] - np.minimum(found, true)[:, 0]
    return 100 * np.mean(inner.clip(0) / outer)


@needs_espeak
def test_hearing_the_sound_is_about_as_good_as_reading_the_true_transcript(tmp_path):
    require_whisper(SpeechConfig().whisper)
    try:
        sentence_encoder.embed(sentence_encoder.ENGLISH, ["a test"])
    except InputError as error:
        pytest.skip(f"needs the sentence encoder: {error}")
    lines = [(start + 5 * n, text) for start, texts in STEPS.values() for n, text in enumerate(texts)]
    cues = write_sound(tmp_path / "heard.wav", DURATION, sorted(lines + CHATTER))
    written = write_vtt(tmp_path / "true.vtt", Transcript(tuple(Cue(*cue) for cue in cues)))
    grounder = Grounder.pretrained(str(write_tiny_open_clip(tmp_path / "unused")))
    from_text = mean_iou(grounder.ground(grounder.encode(written, DURATION), list(STEPS)))
    moments = grounder.ground(tmp_path / "heard.wav", list(STEPS))
    assert {moment.rests_on for moment in moments} == {"speech"}
    assert from_text > 40  # an equal split scores 33 at most
    assert mean_iou(moments) >= from_text - 3
