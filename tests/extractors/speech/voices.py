"""Makes sound files with synthesised speech at known times."""

import shutil
import subprocess
import wave
from functools import cache

import numpy as np
import pytest

from extractors.feature_cache import cache_folder
from extractors.speech.whisper_files import WhisperUnavailableError, converted_folder

RATE = 22_050  # espeak-ng's
needs_espeak = pytest.mark.skipif(not shutil.which("espeak-ng"), reason="needs the espeak-ng program")
_converted = {}


def require_whisper(name="tiny"):
    """Put a Whisper model into this test's cache. It is converted once for all tests."""
    if name in _converted:
        (cache_folder() / "whisper").symlink_to(_converted[name].parent)
        return
    try:
        _converted[name] = converted_folder(name)
    except WhisperUnavailableError as error:
        pytest.skip(f"needs whisper-{name}: {error}")


@cache
def spoken(text):
    command = ["espeak-ng", "-v", "en-us", "-s", "150", "--stdout", text]
    return np.frombuffer(subprocess.run(command, capture_output=True, check=True).stdout[44:], "<i2") / 32768


def write_sound(path, seconds, lines=(), background=0):
    """Write a WAV file in which each (start, text) is said, and return each (start, end, text)."""
    sound, cues = np.zeros(int(seconds * RATE)) + background, []
    for start, text in lines:
        voice = spoken(text)
        sound[int(start * RATE) :][: len(voice)] += voice
        cues.append((start, start + len(voice) / RATE, text))
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes((32767 * sound.clip(-1, 1)).astype("<i2").tobytes())
    return cues


def srt(*cues):
    return "".join(
        f"{n}\n00:00:{a:02d},000 --> 00:00:{b:02d},000\n{text}\n\n" for n, (a, b, text) in enumerate(cues, 1)
    )
