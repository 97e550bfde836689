"""Settings that say which data to use, and where things are."""

from dataclasses import dataclass

from extractors.config import DeviceConfig
from extractors.support.settings import Config, setting
from grounding.methods import METHODS

SECTION = "paraground"  # of luigi.cfg, for every task


@dataclass(frozen=True)
class DataConfig(Config):
    dataset: str = setting(
        "", "demo, tacos, activitynet, charades-sta, charades-cd, or a folder", keyed=False
    )
    data_root: str = setting("data", "Folder that holds the named data sets", keyed=False)
    annotation_fps: float = setting(
        0.0,
        "Frame rate of a folder's frame numbers and timecodes; 1 says that its numbers are seconds",
        keyed=False,
    )
    columns: str = setting(
        "", "Other names of a folder's columns, such as 'video=clip,sentence=what happens'", keyed=False
    )
    store: str = setting("artifacts", "Folder for everything that the stages make", keyed=False)


@dataclass(frozen=True)
class SourceConfig(Config):
    source: str = setting(
        "auto", "Which to use, if a data set has both", choices=("auto", "videos", "features"), keyed=False
    )


@dataclass(frozen=True)
class FaultConfig(Config):
    skip_bad_videos: bool = setting(
        False,
        "Go on without videos that are absent or cannot be read; their sentences are misses",
        keyed=False,
    )


@dataclass(frozen=True)
class PlaceConfig(Config):
    cpu_share: float = setting(
        1.0,
        "Largest share of the cores for one task; --workers divides them too",
        low=0.001,
        high=1,
        keyed=False,
    )
    executor: str = setting(
        "local", "Where extraction, training and evaluation run", choices=("local", "slurm"), keyed=False
    )
    slurm_minutes: int = setting(
        240, "Time limit of a Slurm job, at which it is requeued", low=3, keyed=False
    )
    slurm_options: str = setting("", "For sbatch, such as 'partition=gpu gres=gpu:1 mem=32G'", keyed=False)


@dataclass(frozen=True)
class ParagraphConfig(Config):
    max_sentences: int = setting(0, "Cut longer paragraphs into pieces of this many sentences; 0 cuts none")
    sort_sentences: bool = setting(
        False, "Sort each scored paragraph's sentences by their true start; results say so", keyed=False
    )


@dataclass(frozen=True)
class SplitConfig(Config):
    split: str = setting(
        "test", "Split to score; test_iid is Charades-CD's", choices=("test", "val", "train", "test_iid")
    )


@dataclass(frozen=True)
class ModelConfig(DeviceConfig):
    weights: str = setting("", "The backbone's checkpoint, if the bundle lacks it")


@dataclass(frozen=True)
class GroundConfig(ModelConfig):
    format: str = setting(
        "auto", "auto follows --output, or is a table", choices=("auto", "table", "json", "csv", "vtt")
    )
    output: str = setting("", "File to write; for the WebVTT of several videos, a folder")
    clips: str = setting("", "Folder for the moments, cut out as MP4 files")
    overwrite: bool = setting(False, "Replace files that are already there", keyed=False)
    top: int = setting(1, "Answers for each sentence, where the method ranks them", low=1, high=100)
    unordered: bool = setting(False, "Ground each sentence on its own", keyed=False)
    duration: float = setting(0.0, "Seconds that ready features last")
    feature_rate: float = setting(0.0, "Rows a second in ready features")
    entry: str = setting("", "The one video to take from a folder or an HDF5 file")


@dataclass(frozen=True)
class ServeConfig(ModelConfig):
    host: str = setting(
        "127.0.0.1", "Address to listen on; there is no login, so mind who can reach any other"
    )
    port: int = setting(7860, "Port to listen on", low=1, high=65535)


@dataclass(frozen=True)
class CleanConfig(Config):
    remove: str = setting(
        "nothing", "What to remove; unused takes the litter too", choices=("nothing", "litter", "unused")
    )


@dataclass(frozen=True)
class CheckConfig(Config):
    method: str = setting("SpanChain", "Method whose run is estimated", choices=tuple(METHODS))
    decode_all: bool = setting(
        False, "Decode every frame, to find damage in the middle of a video", keyed=False
    )
