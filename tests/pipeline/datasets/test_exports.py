"""Files as annotation tools, captioning services and video editors write them."""

import json

import pytest

from extractors.support.errors import InputError
from extractors.support.times import parse_time
from pipeline.config import DataConfig
from pipeline.datasets.loading import open_dataset
from tests.pipeline.datasets import exports
from tests.pipeline.datasets.test_formats import rows_of, write

ROWS = [("a", "Lifts the lid", (1.25, 3.5)), ("a", "Stirs, slowly", (4.0, 65.0))]
EXPECTED = [("a", 1.25, 3.5, "Lifts the lid"), ("a", 4.0, 65.0, "Stirs, slowly")]
EPIC = (
    "narration_id,video_id,narration_timestamp,start_timestamp,stop_timestamp,start_frame,stop_frame,narration,"
    "noun\n0,a,00:00:01.100,00:00:01.25,00:00:03.50,75,210,Lifts the lid,train\n"
    '1,a,,00:00:04.00,00:01:05.00,240,3900,"Stirs, slowly",pot\n'
)


def notes_of(folder):
    return "\n".join(open_dataset(DataConfig(dataset=str(folder))).notes)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.eaf", exports.eaf(ROWS)),
        ("export.txt", exports.elan_table(ROWS)),
        (
            "a.txt",
            "Begin Time - msec\tEnd Time - msec\tx\n1250\t3500\tLifts the lid\n4000\t65000\tStirs, slowly",
        ),
        (
            "a.txt",
            "Acts\t\t00:00:01.250\t1.25\t00:00:03.500\t3.5\t00:00:02.250\t2.25\tLifts the lid\n"
            "Acts\t\t00:00:04.000\t4.0\t00:01:05.000\t65.0\t00:01:01.000\t61.0\tStirs, slowly\n",
        ),
        (
            "all.txt",
            "A\tAl\t1.25\t3.5\t2.25\tLifts the lid\ta.eaf\nA\tAl\t4.0\t65.0\t61.0\tStirs, slowly\ta.eaf",
        ),
        ("export.csv", exports.via_table(ROWS)),
        ("project.json", exports.via_project(ROWS)),
        ("project-3.json", exports.label_studio(ROWS)),
        ("nlq_train.json", exports.ego4d(ROWS)),
        ("EPIC_100_train.csv", EPIC),
        ("a.en.vtt", exports.rolling_captions(ROWS)),
        ("a.en.vtt", exports.rolling_captions(ROWS).replace("\n \n", "\n")),
        ("a.en.vtt", exports.rolling_captions(ROWS).replace("\n \n", "\n\n")),
        ("a.vtt", "0:0:1.250 --> 0:0:3.500\n<v A>Lifts the lid</v>\n\n0:0:4.0 --> 0:1:5.0\nStirs, slowly"),
    ],
)
def test_every_tool_gives_the_same_rows(tmp_path, name, text):
    assert rows_of(write(tmp_path, {name: text})) == EXPECTED


def test_an_export_for_each_video(tmp_path):
    write(tmp_path, {"1.csv": exports.via_table(ROWS), "2.csv": exports.via_table([("b", "Waves", (0, 1))])})
    assert rows_of(tmp_path) == [*EXPECTED, ("b", 0, 1, "Waves")]
    with pytest.raises(InputError, match="Keep one"):
        rows_of(write(tmp_path, {"3.csv": exports.via_table(ROWS)}))


def test_elan_follows_the_link_its_offset_and_the_chosen_tier(tmp_path):
    link = '<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/Films/my%20film.mp4" TIME_ORIGIN="500"/>'
    tier = '<TIER TIER_ID="In English"><ANNOTATION><REF_ANNOTATION ANNOTATION_ID="b" ANNOTATION_REF="a1">'
    tier += "<ANNOTATION_VALUE>Mixes</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION></TIER>"
    write(tmp_path, {"session.eaf": exports.eaf(ROWS, link, tier)})
    assert rows_of(tmp_path, columns="sentence=In English") == [("my film.mp4", 4.5, 65.5, "Mixes")]
    with pytest.raises(InputError, match=r"'Actions', 'In English'. Choose with --columns sentence="):
        rows_of(tmp_path)


def test_label_studio_counts_frames_from_one(tmp_path):
    region = {"value": {"ranges": [{"start": 26, "end": 50}], "timelinelabels": ["Waves"]}}
    annotations = [{"result": [region]}, {"result": [region], "was_cancelled": True}]
    task = {"data": {"v": "/data/local-files/?d=set/a%20b.mp4", "by": "Al"}, "annotations": annotations}
    write(tmp_path, {"annotations.json": json.dumps([task])})
    assert rows_of(tmp_path, annotation_fps=25) == [("a b.mp4", 1, 2, "Waves")]
    with pytest.raises(InputError, match=r"counts frames. Give the frame rate with --annotation-fps"):
        rows_of(tmp_path)


def test_ego4d_on_whole_videos(tmp_path):
    write(tmp_path, {"annotations.json": exports.ego4d(ROWS[:1])})
    assert rows_of(tmp_path, columns="video=video_uid") == [("whole-a", 101.25, 103.5, "Lifts the lid")]


def test_via_segments_and_single_frames(tmp_path):
    header = "# CSV_HEADER = metadata_id,file_list,temporal_segment_start,temporal_segment_end,metadata\n"
    rows = [("1", '["a"]', 1, 2.5, '{"Step":"Waves"}'), ("2", '["a"]', 3, "", '{"Object":"cup"}')]
    write(tmp_path, {"annotations.csv": header + exports.table(rows)})
    assert rows_of(tmp_path) == [("a", 1, 2.5, "Waves")]
    assert "without a start and an end were dropped (1)" in notes_of(tmp_path)


def test_teams_pads_no_milliseconds(tmp_path):
    write(tmp_path, {"a.vtt": "WEBVTT\n\n0:0:2.40 --> 0:0:2.300\nHello"})
    assert rows_of(tmp_path) == [("a", 2.04, 2.3, "Hello")]


def test_words_that_are_said_twice_stay(tmp_path):
    twice = [("a", "No", (0, 1)), ("a", "No", (1.01, 2)), ("a", "Yes", (2.01, 3))]
    plain = "0:00.0 --> 0:01.0\nNo\n\n0:01.0 --> 0:02.0\nNo\n\n0:02.0 --> 0:03.0\nNo\nway"
    write(tmp_path, {"a.vtt": exports.rolling_captions(twice), "b.vtt": plain})
    assert [row[3] for row in rows_of(tmp_path)] == ["No", "No", "Yes", "No", "No", "No way"]


def test_empty_cues_are_dropped_and_counted(tmp_path):
    cues = "1\n0:01,0 --> 0:01,0\nx\n\n2\n0:01,0 --> 0:02,0\n\n3\n0:02,0 --> 0:03,0\nWaves"
    assert rows_of(write(tmp_path, {"a.srt": cues})) == [("a", 2, 3, "Waves")]
    assert f"last no time were dropped (1): {tmp_path / 'a.srt'}, line 2" in notes_of(tmp_path)
    assert "without text were dropped (1)" in notes_of(tmp_path)


@pytest.mark.parametrize(
    "name",
    [
        "my.day.eng.forced",
        "my.day.en_GB",
        "my.day.mp4.en-orig",
        "my.day_English",
        "my.day [CC]",
        "Subs/my.day.en",
    ],
)
def test_subtitles_find_their_video(tmp_path, name):
    write(tmp_path, {f"{name}.srt": "0:01,0 --> 0:02,0\nWaves", "my.day.mp4": "", "my.mp4": ""})
    assert rows_of(tmp_path)[0][0].removesuffix(".mp4") == "my.day"


@pytest.mark.parametrize(
    ("timecode", "fps", "seconds"),
    [
        ("00:01:02:05", 25, 62.2),
        ("01:00:00:00", 30000 / 1001, 3603.6),
        ("00:01:00;02", 29.97, 1800 * 1.001 / 30),
        ("01:00:00;00", 29.97, 107_892 * 1.001 / 30),
        ("00:10:00;00", 59.94, 35_964 * 1.001 / 60),
    ],
)
def test_timecodes(timecode, fps, seconds):
    assert parse_time(timecode, fps) == pytest.approx(seconds, abs=1e-6)


@pytest.mark.parametrize(("fps", "cause"), [(0, "is a timecode.*--annotation-fps"), (24, "more frames than")])
def test_a_timecode_needs_its_frame_rate(tmp_path, fps, cause):
    write(tmp_path, {"annotations.csv": "video,TC In,TC Out,text\na,00:00:01:00,00:00:02:27,x"})
    assert rows_of(tmp_path, annotation_fps=30) == [("a", 1, 2.9, "x")]
    with pytest.raises(InputError, match=cause):
        rows_of(tmp_path, annotation_fps=fps)
