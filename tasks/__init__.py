"""The Luigi tasks: `luigi --module tasks EvaluateSVPTR --dataset demo`."""

import sys

from tasks import defaults
from tasks.data import (
    DecodeVideos,
    ExtractFeatures,
    FitPCA,
    ImportFeatures,
    ProjectFeatures,
    TokenizeParagraphs,
)
from tasks.methods import METHOD_TASKS

__all__ = [
    "DecodeVideos",
    "ExtractFeatures",
    "FitPCA",
    "ImportFeatures",
    "ProjectFeatures",
    "TokenizeParagraphs",
]
__all__ += METHOD_TASKS
globals().update(METHOD_TASKS)
defaults.apply(sys.argv[1:])
