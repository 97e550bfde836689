"""Splits, rows and words that a folder states are read, or else named."""

import json
import tracemalloc
import zipfile

import pytest
from openpyxl import Workbook

from extractors.support.errors import InputError
from pipeline.config import DataConfig
from pipeline.datasets.loading import open_dataset
from tests.pipeline.datasets.test_exports import notes_of
from tests.pipeline.datasets.test_formats import NAMES, rows_of, splits_of, write

HEADER = "video,start,end,sentence"


@pytest.mark.parametrize(
    "files",
    [
        {"annotations.csv": "Film,Von,Bis,What happens,text\na,1,2,Waves,other"},
        {"annotations.json": '[{"film": "a", "von": 1, "bis": 2, "what_happens": "Waves"}]'},
    ],
)
def test_other_column_names_are_mapped(tmp_path, files):
    columns = "video=Film, start=von,end=BIS,sentence=What happens"
    assert rows_of(write(tmp_path, files), columns=columns) == [("a", 1, 2, "Waves")]
    with pytest.raises(InputError, match="--columns has 'film=video'"):
        rows_of(tmp_path, columns="film=video")


def test_a_missing_column_is_named_with_those_seen(tmp_path):
    write(tmp_path, {"annotations.csv": "Our videos\nvideo;start;end;Satz\na;1;2;x"})
    seen = "Line 2 has 'video', 'start', 'end', 'Satz', but no sentence.*--columns sentence=NAME"
    with pytest.raises(InputError, match=seen):
        rows_of(tmp_path)


@pytest.mark.parametrize(
    "names", [["train/a", "test/b", "c"], ["a1/test/b", "c"], ["train/a", "val/b", "x/c"]]
)
def test_a_video_outside_the_split_folders_is_named(tmp_path, names):
    with pytest.raises(InputError, match="c is in no folder named after a split"):
        splits_of(tmp_path, names)


def test_split_folders_at_any_depth(tmp_path):
    splits = splits_of(tmp_path, ["2020/train_videos/a", "2020/Test set/b"])
    assert list(splits.values()) == ["train", "test"]


@pytest.mark.parametrize(
    "entry",
    [{"start": 0, "end": 1, "sentence": "x"}, {"timestamps": [[0, 1]], "sentences": ["x"]}],
)
def test_splits_under_another_key_are_named_and_can_be_chosen(tmp_path, entry):
    entries = [{"video": video, **entry, "Use": use} for video, use in [("a", "train"), ("b", "test")]]
    write(tmp_path, {"annotations.json": json.dumps(entries)})
    with pytest.raises(InputError, match="--columns split=use"):
        rows_of(tmp_path)
    dataset = open_dataset(DataConfig(dataset=str(tmp_path), columns="split=use"))
    assert [sentence.video for sentence in dataset.sentences["test"]] == ["b"]


@pytest.mark.parametrize(("title", "values"), [("fold", "train,eval"), ("is_test", "0,1"), ("x", ",test")])
def test_other_ways_to_mark_splits_are_named(tmp_path, title, values):
    rows = [f"v{n},0,1,x,{value}" for n, value in enumerate(values.split(","))]
    with pytest.raises(InputError, match=f"{title} seems to hold the splits"):
        rows_of(write(tmp_path, {"annotations.csv": "\n".join([f"{HEADER},{title}", *rows])}))


def test_a_comma_does_not_cut_a_sentence_in_silence(tmp_path):
    def table(row):
        return write(tmp_path, {"annotations.csv": f"{HEADER},remark\n{row}"})

    with pytest.raises(InputError, match="line 2: the sentence 'Slowly' seems to go on in the column remark"):
        rows_of(table("a,1,2,Slowly, Ann stirs"))
    assert "may go on in the column remark (1)" in notes_of(table("a, 1, 2, Slowly, she stirs"))
    for row in ("a,1,2,Stirs,checked", 'a,1,2,"Stirs", too dark', "a,1,2,Stirs., too dark"):
        assert not notes_of(table(row))


@pytest.mark.parametrize("name", ["annotations_test.csv", "my test.tsv", "annotations (2).csv"])
def test_a_further_table_is_named(tmp_path, name):
    write(tmp_path, {"annotations.csv": f"{HEADER}\na,0,1,x", name: f"{HEADER}\nb,0,1,x"})
    with pytest.raises(InputError, match=r"would not be read beside annotations.csv"):
        rows_of(tmp_path)


def test_a_copy_of_the_table_is_only_noted(tmp_path):
    write(tmp_path, {"annotations.csv": f"{HEADER}\na,0,1,x", "annotations_old.csv": f"{HEADER}\na,0,2,x"})
    assert rows_of(tmp_path) == [("a", 0, 1, "x")] and "annotations_old.csv" in notes_of(tmp_path)


def book_with(*sheets):
    book = Workbook()
    for number, rows in enumerate(sheets):
        sheet = book.create_sheet(f"Part {number + 1}")
        for row in rows:
            sheet.append(row)
    return book


def test_a_second_sheet_is_named(tmp_path):
    first = [NAMES, ("a", 0, 1, "x")]
    book_with(first, [("vidoe", "start", "end", "sentense"), ("b", 0, 1, "y")]).save(
        tmp_path / "annotations.xlsx"
    )
    with pytest.raises(InputError, match=r"sheet Part 2 has 'vidoe'.* but no video and no sentence"):
        rows_of(tmp_path)
    book_with(first, [("video", "camera"), ("a", 2)]).save(tmp_path / "annotations.xlsx")
    assert "sheet Part 2" in notes_of(tmp_path)


@pytest.mark.parametrize("merged", ["A2:A1048576", "F1:XFD1048576"])
def test_far_and_merged_cells_cost_nothing(tmp_path, merged):
    book = book_with([NAMES, ("a", 0, 1, "x"), (None if merged[0] == "A" else "a", 1, 2, "y")])
    for cell in ("A1048576", "XFD1", "XFD1048576"):
        book["Part 1"][cell].number_format = "0.0"
    book["Part 1"].merge_cells("F8:F9")
    book.save(tmp_path / "small.zip")
    with zipfile.ZipFile(tmp_path / "small.zip") as small, zipfile.ZipFile(tmp_path / "a.xlsx", "w") as large:
        for name in small.namelist():
            large.writestr(name, small.read(name).replace(b"F8:F9", merged.encode()))
    tracemalloc.start()
    try:
        assert rows_of(tmp_path) == [("a", 0, 1, "x"), ("a", 1, 2, "y")]
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()
