"""How long a trained model takes to answer on an encoded video, and in how much memory.

    python benchmarks/queries.py MODEL [--rate 1.875]

The features are simulated, which costs as much as real ones. The default rate is C3D's at 30 frames a second.
"""

import argparse
import resource
import statistics
import time

import numpy as np

from extractors.features import ClipFeatures
from grounding import EncodedVideo, Grounder

WORDS = ("a", "person", "red", "green", "opens", "the", "door", "square", "moves", "left", "sits", "down")


def simulated(grounder: Grounder, seconds: float, rate: float) -> EncodedVideo:
    manifest = grounder.manifest
    values = np.random.default_rng(0).standard_normal(
        (round(seconds * rate), manifest.feature_width), np.float32
    )
    if signature := manifest.signature:  # or the model would refuse them
        values = values * (signature["least_scale"] / 2) + np.array(signature["profile"], np.float32)
    return EncodedVideo("simulated", ClipFeatures.evenly(values, seconds), manifest.features)


def timed(grounder: Grounder, video: EncodedVideo, sentences: int, rng: np.random.Generator) -> float:
    text = " ".join(f"A {' '.join(rng.choice(WORDS, 8))}." for _ in range(sentences))
    start = time.perf_counter()
    grounder.ground(video, text)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--rate", type=float, default=30 / 16, help="Clips a second")
    arguments = parser.parse_args()
    grounder, rng = Grounder.load(arguments.model), np.random.default_rng(0)
    print(f"{grounder.manifest.method}, on simulated features at {arguments.rate:g} clips a second")
    video = simulated(grounder, 600, arguments.rate)
    timed(grounder, video, 1, rng)
    for sentences in (1, 4, 10):
        times = [1000 * timed(grounder, video, sentences, rng) for _ in range(20)]
        print(
            f"10 minutes, {sentences} sentences: {statistics.median(times):.0f} ms, at worst {max(times):.0f}"
        )
    seconds = timed(grounder, simulated(grounder, 7200, arguments.rate), 200, rng)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"2 hours, 200 sentences: {seconds:.1f} s; the whole process peaked at {peak:.2f} GB")


if __name__ == "__main__":
    main()
