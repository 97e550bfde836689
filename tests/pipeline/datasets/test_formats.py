"""One small data set, saved in every way that people keep annotations."""

import datetime
import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from extractors.support.errors import InputError
from extractors.support.times import parse_time
from pipeline.config import DataConfig
from pipeline.datasets.loading import open_dataset
from pipeline.datasets.spans import check_spans
from tests.helpers import run_plan

ROWS = [
    ("day 1/a", 61.5, 70.0, "Café, then <script> tea."),
    ("day 1/a", 3600.25, 3601.0, "=A --> B"),
    ("b", 0.0, 2.0, "1x"),
]
NAMES = ("video", "start", "end", "sentence")


def rows_of(folder, **settings):
    sentences = open_dataset(DataConfig(dataset=str(folder), **settings)).all_sentences()
    return sorted((s.video, *(s.span or (None, None)), s.text) for s in sentences)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8", newline="")
    return folder


def workbook(path, rows, formats=(), merge=""):
    book = Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Labels")
    for row in [["Our videos"], [], ["Video", "Start", "End", "Sentence"], *rows]:
        sheet.append(row)
    for row in sheet.iter_rows(min_col=4):
        row[0].data_type = "s" if isinstance(row[0].value, str) else "n"
    for cell, number_format in formats:
        sheet[cell].number_format = number_format
    if merge:
        sheet.merge_cells(merge)
    book.save(path)
    return path.parent


OBJECTS = [dict(zip(NAMES, row)) for row in ROWS]
SRT = "1\r\n00:01:01,500 --> 00:01:10,000\r\nCafé, then\r\n<i><script> tea.</i>\r\n"
SRT += "2\r\n01:00:00,250 --> 01:00:01,000\r\n=A --> B\r\n"
VTT = (
    "\ufeffWEBVTT - ours\n\nNOTE a\nremark\n\nintro\n00:00.000 --> 00:02.000 align:start\n<v Ann>&#49;x</v>\n"
)


@pytest.mark.parametrize(
    "files",
    [
        {"labels.csv": 'File name,Start (s),End time,Caption\nday 1\\a,1:01.5,70 s,'
         '"Cafe\u0301, then <script> tea."\n'
         "day 1/a,1:00:00.25,3601,'=A --> B\nb,0,2,1x"},
        {"annotations.tsv": "video\tstart_ms\tend_ms\ttext\nday 1/a\t61500\t70000\tCafé, then <script> tea.\n"
         "day 1/a\t3600250\t3601000\t=A --> B\nb\t0\t2000\t1x"},
        {"annotations.json": json.dumps(OBJECTS), "notes.csv": "nothing"},
        {"annotations.jsonl": "\n\n".join(map(json.dumps, OBJECTS))},
        {"x_train.jsonl": "\n".join(
            json.dumps({"vid": v, "query": q, "relevant_windows": [w]}) for v, *w, q in ROWS)},
        {"annotations.json": json.dumps(
            [{"video": v, "sentences": [q], "timestamps": [[str(a), b]]} for v, a, b, q in ROWS])},
        {"annotations.json": json.dumps(
            [dict(zip(("Vid", "start_time", "Stop", "query"), r)) for r in ROWS])},
        {"videos/day 1/a.srt": SRT, "videos/b.en.vtt": VTT},
        {"day 1/a.SRT": SRT, "b.vtt": VTT, "info.json": '{"camera": 2}'},
    ],
)  # fmt: skip
def test_every_format_gives_the_same_rows(tmp_path, files):
    assert rows_of(write(tmp_path, files)) == sorted(ROWS)


def test_a_workbook_with_time_cells_and_merged_names(tmp_path):
    rows = [
        ["day 1/a", datetime.time(0, 1, 1, 500_000), "1:10", ROWS[0][3]],
        [None, datetime.timedelta(seconds=3600.25), 3601, ROWS[1][3]],
        [],
        ["b", 0, "2,0", "1x"],
    ]
    write(tmp_path, {"~$Labels.xlsx": "Excel's lock"})
    assert rows_of(workbook(tmp_path / "Labels.xlsx", rows, [("B4", "mm:ss.0")], "A4:A5")) == sorted(ROWS)


@pytest.mark.parametrize(
    ("start", "number_format", "cause"),
    [
        (datetime.time(1, 5), "h:mm", "took the start 1:05 for hours and minutes"),
        (datetime.datetime(2024, 5, 1), "d-mmm", "made the start a date"),
        ("=1+1", "General", "formula without a result"),
        ("#REF!", "General", "the error #REF!"),
    ],
)
def test_what_excel_does_to_a_time_is_named(tmp_path, start, number_format, cause):
    workbook(tmp_path / "annotations.xlsx", [["a", start, 9000, "x"]], [("B4", number_format)])
    with pytest.raises(InputError, match=f"annotations.xlsx, row 4: .*{cause}"):
        rows_of(tmp_path)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.srt": "1\n00:01,0 --> 00:02,0\nx\n\nstray"}, "a.srt, line 5: text without a line"),
        ({"a.srt": "1\n00:00:01,0 --> 00:00:0x\nx"}, "a.srt, line 2: .* is not like"),
        ({"a.vtt": "WEBVTT\n\n00:03.0 --> 00:02.0\nx"}, "line 3: start 00:03.0 is not before"),
        ({"a.srt": "1\n0:01,0 --> 0:02,0\nx\n2\n0:03,0 - 0:04,0\ny"}, "line 5: .* is not like"),
        ({"b.vtt": VTT, "labels.csv": "film,von,bis"}, "both labels.csv and subtitles"),
        (
            {"annotations.csv": "video,start,end,sentence,Use\na,0,1,x,train\nb,0,1,x,Test"},
            "use seems to hold",
        ),
        ({"val.csv": "video,start,end,sentence,split\na,0,1,x,test"}, "marked test, in the file of the val"),
        ({"train.csv": "", "train2.csv": ""}, "Keep one"),
        ({"annotations.csv": "video;start_ms;end_ms;sentence\na;1.500;4.500;x"}, "thousands or decimals"),
        ({"annotations.csv": "video,start,end,sentence,fps\na,30,90,x,30"}, "frames or seconds"),
        ({"annotations.csv": "video,start,end,sentence,notes\na,1,4,5,She reads"}, "'5' has no word"),
        (
            {"annotations.tsv": 'video\tstart\tend\tsentence\na\t0\t1\t"x\nb\t0\t1\tis 5"'},
            "only in a later row",
        ),
        (
            {"annotations.json": '[{"video": "a", "start": 0, "end": 1, "sentence": NaN}]'},
            "sentence is empty",
        ),
        ({"a.vtt": VTT, "a.srt": SRT}, "both about a"),
        ({"b.vtt": VTT, "labels.csv": "name,age\n"}, "both labels.csv and subtitles"),
        ({"annotations.xlsx": "<html>"}, "cannot be read as an Excel workbook"),
        (
            {"annotations.csv": "video,start_frame,end_frame,sentence\na,0,30,x"},
            "line 2: the times are frames",
        ),
        ({"annotations.csv": "video,start,end,text,caption\n"}, "two columns could be the sentence"),
        ({"annotations.jsonl": '{"video": "a", "sentence": "x"}\n{'}, "line 2: is not valid JSON"),
        (
            {"annotations.csv": "video,start,end,sentence\na,2,1,x\na,0,1,x\nb,x,1,x"},
            "(?s)2 problems.*line 2.*line 4",
        ),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        rows_of(write(tmp_path, files))


def test_a_table_that_was_passed_over_is_named(tmp_path):
    dataset = open_dataset(DataConfig(dataset=str(write(tmp_path, {"mine.csv": "film,von,bis,satz\n"}))))
    with pytest.raises(InputError, match=r"(?s)has no annotations.*mine.csv: found no header"):
        dataset.require_annotations()


def test_frames_become_seconds_and_clock_times_stay(tmp_path):
    write(tmp_path, {"annotations.csv": "video,start,end,sentence\na,50,0:10,x"})
    assert rows_of(tmp_path, annotation_fps=25) == [("a", 2, 10, "x")]


@given(st.integers(0, 10**8))
def test_a_time_is_the_same_however_it_is_written(milliseconds):
    minutes, rest = divmod(milliseconds, 60_000)
    seconds = f"{rest // 1000:02d}.{rest % 1000:03d}"
    spellings = f"{minutes}:{seconds}", f"{minutes // 60}:{minutes % 60:02d}:{seconds.replace('.', ',')}"
    assert {parse_time(text) for text in spellings} == {milliseconds / 1000}


def splits_of(folder, names):
    write(folder, {"annotations.csv": "video,start,end,sentence\n" + "".join(f"{n},0,1,x\n" for n in names)})
    sentences = open_dataset(DataConfig(dataset=str(folder))).sentences
    return {s.video.removesuffix(".mp4"): split for split, rows in sentences.items() for s in rows}


def test_a_split_follows_from_the_name_alone(tmp_path):
    first = splits_of(tmp_path, [f"v{n}" for n in range(60)])
    assert set(first.values()) == {"train", "val", "test"}
    assert first.items() <= splits_of(tmp_path, [f"v{n}.mp4" for n in reversed(range(90))]).items()


def test_subfolders_named_after_splits_are_obeyed(tmp_path):
    names = ["videos/train/a", "Val/b", "test/c", "test/d"]
    assert list(splits_of(tmp_path, names).values()) == ["train", "val", "test", "test"]


def test_split_folders_that_the_names_leave_out_are_refused(tmp_path):
    write(tmp_path, {"labels.json": json.dumps([OBJECTS[2], OBJECTS[2] | {"video": "c"}])})
    write(tmp_path, {"videos/train/b.mp4": "b", "videos/test/c.mp4": "c"})
    with pytest.raises(InputError, match="folders named after splits"):
        _ = run_plan({"dataset": tmp_path, "store": tmp_path / "store"}).features.sources


def test_minutes_are_not_taken_for_seconds(tmp_path):
    write(tmp_path, {"annotations.csv": "video,start,end,sentence\na,0.05,0.45,x\nb,1,1.3,x\nc,0,2.1,x"})
    durations = dict.fromkeys("abc", 140)
    with pytest.raises(InputError, match="as if the times were minutes"):
        check_spans(open_dataset(DataConfig(dataset=str(tmp_path))), durations)
    check_spans(open_dataset(DataConfig(dataset=str(tmp_path), annotation_fps=1)), durations)


def test_videos_may_lie_beside_the_table(tmp_path):
    write(tmp_path, {"set/labels.json": json.dumps(OBJECTS), "set/day 1/a.MP4": "a", "set/more/b.mkv": "b"})
    sources = run_plan({"dataset": tmp_path / "set", "store": tmp_path / "set/artifacts"}).features.sources
    assert [source.path.name for source in sources.by_video.values()] == ["b.mkv", "a.MP4"]


@pytest.mark.parametrize(
    ("layout", "settings", "split", "count", "first"),
    [
        ("lighthouse", {}, "test", 3720, ("3MSZA", (24.3, 30.4), 30.96)),
        ("charades-sta", {}, "test", 3720, ("3MSZA", (24.3, 30.4), 30.96)),
        ("charades-cd", {}, "test", 3375, None),
        ("youcook2", {}, "val", 3492, ("v_xHr8X2Wpmno", (47, 60), 206.86)),
        ("tacos-prvg", {}, "test", 3989, None),
        (
            "tacos-scdm",
            {"annotation_fps": 29.4},
            "test",
            4083,
            ("s30-d52.avi", (141 / 29.4, 354 / 29.4), 7346 / 29.4),
        ),
    ],
)
def test_published_layouts_as_a_folder(reference, tmp_path, layout, settings, split, count, first):
    shutil.copytree(reference / "data/annotations" / layout, tmp_path / "set")
    rows = open_dataset(DataConfig(dataset=str(tmp_path / "set"), **settings)).sentences[split]
    assert len(rows) == count and first in (None, (rows[0].video, rows[0].span, rows[0].duration))
    if settings:
        with pytest.raises(InputError, match="frames or seconds"):
            rows_of(tmp_path / "set")
