"""A trained model answers without an evaluation."""

import re
import shutil
from pathlib import Path

import pytest

import tasks
from grounding import Grounder
from pipeline.stages.check import check_dataset
from pipeline.store.cleaning import clean
from tests.helpers import write_footage
from tests.tasks.commands import FOOTAGE, tiny
from tests.tasks.running import stamps

pytestmark = pytest.mark.usefixtures("here")


@pytest.mark.parametrize("method", ["SpanChain", "CRM"])
def test_sentences_without_any_times_give_a_usable_model(method):
    table = write_footage(Path("set")) / "annotations.csv"
    rows = re.sub(r",(train|val|test),\d+,\d+,", ",,,", table.read_text()).replace("split,", "")
    table.write_text(rows)
    assert not check_dataset(FOOTAGE | {"method": method}).problems
    folder = tasks.run(f"Train{method}", **FOOTAGE | tiny(method))["path"]
    clean(Path("artifacts"), "unused")
    model = shutil.copytree(folder, "model")
    with pytest.raises(tasks.InputError, match=f"Train{method}"):
        tasks.run(f"Evaluate{method}", **FOOTAGE | tiny(method))
    shutil.rmtree("artifacts")
    moments = Grounder.load(model).ground("set/videos/take #0.mp4", "Red. Blue.")
    assert [moment.sentence for moment in moments] == ["Red.", "Blue."]
    assert all(0 <= moment.start < moment.end <= 12 for moment in moments)


def test_a_lost_file_of_the_bundle_is_restored_without_training():
    write_footage(Path("set"))
    model = tasks.run("TrainVPTR", **FOOTAGE | tiny("VPTR"))["path"]
    trained = stamps("models/*/weights.safetensors")
    for name in ("vectors.h5", "model.json"):
        (model / name).unlink()
        tasks.run("TrainVPTR", **FOOTAGE | tiny("VPTR"))
        assert Grounder.load(model).manifest.method == "VPTR"
    assert stamps("models/*/weights.safetensors") == trained
