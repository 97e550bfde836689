"""`paraground gc`, on stores that real runs have filled."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import tasks
from pipeline.commands.main import main
from pipeline.store.artifacts import quarantine
from tests.helpers import write_feature_folder, write_footage, write_video
from tests.tasks.commands import FOOTAGE, Command, predictions, tiny, writes

pytestmark = pytest.mark.usefixtures("here")
EXTRACT = {name: FOOTAGE[name] for name in ("dataset", "backbone", "weights")}


def files(store="artifacts"):
    return {path for path in Path(store).rglob("*") if path.is_file() and "locks" not in path.parts}


def gc(remove="unused"):
    before = files()
    assert main(["gc", "--remove", remove]) == 0
    return before - files()


def test_it_removes_just_what_no_run_refers_to(capsys):
    write_footage(Path("set"))
    settings = FOOTAGE | tiny("VPTR")
    tasks.run("EvaluateVPTR", **settings)
    own = [Path("artifacts/features/notes.txt"), Path("artifacts/mine.h5"), Path("artifacts/jobs/a/b.sbatch")]
    for path in own:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("the user's")
    needed = files()
    tasks.run("TrainVPTR", **settings | {"pca_dim": 4, "fps": 2, "keep_frames": True})
    write_video(Path("other/videos/a.mp4"), range(9))  # shares the run's shelves
    tasks.run("ExtractFeatures", **EXTRACT | {"dataset": "other"})
    (litter := Path("artifacts/pca", f".{'0f' * 16}.partial")).write_bytes(bytes(2_500_000))
    unused = {path for path in files() - needed - {litter} if "ledger" not in path.parts}
    capsys.readouterr()

    assert gc("nothing") == set()
    assert next(row for row in capsys.readouterr().out.splitlines() if row.startswith("pca")).endswith(
        "2.5 MB"
    )
    assert gc("litter") == {litter}
    assert gc("unused") == unused and len(unused) > 30
    shutil.rmtree("set/videos")
    assert tasks.run("EvaluateVPTR", **settings, seed=1)["queries"] == 6


@pytest.mark.parametrize("loss", ["set/videos/take #3.mp4", "own.pth", "ready/features.h5", "v.txt"])
def test_it_keeps_what_cannot_be_made_again(footage, loss):
    shutil.copy(footage.root / "moved.pth", "own.pth")
    asked = [
        ("ExtractFeatures", EXTRACT | {"dataset": write_footage(Path("set")), "weights": "own.pth"}),
        ("ImportFeatures", {"dataset": write_feature_folder(Path("ready"))}),
        ("TokenizeParagraphs", {"dataset": "set", "glove": "v.txt"}),
    ]
    for task, settings in asked:
        tasks.run(task, **settings)
    Path(loss).unlink()
    assert gc()
    for task, settings in asked:
        assert tasks.run(task, **settings)["path"].exists()


def test_it_keeps_what_is_in_use_and_an_interrupted_training():
    with h5py.File(write_feature_folder(Path("set"), width=40) / "features.h5", "r+") as file:
        file["train1"][0, 0] = np.nan  # so that the run's keys change on the way
    settings = tiny("VPTR", epochs=4) | {"dataset": "set", "glove": "v.txt", "pca_dim": 8}
    command = Command("EvaluateVPTR", "--skip-bad-videos", **settings, pause=("/models/", 1))
    command.until(lambda: list(Path("artifacts").glob("models/*/*.partial")))
    assert not {path for path in gc() if path.suffix != ".partial"}
    command.until(lambda: len(writes("checkpoint")) > 1)
    command.process.kill()
    command.process.wait()
    assert {path.suffix for path in gc()} <= {".partial"}
    assert len(Command("EvaluateVPTR", "--skip-bad-videos", **settings).finish().written("checkpoint")) < 4
    gc("litter")
    assert predictions("artifacts") and [path.name for path in Path("artifacts/locks").iterdir()] == ["gate"]


@pytest.mark.parametrize("lost", ["projected/index-*", "imported/index-*", "runs/*/*/*.h5", "models/*/*.h5"])
def test_a_run_keeps_its_inputs_whatever_else_is_lost(lost):
    write_feature_folder(Path("set"), width=40)
    tasks.run("EvaluateVPTR", **tiny("VPTR"), dataset="set", glove="v.txt", pca_dim=8)
    for path in Path("artifacts").glob(lost):
        path.unlink()
    assert gc() == set()


def test_it_keeps_the_features_of_an_unfinished_extraction():
    (write_footage(Path("set")) / "videos/take #0.mp4").write_text("junk")
    with pytest.raises(tasks.InputError):
        tasks.run("ExtractFeatures", **EXTRACT)
    assert {path.parts[1] for path in gc()} == {"timelines"}


def test_damaged_features_stay_until_they_are_made_again():
    write_feature_folder(Path("set"))
    tasks.run("ImportFeatures", dataset="set")
    quarantine(next(Path("artifacts").glob("imported/*/*.h5")))
    assert gc("litter") == set()
    tasks.run("ImportFeatures", dataset="set")
    assert [path.suffix for path in gc("litter")] == [".damaged"]


def test_it_does_not_guess(capsys):
    tasks.run("ImportFeatures", dataset=write_feature_folder(Path("set")))
    Path("artifacts/runs").symlink_to("/a disk that is not mounted")
    before = files(".")
    for store, message in (("artifacts", "runs: leads nowhere"), ("set", "is no store")):
        assert main(["gc", "--store", store, "--remove", "unused"]) == 1
        assert message in capsys.readouterr().err and files(".") == before
