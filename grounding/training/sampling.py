"""Which labels training may see, and which paragraphs each step gets."""

import hashlib
from collections.abc import Sequence

import numpy as np

from grounding.paragraph import Paragraph


def fingerprint(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:6])


def hash_fraction(video: str, salt: object) -> float:
    """A number in [0, 1) that looks random, and depends on no other video."""
    return fingerprint(f"{salt}:{video}") / 2**48


def withhold(paragraphs: Sequence[Paragraph], fraction: float, seed: int) -> list[Paragraph]:
    """Remove the times of whole videos. At one seed, a larger fraction keeps all that a smaller one does."""
    videos = sorted({p.video for p in paragraphs if p.labeled}, key=lambda video: hash_fraction(video, seed))
    kept = set(videos[: max(round(fraction * len(videos)), int(fraction > 0))])
    return [p if p.video in kept else p.unlabeled() for p in paragraphs]


def batches(
    pool: Sequence[Paragraph], size: int, steps: int, rng: np.random.Generator
) -> list[list[Paragraph]]:
    """`steps` batches of up to `size` paragraphs, from as many shuffled passes as that takes."""
    size = min(size, len(pool))
    passes = -(-steps * size // len(pool)) if pool else 1
    order = np.concatenate([rng.permutation(len(pool)) for _ in range(passes)])
    return [[pool[i] for i in order[step * size : (step + 1) * size]] for step in range(steps)]
