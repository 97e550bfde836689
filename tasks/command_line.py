"""Names the valid tasks or flags where Luigi would print a traceback, or pages of usage."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from pathlib import Path

from luigi.task_register import Register

from extractors.support.errors import unknown_name_error
from extractors.support.settings import flag


def is_ours(argv: Sequence[str]) -> bool:
    """Tell whether the command is `luigi --module tasks`. Another module may bring tasks of its ours."""
    return "luigi" in Path(argv[0]).parts[-2:] and ("--module", "tasks") in pairwise(_words(argv))


def check(argv: Sequence[str], tasks: Collection[str]) -> None:
    words = _words(argv)
    if "--assistant" in words:
        raise SystemExit("ERROR: --assistant is not supported. To add a worker, start the same command there")
    root = next((word for word in words if word in Register.task_names()), None)
    if root is None:
        after = words[words.index("tasks") + 1 :]
        if after and not after[0].startswith("-"):
            raise SystemExit(f"ERROR: {unknown_name_error('There is no task', after[0], sorted(tasks))}")
        return
    ours = [flag(name) for name in Register.get_task_cls(root).get_param_names(True)]
    luigis = [flag(name if bare else f"{task}_{name}") for task, bare, name, _ in Register.get_all_params()]
    for name in (argument.partition("=")[0] for argument in argv[1:]):
        if name.startswith("--") and not any(valid.startswith(name) for valid in ours + luigis):
            raise SystemExit(f"ERROR: {unknown_name_error(f'{root} has no setting', name, sorted(ours))}")


def _words(argv: Sequence[str]) -> list[str]:
    return [word for argument in argv[1:] for word in argument.split("=", 1)]
