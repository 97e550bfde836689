"""Turns sentences into arrays. Training and `Grounder` both go through here."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from extractors.encoders.files import require_identity
from extractors.encoders.language import foreign_language, language_objection
from extractors.feature_cache import digest_of
from extractors.text.tokens import is_word, tokenize
from extractors.text.word_vectors import look_up, map_vectors

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class EncodedText:
    """Sentences as rows of one table, in which each of the V tokens stands once."""

    rows: dict[str, np.ndarray]  # for each sentence, the rows of its tokens
    vectors: np.ndarray  # [V, E]
    unknown: np.ndarray  # [V]: true for a word, not punctuation, that has no vector
    vocabulary: np.ndarray  # [V]
    unread: np.ndarray | None = None  # [V], if a token is a whole sentence: its words that were not read

    def has_known_word(self, sentence: str) -> bool:
        return any(is_word(self.vocabulary[row]) and not self.unknown[row] for row in self.rows[sentence])

    def unread_words(self, sentence: str, most_tokens: int | None) -> int:
        """Count the words after the first `most_tokens` tokens. None stands for no limit."""
        if self.unread is not None:
            return int(self.unread[self.rows[sentence]].sum())
        return sum(map(is_word, self.vocabulary[self.rows[sentence][most_tokens:]])) if most_tokens else 0


class TextEncoder(ABC):
    width: int  # E

    @abstractmethod
    def encode(self, sentences: Sequence[str]) -> EncodedText:
        """Return each sentence as [tokens, E] vectors."""

    @abstractmethod
    def objection(self, sentence: str) -> str:
        """Say what to do if the sentence is in a language that the encoder lacks. Otherwise it is empty."""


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

    def objection(self, sentence: str) -> str:
        objection = language_objection(sentence)
        # Someone's own vectors may be of another language, which their first words show.
        return "" if objection and foreign_language(" ".join(self._vectors.index_to_key[:300])) else objection


class PretrainedTextEncoder(TextEncoder):
    """Gives each sentence one token: its vector in the space of the encoder's pictures."""

    def __init__(self, identity: str, weights: Path | None, device: "torch.device | str" = "cpu") -> None:
        from extractors.encoders.text import SentenceEmbedder

        require_identity(identity, weights, digest_of)
        self._embedder = SentenceEmbedder(identity, weights, device)
        self.width = self._embedder.width

    def encode(self, sentences: Sequence[str]) -> EncodedText:
        distinct = list(dict.fromkeys(sentences))
        return EncodedText(
            {sentence: np.array([row]) for row, sentence in enumerate(distinct)},
            self._embedder.embed(distinct),
            np.array([bool(self.objection(sentence)) for sentence in distinct]),
            np.array(distinct, object),
            np.array([self._embedder.unread_words(sentence) for sentence in distinct]),
        )

    def objection(self, sentence: str) -> str:
        return self._embedder.objection(sentence)
