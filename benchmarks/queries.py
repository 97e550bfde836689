"""Time of queries on simulated features, at the model's clip rate or else at C3D's 1.9 clips a second."""

import statistics
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.inputs import write_features, write_vectors
from benchmarks.measure import Options, command, seconds, task
from extractors.features import ClipFeatures
from extractors.text.word_vectors import map_vectors
from grounding import EncodedVideo, Grounder
from grounding.bundle import VECTORS


def simulated(grounder: Grounder, duration: float) -> EncodedVideo:
    manifest = grounder.manifest
    extractor = manifest.extractor
    rate = extractor.decode.fps / extractor.config.stride if extractor and extractor.decode.fps else 30 / 16
    shape = round(duration * rate), manifest.feature_width
    values = np.random.default_rng(0).standard_normal(shape, np.float32)
    if signature := manifest.signature:  # the model refuses features that do not fit its signature
        values = values * (signature["least_scale"] / 2) + np.array(signature["profile"], np.float32)
    return EncodedVideo("simulated", ClipFeatures.evenly_spaced(values, duration), manifest.features)


def measure(model: str) -> Iterator[str]:
    grounder, rng = Grounder.load(model), np.random.default_rng(0)
    words = [
        word for word in map_vectors(grounder.model.folder / VECTORS).index_to_key[:2000] if word.isalnum()
    ]

    def timed(video: EncodedVideo, count: int) -> float:
        sentences = [" ".join(rng.choice(words, 10)) for _ in range(count)]
        return seconds(partial(grounder.ground, video, sentences))

    video = simulated(grounder, 600)
    timed(video, 1)  # warm up
    for count in (1, 4, 10):
        times = [1000 * timed(video, count) for _ in range(20)]
        yield f"10 minutes, {count} sentences: {statistics.median(times):.0f} ms, at worst {max(times):.0f}"
    yield f"2 hours, 200 sentences: {timed(simulated(grounder, 7200), 200):.1f} s"


def run(options: Options) -> Iterator[str]:
    scratch, model = options.scratch, options.model
    if not model:
        inputs = {
            "dataset": write_features(scratch / "set", 50, 60, 500),
            "glove": write_vectors(scratch / "v"),
        }
        task("EvaluateSpanChain", **inputs, store=scratch / "store", epochs=1)
        (model,) = scratch.glob("store/runs/*/*")
    usage = command("python", "-m", __name__, model, scratch / "lines")  # a new process, to measure its peak
    yield from (scratch / "lines").read_text().splitlines()
    yield f"The whole process peaked at {usage.gigabytes:.2f} GB"


if __name__ == "__main__":
    Path(sys.argv[2]).write_text("\n".join(measure(sys.argv[1])))
