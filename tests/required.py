"""With CI=true, a test that would skip fails, unless what it lacks is hardware."""

import os
import platform
import re

import pytest

HARDWARE = re.compile(r"(no|needs an?|needs) (GPU|CUDA|VNNI|AVX|AMX|bf16)")


def lacks_hardware(reason):
    if "decord" in reason:  # it is built only for these processors
        return platform.machine() not in ("x86_64", "AMD64")
    return bool(HARDWARE.match(reason))


def fail_if_skipped(report):
    if os.environ.get("CI") == "true" and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if not lacks_hardware(reason):
            report.outcome, report.longrepr = "failed", f"With CI=true, this test may not skip: {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_if_skipped((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return fail_if_skipped((yield))
