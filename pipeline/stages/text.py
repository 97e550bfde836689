"""TokenizeParagraphs: word vectors converted once, and every sentence as rows of a small table."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from extractors.config import TextConfig
from extractors.errors import InputError
from extractors.tokens import tokenize
from extractors.vectors import GENSIM_NAMES, download_vectors, keyed_vectors, look_up, read_vectors
from pipeline.plan import Plan
from pipeline.store import Artifact


@dataclass(frozen=True)
class Tokens:
    rows: dict[str, np.ndarray]  # by sentence, into the arrays below
    vectors: np.ndarray  # [V, E]
    unknown: np.ndarray  # [V]: a word, not punctuation, that has no vector


def tokenize_paragraphs(plan: Plan) -> None:
    keyed, vocabulary = _word_vectors(plan), dict[str, int]()
    rows = [[vocabulary.setdefault(token, len(vocabulary)) for token in tokenize(s)] for s in plan.sentences]
    vectors, known = look_up(keyed, list(vocabulary))
    is_word = np.array([any(map(str.isalnum, token)) for token in vocabulary])
    if not (known & is_word).any():
        raise InputError(f"{plan.config(TextConfig).glove}: has none of the words of {plan.dataset.folder}")
    with plan.tokens.write() as file:
        file.update(sentences=plan.sentences, lengths=[len(row) for row in rows], tokens=np.concatenate(rows))
        file.update(vocabulary=list(vocabulary), vectors=vectors, unknown=is_word & ~known)


def read_tokens(artifact: Artifact) -> Tokens:
    with artifact.read() as file:
        rows = np.split(file["tokens"][()], np.cumsum(file["lengths"][:-1]))
        return Tokens(
            dict(zip(file["sentences"].asstr()[()], rows)), file["vectors"][()], file["unknown"][()]
        )


def _word_vectors(plan: Plan) -> Any:
    """gensim's KeyedVectors, mapped from the store."""
    artifact, glove = plan.vectors, plan.config(TextConfig).glove
    if not artifact.exists():
        words, vectors = read_vectors(
            download_vectors(glove) if glove in GENSIM_NAMES else Path(glove).expanduser()
        )
        with artifact.write() as file:
            file["vectors"] = vectors
            file["words"] = np.frombuffer(
                "\n".join(words).encode(), np.uint8
            )  # far quicker than HDF5's strings
    with artifact.read() as file:
        table = file["vectors"]
        mapped = np.memmap(artifact.path, table.dtype, "r", table.id.get_offset(), table.shape)
        return keyed_vectors(file["words"][()].tobytes().decode().split("\n"), mapped)
