"""Runs one job: `python -m benchmarks.contenders MODULE.JOB THREADS SETTINGS SPLIT RESULTS`."""

import json
import pickle
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.contenders import job

_ONLY_A_CHECK = 10_000  # ratings: no time on fewer is worth repeating

name, threads, settings, given, taken = sys.argv[1:]
module, function = name.split(".")
run = getattr(import_module(f"benchmarks.contenders.{module}"), function)
split = pickle.loads(Path(given).read_bytes())
job.once = len(split.train) + len(split.test) < _ONLY_A_CHECK
Path(taken).write_bytes(pickle.dumps(list(run(split, int(threads), **json.loads(settings)))))
