"""TokenizeParagraphs: converts the word vectors once, and stores a data set's sentences as arrays."""

from pathlib import Path

import numpy as np

from extractors.config import TextConfig
from extractors.support.errors import InputError
from extractors.text.encoder import EncodedText, TextEncoder, open_text_encoder
from extractors.text.word_vectors import GENSIM_NAMES, download_vectors, read_vectors, store_vectors
from pipeline.plans.text import TextPlan
from pipeline.store.artifacts import Artifact
from pipeline.store.locks import locked


def tokenize_paragraphs(plan: TextPlan) -> None:
    text = _text_encoder(plan).encode(plan.sentences)
    if not any(map(text.has_known_word, plan.sentences)):
        raise InputError(
            f"{plan.config(TextConfig).glove}: has none of the words of {plan.context.dataset.folder}"
        )
    rows = list(text.rows.values())
    with plan.tokens.write() as file:
        file.update(sentences=plan.sentences, lengths=[len(row) for row in rows], tokens=np.concatenate(rows))
        file.update(vocabulary=text.vocabulary.tolist(), vectors=text.vectors, unknown=text.unknown)


def read_tokens(artifact: Artifact) -> EncodedText:
    with artifact.read() as file:
        rows = np.split(file["tokens"][()], np.cumsum(file["lengths"][:-1]))
        sentences, vocabulary = (file[name].asstr()[()] for name in ("sentences", "vocabulary"))
        return EncodedText(dict(zip(sentences, rows)), file["vectors"][()], file["unknown"][()], vocabulary)


def _text_encoder(plan: TextPlan) -> TextEncoder:
    artifact, glove = plan.vectors, plan.config(TextConfig).glove
    with locked(plan.store.root, artifact.path):  # other data sets share the vectors
        if not artifact.verify_or_quarantine():
            path = download_vectors(glove) if glove in GENSIM_NAMES else Path(glove).expanduser()
            with plan.context.ledger.unchanged(path):
                words, vectors = read_vectors(path)
            with artifact.write() as file:
                store_vectors(file, words, vectors)
    with artifact.read():  # raises if it is damaged
        return open_text_encoder(artifact.path)
