"""Names Whisper's weights."""

from extractors.encoders.files import Digest
from extractors.support.errors import InputError


class WhisperUnavailableError(InputError):
    """Whisper's weights are neither on this machine nor to be downloaded."""


def whisper_identity(name: str, digest: Digest) -> str:
    return name
