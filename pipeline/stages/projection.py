"""FitPCA and ProjectFeatures: make the features narrower."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from extractors.config import PCAConfig
from extractors.pca import PCA, read_pca, reduces_enough
from extractors.support.progress import progress_bar
from pipeline.plans.projection import ProjectionPlan
from pipeline.stages.feature_io import FeatureIndex, read_features, write_features


def fit_pca(plan: ProjectionPlan) -> None:
    dim, width = plan.config(PCAConfig).pca_dim, FeatureIndex.read(plan.features.files).width
    pca = PCA.fit(_training_rows(plan), dim) if reduces_enough(width, dim) else None
    with plan.pca.write() as file:
        file.attrs["skipped"] = pca is None
        if pca:
            file.update(vars(pca))


def _training_rows(plan: ProjectionPlan) -> Iterator[np.ndarray]:
    with progress_bar("Fit PCA", len(plan.training_videos), "video") as bar:
        for video in plan.training_videos:
            yield read_features(plan.features.files[video]).values
            bar.update()


def project_features(plan: ProjectionPlan) -> None:
    index = FeatureIndex.read(plan.features.files)
    with plan.pca.read():  # raises if it is damaged
        pca = read_pca(plan.pca.path)
    if pca:
        missing = plan.files.missing()
        with progress_bar("Project", len(missing), "video") as bar:
            for video in missing:
                clips = read_features(plan.features.files[video])
                projected = replace(clips, values=pca.project(clips.values))
                write_features(plan.files[video], projected, index.caveats[video])
                bar.update()
        index = replace(index, width=len(pca.components))
    index.write(plan.files)
