"""Libraries without annotations, and videos that are in two splits."""

from pathlib import Path

import pytest

from extractors.support.errors import InputError
from pipeline.config import DataConfig
from pipeline.datasets.dataset import Dataset
from pipeline.datasets.library import Library
from pipeline.datasets.loading import open_dataset, open_library
from pipeline.datasets.sentences import Sentence
from pipeline.datasets.sources import find_sources
from pipeline.store.ledger import Ledger


def test_a_library_has_every_video_and_reads_no_annotations(tmp_path):
    folder, ledger = tmp_path / "films", Ledger(tmp_path / "store" / "ledger")
    (folder / "old").mkdir(parents=True)
    for name in ("b.mp4", "a.mkv", "old/a.mkv"):
        (folder / name).write_text(name)
    config = DataConfig(dataset=str(folder))
    without_annotations = find_sources(open_dataset(config), "auto", ledger)
    (folder / "annotations.csv").write_text("not a table")

    library = open_library(config)
    assert library == Library("films", folder)
    assert library.stated_durations == {}
    sources = find_sources(library, "auto", ledger)
    assert (sources.kind, list(sources.by_video)) == ("videos", ["a.mkv", "b.mp4", "old/a.mkv"])
    assert sources == without_annotations
    assert not list(ledger.datasets())


def test_a_published_library_downloads_nothing_and_says_where_videos_go(tmp_path):
    library = open_library(DataConfig(dataset="tacos", data_root=str(tmp_path)))
    assert library.preset["max_sentences"] == 8
    assert not list(tmp_path.iterdir())
    with pytest.raises(InputError, match=r"has no videos\. Put the videos in"):
        find_sources(library, "videos", Ledger(tmp_path / "ledger"))


def test_shared_videos_are_found_by_name_or_by_another_identity():
    splits = {"train": "abc", "test": "edcb"}
    sentences = {
        split: [Sentence(name, "x", None, None) for name in names] for split, names in splits.items()
    }
    dataset = Dataset("set", Path("set"), sentences=sentences)
    assert dataset.shared_videos("train", "test") == ["b", "c"]
    assert dataset.shared_videos("train", "test", {"a": 1, "b": 2, "d": 1, "e": 3}) == ["b", "d"]
    assert dataset.shared_videos("train", "test", {}) == []
    assert dataset.shared_videos("val", "test") == []
    with pytest.raises(InputError, match="in both train and test: b, c"):
        dataset.check_no_leak()
