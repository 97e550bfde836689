"""Videos that are broken, hang or are absent, and artifacts that are damaged."""

import csv
import os
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import tasks
from extractors.feature_files import read_rows
from pipeline.results.runs import compare_runs, find_runs
from pipeline.results.score import score_file
from tests.helpers import write_feature_folder, write_footage, write_video
from tests.tasks.commands import FOOTAGE, predictions, tiny
from tests.tasks.running import stamps

pytestmark = pytest.mark.usefixtures("here")


def evaluate(**settings):
    return tasks.run("EvaluateSpanChain", **FOOTAGE | tiny("SpanChain") | settings)


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) * 2 // 3] ^= 0x10
    path.write_bytes(content)


@pytest.fixture
def spoilt():
    """Five bad videos beside the eight good ones. Returns what should be said of each."""
    videos = write_footage(Path("set")) / "videos"
    os.mkfifo(videos / "never")
    (videos / "hangs.mp4").write_text("ffconcat version 1.0\nfile never\n")  # FFmpeg waits on the pipe
    os.mkfifo(videos / "pipe.mp4")
    (videos / "page.mp4").write_text("<!DOCTYPE html><title>Sign in</title>")
    (videos / "empty.mp4").touch()
    content = bytearray(write_video(videos / "middle.mp4", range(60)).read_bytes())
    content[len(content) // 3 : len(content) // 3 + 900] = bytes(900)  # shows only when it is decoded
    (videos / "middle.mp4").write_bytes(content)
    with Path("set/annotations.csv").open("a") as file:
        file.write("hangs,train,0,1,red\npipe,train,0,1,red\npage,val,0,1,red\n")
        file.write("empty,test,0,1,red\nmiddle,test,0,1,red\nmiddle,test,1,2,blue\n")
    causes = ("the decoder hangs", "is a pipe", "is a web page", "the file is empty", "")
    return [
        f"{name}.mp4: {cause}" for name, cause in zip(("hangs", "pipe", "page", "empty", "middle"), causes)
    ]


def test_bad_videos_cost_only_themselves(spoilt, capsys):
    with pytest.raises(tasks.InputError, match=r"5 of 13 videos failed.*--skip-bad-videos") as raised:
        evaluate(video_timeout=1)
    assert all(reason in str(raised.value) for reason in spoilt)
    assert len(features := stamps("features/*/*.h5")) == 8

    with Path("set/annotations.csv").open("a") as file:
        file.write("absent,test,0,1,red\n")
    result = evaluate(skip_bad_videos=True)
    assert stamps("features/*/*.h5") == features
    said = "SKIPPED: 6 bad videos (2 in train, 1 in val, 3 in test). Counted as misses: 4 test sentences."
    assert said in capsys.readouterr().out and said in (result["path"] / "report.html").read_text()
    assert sorted(result["skipped_videos"]) == ["absent", "empty", "hangs", "middle", "page", "pipe"]

    lines = Path("set/annotations.csv").read_text().splitlines()
    shutil.copy("set/annotations.csv", "all.csv")
    Path("set/annotations.csv").write_text(
        "\n".join(line for line in lines if line.startswith(("video", "take")))
    )
    clean = evaluate()
    assert (result["queries"], clean["queries"]) == (10, 6) and clean["miou"] > 0
    assert result["miou"] == pytest.approx(0.6 * clean["miou"])
    assert result["baselines"]["equal_split"]["miou"] == pytest.approx(
        0.6 * clean["baselines"]["equal_split"]["miou"]
    )

    shutil.copy("all.csv", "set/annotations.csv")
    with (path := result["path"] / "predictions.csv").open() as file:
        assert {row["start"] for row in csv.DictReader(file) if row["video"] == "middle"} == {""}
    for again in (score_file(path, {}), score_file(path, {"dataset": "set", "discounted": True})):
        assert (again["miou"], again["queries"]) == (result["miou"], 10)
        assert again["baselines"]["equal_split"]["miou"] == result["baselines"]["equal_split"]["miou"]
    assert "+0.00 mIoU" in compare_runs(find_runs(Path("artifacts"), "", [str(result["path"])] * 2)).text()


def test_a_skipped_video_is_taken_up_once_it_is_mended_or_back():
    videos = write_footage(Path("set")) / "videos"
    evaluate(store="whole")
    (videos / "take #0.mp4").rename("away.mp4")
    whole = (videos / "take #7.mp4").read_bytes()
    (videos / "take #7.mp4").write_bytes(whole[:700])
    assert len(evaluate(skip_bad_videos=True)["skipped_videos"]) == 2
    Path("away.mp4").rename(videos / "take #0.mp4")
    (videos / "take #7.mp4").write_bytes(whole)
    assert evaluate(skip_bad_videos=True)["skipped_videos"] == {}
    assert predictions("artifacts").items() > predictions("whole").items()


def test_frames_are_kept_of_the_good_videos_and_a_copy_stands_in():
    videos = write_footage(Path("set")) / "videos"
    shutil.copy(videos / "take #0.mp4", videos / "take #1.mp4")
    tasks.run("DecodeVideos", dataset="set")
    (videos / "take #1.mp4").unlink()
    (videos / "take #2.mp4").write_text("junk")
    with pytest.raises(tasks.InputError, match="1 of 8 videos failed"):
        evaluate(keep_frames=True)
    assert list(evaluate(keep_frames=True, skip_bad_videos=True)["skipped_videos"]) == ["take #2"]


def test_a_passing_fault_is_forgotten(monkeypatch):
    def stalled(path, entry):
        if entry == "test0":
            raise tasks.InputError("the disk stalled")
        return read_rows(path, entry)

    write_feature_folder(Path("set"))
    with monkeypatch.context() as patch:
        patch.setattr("pipeline.stages.features.read_rows", stalled)
        evaluate(skip_bad_videos=True)
    assert list(evaluate(skip_bad_videos=True)["skipped_videos"]) == ["test0"]
    evaluate()
    shutil.rmtree("artifacts/imported")
    assert evaluate(skip_bad_videos=True)["skipped_videos"] == {}


def test_bad_ready_features_are_named_or_skipped():
    with h5py.File(write_feature_folder(Path("set")) / "features.h5", "r+") as file:
        file["test0"][3, 1] = np.nan
    with pytest.raises(tasks.InputError, match="test0: the features hold NaN"):
        evaluate()
    assert list(evaluate(skip_bad_videos=True)["skipped_videos"]) == ["test0"]
    with h5py.File("set/features.h5", "r+") as file:
        for n in range(1, 4):
            del file[f"test{n}"]
    with pytest.raises(tasks.InputError, match="every test video with times is bad"):
        evaluate(skip_bad_videos=True)
    Path("set/features.h5").write_text("\n<html lang=en>Quota exceeded")
    with pytest.raises(tasks.InputError, match=r"features\.h5: is a web page"):
        evaluate(skip_bad_videos=True)


def test_whichever_file_is_damaged_the_result_is_the_same():
    write_footage(Path("set"))
    run, whole = evaluate(keep_frames=True)["path"], predictions("artifacts")
    files = [
        path for path in Path("artifacts").rglob("*.*") if path.suffix in (".h5", ".safetensors", ".json")
    ]
    files = [path for path in files if path.name != "needs.h5"]  # only gc reads it
    kinds = {
        (path.parts[1], path.name if run in path.parents else path.suffix, "index" in path.name): path
        for path in files
    }
    assert len(kinds) >= 20
    for path in [*kinds.values(), run / "predictions.csv"]:
        before = path.read_bytes()
        flip(path)
        stage = path.parts[1]
        if stage not in ("runs", "ledger"):  # or nothing would need it
            shutil.rmtree("artifacts/runs")
        if stage in ("timelines", "frames"):
            shutil.rmtree("artifacts/features")
        evaluate(keep_frames=True)
        assert predictions("artifacts") == whole, path
        assert list(path.parent.glob(f".{path.name}.*.damaged")), path
        assert path.suffix == ".safetensors" or path.read_bytes() == before, path


def test_damage_that_no_time_stamp_shows_is_found_on_reading():
    write_feature_folder(Path("set"), width=40)
    evaluate()
    whole, victims = predictions("artifacts"), sorted(Path("artifacts").glob("projected/*/*.h5"))[:9]
    shutil.copy(victims[0], victims.pop())  # sound, but another video's
    for path in victims:
        flip(path)
    for index in Path("artifacts").glob("projected/index-*"):
        index.touch()
    shutil.rmtree("artifacts/runs")
    shutil.rmtree("artifacts/models")
    evaluate()
    assert predictions("artifacts") == whole and len(list(Path("artifacts").rglob("*.damaged"))) == 9


def test_a_damaged_checkpoint_starts_the_training_again():
    write_feature_folder(Path("set"))
    evaluate()
    whole, (model,) = predictions("artifacts"), Path("artifacts/models").iterdir()
    flip((model / "weights.safetensors").rename(model / "checkpoint.safetensors"))
    shutil.rmtree("artifacts/runs")
    evaluate()
    assert predictions("artifacts") == whole


def test_a_disk_that_damages_everything_ends_the_run(monkeypatch):
    write_feature_folder(Path("set"))
    monkeypatch.setattr("pipeline.store.artifacts.write_checksum", lambda path: None)
    with pytest.raises(tasks.InputError, match="Check the disk"):
        tasks.run("ImportFeatures", dataset="set")
