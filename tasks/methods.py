"""Train<Method> and Evaluate<Method>, for every registered method."""

from collections.abc import Sequence
from typing import Any

from grounding.config import TrainConfig
from grounding.methods import METHODS
from grounding.scoring.metrics import ScoreConfig
from pipeline.config import ParagraphConfig, SplitConfig
from pipeline.plans.run import Plan
from pipeline.results.result import read_result
from pipeline.stages import bundle, evaluate, features, train
from pipeline.store.artifacts import Output
from tasks.base import Stage
from tasks.data import FitPCA, ProjectFeatures, TokenizeParagraphs, feature_stage


class _Train(Stage):
    build, heavy = train.train_model, True

    def outputs(self, plan: Plan) -> Sequence[Output]:
        return train.outputs(plan)

    def done(self, plan: Plan) -> bool:
        return super().done(plan) and train.has_its_weights(plan)


class _Evaluate(Stage):
    build, heavy = evaluate.evaluate_model, True

    def needs(self, plan: Plan) -> Sequence[type[Stage]]:
        # The model may predate the test split, and its bundle draws on the earlier stages.
        return [*self.upstream, ProjectFeatures, TokenizeParagraphs, FitPCA, feature_stage(plan)]

    def outputs(self, plan: Plan) -> Sequence[Output]:
        return evaluate.outputs(plan)

    def done(self, plan: Plan) -> bool:
        bundle.undo_hard_links(plan)
        return super().done(plan) and evaluate.unchanged(plan)

    def result(self, plan: Plan) -> dict[str, Any]:
        run = plan.evaluation.path.parent
        return {**read_result(run), "path": run}

    def announce(self, plan: Plan) -> None:
        features.tell_sources(plan)
        print(evaluate.report(plan), flush=True)


def _tasks_of(method: str) -> tuple[type[Stage], type[Stage]]:
    def task(verb: str, base: type[Stage], **attributes: object) -> type[Stage]:
        return type(verb + method, (base,), {"__module__": "tasks", "method": method, **attributes})

    configs = (ParagraphConfig, TrainConfig, METHODS[method].config)
    training = task("Train", _Train, configs=configs, upstream=(ProjectFeatures, TokenizeParagraphs))
    return training, task("Evaluate", _Evaluate, configs=(SplitConfig, ScoreConfig), upstream=(training,))


METHOD_TASKS = {task.__name__: task for method in METHODS for task in _tasks_of(method)}
EVALUATIONS = {method: METHOD_TASKS[f"Evaluate{method}"] for method in METHODS}
