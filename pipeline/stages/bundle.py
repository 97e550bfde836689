"""Puts a run's model together as a bundle that needs no store."""

from dataclasses import asdict
from pathlib import Path

from extractors.config import BackboneConfig
from extractors.signature import Signature
from extractors.support.atomic import copy_file, undo_hard_link
from extractors.support.checksums import checksum_of, sha256
from extractors.support.errors import DamagedFileError
from extractors.video_encoder import NAMED_WEIGHTS
from grounding.bundle import CHECKED_FILES, FOLDER, MANIFEST, PCA_FILE, VECTORS, WEIGHTS, Manifest
from pipeline.config import ParagraphConfig
from pipeline.plans.run import Plan
from pipeline.stages.feature_io import FeatureIndex, read_features
from pipeline.stages.ownership import verify_weights
from pipeline.stages.train import has_its_weights, weights_path
from pipeline.store.artifacts import Artifact, Output, quarantine
from pipeline.store.locks import use

SIGNATURE_VIDEOS = 100


def folder_of(plan: Plan) -> Path:
    return plan.evaluation.path.with_name(FOLDER)


def outputs(plan: Plan) -> list[Output]:
    """As artifacts, the vectors and the PCA are checked against their recipes."""
    folder = folder_of(plan)
    copies = [Artifact(folder / VECTORS, plan.vectors.recipe), Artifact(folder / PCA_FILE, plan.pca.recipe)]
    return [folder / MANIFEST, folder / WEIGHTS, *copies]


def undo_hard_links(plan: Plan) -> None:
    """Older bundles are hard links to the store's files, so that a change to one changes many runs."""
    stored = [weights_path(plan), plan.vectors.path, plan.pca.path, *plan.store.root.glob("backbones/[!.]*")]
    for path in (*stored, *folder_of(plan).glob("[!.]*")):
        undo_hard_link(path)


def has_the_models_weights(plan: Plan) -> bool:
    """Whether the bundle's weights are its model's. If they are not, they are set aside."""
    bundled = folder_of(plan) / WEIGHTS
    if not verify_weights(bundled, plan.model):
        return False
    if has_its_weights(plan) and checksum_of(bundled) != checksum_of(weights_path(plan)):
        quarantine(bundled)
    return bundled.exists()


def has_the_right_backbone(plan: Plan) -> bool:
    """False if the bundle holds another backbone's checkpoint, which is then set aside."""
    if plan.sources.kind == "features" or plan.weights in NAMED_WEIGHTS:
        return True
    for bundled in folder_of(plan).glob("backbone.*"):
        stored = plan.store.root / "backbones" / f"{plan.weights}{bundled.suffix}"
        # A copy has its original's time stamp, which spares every rerun the hashing of a large file.
        untouched = stored.exists() and stored.stat().st_mtime_ns == bundled.stat().st_mtime_ns
        if not untouched and sha256(bundled) != plan.weights:
            quarantine(bundled)
            bundled.with_name(MANIFEST).unlink(missing_ok=True)  # so that the bundle is written again
            return False
    return True


def write_bundle(plan: Plan, caveats: list[str]) -> None:
    folder, signature, backbone = folder_of(plan), None, None
    files = {WEIGHTS: weights_path(plan), VECTORS: plan.vectors.path, PCA_FILE: plan.pca.path}
    if plan.sources.kind == "features":
        videos = plan.pca_videos[:SIGNATURE_VIDEOS]
        signature = asdict(Signature.of(read_features(plan.features[video]).values for video in videos))
    elif backbone := _stored_backbone(plan):
        files[f"backbone{backbone.suffix}"] = backbone
    for artifact in (plan.vectors, plan.pca):
        if not artifact.verify_or_quarantine():
            raise DamagedFileError(artifact.path, gone=True)
    for name, source in files.items():
        copy_file(source, folder / name)
    Manifest(
        plan.method,
        plan.model_settings | plan.config(ParagraphConfig).keyed(),
        plan.dataset.name,
        dict(plan.features.recipe),
        FeatureIndex.read(plan.features).width,
        signature,
        f"backbone{backbone.suffix}" if backbone else "",
        caveats,
        plan.model.key,
        {name: checksum_of(folder / name) for name in CHECKED_FILES},
    ).write(folder)


def _stored_backbone(plan: Plan) -> Path | None:
    """A copy of the user's own checkpoint, unless that was deleted before any was made."""
    if plan.weights in NAMED_WEIGHTS:
        return None
    source = Path(plan.config(BackboneConfig).weights).expanduser()
    kept = (
        plan.store.root
        / "backbones"
        / (plan.weights + (source.suffix if source.suffix in (".safetensors", ".npz") else ".pth"))
    )
    use(plan.store.root, [kept])
    if kept.exists() and sha256(kept) != plan.weights:
        quarantine(kept)
    if not kept.exists() and source.is_file():
        copy_file(source, kept)
    return kept if kept.exists() else None
