"""Runs Python in a process of its own, to measure its whole time and its peak memory."""

import json
import os
import subprocess
import sys
from typing import Any, NamedTuple

from benchmarks.table import timed

# A child inherits the peak of the process that forks it, so a small one stands between.
_WATCHER = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


class Run(NamedTuple):
    seconds: float
    gigabytes: float
    result: Any


def run_python(*arguments: object, **environment: str) -> Run:
    """Runs a program. Its result is what it prints, parsed if that is a JSON object."""
    command = [sys.executable, "-c", _WATCHER, sys.executable, *map(str, arguments)]
    seconds, done = timed(
        lambda: subprocess.run(
            command, capture_output=True, text=True, env=os.environ | environment
        )
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    printed, _, kibibytes = done.stdout.strip().rpartition("\n")
    result = json.loads(printed) if printed.startswith("{") else printed
    return Run(seconds, int(kibibytes) * 1024 / 1e9, result)


def run_tfknn(*arguments: object, **environment: str) -> Run:
    return run_python("-m", "tfknn.main", *arguments, "--json", **environment)
