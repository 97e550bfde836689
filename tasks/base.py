"""What every task has in common."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from functools import cache
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import luigi

from extractors.support.errors import DamagedFileError, InputError, plain_os_errors
from extractors.support.progress import log
from extractors.support.settings import Config
from pipeline.config import PlaceConfig
from pipeline.execution import slurm
from pipeline.plans.run import Plan
from pipeline.stages.features import check_backbone
from pipeline.store import locks
from pipeline.store.artifacts import (
    Artifact,
    Output,
    PerVideoArtifacts,
    Store,
    path_of,
    paths_of,
    verify_or_quarantine,
)
from pipeline.store.repair import quarantine_damaged
from tasks.configuration import configuration
from tasks.parameters import Setting, parameter, shared_value
from tasks.workers import Wait, end_with_parent


class Planned(Protocol):
    @property
    def store(self) -> Store: ...

    def named(self) -> list[Artifact | PerVideoArtifacts]: ...


P = TypeVar("P", bound=Planned)


class Job(luigi.Task, Generic[P]):
    """A task takes the settings of its own `configs` and of all that is `upstream` of it.

    It keeps a plan only from finding itself done to saying so: Luigi reuses task objects, and files change.
    """

    configs: ClassVar[tuple[type[Config], ...]] = ()
    upstream: ClassVar[tuple[type["Stage"], ...]] = ()
    build: ClassVar[Callable[[Any], None]]
    registered: ClassVar[list[type["Job[Any]"]]] = []
    shared: ClassVar[bool] = False  # its work is claimed video by video, so several may be at it
    _problem: InputError | None = None
    _finished: P | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Locks share out the work. Left to luigid, a dead worker's task would wait a quarter of an hour.
        self.task_id: str = f"{self.task_id}_{locks.command()}"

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
        apply_config_files()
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
        return all(map(verify_or_quarantine, self.outputs(plan)))

    def output(self) -> list[luigi.LocalTarget]:
        return [luigi.LocalTarget(path_of(output)) for output in self.outputs(self.plan())]

    def complete(self) -> bool:
        """Bad input is held back for `run` to raise: from here, Luigi would print it as a crash."""
        try:
            with plain_os_errors():
                self._problem = self._finished = None
                if self.done(plan := self._reserved()):
                    self._finished = plan
                    return True
                self.check(plan)
        except InputError as error:
            self._problem = error
        return False

    def requires(self) -> Sequence["Stage"]:
        return [] if self._problem else self.prerequisites()

    def run(self) -> Iterator[object]:
        """What it yields, Luigi does first. It then starts here again."""
        end_with_parent()
        self._finished = None
        if self._problem:
            raise self._problem
        with plain_os_errors():
            while True:
                if undone := [task for task in self.prerequisites() if not task.complete()]:
                    yield undone
                plan = self._reserved()
                try:
                    if self._attempt(plan):
                        return self._require_complete(plan)
                    yield Wait.of(locks.lock_path(plan.store.root, path_of(self.outputs(plan)[0])), self)
                except DamagedFileError as error:
                    quarantine_damaged(error, plan.store.root, plan.named())

    def work(self, plan: P) -> None:
        type(self).build(plan)

    def _require_complete(self, plan: P) -> None:
        """Raise if the work is done but the task is not, which means that an input changed meanwhile."""
        if not self.complete():
            raise self._problem or InputError(
                f"{self.changed_input(plan)} changed while {self.task_family.lstrip('_')} was running. "
                "Run the command again"
            )

    def changed_input(self, plan: P) -> str:
        return "An input"

    def _reserved(self) -> P:
        """A new plan, whose files `paraground gc` now leaves alone."""
        self.outputs(plan := self.plan())
        locks.use(plan.store.root, [path for own in plan.named() for path in paths_of(own)])
        return plan

    def _attempt(self, plan: P) -> bool:
        """False if another worker is at it."""
        lock = locks.locked(plan.store.root, path_of(self.outputs(plan)[0]))
        if not (self.shared or locks.try_lock(lock)):
            return False
        try:
            if not self.done(plan):
                self.work(plan)
        finally:
            lock.release()
        return True

    def result(self, plan: P) -> dict[str, Any]:
        """What a Python caller gets."""
        return {"path": path_of(self.outputs(plan)[0])}

    def announce(self, plan: P) -> None:
        """Say where the result is, whether it was made now or before."""
        log(f"{self.task_family}: {self.result(plan)['path']}")


class Stage(Job[Plan]):
    """One stage of one run."""

    fixed: ClassVar[dict[str, object]] = {}  # settings that the task itself decides
    method: ClassVar[str] = ""
    heavy: ClassVar[bool] = False  # runs a network, so it goes where --executor says

    def plan(self) -> Plan:
        return Plan(self.given | self.fixed, self.method)

    def changed_input(self, plan: Plan) -> str:
        return "The annotations" if self.plan().dataset.digest != plan.dataset.digest else "An input file"

    def needs(self, plan: Plan) -> Sequence[type["Stage"]]:
        return self.upstream

    def prerequisites(self) -> Sequence["Stage"]:
        plan = self.plan()
        return [self.passed_on(stage, plan) for stage in self.needs(plan)]

    def passed_on(self, stage: type["Stage"], plan: Plan, **own: object) -> "Stage":
        """An earlier stage, with this one's settings."""
        settings = {**plan.method_preset, **self.given, **own}
        return stage(**{name: settings[name] for name in stage.get_param_names() if name in settings})

    def check(self, plan: Plan) -> None:
        if "backbone" in self.param_kwargs:
            check_backbone(plan)
        if plan.config(PlaceConfig).executor == "slurm":
            slurm.check(plan.config(PlaceConfig))

    def work(self, plan: Plan) -> None:
        if self.heavy and plan.config(PlaceConfig).executor == "slurm":
            slurm.submit(self.task_family, type(self).build, plan, self.complete)
        else:
            super().work(plan)


@Job.event_handler(luigi.Event.SUCCESS)
@Job.event_handler(luigi.Event.DEPENDENCY_PRESENT)
def _announce(task: Job[Any]) -> None:
    plan, task._finished = task._finished, None
    task.announce(plan or task.plan())


def apply_config_files() -> None:
    """Give Luigi the values of `luigi.cfg`, or raise what is wrong with them."""
    configuration.apply(_sections(len(Job.registered)))


@cache
def _sections(tasks: int) -> dict[str, set[str]]:
    """The keys that each task's section of `luigi.cfg` may have, while there are this many `tasks`."""
    return {task.__name__: set(task.get_param_names(True)) for task in Job.registered}
