"""What every stage's task has in common."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any, ClassVar

import luigi

from extractors.errors import InputError
from extractors.progress import tell
from extractors.settings import Config
from pipeline.plan import Plan
from pipeline.store import Artifact, Shelf, key_of
from tasks.parameters import SECTION, Setting, check_config, parameter, shared_value

Output = Artifact | Shelf | Path


class Stage(luigi.Task):
    """A task takes the settings of its own `configs` and of all that is `upstream` of it.

    It keeps no plan between calls: Luigi reuses task objects, and files change.
    """

    configs: ClassVar[tuple[type[Config], ...]] = ()
    upstream: ClassVar[tuple[type["Stage"], ...]] = ()
    fixed: ClassVar[dict[str, object]] = {}  # settings that the task itself decides
    method: ClassVar[str] = ""
    build: ClassVar[Callable[[Plan], None]]
    _registered: ClassVar[list[type["Stage"]]] = []
    _problem: InputError | None = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls._registered.append(cls)
        for stage in (cls, *cls.ancestors()):
            for field in (field for config in stage.configs for field in fields(config)):
                setattr(cls, field.name, parameter(field))

    @classmethod
    def ancestors(cls) -> list[type["Stage"]]:
        return list(
            dict.fromkeys(stage for parent in cls.upstream for stage in (parent, *parent.ancestors()))
        )

    @classmethod
    def get_param_values(cls, params: Any, args: Any, kwargs: Any) -> list[tuple[str, Any]]:
        """A setting that is not given comes from an upstream task's section, then from the shared one."""
        sections = {stage.__name__: set(stage.get_param_names(True)) for stage in cls._registered}
        check_config(sections | {SECTION: set().union(*sections.values())})
        values, ancestors = dict(super().get_param_values(params, args, kwargs)), cls.ancestors()
        for name, param in params:
            if isinstance(param, Setting) and values[name] is None:
                inherited = (param.task_value(stage.__name__, name) for stage in ancestors)
                values[name] = next((v for v in inherited if v is not None), param.parse(shared_value(name)))
        return list(values.items())

    def plan(self) -> Plan:
        given = {name: value for name, value in self.param_kwargs.items() if value is not None}
        return Plan(given | self.fixed, self.method)

    def outputs(self, plan: Plan) -> Sequence[Output]:
        raise NotImplementedError

    def needs(self, plan: Plan) -> Sequence[type["Stage"]]:
        return self.upstream

    def output(self) -> list[luigi.LocalTarget]:
        return [luigi.LocalTarget(_path(output)) for output in self.outputs(self.plan())]

    def complete(self) -> bool:
        """Bad input is held back for `run` to raise: from here, Luigi would print it as a crash."""
        try:
            with _plain_os_errors():
                self._problem = None
                return self._done(self.plan())
        except InputError as error:
            self._problem = error
            return False

    def requires(self) -> list["Stage"]:
        return [] if self._problem else [self.clone(stage) for stage in self.needs(self.plan())]

    def run(self) -> None:
        from filelock import FileLock

        if self._problem:
            raise self._problem
        with _plain_os_errors():
            plan = self.plan()
            name = _path(self.outputs(plan)[0]).relative_to(plan.store.root).as_posix()
            with FileLock(plan.store.root / "locks" / f"{key_of(name)}.lock"):
                if not self._done(plan):  # another command may have done it while we waited
                    type(self).build(plan)

    def announce(self) -> None:
        """Say where the result is, whether it was made now or before."""
        tell(f"{self.task_family}: {_path(self.outputs(self.plan())[0])}")

    def _done(self, plan: Plan) -> bool:
        return all(output.exists() for output in self.outputs(plan))


@Stage.event_handler(luigi.Event.SUCCESS)
@Stage.event_handler(luigi.Event.DEPENDENCY_PRESENT)
def _announce(task: Stage) -> None:
    task.announce()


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
