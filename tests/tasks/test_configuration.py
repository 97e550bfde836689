"""`luigi.cfg` as the `luigi` command and `tasks.run` read it."""

import subprocess
import sys
from pathlib import Path

import pytest

import tasks
from pipeline.task_table import sections_read_by, settings_by_task
from tasks.configuration import configuration
from tests.helpers import write_feature_folder
from tests.tasks.commands import BIN

LUIGI = [BIN / "luigi", "--module", "tasks", "ImportFeatures", "--dataset", "set"]
PROGRAM = """
import tasks
try:
    tasks.run("ImportFeatures", dataset="set")
except tasks.InputError as error:
    raise SystemExit(f"ERROR: {error}")
"""
PYTHON = [sys.executable, "-c", PROGRAM]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_feature_folder(tmp_path / "set")
    yield
    (tmp_path / "luigi.cfg").unlink(missing_ok=True)
    configuration.read()


def start(command, text, encoding="utf-8"):
    Path("luigi.cfg").write_text(text, encoding)
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def test_every_task_is_in_the_table_that_commands_read_sections_by():
    assert set(settings_by_task()) == set(tasks.__all__) - {"InputError", "run"}
    assert sections_read_by("FitPCA") == ["FitPCA", "ExtractFeatures", "DecodeVideos", "ImportFeatures"]


@pytest.mark.parametrize(
    ("command", "encoding"), [(LUIGI, "utf-8"), (PYTHON, "utf-8-sig"), (PYTHON, "utf-16")]
)
def test_comments_quotes_and_percent_signs(command, encoding):
    text = '[core]\nlog_level = ERROR  # 100% quiet\n[ImportFeatures]\nstore = "30%"  # mine\n'
    result = start(command, text, encoding)
    assert result.returncode == 0, result.stderr
    assert Path("30%/imported").is_dir()


@pytest.mark.parametrize(
    ("command", "text", "message"),
    [
        (LUIGI, "[TrainSpanChan]\nepochs = 3", "Did you mean [TrainSpanChain]?"),
        (LUIGI, "[core]\nworkers = two", "[core] workers cannot be 'two'"),
        (PYTHON, "store = s1", "is not in a section"),
        (PYTHON, "[paraground]\nstore = a\nstore = b", "sets store twice"),
    ],
)
def test_a_mistake_gives_one_line(command, text, message):
    result = start(command, text)
    assert result.returncode == 1 and result.stderr.count("\n") == 1
    assert result.stderr.startswith("ERROR: luigi.cfg") and message in result.stderr


def test_each_run_reads_the_file_as_it_is_then():
    def store():
        return tasks.run("ImportFeatures", dataset="set")["path"].resolve().relative_to(Path.cwd()).parts[0]

    Path("luigi.cfg").write_text("[paraground]\nstor = s1\n")
    with pytest.raises(tasks.InputError, match="Did you mean store"):
        store()
    Path("luigi.cfg").write_text("[paraground]\nstore = s1  # mine\n")
    assert store() == "s1"
    Path("luigi.cfg").unlink()
    assert store() == "artifacts"
