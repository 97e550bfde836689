"""What a run was made from, besides its settings: videos, labels, word vectors and PCA.

Each input is described by a short text that is the same for the same content.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from extractors.support.checksums import key_of
from extractors.support.errors import DamagedFileError
from extractors.text.word_vectors import GENSIM_NAMES
from grounding.bundle import FOLDER, PCA_FILE, VECTORS
from pipeline.store.artifacts import open_artifact, read_recipe
from pipeline.store.kinds import EVALUATION, NEEDS, TRAINING

INPUTS_ATTRIBUTE = "inputs"  # of evaluation.h5
SHOWN = 8  # this many characters of a hash are shown


def differing_inputs(runs: Sequence[Path]) -> dict[str, list[str]]:
    """Return the inputs in which the runs differ, with each run's description, or "" if it is unknown."""
    described = [_from_record(run) for run in runs]
    if not all(described):
        described = [_from_recipes(run) for run in runs]
    names = dict.fromkeys(name for inputs in described for name in inputs)
    rows = {name: [inputs.get(name, "") for inputs in described] for name in names}
    return {name: values for name, values in rows.items() if len(set(values) - {""}) > 1}


def _from_record(run: Path) -> dict[str, str]:
    with open_artifact(run / EVALUATION) as file:
        return json.loads(file.attrs.get(INPUTS_ATTRIBUTE, "{}"))


def _from_recipes(run: Path) -> dict[str, str]:
    """Describe the inputs of a run from its recipes, since runs of the first release have no record of them.

    This tells less than the record, because most recipes hash videos and labels together.
    """
    store, evaluation = run.parents[2], read_recipe(run / EVALUATION)
    inputs = {"scored videos or labels": evaluation["paragraphs"][:SHOWN]}
    with suppress(DamagedFileError):
        model = read_recipe(store / "models" / evaluation["model"] / TRAINING)
        inputs["training videos or labels"] = model["train"][:SHOWN]
        inputs["validation videos or labels"] = model["val"][:SHOWN]
    files = {"pca": run / FOLDER / PCA_FILE, "vectors": run / FOLDER / VECTORS}
    with suppress(DamagedFileError):  # the bundle may have been moved away
        with open_artifact(run / NEEDS) as file:
            needed = [store / name for name in file["paths"].asstr()[()]]
            index = store / file["indexes"].asstr()[0]
        files |= {path.parent.name: path for path in needed if path.exists()}
        inputs["videos"] = read_recipe(index)["videos"][:SHOWN]
    with suppress(DamagedFileError):
        inputs["training videos"] = read_recipe(files["pca"])["train"][:SHOWN]
        inputs["PCA"] = describe_pca(files["pca"])
    with suppress(DamagedFileError):
        inputs["word vectors"] = describe_vectors(read_recipe(files["vectors"]))
    return inputs


def describe_vectors(recipe: Mapping[str, Any]) -> str:
    """Return the name of published word vectors, or the start of their file's digest."""
    source = recipe["vectors"]
    return source if source in GENSIM_NAMES or ":" in source else source[:SHOWN]


def describe_pca(path: Path) -> str:
    """Return the start of a fitted PCA's key and its width, or "none" if it was skipped."""
    with open_artifact(path) as file:
        if file.attrs["skipped"]:
            return "none"
        return f"{key_of(json.loads(file.attrs['recipe']))[:SHOWN]} ({len(file['components'])} wide)"
