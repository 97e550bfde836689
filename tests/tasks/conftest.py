import luigi
import pytest

import tasks
from tests.helpers import write_vectors


@pytest.fixture
def here(tmp_path, monkeypatch, quick_c3d):
    monkeypatch.chdir(tmp_path)
    write_vectors(tmp_path / "v.txt")


@pytest.fixture
def fail(caplog):
    def failing(name, **settings):
        caplog.clear()
        outcome = luigi.build([getattr(tasks, name)(**settings)], detailed_summary=True)
        assert outcome.status == luigi.LuigiStatusCode.FAILED and "Traceback" not in caplog.text
        return caplog.text

    return failing
