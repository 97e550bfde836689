"""Makes the `luigi` command safe and quiet without a config file. What the user has set stands."""

import logging
from collections.abc import Sequence

from luigi.configuration import get_config

from extractors.support.errors import InputError
from extractors.support.settings import flag

_DEFAULTS = {
    # Our own locks are on artifacts. Luigi's is on the command's text, whichever folder it runs in.
    "core": {"log_level": "WARNING", "no_lock": "true"},
    # A task checks its own dependencies, and has those done again that turn out to be damaged.
    "worker": {"check_unfulfilled_deps": "false"},
    "retcode": dict.fromkeys(
        (
            "task_failed",
            "missing_data",
            "scheduling_error",
            "not_run",
            "already_running",
            "unhandled_exception",
        ),
        "1",
    ),
}
_SCHEDULER = ("scheduler_url", "scheduler_host", "scheduler_port")


def apply(argv: Sequence[str]) -> list[tuple[str, str]]:
    """Set our defaults in Luigi's configuration. Returns the section and the key of each that was set."""
    config = get_config()

    def is_set(section: str, *names: str) -> bool:
        return any(config.has_option(section, name) for name in names)

    values = {
        (section, name): value
        for section, options in _DEFAULTS.items()
        for name, value in options.items()
        if not is_set(section, name)
    }
    # Luigi lets local_scheduler override a scheduler that the user has named, without a word.
    if _names_scheduler(argv):
        values["core", "local_scheduler"] = "false"
    elif not is_set("core", "local_scheduler", *_SCHEDULER, *(f"default_{name}" for name in _SCHEDULER)):
        values["core", "local_scheduler"] = "true"
    for (section, name), value in values.items():
        config.set(section, name, value)
    return list(values)


def hide_tracebacks_of_input_errors() -> None:
    logging.getLogger("luigi-interface").addFilter(_plain_errors)


def _names_scheduler(argv: Sequence[str]) -> bool:
    return any(argument.startswith(tuple(map(flag, _SCHEDULER))) for argument in argv)


def _plain_errors(record: logging.LogRecord) -> bool:
    """A mistake in the input needs its message, not a traceback."""
    error = record.exc_info[1] if record.exc_info else None
    for cause in (error, error and error.__cause__):
        if isinstance(cause, InputError):
            record.msg, record.args, record.exc_info = str(cause), (), None
            break
    return True
