"""A store that was filled before videos were read as a player shows them."""

import shutil
from pathlib import Path

import pytest

import tasks
from tests.extractors.video.films import ffmpeg, needs_ffmpeg, plain, tone
from tests.helpers import write_video_folder
from tests.tasks.running import stamps

SETTINGS = {"dataset": "set", "backbone": "timm:test_resnet", "weights": "random", "pca_dim": 4}
pytestmark = needs_ffmpeg


@pytest.fixture
def earlier_store(tmp_path, monkeypatch):
    """Four videos, of which a training video has a picture that ends long before its sound."""
    monkeypatch.chdir(tmp_path)
    ffmpeg(write_video_folder(Path("set")) / "videos/000.mp4", f"{plain('red', 2)} {tone(5)}")
    pca = tasks.run("FitPCA", **SETTINGS)["path"]
    shutil.rmtree("artifacts/ledger/upgrades")  # the first release kept no such record
    return pca, stamps("features/*/*.h5")


def test_only_the_misread_video_is_extracted_again(earlier_store, capsys):
    pca, before = earlier_store
    assert tasks.run("FitPCA", **SETTINGS)["path"] != pca
    after = stamps("features/*/*.h5")
    assert before.items() < after.items() and len(after) == 5
    assert "misread 1 video" in capsys.readouterr().err
    shutil.rmtree("set/videos")
    assert tasks.run("FitPCA", **SETTINGS)["path"] != pca and stamps("features/*/*.h5") == after


def test_its_stored_features_serve_until_the_video_is_back(earlier_store):
    pca, before = earlier_store
    Path("set/videos").rename("away")
    assert tasks.run("FitPCA", **SETTINGS)["path"] == pca and stamps("features/*/*.h5") == before
    Path("away").rename("set/videos")
    assert tasks.run("FitPCA", **SETTINGS)["path"] != pca


def test_videos_that_were_called_bad_are_tried_again(earlier_store):
    timeline = next(Path("artifacts/timelines").glob("*/*.h5"))
    note = Path(f"artifacts/faults/timelines-{timeline.parent.name}/{timeline.stem}.0123456789ab")
    note.parent.mkdir(parents=True)
    note.write_text("cannot be decoded (TypeError)")
    timeline.unlink()
    tasks.run("DecodeVideos", dataset="set", skip_bad_videos=True)
    assert not note.exists() and len(stamps("timelines/*/*.h5")) >= 4
