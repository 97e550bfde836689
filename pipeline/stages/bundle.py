"""Puts a run's model together as a bundle that needs no store."""

import os
import shutil
from dataclasses import asdict
from pathlib import Path

from extractors.atomic import writing
from extractors.config import BackboneConfig
from extractors.errors import Damaged
from extractors.extractor import NAMED_WEIGHTS
from extractors.seals import sha256
from extractors.signature import Signature
from grounding.bundle import MANIFEST, PCA_FILE, VECTORS, WEIGHTS, Manifest
from pipeline.config import ParagraphConfig
from pipeline.locks import use
from pipeline.plan import Plan
from pipeline.stages.feature_io import FeatureIndex, read_features
from pipeline.stages.train import weights_path
from pipeline.store import set_aside, sound

SIGNATURE_VIDEOS = 100


def outputs(plan: Plan) -> list[Path]:
    return [plan.evaluation.path.parent / "model" / name for name in (MANIFEST, WEIGHTS, VECTORS, PCA_FILE)]


def write_bundle(plan: Plan, caveats: list[str]) -> None:
    folder, signature, backbone = outputs(plan)[0].parent, None, None
    files = {WEIGHTS: weights_path(plan), VECTORS: plan.vectors.path, PCA_FILE: plan.pca.path}
    if plan.sources.kind == "features":
        videos = plan.pca_videos[:SIGNATURE_VIDEOS]
        signature = asdict(Signature.of(read_features(plan.features[video]).values for video in videos))
    elif backbone := _stored_backbone(plan):
        files[f"backbone{backbone.suffix}"] = backbone
    for name, source in files.items():
        if name in (VECTORS, PCA_FILE) and not sound(source):
            raise Damaged(source, gone=True)
        with writing(folder / name) as aside:
            try:
                os.link(source, aside)  # nothing in the store is ever changed in place, so sharing is safe
            except OSError:
                shutil.copyfile(source, aside)
    Manifest(
        plan.method,
        plan.model_settings | plan.config(ParagraphConfig).keyed(),
        plan.dataset.name,
        dict(plan.features.recipe),
        FeatureIndex.read(plan.features).width,
        signature,
        f"backbone{backbone.suffix}" if backbone else "",
        caveats,
    ).write(folder)


def _stored_backbone(plan: Plan) -> Path | None:
    """A copy of the user's own checkpoint, unless that was deleted before any was made."""
    if plan.weights in NAMED_WEIGHTS:
        return None
    source = Path(plan.config(BackboneConfig).weights).expanduser()
    kept = (
        plan.store.root
        / "backbones"
        / (plan.weights + (".safetensors" if source.suffix == ".safetensors" else ".pth"))
    )
    use(plan.store.root, [kept])
    if kept.exists() and sha256(kept) != plan.weights:
        set_aside(kept)
    if not kept.exists() and source.is_file():
        with writing(kept) as aside:
            shutil.copyfile(source, aside)
    return kept if kept.exists() else None
