"""Turns sound into a transcript, with Whisper on CTranslate2.

A voice detector goes first, and Whisper hears only what that takes for speech. So silence and music cost
little, and give Whisper no chance to invent words.
"""

import zlib
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from extractors.speech.transcript import Cue, Transcript
from extractors.speech.whisper_files import WhisperUnavailableError, converted_folder
from extractors.support.cores import usable_cores
from extractors.support.errors import InputError, TransientError
from extractors.support.progress import progress_bar
from extractors.support.text_files import one_line
from extractors.video.isolation import run_isolated

RATE = 16_000  # samples a second
BLOCK_SECONDS = 300.0  # of sound in memory at once
_LONGEST_STRETCH_SECONDS = 60  # longer speech is cut at a pause, so that little waits for the next block
_PAUSE_MS, _MARGIN_MS, _SHORTEST_SPEECH_MS = 1000, 300, 200
_SILENCE = 1e-4  # the peak below which a block is not even given to the detector
_STRAY_SECONDS = 0.8  # Whisper's times may reach this far into a neighbouring stretch
_MOST_COMPRESSION = 2.4  # text that compresses better than this is Whisper repeating itself
_MOST_THREADS = 8


class Stretch(NamedTuple):
    """Speech with no long pause in it."""

    start: float  # seconds on a player's clock
    samples: np.ndarray

    @property
    def seconds(self) -> float:
        return len(self.samples) / RATE


def transcribe(path: Path, whisper: str, cpu_share: float, timeout: float) -> Transcript:
    """Return what is said in a file. Whisper is loaded only if the file has speech."""
    cues, notes = list[Cue](), list[str]()
    threads = min(max(int(usable_cores() * cpu_share), 1), _MOST_THREADS)
    with closing(_sound_blocks(path, timeout, notes)) as blocks:
        for stretches in find_speech(blocks):
            cues += _recognise(load_whisper(whisper, threads), stretches)
    return Transcript(tuple(cues), f"Whisper ({Path(whisper).name})" if cues else "", tuple(notes))


def _sound_blocks(path: Path, timeout: float, notes: list[str]) -> Generator[np.ndarray, None, None]:
    """Yield the sound as far as it can be read. What is wrong with it is added to `notes`."""
    items = run_isolated("extractors.speech.media:read_samples", path, (RATE, BLOCK_SECONDS), timeout)
    done = 0
    try:
        with progress_bar("Listen", round(next(items)), "s", delay=5) as bar:
            for item in items:
                if isinstance(item, str):
                    notes.append(item)
                else:
                    yield item
                    done += len(item) // RATE
                    bar.update(len(item) // RATE)
    except TransientError:
        raise
    except InputError as error:
        cause = str(error).removeprefix(f"{path}: ")
        notes.append(f"The sound is damaged, and is not used{f' after {done} s' if done else ''}: {cause}")


def find_speech(blocks: Iterable[np.ndarray]) -> Iterator[list[Stretch]]:
    """Yield the stretches of speech in each block that has any. One that runs on waits for the next block."""
    waiting, position = np.zeros(0, np.float32), 0  # `position` counts the samples before those that wait
    for block in blocks:
        sound = np.concatenate([waiting, np.nan_to_num(block, posinf=0, neginf=0)])
        spans, done = _detect_voice(sound), len(sound)
        if spans and spans[-1][1] >= len(sound):
            done = spans.pop()[0]
        if spans:
            yield [Stretch((position + first) / RATE, sound[first:end]) for first, end in spans]
        waiting, position = sound[done:], position + done
    if len(waiting):
        yield [Stretch(position / RATE, waiting)]


def _detect_voice(sound: np.ndarray) -> list[tuple[int, int]]:
    """Return the first sample and the end of each span in which somebody speaks."""
    if np.abs(sound).max() < _SILENCE:
        return []
    from faster_whisper.vad import VadOptions, get_speech_timestamps

    options = VadOptions(
        min_speech_duration_ms=_SHORTEST_SPEECH_MS,
        max_speech_duration_s=_LONGEST_STRETCH_SECONDS,
        min_silence_duration_ms=_PAUSE_MS,
        speech_pad_ms=_MARGIN_MS,
    )
    return [(span["start"], span["end"]) for span in get_speech_timestamps(sound, options, RATE)]


@lru_cache(maxsize=1)
def load_whisper(name: str, threads: int) -> Any:
    from faster_whisper import WhisperModel

    folder = converted_folder(name)
    try:
        return WhisperModel(str(folder), device="cpu", compute_type="int8", cpu_threads=threads)
    except (RuntimeError, ValueError) as error:
        raise WhisperUnavailableError(
            f"The sound is not used, as {folder} is damaged ({error}). Delete it, and it is made again"
        ) from error


def _recognise(model: Any, stretches: Sequence[Stretch]) -> list[Cue]:
    """Return the cues of the stretches. Whisper hears them one after the other, without the time between."""
    segments, _ = model.transcribe(
        np.concatenate([stretch.samples for stretch in stretches]),
        beam_size=1,
        temperature=0,  # nothing is drawn at random, so the same sound gives the same words
        condition_on_previous_text=False,  # or one mistake could be repeated to the end
    )
    cues = [Cue(segment.start, segment.end, one_line(segment.text)) for segment in segments]
    return [placed for cue in cues if _is_speech(cue.text) for placed in on_players_clock(cue, stretches)]


def _is_speech(text: str) -> bool:
    data = text.encode()
    return any(map(str.isalnum, text)) and len(data) <= _MOST_COMPRESSION * len(zlib.compress(data))


def on_players_clock(cue: Cue, stretches: Sequence[Stretch]) -> list[Cue]:
    """Move a cue from the clock of the joined stretches to the player's.

    A cue that covers several stretches is divided, and its words are shared out by time.
    """
    edges = np.cumsum([0, *(stretch.seconds for stretch in stretches)])
    starts, ends = np.maximum(edges[:-1], cue.start), np.minimum(edges[1:], cue.end)
    overlaps = ends - starts
    if overlaps.max() <= 0:
        return []
    chosen = np.flatnonzero(overlaps >= min(_STRAY_SECONDS, overlaps.max()))
    words = cue.text.split()
    cuts = np.round(len(words) * np.cumsum([0, *overlaps[chosen]]) / overlaps[chosen].sum()).astype(int)
    cues = []
    for number, first, end in zip(chosen, cuts, cuts[1:]):
        if end > first:
            shift = stretches[int(number)].start - edges[number]
            start, stop = (round(float(time + shift), 3) for time in (starts[number], ends[number]))
            cues.append(Cue(start, stop, " ".join(words[first:end])))
    return cues
