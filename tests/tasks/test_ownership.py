"""Files of one run that are put in the place of another's."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import tasks
from grounding import Grounder, InputError
from grounding.training.checkpoints import _save
from pipeline.commands.main import main
from pipeline.results.predictions import read_predictions
from tests.helpers import run_plan, write_feature_folder, write_footage
from tests.tasks.commands import FOOTAGE, tiny
from tests.tasks.running import metrics, run

pytestmark = pytest.mark.usefixtures("here")
WEIGHTS = "weights.safetensors"


def evaluate(**changes):
    if not Path("set").exists():
        write_feature_folder(Path("set"), width=40)
    return run("EvaluateVPTR", **tiny("VPTR") | {"dataset": "set", "glove": "v.txt", "pca_dim": 8} | changes)


def other_vectors():
    Path("other.txt").write_text(Path("v.txt").read_text().replace("0.", "1."))
    return "other.txt"


def bundle(plan):
    return plan.evaluation.path.with_name("model")


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*.*") if "locks" not in path.parts}


def quarantine():
    return sorted(path.name.split(".")[1] for path in Path("artifacts").rglob("*.damaged"))


def test_writing_over_a_bundle_changes_nothing_else():
    first, second = evaluate(), evaluate(seed=1)
    score = metrics(first)["miou"]
    deployed = bundle(first).rename("deploy")
    before = contents("artifacts")
    for path in bundle(second).iterdir():
        shutil.copy(path, deployed)
    (deployed / "vectors.h5").write_text("anything")
    assert contents("artifacts") == before
    assert metrics(evaluate())["miou"] == score != metrics(second)["miou"] and not quarantine()


@pytest.mark.parametrize("name", [WEIGHTS, "pca.h5", "vectors.h5", "model.json"])
def test_another_runs_file_in_a_bundle_is_refused_and_made_again(name):
    first, second = evaluate(), evaluate(seed=1, pca_dim=4, glove=other_vectors())
    before = contents(bundle(first))
    shutil.copy(bundle(second) / name, bundle(first))
    with pytest.raises(InputError, match=f"does not belong.*{name}|{name}: does not belong"):
        Grounder.load(shutil.copytree(bundle(first), "elsewhere"))
    evaluate()
    assert quarantine() == [name.split(".")[0]]
    assert {path: path.read_bytes() for path in before} == before


def test_another_runs_whole_bundle_is_refused_within_a_run():
    first, second = evaluate(), evaluate(seed=1)
    shutil.copytree(bundle(second), bundle(first), dirs_exist_ok=True)
    with pytest.raises(InputError, match=r"model\.json: is not the file that was written for the run"):
        Grounder.load(bundle(first).parent)
    assert Grounder.load(bundle(evaluate())).manifest.settings["seed"] == 0


def test_another_models_weights_are_trained_again():
    first, second = evaluate(), evaluate(seed=1)
    weights = first.model.path.with_name(WEIGHTS)
    before, score = weights.read_bytes(), metrics(first)["miou"]
    shutil.copy(second.model.path.with_name(WEIGHTS), weights)
    shutil.rmtree(first.evaluation.path.parent)
    assert metrics(evaluate())["miou"] == score and weights.read_bytes() == before


def test_another_trainings_checkpoint_is_not_carried_on(monkeypatch):
    first = evaluate()
    score = metrics(first)["miou"]
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("grounding.training.trainer.Trainer._calibrate", lambda self: 1 / 0)
        tasks.run("TrainVPTR", **tiny("VPTR"), dataset="set", glove="v.txt", pca_dim=8, seed=1)
    (checkpoint,) = Path("artifacts").glob("models/*/checkpoint.safetensors")
    shutil.copy(checkpoint, first.model.path.parent)
    first.model.path.unlink()
    shutil.rmtree(first.evaluation.path.parent)
    assert metrics(evaluate())["miou"] == score and quarantine() == ["checkpoint"]


def test_projected_features_are_taken_only_under_the_models_pca():
    first = evaluate()
    labels = json.loads(Path("set/train.json").read_text())
    del labels["train0"]
    Path("set/train.json").write_text(json.dumps(labels))
    second, grounder = evaluate(), Grounder.load(bundle(first))
    expected = grounder.ground(first.features.files["test0"].path, "red")
    assert grounder.ground(first.projection.files["test0"].path, "red") == expected
    with pytest.raises(InputError, match="another PCA than the model's"):
        grounder.ground(second.projection.files["test0"].path, "red")


def test_imported_features_of_another_rate_are_refused():
    grounder = Grounder.load(bundle(first := evaluate(feature_rate=1)))
    assert grounder.ground(first.features.files["test0"].path, "red")[0].end <= 12
    other = run("ImportFeatures", dataset="set", feature_rate=1.01)
    with pytest.raises(InputError, match=r"feature_rate is 1\.01, not 1\.0"):
        grounder.ground(other.files["test0"].path, "red")


def test_a_bundles_backbone_is_kept_in_the_store_and_copied_again(footage):
    write_footage(Path("set"))
    settings = FOOTAGE | {"weights": shutil.copy(footage.root / "moved.pth", "own.pth")}
    backbone = bundle(evaluate(**settings)) / "backbone.pth"
    before = backbone.read_bytes()
    assert main(["gc", "--remove", "unused"]) == 0
    Path("own.pth").unlink()
    backbone.write_text("another network")
    evaluate(**settings)
    assert backbone.read_bytes() == before and quarantine() == ["backbone"]


class TestAStoreWithHardLinks:
    @pytest.fixture
    def settings(self):
        shutil.unpack_archive(Path(__file__).parents[1] / "stored/format-1.tar.xz")
        return json.loads(Path("commands.json").read_text())["EvaluateVPTR"]

    @staticmethod
    def write_other_weights(path):
        """As another seed's were: of the same shapes, sealed, and naming no owner."""
        weights = load_file(path)
        torch.manual_seed(0)
        for values in weights.values():
            if values.is_floating_point():
                values.add_(torch.randn_like(values))
        _save(Path("other"), weights, {}, "")
        shutil.copyfile("other", path)  # through the link

    def test_the_links_are_undone(self, settings):
        folder, before = bundle(run_plan(settings, "VPTR")), contents("artifacts/models")
        assert (folder / "vectors.h5").stat().st_nlink == 5
        plan = run("EvaluateVPTR", **settings)
        stored = [plan.projection.pca.path, plan.text.vectors.path, plan.model.path.with_name(WEIGHTS)]
        assert {path.stat().st_nlink for path in (*stored, *folder.iterdir())} == {1}
        assert contents("artifacts/models").items() >= before.items() and not quarantine()

    @pytest.mark.parametrize("method", ["VPTR", "SVPTR", "CRM", "SpanChain"])
    def test_its_weights_pass_for_their_own(self, settings, method):
        settings = json.loads(Path("commands.json").read_text())[f"Evaluate{method}"]
        shutil.rmtree("artifacts/runs")
        assert Grounder.load(bundle(run(f"Evaluate{method}", **settings))) and not quarantine()

    @pytest.mark.parametrize("clue", ["another model has them", "they score otherwise"])
    def test_weights_that_were_overwritten_through_a_link_are_trained_again(self, settings, clue):
        folder = bundle(run_plan(settings, "VPTR"))
        self.write_other_weights(folder / WEIGHTS)
        if clue == "another model has them":
            (other := Path("artifacts/models", "0" * 24)).mkdir()
            shutil.copy("other", other / WEIGHTS)
        else:
            folder.rename("deploy")
        before = read_predictions(folder.with_name("predictions.csv"))[1]
        plan = run("EvaluateVPTR", **settings)
        assert set(quarantine()) == {"weights"} and Grounder.load(folder).manifest.model == plan.model.key
        assert read_predictions(folder.with_name("predictions.csv"))[1] == pytest.approx(before, abs=0.05)
