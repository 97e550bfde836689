"""Arrays to spans: methods, the trainer, metrics, and `Grounder` for a trained model."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from extractors.support.errors import InputError
from grounding.moments import EncodedVideo, LongSentenceWarning, Moment

if TYPE_CHECKING:
    from grounding.grounder import Grounder

__all__ = ["EncodedVideo", "Grounder", "InputError", "LongSentenceWarning", "Moment"]


def __getattr__(name: str) -> Any:
    """Import `Grounder` when it is first used, because it imports torch."""
    if name in __all__:
        return resolve_name(f"grounding.grounder:{name}")
    raise AttributeError(name)
