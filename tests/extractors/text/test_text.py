import functools
import gzip
import hashlib
import json
import zipfile

import numpy as np
import pytest

from extractors.support.errors import InputError
from extractors.text.sentence_splitting import split_sentences
from extractors.text.tokens import tokenize
from extractors.text.word_vectors import download_vectors, keyed_vectors, look_up, read_vectors

TEXT = "the 1 2\n. . . 3 4\nat name@domain.com 5 6\n\u00a0 7 8\n# 9 1e1\nUS -1 -2\n"
WORDS = ["the", ". . .", "at name@domain.com", "\u00a0", "#", "US"]
VALUES = [[1, 2], [3, 4], [5, 6], [7, 8], [9, 10], [-1, -2]]


def test_tokens_and_sentences():
    assert tokenize("  She  doesn\u2019t\u00a0stop, ever.\n") == [
        "She",
        "does",
        "n't",
        "stop",
        ",",
        "ever",
        ".",
    ]
    assert split_sentences("Dr. Lee pours 1.5 cups.\n It spills!") == [
        "Dr. Lee pours 1.5 cups.",
        "It spills!",
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("v.txt", TEXT.encode()),
        ("windows.txt", TEXT.replace("\n", " \r\n").encode("utf-8-sig") + b"\r\n"),
        ("word2vec.vec", f"6 2\n{TEXT}".encode()),
        ("v.txt.gz", gzip.compress(TEXT.encode(), mtime=0)),
        ("v.zip", {"glove.6B.50d.txt": "the 0\n", "glove.6B.300d.txt": TEXT}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_formats(tmp_path, name, content):
    if isinstance(content, dict):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            for member, text in content.items():
                archive.writestr(member, text)
    else:
        (tmp_path / name).write_bytes(content)
    words, vectors = read_vectors(tmp_path / name)
    assert (words, vectors.tolist()) == (WORDS, VALUES)


def test_binary_word2vec(tmp_path):
    (tmp_path / "v.bin").write_bytes(b"1 2\ncat " + np.array([0.5, 2], "f4").tobytes())
    words, vectors = read_vectors(tmp_path / "v.bin")
    assert (words, vectors.tolist()) == (["cat"], [[0.5, 2]])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a 1 2\nb 3", "line 2: 1 numbers"),
        (b"a 1 2\nb 0.1 0.2 0.3\n", "line 2: 3 numbers"),
        (b"a 1 2\n\nb 3 x\n", "line 3"),
        (b"a 1 nan\n", "line 1"),
        (b"3 2\na 1 2\n", "promises 3"),
        (b"", "no word vectors"),
        (b"caf\xe9 1 2\n", "cannot be read"),
    ],
)
def test_bad_vectors_are_named(tmp_path, content, cause):
    (tmp_path / "v.txt").write_bytes(content)
    with pytest.raises(InputError, match=f"v.txt.*{cause}"):
        read_vectors(tmp_path / "v.txt")


def test_look_up():
    vectors, known = look_up(keyed_vectors(WORDS, np.array(VALUES, "f4")), ["The", "US", "zebra"])
    assert (vectors.tolist(), known.tolist()) == ([[1, 2], [-1, -2], [0, 0]], [True, True, False])


def test_gensim_name_downloads_once(server, tmp_path, monkeypatch):
    from gensim import downloader

    name, packed = "glove-wiki-gigaword-300", gzip.compress(f"6 2\n{TEXT}".encode())
    entry = {"file_name": f"{name}.gz", "checksum": hashlib.md5(packed).hexdigest(), "parts": 1}
    (server.root / "list.json").write_text(json.dumps({"corpora": {}, "models": {name: entry}}))
    monkeypatch.setattr(downloader, "BASE_DIR", str(tmp_path / "gensim-data"))
    monkeypatch.setattr(downloader, "DOWNLOAD_BASE_URL", server.url)
    monkeypatch.setattr(
        downloader, "_load_info", functools.partial(downloader._load_info, f"{server.url}/list.json")
    )
    with pytest.raises(InputError, match=f"{name}: cannot be downloaded.*--glove"):
        download_vectors(name)
    (server.root / name).mkdir()
    (server.root / name / "__init__.py").touch()
    (server.root / name / f"{name}.gz").write_bytes(packed)
    (tmp_path / "gensim-data" / f"{name}_tmp").mkdir(parents=True)  # as a download that was killed leaves
    assert read_vectors(download_vectors(name))[0] == WORDS
    server.requests.clear()
    assert download_vectors(name).exists() and not server.requests
