"""FitPCA and ProjectFeatures."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from extractors.config import PCAConfig
from extractors.pca import PCA, read_pca, reduces_enough
from extractors.support.progress import progress_bar
from pipeline.plans.run import Plan
from pipeline.stages.feature_io import FeatureIndex, read_features, write_features


def fit_pca(plan: Plan) -> None:
    dim = plan.config(PCAConfig).pca_dim
    pca = (
        PCA.fit(_training_rows(plan), dim)
        if reduces_enough(FeatureIndex.read(plan.features).width, dim)
        else None
    )
    with plan.pca.write() as file:
        file.attrs["skipped"] = pca is None
        if pca:
            file.update(vars(pca))


def _training_rows(plan: Plan) -> Iterator[np.ndarray]:
    with progress_bar("Fit PCA", len(plan.pca_videos), "video") as bar:
        for video in plan.pca_videos:
            yield read_features(plan.features[video]).values
            bar.update()


def project_features(plan: Plan) -> None:
    index, shelf = FeatureIndex.read(plan.features), plan.projected
    with plan.pca.read():  # for its checks
        pca = read_pca(plan.pca.path)
    if pca:
        missing = shelf.missing()
        with progress_bar("Project", len(missing), "video") as bar:
            for video in missing:
                clips = read_features(plan.features[video])
                write_features(
                    shelf[video], replace(clips, values=pca.project(clips.values)), index.caveats[video]
                )
                bar.update()
        index = replace(index, width=len(pca.components))
    index.write(shelf)
