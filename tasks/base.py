"""What every task has in common."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import luigi

from extractors.errors import InputError
from extractors.progress import tell
from extractors.settings import Config
from pipeline.config import SECTION
from pipeline.plan import Plan
from pipeline.stages.features import check_backbone
from pipeline.store import Artifact, Shelf, Store, key_of
from tasks.parameters import Setting, check_config, parameter, shared_value

Output = Artifact | Shelf | Path


class Planned(Protocol):
    @property
    def store(self) -> Store: ...


P = TypeVar("P", bound=Planned)


class Job(luigi.Task, Generic[P]):
    """A task takes the settings of its own `configs` and of all that is `upstream` of it.

    It keeps a plan only from finding itself done to saying so: Luigi reuses task objects, and files change.
    """

    configs: ClassVar[tuple[type[Config], ...]] = ()
    upstream: ClassVar[tuple[type["Stage"], ...]] = ()
    build: ClassVar[Callable[[Any], None]]
    registered: ClassVar[list[type["Job[Any]"]]] = []
    _problem: InputError | None = None
    _finished: P | None = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.registered.append(cls)
        for config in (*cls.configs, *(config for stage in cls.ancestors() for config in stage.configs)):
            for field in fields(config):
                setattr(cls, field.name, parameter(field))

    @classmethod
    def ancestors(cls) -> list[type["Stage"]]:
        return list(
            dict.fromkeys(stage for parent in cls.upstream for stage in (parent, *parent.ancestors()))
        )

    @classmethod
    def inherits(cls, name: str) -> bool:
        """Whether a setting may come from a section of `luigi.cfg` that is not the task's own."""
        return True

    @classmethod
    def get_param_values(cls, params: Any, args: Any, kwargs: Any) -> list[tuple[str, Any]]:
        """A setting that is not given comes from an upstream task's section, then from the shared one."""
        check_config(_sections(len(cls.registered)))
        values, ancestors = dict(super().get_param_values(params, args, kwargs)), cls.ancestors()
        for name, param in params:
            if isinstance(param, Setting) and values[name] is None and cls.inherits(name):
                inherited = (param.task_value(stage.__name__, name) for stage in ancestors)
                values[name] = next((v for v in inherited if v is not None), param.parse(shared_value(name)))
        return list(values.items())

    @property
    def given(self) -> dict[str, object]:
        return {name: value for name, value in self.param_kwargs.items() if value is not None}

    def plan(self) -> P:
        raise NotImplementedError

    def outputs(self, plan: P) -> Sequence[Output]:
        raise NotImplementedError

    def prerequisites(self) -> Sequence["Stage"]:
        raise NotImplementedError

    def check(self, plan: P) -> None:
        """Raise what would stop the work later on. Asked only if there is work to do."""

    def done(self, plan: P) -> bool:
        return all(output.exists() for output in self.outputs(plan))

    def output(self) -> list[luigi.LocalTarget]:
        return [luigi.LocalTarget(_path(output)) for output in self.outputs(self.plan())]

    def complete(self) -> bool:
        """Bad input is held back for `run` to raise: from here, Luigi would print it as a crash."""
        try:
            with _plain_os_errors():
                self._problem = self._finished = None
                if self.done(plan := self.plan()):
                    self._finished = plan
                    return True
                self.check(plan)
        except InputError as error:
            self._problem = error
        return False

    def requires(self) -> Sequence["Stage"]:
        return [] if self._problem else self.prerequisites()

    def run(self) -> None:
        from filelock import FileLock

        self._finished = None
        if self._problem:
            raise self._problem
        with _plain_os_errors():
            plan = self.plan()
            name = _path(self.outputs(plan)[0]).relative_to(plan.store.root).as_posix()
            with FileLock(plan.store.root / "locks" / f"{key_of(name)}.lock"):
                if not self.done(plan):  # another command may have done it while we waited
                    type(self).build(plan)

    def result(self, plan: P) -> dict[str, Any]:
        """What a Python caller gets."""
        return {"path": _path(self.outputs(plan)[0])}

    def announce(self, plan: P) -> None:
        """Say where the result is, whether it was made now or before."""
        tell(f"{self.task_family}: {self.result(plan)['path']}")


class Stage(Job[Plan]):
    """One stage of one run."""

    fixed: ClassVar[dict[str, object]] = {}  # settings that the task itself decides
    method: ClassVar[str] = ""

    def plan(self) -> Plan:
        return Plan(self.given | self.fixed, self.method)

    def needs(self, plan: Plan) -> Sequence[type["Stage"]]:
        return self.upstream

    def prerequisites(self) -> Sequence["Stage"]:
        plan = self.plan()
        settings = {**plan.method_preset, **self.given}
        return [
            stage(**{name: settings[name] for name in stage.get_param_names() if name in settings})
            for stage in self.needs(plan)
        ]

    def check(self, plan: Plan) -> None:
        if "backbone" in self.param_kwargs:
            check_backbone(plan)


@Job.event_handler(luigi.Event.SUCCESS)
@Job.event_handler(luigi.Event.DEPENDENCY_PRESENT)
def _announce(task: Job[Any]) -> None:
    plan, task._finished = task._finished, None
    task.announce(plan or task.plan())


@cache
def _sections(tasks: int) -> dict[str, set[str]]:
    """The keys that each section of `luigi.cfg` may have, as long as there are this many `tasks`."""
    sections = {task.__name__: set(task.get_param_names(True)) for task in Job.registered}
    return sections | {SECTION: set().union(*sections.values())}


def _path(output: Output) -> Path:
    if isinstance(output, Shelf):
        return output.index.path
    return output if isinstance(output, Path) else output.path


@contextmanager
def _plain_os_errors() -> Iterator[None]:
    """A full disk or a folder that cannot be written to is the user's to mend."""
    try:
        yield
    except OSError as error:
        raise InputError(str(error)) from error
