"""Downloads that are kept only if their checksum is right."""

import hashlib
from pathlib import Path

from extractors.atomic import writing
from extractors.errors import InputError
from extractors.progress import progress_bar


def download(url: str, path: Path, sha256: str) -> None:
    """`sha256` may be a prefix."""
    import requests

    digest = hashlib.sha256()
    try:
        with requests.get(url, stream=True, timeout=30) as response:
            response.raise_for_status()
            size = int(response.headers.get("Content-Length", 0)) or None
            with writing(path) as aside, aside.open("wb") as file, progress_bar(path.name, size, "B") as bar:
                for chunk in response.iter_content(1 << 20):
                    digest.update(chunk)
                    bar.update(file.write(chunk))
                if not digest.hexdigest().startswith(sha256):
                    raise InputError(f"{url}: wrong checksum: expected {sha256}, got {digest.hexdigest()}")
    except requests.RequestException as error:
        cause = type(error).__name__ if error.response is None else f"HTTP {error.response.status_code}"
        raise InputError(
            f"Cannot download {url} ({cause}). Get it another way, and save it as {path}"
        ) from error
