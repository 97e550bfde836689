"""Each stage as a command, on 100 and on 1,000 videos of about 40 x 1,024 features. Training is one epoch."""

from collections.abc import Iterator

from benchmarks.inputs import write_features, write_vectors
from benchmarks.measure import Options, task
from grounding.methods import METHODS


def run(options: Options) -> Iterator[str]:
    glove = write_vectors(options.scratch / "vectors.txt")
    folders = [write_features(options.scratch / str(videos), videos, 40, 1024) for videos in (100, 1000)]
    stages: dict[str, dict[str, object]] = {"ImportFeatures": {}, "FitPCA": {}, "ProjectFeatures": {}}
    stages["TokenizeParagraphs"] = {"glove": glove}
    stages |= {f"Evaluate{method}": {"glove": glove, "epochs": 1, "min_epoch_steps": 1} for method in METHODS}
    for name, settings in stages.items():
        usages = [task(name, dataset=folder, store=folder / "store", **settings) for folder in folders]
        yield f"{name:20}{'   '.join(map(str, usages))}"
