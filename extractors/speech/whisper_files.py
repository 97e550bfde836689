"""Finds Whisper's weights, and converts them once for CTranslate2. It imports nothing heavy."""

import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from extractors import feature_cache
from extractors.encoders.files import HUB_TIMEOUT_SECONDS, Digest, cached_folder, download_failure
from extractors.support.checksums import key_of
from extractors.support.errors import InputError, unknown_name_error
from extractors.support.progress import log

SIZES = ("tiny", "base", "small", "medium", "large-v3", "large-v3-turbo")
_HUB_PREFIX = "openai/whisper-"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_COPIED = (
    "tokenizer.json",
    "preprocessor_config.json",
)  # the runtime reads these beside the converted weights
_SETTINGS = ("config.json", "generation_config.json", "tokenizer_config.json", *_COPIED)
_WEIGHTS, _CONVERTED_WEIGHTS = "model.safetensors", "model.bin"
_RETRY_SECONDS = 60  # with no network, a folder of videos must not wait for the hub at each one

_failures: dict[str, tuple[float, str]] = {}  # by hub name: when its download last failed, and why


class WhisperUnavailableError(InputError):
    """Whisper's weights are neither on this machine nor to be downloaded."""


def whisper_identity(name: str, digest: Digest) -> str:
    """Return what stands for a --whisper in keys: its hub name, or a hash of its folder's files."""
    found = _locate(name)
    return (
        found if isinstance(found, str) else key_of([digest(found / file) for file in (_WEIGHTS, *_SETTINGS)])
    )


def published_folder(name: str) -> Path:
    """Return the model's files as transformers saves them. They are downloaded if need be."""
    found = _locate(name)
    if isinstance(found, Path):
        return found
    folder = cached_folder(found, _WEIGHTS)
    return folder if folder and not _missing(folder) else _download(found)


def converted_folder(name: str) -> Path:
    """Return the model's folder in the user's cache, with 8-bit weights in CTranslate2's format."""
    target = (
        feature_cache.cache_folder() / "whisper" / key_of(whisper_identity(name, feature_cache.digest_of))
    )
    if (target / _CONVERTED_WEIGHTS).is_file():
        return target
    source = published_folder(name)
    try:
        feature_cache.cache_folder().mkdir(0o700, parents=True, exist_ok=True)
        target.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as aside:
            _convert(source, Path(aside, "model"))
            if not (target / _CONVERTED_WEIGHTS).is_file():
                shutil.rmtree(target, ignore_errors=True)
                Path(aside, "model").rename(target)
    except OSError as error:
        if not (target / _CONVERTED_WEIGHTS).is_file():  # or another worker was quicker
            raise WhisperUnavailableError(
                f"The sound is not used, as Whisper cannot be saved in {target.parent} ({error.strerror}). "
                "Set PARAGROUND_CACHE to a folder that can be written"
            ) from error
    return target


def _convert(source: Path, target: Path) -> None:
    """Convert in another process, which gives back the memory of the full weights when it ends."""
    command = [sys.executable, "-P", "-m", "ctranslate2.converters.transformers", "--quantization", "int8"]
    command += ["--model", str(source.absolute()), "--output_dir", str(target), "--copy_files", *_COPIED]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode:
        cause = result.stderr.strip().rpartition("\n")[2]
        raise WhisperUnavailableError(
            f"The sound is not used, as {source} cannot be read as Whisper ({cause})"
        )


def _locate(name: str) -> str | Path:
    """Return the hub name or the folder that a --whisper means."""
    if name.removesuffix(".en") in SIZES:
        return _HUB_PREFIX + name
    folder = Path(name).expanduser()
    if name and folder.is_dir():
        if missing := _missing(folder):
            raise InputError(f"--whisper {name}: the folder has no {', '.join(missing)}")
        return folder
    if _HUB_NAME.fullmatch(name):
        return name
    if len(folder.parts) > 1 or name.startswith("."):
        raise InputError(f"--whisper {name}: there is no such folder")
    raise unknown_name_error(
        "There is no Whisper model", name, [*SIZES, "a hub name (OWNER/MODEL)", "a folder"]
    )


def _missing(folder: Path) -> list[str]:
    return [file for file in (*_SETTINGS, _WEIGHTS) if not (folder / file).is_file()]


def _download(hub_name: str) -> Path:
    from huggingface_hub import hf_hub_download, model_info

    failed_at, cause = _failures.get(hub_name, (0.0, ""))
    if not cause or time.monotonic() - failed_at > _RETRY_SECONDS:
        try:
            model_info(hub_name, timeout=HUB_TIMEOUT_SECONDS)  # unlike a download, this fails quickly
            log(f"Downloading {hub_name}. This is done only once.")
            paths = [hf_hub_download(hub_name, file) for file in (*_SETTINGS, _WEIGHTS)]
            return Path(paths[-1]).parent
        except Exception as error:  # the hub's client passes on the errors of whichever HTTP library it uses
            cause = download_failure(error)
            _failures[hub_name] = time.monotonic(), cause
    raise WhisperUnavailableError(
        f"The sound is not used, as {hub_name} cannot be downloaded ({cause}). Run "
        f'`hf download {hub_name} --include "*.json" --include {_WEIGHTS} --local-dir FOLDER` '
        "on a machine with a network, and give --whisper FOLDER. Or give --speech off"
    )
