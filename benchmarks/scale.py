"""Time and memory on 2,000 and 20,000 tiny videos. Neither should grow more than tenfold."""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.inputs import write_features, write_vectors, write_video
from benchmarks.measure import Options, Usage, command, task


def run(options: Options) -> Iterator[str]:
    glove = write_vectors(options.scratch / "vectors.txt", width=8)
    few, many = (dict(_steps(options.scratch / str(count), count, glove)) for count in (2000, 20_000))
    yield from (f"{name:44}{few[name]}  {many[name]}" for name in few)


def _steps(root: Path, count: int, glove: Path) -> Iterator[tuple[str, Usage]]:
    root.mkdir()
    ready, store = write_features(root / "ready", count, 4, 8), root / "store"
    training = {"store": store, "glove": glove, "epochs": 1, "batch_size": 256}
    for when in ("first run", "asked again"):
        yield f"Ready features to scores, {when}", task("EvaluateSpanChain", dataset=ready, **training)

    raw = root / "raw"
    template = root / "one.mp4"
    write_video(template, 2, (32, 32))
    (raw / "videos").mkdir(parents=True)
    for n in range(count):  # a different box of padding at the end makes each file unique
        (raw / f"videos/{n}.mp4").write_bytes(template.read_bytes() + b"\0\0\0\x0cfree" + n.to_bytes(4))
    annotations = {str(n): {"sentences": ["w0"], "timestamps": None} for n in range(count)}
    (raw / "train.json").write_text(json.dumps(annotations))
    extraction = {"dataset": raw, "store": store, "backbone": "timm:test_resnet", "weights": "random"}
    yield "DecodeVideos", task("DecodeVideos", **extraction)
    yield "ExtractFeatures, two workers", task("ExtractFeatures", **extraction, workers=2)
    yield "ExtractFeatures, asked again", task("ExtractFeatures", **extraction)
    yield "paraground gc", command("paraground", "gc", store=store)
    yield "paraground gc --remove unused", command("paraground", "gc", store=store, remove="unused")
