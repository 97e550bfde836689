"""`luigi.cfg` as people type and save it, as the `paraground` command reads it."""

import json
from pathlib import Path

import pytest

from extractors.support.errors import InputError
from pipeline.commands.main import main
from pipeline.config_file import choose_store, settings_of
from tests.helpers import write_feature_folder, write_vectors


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DISK", "/disk")
    monkeypatch.delenv("LUIGI_CONFIG_PATH", raising=False)


def write(text, encoding="utf-8"):
    Path("luigi.cfg").write_bytes(text.encode(encoding))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("s1  # mine", "s1"),
        ("s1 # it's 100% ${MINE}", "s1"),
        ("s1\t#mine", "s1"),
        ("s1 ; mine", "s1"),
        ("s1 ## mine", "s1"),
        ("c#/s1", "c#/s1"),
        ('"my store"', "my store"),
        ("'take #6'  # mine", "take #6"),
        ("\u201cmy store\u201d", "my store"),
        ("Ann's", "Ann's"),
        ("30%", "30%"),
        ("30%%", "30%"),
        ("a%20b%C3%A9", "a%20b%C3%A9"),
        ("%(data_root)s/s1", "root/s1"),
        ("${DISK}/s1", "/disk/s1"),
        ("$DISK/s1", "/disk/s1"),
        (r"\\server\c$\s1", r"\\server\c$\s1"),
        ("\n  s1", "s1"),
        ("", "artifacts"),
        ("# none yet", "artifacts"),
    ],
)
def test_a_value_means_what_was_typed(typed, meant):
    write(f"[paraground]  # for every task\ndata_root = root  # big\nstore = {typed}\n")
    assert choose_store() == meant


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows(encoding):
    write("# Réglages de l'été\r\n[paraground]\r\nstore = vidéos\r\n", encoding)
    assert choose_store() == "vidéos"


def test_semicolons_and_further_lines_belong_to_a_grid():
    write("[Compare]\ngrid = hidden=32,64 ; dropout=0,0.1;  # two\n  heads=2,4\n")
    assert settings_of("Compare") == {"grid": "hidden=32,64 ; dropout=0,0.1;\nheads=2,4"}


@pytest.mark.parametrize("command", [["check", "set"], ["runs"], ["gc"], ["gc", "--store", "s1"]])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[TrainSpanChan]\nepochs = 3", "no section [TrainSpanChan]. Did you mean [TrainSpanChain]?"),
        ("[SpanChain]\nepochs = 3", "SpanChain]?"),
        ("[ paraground ]\nstore = s1", "Did you mean [paraground]?"),
        ("[Core]\nworkers = 2", "Did you mean [core]?"),
        ("[core]\nstore = s1", "Put store under [paraground]"),
        ("[paraground]\nSTORE = s1", "[paraground] has no setting STORE. Did you mean store?"),
        ("[ExtractFeatures]\nepochs = 3", "[ExtractFeatures] has no setting epochs"),
        ("[TrainVPTR]\nepochs = many", "[TrainVPTR] epochs: --epochs must be a whole number"),
        ("[paraground]\nlabeled_fraction = 30%", "must be a number, not '30%'"),
        ("store = s1", "line 1: 'store = s1' is not in a section"),
        ("[paraground]\nstore = a\nstore = b", "line 3: [paraground] sets store twice"),
        ("[paraground]\ndata-root = a\ndata_root = b", "sets data_root twice"),
        ("[paraground]\n[paraground]", "line 2: [paraground] appears twice"),
        ("[paraground]\n\nskip_bad_videos", "line 3: a line must be"),
        ("[paraground]\nstore = s1\n  epochs = 3", "'epochs = 3' is indented"),
        ("[paraground]\nstore = take #6", "is '#6' a comment?"),
        ('[paraground]\nstore = "s1', "is not closed"),
        ("[paraground]\nstore = ${NO_SUCH_DISK}/s1", "NO_SUCH_DISK, which is not set"),
        ("[paraground]\nstore = %USERPROFILE%/s1", "write ${USERPROFILE}"),
        ("[paraground]\nstore = %(store)s", "which has no value"),
    ],
)
def test_a_mistake_is_named_with_its_file(command, text, message, capsys):
    write(text)
    assert main(command) == 1
    stderr = capsys.readouterr().err
    assert stderr.startswith("ERROR: luigi.cfg") and message in stderr
    assert [path.name for path in Path().iterdir()] == ["luigi.cfg"]


def test_sections_of_other_programs_are_left_alone(capsys):
    write("[EvaluateSVM]\nkernel = 'rbf #1\n[postgres]\nport = 1\n[mine]\nstore = s1\n")
    assert settings_of("EvaluateCRM") == {}
    stderr = capsys.readouterr().err
    assert "[mine] is not used" in stderr and "SVM" not in stderr


def test_a_later_task_overrides_an_earlier_one():
    write(
        "[DEFAULT]\nhome = /h\n[paraground]\nfps = 1\npca-dim = 1\nepochs = 1\nstore = %(home)s/s\n"
        "[ExtractFeatures]\nfps = 2\n[FitPCA]\npca_dim = 2\n[TrainCRM]\npca_dim = 3\n"
        "[TrainVPTR]\nepochs = 4\n"
    )
    assert settings_of("EvaluateCRM") == {"fps": "2", "pca_dim": "3", "epochs": "1", "store": "/h/s"}


def test_a_named_file_is_read_over_the_folders_own(monkeypatch):
    write("[paraground]\nstore = here\nepochs = 3\n")
    monkeypatch.setenv("LUIGI_CONFIG_PATH", "other.cfg")
    with pytest.raises(InputError, match=r"LUIGI_CONFIG_PATH names other\.cfg, which is not a file"):
        choose_store()
    Path("other.cfg").write_text("[paraground]\nstore = there\n")
    assert settings_of("TrainCRM") == {"store": "there", "epochs": "3"}


def test_runs_looks_in_the_store_that_a_run_would_use(capsys):
    Path("s1").mkdir()
    write("[ExtractFeatures]\nstore = s1  # mine\n")
    assert main(["runs"]) == 0 and capsys.readouterr().out == "There are no runs in s1.\n"
    write("[TrainCRM]\nstore = s1\n")
    assert main(["runs"]) == 1 and "artifacts, s1. Choose one with --store" in capsys.readouterr().err
    assert main(["runs", "--store", "s1"]) == 0


def test_check_takes_a_tasks_section_and_names_an_encoding_that_stops_luigi(capsys):
    write_feature_folder(Path("set"))
    write_vectors(Path("v.txt"))
    write("[TokenizeParagraphs]\nglove = v.txt\n[ImportFeatures]\nstore = s1\n", "utf-8-sig")
    assert main(["check", "set", "--json"]) == 1
    (problem,) = json.loads(capsys.readouterr().out)["problems"]
    assert "without a byte order mark" in problem and Path("s1").is_dir() and not Path("artifacts").exists()
