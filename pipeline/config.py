"""Settings that say which data to use, and where things are."""

from dataclasses import dataclass

from extractors.settings import Config, setting


@dataclass(frozen=True)
class DataConfig(Config):
    dataset: str = setting(
        "", "demo, tacos, activitynet, charades-sta, charades-cd, or a folder", keyed=False
    )
    data_root: str = setting("data", "Folder that holds the named data sets", keyed=False)
    store: str = setting("artifacts", "Folder for everything that the stages make", keyed=False)


@dataclass(frozen=True)
class SourceConfig(Config):
    source: str = setting(
        "auto", "Which to use, if a data set has both", choices=("auto", "videos", "features"), keyed=False
    )


@dataclass(frozen=True)
class ParagraphConfig(Config):
    max_sentences: int = setting(0, "Cut longer paragraphs into pieces of this many sentences; 0 cuts none")


@dataclass(frozen=True)
class SplitConfig(Config):
    split: str = setting(
        "test", "Split to score; test_iid is Charades-CD's", choices=("test", "val", "train", "test_iid")
    )
