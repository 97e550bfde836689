"""TokenizeParagraphs: word vectors converted once, and every sentence as rows of a small table."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from extractors.config import TextConfig
from extractors.support.errors import InputError
from extractors.text.tokens import is_word, tokenize
from extractors.text.word_vectors import (
    GENSIM_NAMES,
    download_vectors,
    look_up,
    map_vectors,
    read_vectors,
    store_vectors,
)
from pipeline.plans.run import Plan
from pipeline.store.artifacts import Artifact
from pipeline.store.locks import locked


@dataclass(frozen=True)
class Tokens:
    rows: dict[str, np.ndarray]  # by sentence, into the arrays below
    vectors: np.ndarray  # [V, E]
    unknown: np.ndarray  # [V]: a word, not punctuation, that has no vector
    vocabulary: np.ndarray  # [V]


def tokenize_paragraphs(plan: Plan) -> None:
    keyed, vocabulary = _word_vectors(plan), dict[str, int]()
    rows = [[vocabulary.setdefault(token, len(vocabulary)) for token in tokenize(s)] for s in plan.sentences]
    vectors, known = look_up(keyed, list(vocabulary))
    wordy = np.array([is_word(token) for token in vocabulary])
    if not (known & wordy).any():
        raise InputError(f"{plan.config(TextConfig).glove}: has none of the words of {plan.dataset.folder}")
    with plan.tokens.write() as file:
        file.update(sentences=plan.sentences, lengths=[len(row) for row in rows], tokens=np.concatenate(rows))
        file.update(vocabulary=list(vocabulary), vectors=vectors, unknown=wordy & ~known)


def read_tokens(artifact: Artifact) -> Tokens:
    with artifact.read() as file:
        rows = np.split(file["tokens"][()], np.cumsum(file["lengths"][:-1]))
        sentences, vocabulary = (file[name].asstr()[()] for name in ("sentences", "vocabulary"))
        return Tokens(dict(zip(sentences, rows)), file["vectors"][()], file["unknown"][()], vocabulary)


def _word_vectors(plan: Plan) -> Any:
    """gensim's KeyedVectors, mapped from the store."""
    artifact, glove = plan.vectors, plan.config(TextConfig).glove
    with locked(plan.store.root, artifact.path):  # other data sets share them
        if not artifact.verify_or_quarantine():
            path = download_vectors(glove) if glove in GENSIM_NAMES else Path(glove).expanduser()
            with plan.ledger.unchanged(path):
                words, vectors = read_vectors(path)
            with artifact.write() as file:
                store_vectors(file, words, vectors)
    with artifact.read():  # for its checks
        return map_vectors(artifact.path)
