"""Our readers on anything: what was written comes back, and what was mangled is read or refused by name.

PARAGROUND_FUZZ sets the number of mangled files for each format.
"""

import csv
import gzip
import io
import json
import math
import os
import random
import signal
import zipfile
from contextlib import contextmanager

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from extractors.support.errors import InputError
from extractors.text.word_vectors import read_vectors
from pipeline.config import DataConfig
from pipeline.datasets.loading import open_dataset
from tests.pipeline.datasets import exports

ROUNDS = int(os.environ.get("PARAGROUND_FUZZ", 300))
ROWS = [
    ("kitchen", "Opens the fridge, slowly.", (1.5, 4.25)),
    ("kitchen", 'Says "hello" in a café', (61.0, 70.5)),
    ("garden", "Waters a rose", (0.0, 12.0)),
    ("garden", "Leaves; the gate shuts", (13.75, 3725.5)),
]
NOISE = [
    *'",;\t\n\r\0{}[]:#-.e ',
    "\n\n",
    "-->",
    "null",
    "true",
    "NaN",
    "1e999",
    "9" * 5000,
    "[[",
    '""',
    "\ufeff",
    "٣",
    "²",
]
NOISE += ["\\ud800", "{}", "[]", " " * 3000, "-1", "0"]


def by_video(rows):
    return {
        video: [row for row in rows if row[0] == video] for video in dict.fromkeys(row[0] for row in rows)
    }


def table(delimiter):
    def write(rows):
        csv.writer(out := io.StringIO(), delimiter=delimiter).writerows(cells(rows))
        return out.getvalue().encode()

    return write


def cells(rows):
    return [("video", "start", "end", "sentence"), *((video, *span, text) for video, text, span in rows)]


def workbook(rows):
    book = Workbook()
    for row in cells(rows):
        book.active.append(row)
    book.save(out := io.BytesIO())
    return out.getvalue()


def paragraphs(rows):
    entries = {
        video: {
            "duration": 4000.5,
            "timestamps": [row[2] for row in paragraph],
            "sentences": [row[1] for row in paragraph],
        }
        for video, paragraph in by_video(rows).items()
    }
    return json.dumps(entries, indent=1).encode()


def youcook(rows):
    entries = {
        video: {
            "duration": 4000.5,
            "annotations": [{"segment": span, "sentence": text} for _, text, span in paragraph],
        }
        for video, paragraph in by_video(rows).items()
    }
    return json.dumps({"database": entries}).encode()


def records(rows):
    head, *rest = cells(rows)
    return "".join(json.dumps(dict(zip(head, row))) + "\n" for row in rest).encode()


def lighthouse(rows):
    lines = (
        {"qid": n, "vid": v, "query": text, "relevant_windows": [span]}
        for n, (v, text, span) in enumerate(rows)
    )
    return "\n".join(map(json.dumps, lines)).encode()


def charades(rows):
    return "".join(f"{video} {span[0]} {span[1]}##{text}\n" for video, text, span in rows).encode()


def subtitles(mark, head):
    def clock(seconds):
        return f"{seconds // 3600:02.0f}:{seconds % 3600 // 60:02.0f}:{seconds % 60:06.3f}".replace(".", mark)

    def write(rows):
        cues = (
            f"{n}\n{clock(span[0])} --> {clock(span[1])}\n{text}\n\n"
            for n, (_, text, span) in enumerate(rows, 1)
        )
        return (head + "".join(cues)).encode()

    return write


FORMATS = {
    "annotations.csv": table(","),
    "semicolons.csv": table(";"),
    "annotations.tsv": table("\t"),
    "annotations.xlsx": workbook,
    "annotations.json": paragraphs,
    "youcook.json": youcook,
    "annotations.jsonl": records,
    "lighthouse.jsonl": lighthouse,
    "charades_sta_train.txt": charades,
    "kitchen.srt": subtitles(",", ""),
    "kitchen.vtt": subtitles(".", "WEBVTT\n\n"),
    "kitchen.en.vtt": lambda rows: exports.rolling_captions(rows).encode(),
    "kitchen.eaf": lambda rows: exports.eaf(rows).encode(),
    "elan.txt": lambda rows: exports.elan_table(rows).encode(),
    "elan_list.txt": lambda rows: "".join(
        f"Actions\t\t{a}\t{b}\t{b - a}\t{text}\t{video}.eaf\n" for video, text, (a, b) in rows
    ).encode(),
    "via.csv": lambda rows: exports.via_table(rows).encode(),
    "via.json": lambda rows: exports.via_project(rows).encode(),
    "label_studio.json": lambda rows: exports.label_studio(rows).encode(),
    "ego4d.json": lambda rows: exports.ego4d(rows).encode(),
    "annotations.txt": lambda rows: table("\t")(rows).decode().encode("utf-16"),
}


def read(folder, name, content):
    """The rows in any order, without the video where the file's name gives it, and the data set's notes."""
    (folder / name).write_bytes(content)
    dataset = open_dataset(DataConfig(dataset=str(folder)))
    dataset.require_annotations()
    assert all(math.isfinite(seconds) for seconds in dataset.stated_durations.values())
    return comparable(name, [sentence[:3] for sentence in dataset.all_sentences()]), dataset.notes


def comparable(name, rows):
    return sorted((("" if name.startswith("kitchen") else video, *rest) for video, *rest in rows), key=str)


def mangled(content, rng):
    """One local change, so that most of what the file says still stands."""
    at, noise = rng.randrange(len(content)), rng.choice(NOISE).encode()
    end = at + rng.choice([0, 1, 1, 2, 5])
    return (
        content[:at] + rng.choice([b"", noise, noise, rng.randbytes(1), content[at:end] * 2]) + content[end:]
    )


def mangled_within(archive, rng):
    with zipfile.ZipFile(io.BytesIO(archive)) as source, zipfile.ZipFile(out := io.BytesIO(), "w") as target:
        for name in source.namelist():
            target.writestr(name, mangled(source.read(name), rng) if "sheet1" in name else source.read(name))
    return out.getvalue()


@contextmanager
def refusal_or_answer(where, content):
    def hung(*_):
        pytest.fail(f"hangs on {content!r:.3000}")

    before = signal.signal(signal.SIGALRM, hung)
    signal.alarm(60)
    try:
        yield
    except InputError as error:
        assert str(where) in str(error), content
    except Exception as error:
        error.add_note(f"{content!r:.3000}")
        raise
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, before)


words = st.text(st.characters(categories=["Lu", "Ll"], max_codepoint=0x24F), min_size=1, max_size=6)
texts = st.lists(words | st.sampled_from([*"\",;'#:\\", "12", "3.5", "##"]), max_size=6).map(" ".join)
spans = st.lists(st.integers(0, 16_000), min_size=2, max_size=2, unique=True).map(
    lambda n: (min(n) / 4, max(n) / 4)
)
rows = st.tuples(
    st.sampled_from(["a", "007", "é"]), st.builds(lambda a, b: f"{a} {b}".strip(), words, texts), spans
)


@pytest.mark.parametrize("name", FORMATS)
@settings(max_examples=max(25, ROUNDS // 12), suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(rows, min_size=1, max_size=6))
def test_annotations_come_back_as_written(tmp_path, name, written):
    assert read(tmp_path, name, FORMATS[name](written)) == (comparable(name, written), ())


@pytest.mark.parametrize("name", FORMATS)
def test_mangled_annotations_are_refused_or_wrong_only_where_they_were_changed(tmp_path, name):
    rng, content, truth = random.Random(name), FORMATS[name](ROWS), comparable(name, ROWS)
    for _ in range(ROUNDS // (3 if name.endswith("xlsx") else 1)):
        changed = (mangled_within if name.endswith("xlsx") and rng.random() < 0.7 else mangled)(content, rng)
        with refusal_or_answer(tmp_path, changed):
            result, notes = read(tmp_path, name, changed)
            assert all(text and all(map(math.isfinite, span or ())) for _, text, span in result)
            # A change can touch two neighbours, or the name of a video with two sentences.
            # A byte that is not UTF-8 makes the file Windows-1252, which changes the café too.
            assert sum(row in result for row in truth) >= 2 - any("Ã" in text for _, text, _ in result)
            # A changed id or repeat makes two sentences of one. Nothing may be lost without a note.
            assert len(result) <= len(truth) + (name in ("label_studio.json", "kitchen.en.vtt"))
            assert len(result) >= len(truth) or notes


VECTORS = {
    "the": [0.5, -1.25, 2.0],
    "café": [0.001, 3.5, -0.75],
    "3": [1.5, 2.5, 0.25],
    ".": [-4.5, 0.125, 8.5],
}


def glove(vectors):
    return "".join(f"{word} {' '.join(map(str, row))}\n" for word, row in vectors.items()).encode()


def header(vectors):
    return f"{len(vectors)} {len(next(iter(vectors.values())))}\n".encode()


def zipped(vectors):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo("v.txt"), glove(vectors), zipfile.ZIP_DEFLATED)
    return out.getvalue()


VECTOR_FORMATS = {
    "v.txt": glove,
    "v.vec": lambda vectors: header(vectors) + glove(vectors),
    "v.txt.gz": lambda vectors: gzip.compress(glove(vectors), mtime=0),
    "v.zip": zipped,
    "v.bin": lambda vectors: (
        header(vectors)
        + b"".join(f"{word} ".encode() + np.float32(row).tobytes() + b"\n" for word, row in vectors.items())
    ),
}


def read_back(path, content):
    path.write_bytes(content)
    names, values = read_vectors(path)
    assert np.isfinite(values).all() and len(names) == len(values)
    return list(zip(names, values.tolist()))


def exact(vectors):
    return [(word, np.float32(row).tolist()) for word, row in vectors.items()]


numbers = st.lists(st.floats(-1e4, 1e4, width=32), min_size=3, max_size=3)
tokens = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=5)


@pytest.mark.parametrize("name", VECTOR_FORMATS)
@settings(max_examples=max(25, ROUNDS // 12), suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.dictionaries(tokens, numbers, min_size=1, max_size=5))
def test_vectors_come_back_as_written(tmp_path, name, vectors):
    assert read_back(tmp_path / name, VECTOR_FORMATS[name](vectors)) == exact(vectors)


@pytest.mark.parametrize("name", VECTOR_FORMATS)
def test_mangled_vectors_are_refused_or_wrong_only_where_they_were_changed(tmp_path, name):
    rng, content = random.Random(name), VECTOR_FORMATS[name](VECTORS)
    for _ in range(ROUNDS):
        with refusal_or_answer(tmp_path / name, changed := mangled(content, rng)):
            result = read_back(tmp_path / name, changed)
            assert len(result) == len(VECTORS) and sum(row in result for row in exact(VECTORS)) >= 2
