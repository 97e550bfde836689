"""Settings of training and of each method. The defaults are the paper's."""

from dataclasses import dataclass

from extractors.config import PRECISIONS
from extractors.errors import InputError
from extractors.settings import Config, setting


@dataclass(frozen=True)
class TrainConfig(Config):
    seed: int = setting(0, "Seed of the weights, the batches and the withheld labels", high=2**32 - 1)
    epochs: int = setting(40, "Passes over the training paragraphs", low=1)
    labeled_fraction: float = setting(1.0, "Share of the training videos that keep their times", high=1)
    batch_size: int = setting(32, "Labelled paragraphs in a step", low=1)
    min_epoch_steps: int = setting(1, "Small data is repeated until an epoch has this many steps", low=1)
    learning_rate: float = setting(4e-5, "Adam's learning rate")
    lr_schedule: str = setting("constant", "Course of the learning rate", choices=("constant", "cosine"))
    weight_decay: float = setting(1e-5, "Adam's weight decay")
    gradient_clip: float = setting(5.0, "Largest gradient norm; 0 is no limit")
    train_precision: str = setting(
        "auto", "Arithmetic of training; auto is mixed bf16 on a GPU that has it", choices=PRECISIONS
    )


@dataclass(frozen=True)
class VPTRConfig(Config):
    video_length: int = setting(128, "L: longer videos are pooled to this many clips", low=1)
    hidden: int = setting(256, "Width of the model", low=4)
    heads: int = setting(8, "Attention heads", low=1)
    feedforward: int = setting(512, "Width of the feed-forward layers", low=1)
    encoder_layers: int = setting(2, "Layers of the contrastive encoder", low=1)
    decoder_layers: int = setting(2, "Layers of the sentence decoder", low=1)
    dropout: float = setting(0.1, "Dropout inside the transformer", high=0.95)
    input_dropout: float = setting(0.5, "Dropout on the clip features", high=0.95)
    query_dropout: float = setting(0.0, "Dropout on the sentence queries", high=0.95)
    max_words: int = setting(30, "Tokens read of each sentence", low=1)
    sample_sentences: int = setting(8, "Most sentences of a paragraph in a training step", low=1)
    subset_rate: float = setting(1.0, "Share of steps that see a random subset of a paragraph", high=1)
    crop: float = setting(0.0, "Share of training videos that lose a random head and tail", high=1)
    alpha: float = setting(1.0, "Weight of the supervised loss")
    beta: float = setting(0.1, "Weight of the contrastive loss")
    attention_weight: float = setting(1.0, "Weight of the attention loss within the supervised loss")
    margin: float = setting(0.2, "Margin of the triplet loss")
    shortcuts: bool = setting(False, "Add our short paths from words to clips, which the paper lacks")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.hidden % 4 or self.hidden % self.heads:
            raise InputError(f"--hidden {self.hidden} must be a multiple of 4 and of --heads {self.heads}")


@dataclass(frozen=True)
class SVPTRConfig(VPTRConfig):
    gamma: float = setting(1.0, "Weight of the consistency loss")
    ramp_up: float = setting(0.3, "Share of training over which the consistency loss comes in", high=1)
    teacher_momentum: float = setting(0.999, "tau: how much of the teacher each step keeps", high=1)
    shift_channels: int = setting(64, "mu: feature channels shifted in time")
    word_mask: float = setting(0.15, "Share of the words hidden from the student", high=1)
    perturb_dropout: float = setting(0.2, "lambda: dropout on the student's clips and words", high=0.95)
