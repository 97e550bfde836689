import pytest

import tasks
from tests.helpers import write_feature_folder


def test_a_task_returns_its_result_or_raises(here, tmp_path, monkeypatch, caplog):
    settings = {"dataset": write_feature_folder(tmp_path / "set"), "glove": "v.txt", "epochs": 1}
    result = tasks.run("EvaluateSpanChain", **settings)
    assert 0 < result["miou"] <= 100 and (result["path"] / "report.html").exists()
    assert tasks.run("EvaluateSpanChain", **settings) == result
    (row,) = tasks.run("Compare", methods="SpanChain", **settings)["table"]
    assert row["mIoU"].mean == result["miou"]
    assert tasks.run("FitPCA", dataset="set")["path"].suffix == ".h5"
    for name, given, cause in (
        ("Evaluate", {}, "There is no task Evaluate"),
        ("TrainCRM", {"epoch": 1}, "Did you mean epochs"),
        ("TrainCRM", {"epochs": 0}, "at least 1"),
        ("TrainCRM", {"dataset": "set", "glove": "none.txt"}, "no such file"),
    ):
        with pytest.raises(tasks.InputError, match=cause):
            tasks.run(name, **given)
    monkeypatch.setattr(tasks.FitPCA, "build", lambda plan: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        tasks.run("ProjectFeatures", dataset="set", pca_dim=3)
    assert "Traceback" not in caplog.text
