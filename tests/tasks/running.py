"""Tasks within the tests' own process."""

import json
from pathlib import Path

import luigi

import tasks


def run(name, **settings):
    task = getattr(tasks, name)(**settings)
    assert luigi.build([task], detailed_summary=True).status == luigi.LuigiStatusCode.SUCCESS
    plan = task.plan()
    plan.artifacts_in_use()  # reads the inputs now, since a test may go on to change them
    return plan


def stamps(pattern):
    return {path: path.stat().st_mtime_ns for path in Path("artifacts").glob(pattern)}


def metrics(plan):
    return json.loads(plan.evaluation.path.with_name("metrics.json").read_text())
