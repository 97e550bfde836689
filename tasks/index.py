"""The task that makes a folder of videos searchable."""

import os
from collections.abc import Sequence
from typing import Any

from extractors.support.shutdown import stop_with_parent
from pipeline.plans.features import ExtractionPlan
from pipeline.plans.index import IndexPlan
from pipeline.stages import index
from pipeline.store.artifacts import Output
from tasks.base import Job
from tasks.data import ExtractFeatures, OnFeatures

if os.environ.pop(index.STARTED_BY_COMMAND, ""):  # so that killing `paraground index` stops its work too
    stop_with_parent(os.getppid())


class IndexVideos(OnFeatures):
    """Index a folder of videos for `paraground search`. Its annotations, if it has any, are not read."""

    make_plan, build = IndexPlan, index.index_videos

    def prerequisites(self) -> Sequence[Job[Any]]:
        """Return the workers of extraction alone. Its last step would open the features of every video."""
        plan = self.plan()
        if not (isinstance(plan.features, ExtractionPlan) and plan.features.pending(plan.features.all_files)):
            return []
        return self.with_my_settings(ExtractFeatures, plan, **plan.context.given).prerequisites()

    def outputs(self, plan: IndexPlan) -> Sequence[Output]:
        return [plan.catalog]

    def done(self, plan: IndexPlan) -> bool:
        return plan.is_up_to_date()

    def follows_change(self, plan: IndexPlan) -> bool:
        return self.plan().stamps != plan.stamps

    def result(self, plan: IndexPlan) -> dict[str, Any]:
        videos = {"videos": list(plan.features.files.items), "skipped": plan.features.skipped}
        return super().result(plan) | videos

    def announce(self, plan: IndexPlan) -> None:
        index.report_index(plan)
        super().announce(plan)
