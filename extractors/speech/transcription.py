"""Turns sound into a transcript."""

from pathlib import Path

from extractors.speech.transcript import Transcript
from extractors.speech.whisper_files import WhisperUnavailableError


def transcribe(path: Path, whisper: str, cpu_share: float, timeout: float) -> Transcript:
    raise WhisperUnavailableError("The sound is not used, because Whisper is not built in yet.")
