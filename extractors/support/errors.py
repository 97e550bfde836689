"""The error that users are meant to read."""

import difflib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

LISTED_APART = 3  # failures with one cause that still get a line each


class InputError(Exception):
    """Something that the user can mend. Commands print its message without a traceback."""


class TransientError(InputError):
    """Work on a file failed through no fault of the file's."""


class DamagedFileError(InputError):
    """A file that we wrote is not as we left it."""

    def __init__(self, path: Path, gone: bool = False) -> None:
        super().__init__(path, gone)
        self.path, self.gone = path, gone

    def __str__(self) -> str:
        return (
            f"{self.path}: is {'gone' if self.gone else 'damaged'}. The command that made it makes it again"
        )


ErrorHandler = Callable[[InputError], None]  # told of each problem, by work that can go on past it


def fail(error: InputError) -> None:
    raise error


def group_by_cause(messages: Iterable[str]) -> list[str]:
    """Join messages of the form "file: cause" into one, where more than a few have the same cause."""
    by_cause = defaultdict(list)
    for message in dict.fromkeys(messages):
        by_cause[message.partition(": ")[2] or message].append(message)
    lines = []
    for cause, alike in by_cause.items():
        files = [message.partition(": ")[0] for message in alike]
        lines += [f"{abbreviate(files, LISTED_APART)}: {cause}"] if len(alike) > LISTED_APART else alike
    return lines


def raise_together(errors: Sequence[InputError], what: str, most: int | None = None) -> None:
    """One error that names each of `errors`, if there are any."""
    if len(errors) > 1:
        lines = group_by_cause(map(str, errors))
        rest = (
            [f"and {len(lines) - most:,} more; paraground check --json lists them all"]
            if most and lines[most:]
            else []
        )
        raise InputError("\n  ".join([f"{len(errors):,} {what}:", *lines[:most], *rest]))
    if errors:
        raise InputError(str(errors[0])) from errors[0]


@contextmanager
def reporting_errors(report: ErrorHandler) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        report(error)


@contextmanager
def as_input_error(source: object, problem: str, *causes: type[BaseException]) -> Iterator[None]:
    """Turn a library's own exceptions into an error that names the file."""
    try:
        yield
    except causes as error:
        detail = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise InputError(f"{source}: {problem} ({detail})") from error


@contextmanager
def plain_os_errors() -> Iterator[None]:
    """A full disk or a folder that cannot be written to is the user's to mend."""
    try:
        yield
    except OSError as error:
        named = error.filename and error.strerror
        raise InputError(f"{error.filename}: {error.strerror}" if named else str(error)) from error


def abbreviate(names: Sequence[object], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    shown = ", ".join(str(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def unknown_name_error(problem: str, name: str, valid: Collection[str]) -> InputError:
    """With the nearest valid name, and all of them."""
    hint = "".join(f" Did you mean {near}?" for near in difflib.get_close_matches(name, valid, 1))
    return InputError(f"{problem} {name}.{hint} The choices are: {', '.join(valid)}")
