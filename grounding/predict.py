"""A method's answers for many paragraphs."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch

from grounding.batch import Batch
from grounding.corpus import Corpus, FeatureCache
from grounding.methods.base import Method
from grounding.paragraph import Paragraph

BATCH_SIZE = 64


def condensed(corpus: Corpus, method: Method) -> Corpus:
    """The corpus as the method takes it."""
    return replace(corpus, features=FeatureCache(lambda video: method.condense(corpus.features(video))))


@torch.inference_mode()
def predict(
    method: Method, corpus: Corpus, paragraphs: Sequence[Paragraph], advance: Callable[[int], object] = int
) -> np.ndarray:
    """[sentences, ranks, 2] seconds, paragraph after paragraph. In float32, and never given a label."""
    method.eval()
    device = next(method.parameters()).device
    order = np.argsort([len(p.sentences) for p in paragraphs], kind="stable")  # like sizes pad less
    answers = {}
    for start in range(0, len(order), BATCH_SIZE):
        chosen = order[start : start + BATCH_SIZE]
        batch = Batch.collate([corpus.example(paragraphs[i].unlabeled()) for i in chosen])
        for i, spans in zip(chosen, method.predict(batch.to(device)).cpu().numpy()):
            answers[i] = spans[: len(paragraphs[i].sentences)]
        advance(len(chosen))
    return np.concatenate([answers[i] for i in range(len(paragraphs))]).astype(np.float64)
