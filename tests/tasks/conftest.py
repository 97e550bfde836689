import subprocess

import luigi
import pytest

import tasks
from tests.helpers import write_vectors
from tests.tasks.commands import BIN, free_port, listens, until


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


@pytest.fixture
def scheduler(tmp_path):
    """A real luigid, with its own defaults."""
    port = free_port()
    command = [
        BIN / "luigid",
        "--address",
        "127.0.0.1",
        "--port",
        str(port),
        "--state-path",
        tmp_path / "state",
    ]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as daemon:
        try:
            until(lambda: listens(port))
            yield f"http://127.0.0.1:{port}"
        finally:
            daemon.kill()
