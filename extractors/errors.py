"""The error that users are meant to read."""

import difflib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager


class InputError(Exception):
    """Something that the user can mend. Commands print its message without a traceback."""


@contextmanager
def blaming(source: object, problem: str, *causes: type[BaseException]) -> Iterator[None]:
    """Turn a library's own exceptions into an error that names the file."""
    try:
        yield
    except causes as error:
        detail = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise InputError(f"{source}: {problem} ({detail})") from error


def some(names: Sequence[object], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    shown = ", ".join(str(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def unknown(problem: str, name: str, valid: Collection[str]) -> InputError:
    """With the nearest valid name, and all of them."""
    hint = "".join(f" Did you mean {near}?" for near in difflib.get_close_matches(name, valid, 1))
    return InputError(f"{problem} {name}.{hint} The choices are: {', '.join(valid)}")
