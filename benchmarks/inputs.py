"""Generates videos, features and word vectors for the benchmarks."""

import json
from pathlib import Path

import h5py
import numpy as np

VOCABULARY = 2000
HD = (1920, 1080)


def write_video(path: Path, frames: int, size: tuple[int, int] = (480, 360), seed: int = 0) -> None:
    """Write a video of a moving texture, at 30 frames a second."""
    import av

    rng, (width, height) = np.random.default_rng(seed), size
    tiles = rng.integers(256, size=(height // 8 + 1, width // 8, 3), dtype=np.uint8)
    texture = tiles.repeat(8, 0).repeat(8, 1)
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 30, options={"preset": "veryfast"})
        stream.codec_context.width, stream.codec_context.height = size
        for number in range(frames):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(texture[:height], number, 1))))
        container.mux(stream.encode())


def write_vectors(path: Path, count: int = VOCABULARY, width: int = 300) -> Path:
    """Write random vectors for the words w0, w1 and so on, in GloVe's text format."""
    rng = np.random.default_rng(0)
    rows = [" ".join(f"{value:.5f}" for value in row) for row in rng.normal(0, 0.4, (VOCABULARY, width))]
    with path.open("w", encoding="utf-8") as file:
        file.writelines(f"w{n} {rows[n % VOCABULARY]}\n" for n in range(count))
    return path


def sentence(rng: np.random.Generator) -> str:
    return " ".join(f"w{n}" for n in rng.integers(VOCABULARY, size=rng.integers(5, 20))).capitalize() + "."


def write_features(folder: Path, videos: int, clips: int, width: int) -> Path:
    """Write a data set of noise, one row a second. A video has about `clips` rows and 3 or 4 sentences."""
    folder.mkdir()
    rng, entries = np.random.default_rng(0), {}
    with h5py.File(folder / "features.h5", "w") as file:
        file.attrs["simulated"] = True
        for n in range(videos):
            count = max(round(clips * rng.lognormal(0, 0.5)), 4)
            file[f"v{n}"] = rng.standard_normal((count, width), np.float32)
            spans = np.sort(rng.uniform(0, count, (3 + n % 2, 2)).ravel()).reshape(-1, 2).tolist()
            entries[f"v{n}"] = {
                "duration": count,
                "timestamps": spans,
                "sentences": [sentence(rng) for _ in spans],
            }
    (folder / "annotations.json").write_text(json.dumps(entries))
    return folder
