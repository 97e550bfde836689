"""Transcription with whisper-base's real weights, on speech SYNTHESISED by espeak-ng, and its peak memory."""

import re
import subprocess
import wave
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from benchmarks.measure import Options, race, task
from extractors.config import SpeechConfig
from extractors.speech.finding import transcript_in_media
from extractors.speech.media import read_samples
from extractors.speech.transcription import RATE
from extractors.speech.whisper_files import converted_folder, published_folder
from extractors.support.cores import usable_cores

WHISPER = SpeechConfig().whisper
TEXT = (
    "Today we are going to make a simple soup. First, cut the onions into small pieces. Heat some oil in a "
    "large pot, and fry the onions until they are soft. While you wait, wash the carrots and the potatoes. "
    "Put them into the pot, and cover them with water. Add a little salt and some black pepper. Let it boil "
    "for twenty minutes. In the meantime, we can prepare the bread. Cut it into thick slices, and put them "
    "in the oven. When the vegetables are ready, take the pot off the fire. Pour in a cup of milk, and mix "
    "everything well. Taste the soup, and add more salt if you need it. Serve it hot, with the bread on the "
    "side. You can keep the rest in a cold place for three days. Thank you for watching, and see you again."
)


def run(options: Options) -> Iterator[str]:
    path = options.scratch / "speech.wav"
    subprocess.run(["espeak-ng", "-v", "en-us", "-s", "160", "-w", path, TEXT], check=True)
    sound = np.concatenate([b for b in read_samples(path, RATE, 60) if isinstance(b, np.ndarray)])
    converted_folder(WHISPER)  # neither the download nor the conversion is timed
    yield from _side_by_side(path, sound, options.rounds)
    yield _memory(options, sound)


def _side_by_side(path: Path, sound: np.ndarray, rounds: int) -> Iterator[str]:
    """Both models are loaded, and both decode greedily with times. Only ours also has to read the file."""
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    folder, texts = published_folder(WHISPER), {}
    processor = WhisperProcessor.from_pretrained(folder)
    model = WhisperForConditionalGeneration.from_pretrained(folder, dtype=torch.float32, use_kernels=False)

    def plain() -> None:
        inputs = processor(
            sound,
            sampling_rate=RATE,
            return_tensors="pt",
            truncation=False,
            padding="longest",
            return_attention_mask=True,
        )
        tokens = model.generate(**inputs, return_timestamps=True, num_beams=1)
        texts["float32 transformers"] = processor.batch_decode(tokens, skip_special_tokens=True)[0]

    def ours() -> None:
        cues = transcript_in_media(path, WHISPER, torch.get_num_threads() / usable_cores()).cues
        texts["paraground"] = " ".join(cue.text for cue in cues)

    ours()  # loads the model
    times = race({"float32 transformers": plain, "paraground": ours}, rounds)
    for name, seconds in times.items():
        errors = _word_errors(_words(TEXT), _words(texts[name])) / len(_words(TEXT))
        yield f"{name:21} {seconds:5.2f} s for {len(sound) / RATE:.0f} s of speech; word errors {errors:.0%}"
    yield f"Ours is {times['float32 transformers'] / times['paraground']:.1f} times as fast"


def _memory(options: Options, speech: np.ndarray) -> str:
    """Transcribe an hour of quiet noise, which starts and ends with the speech."""
    path = options.scratch / "hour" / "hour.wav"
    path.parent.mkdir()
    noise = np.random.default_rng(0).normal(0, 0.003, len(speech))
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        for part in [speech, *[noise] * (3600 * RATE // len(speech) - 1), speech]:
            file.writeframes((32767 * part.clip(-1, 1)).astype("<i2").tobytes())
    usage = task("TranscribeVideos", dataset=path.parent, store=options.scratch / "store")
    return f"TranscribeVideos on an hour of sound, {2 * len(speech) / RATE:.0f} s of it speech: {usage}"


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _word_errors(truth: list[str], heard: list[str]) -> int:
    """Return how many words have to be changed, added or removed."""
    costs = list(range(len(heard) + 1))
    for count, word in enumerate(truth, 1):
        before, costs = costs, [count]
        for position, other in enumerate(heard):
            costs.append(min(before[position] + (word != other), before[position + 1] + 1, costs[-1] + 1))
    return costs[-1]
