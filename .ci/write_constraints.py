"""Writes constraints.txt from the report of `pip install --dry-run --report`."""

import json
import re
import sys
from pathlib import Path

HEADER = "# The versions that `make demo` and `make test` install. `make constraints` writes this file.\n"
OLDEST_PYTHON = "3.11"
# Each build of PyTorch asks for its own GPU libraries, and Luigi asks for an old python-daemon on Windows.
VARY_BY_SYSTEM = ("cuda-", "nvidia-", "triton", "python-daemon")


def main(report_path: str, output_path: str) -> None:
    report = json.loads(Path(report_path).read_text(encoding="utf-8"))
    if report["environment"]["python_version"] != OLDEST_PYTHON:
        sys.exit(f"Use an environment of Python {OLDEST_PYTHON}: a newer one picks versions that need it.")
    versions = {}
    for package in report["install"]:
        name = re.sub(r"[-_.]+", "-", package["metadata"]["name"]).lower()
        if not package["is_direct"] and not name.startswith(VARY_BY_SYSTEM):
            versions[name] = package["metadata"]["version"].partition("+")[0]  # "+cpu" names one build
    lines = [f"{name}=={version}\n" for name, version in sorted(versions.items())]
    Path(output_path).write_text(HEADER + "".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
