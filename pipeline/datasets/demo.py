"""The demo data set: videos of coloured shapes, sentences about some of them, and made-up word vectors."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from extractors.support.atomic import atomic_write, write_text
from extractors.support.progress import progress_bar
from pipeline.csv_files import format_table
from pipeline.store.locks import locked

CAVEAT = "GENERATED DATA: the demo's videos, sentences and word vectors are made up."
SPLITS = {"train": 84, "val": 12, "test": 24}
FPS, WIDTH, HEIGHT = 4, 160, 128
COLOURS = {
    "red": (230, 30, 30),
    "green": (30, 200, 50),
    "blue": (40, 70, 240),
    "yellow": (240, 220, 30),
    "purple": (170, 40, 220),
    "white": (240, 240, 240),
}
SHAPES = {"square": np.inf, "circle": 2, "diamond": 1}  # each shape is a ball in this norm
MOVES = {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1)}
VERBS = ("moves", "slides", "drifts")


def preset(folder: Path) -> dict[str, object]:
    """Return the demo's settings: they need no download, and make clips of one second."""
    return {"weights": "random", "glove": str(folder / "vectors.txt"), "clip_length": FPS}


def generate(store: Path) -> Path:
    """Return the demo's folder in the store, and generate it if it is not there.

    The annotations are written last, so they show that the folder is complete.
    """
    folder = store / "demo" / "2"
    if not (folder / "annotations.csv").exists():
        with locked(store, folder):
            if not (folder / "annotations.csv").exists():
                _write_dataset(folder)
    return folder


def _write_dataset(folder: Path) -> None:
    rng, rows = np.random.default_rng(0), []
    with progress_bar("Generate the demo", sum(SPLITS.values()), "video") as bar:
        for split, count in SPLITS.items():
            for number in range(count):
                name = f"{split}{number:03d}.mp4"
                events = _write_video(folder / "videos" / name, rng)
                # Most events get no sentence. Otherwise a sentence's position would give away its time.
                described = np.sort(rng.choice(len(events), rng.integers(1, 4), replace=False))
                rows += [(name, split, *events[i]) for i in described]
                bar.update()
    words = ["a", ".", *COLOURS, *SHAPES, *MOVES, *VERBS]
    lines = [" ".join([word, *(f"{x:.3f}" for x in rng.normal(scale=0.5, size=32))]) for word in words]
    write_text(folder / "vectors.txt", "\n".join(lines) + "\n")
    write_text(folder / "annotations.csv", format_table(("video", "split", "start", "end", "sentence"), rows))


def _write_video(path: Path, rng: np.random.Generator) -> list[tuple[float, float, str]]:
    """Write a video of five events, one after the other, and return their times and sentences."""
    import av

    events, frames = [], list[np.ndarray]()
    for colour in rng.choice(list(COLOURS), 5, replace=False):
        shape, verb, move = (rng.choice(list(options)) for options in (SHAPES, VERBS, MOVES))
        start = len(frames) / FPS
        frames += _draw(colour, shape, move, int(rng.integers(6, 15)))
        events.append((start, len(frames) / FPS, f"A {colour} {shape} {verb} {move}."))
    with atomic_write(path) as temporary, av.open(str(temporary), "w", format="mp4") as container:
        stream = container.add_stream("libx264", FPS, options={"threads": "1"})  # which browsers play
        stream.codec_context.width, stream.codec_context.height = WIDTH, HEIGHT
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
        container.mux(stream.encode())
    return events


def _draw(colour: str, shape: str, move: str, count: int) -> Iterator[np.ndarray]:
    """Yield `count` frames of a moving shape, each [HEIGHT, WIDTH, 3]."""
    grid = np.mgrid[:HEIGHT, :WIDTH][::-1]
    distance = np.linalg.norm(grid - np.reshape([WIDTH / 2, HEIGHT / 2], (2, 1, 1)), SHAPES[shape], axis=0)
    picture = np.where(distance[..., None] < 36, COLOURS[colour], 40).astype(np.uint8)
    for offset in np.linspace(-20, 20, count).astype(int):
        yield np.roll(picture, offset * np.array(MOVES[move]), axis=(1, 0))
