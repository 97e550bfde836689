"""Turns sentences into arrays. Training and `Grounder` both go through here."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from extractors.text.tokens import is_word, tokenize
from extractors.text.word_vectors import look_up, map_vectors


@dataclass(frozen=True)
class EncodedText:
    """Sentences as rows of one table, in which each of the V tokens stands once."""

    rows: dict[str, np.ndarray]  # for each sentence, the rows of its tokens
    vectors: np.ndarray  # [V, E]
    unknown: np.ndarray  # [V]: true for a word, not punctuation, that has no vector
    vocabulary: np.ndarray  # [V]

    def has_known_word(self, sentence: str) -> bool:
        return any(is_word(self.vocabulary[row]) and not self.unknown[row] for row in self.rows[sentence])

    def unread_words(self, sentence: str, most_tokens: int | None) -> int:
        """Count the words after the first `most_tokens` tokens. None stands for no limit."""
        return sum(map(is_word, self.vocabulary[self.rows[sentence][most_tokens:]])) if most_tokens else 0


class TextEncoder(ABC):
    width: int  # E

    @abstractmethod
    def encode(self, sentences: Sequence[str]) -> EncodedText:
        """Return each sentence as [tokens, E] vectors."""


class WordVectorEncoder(TextEncoder):
    """Looks each token up in GloVe or other word vectors. A token without a vector is zeros."""

    def __init__(self, artifact: Path) -> None:
        self._vectors = map_vectors(artifact)
        self.width = self._vectors.vector_size

    def encode(self, sentences: Sequence[str]) -> EncodedText:
        vocabulary: dict[str, int] = {}
        rows = {
            sentence: np.array(
                [vocabulary.setdefault(token, len(vocabulary)) for token in tokenize(sentence)], int
            )
            for sentence in sentences
        }
        vectors, known = look_up(self._vectors, list(vocabulary))
        words = np.array([is_word(token) for token in vocabulary], bool)
        return EncodedText(rows, vectors, words & ~known, np.array(list(vocabulary), object))


def open_text_encoder(artifact: Path) -> TextEncoder:
    """Return the encoder that a `vectors` artifact of a store or of a bundle describes."""
    return WordVectorEncoder(artifact)
