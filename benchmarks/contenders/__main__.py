"""Runs one job: `python -m benchmarks.contenders MODULE.JOB THREADS SPLIT RESULTS`."""

import pickle
import sys
from importlib import import_module
from pathlib import Path

name, threads, split, results = sys.argv[1:]
module, job = name.split(".")
run = getattr(import_module(f"benchmarks.contenders.{module}"), job)
done = list(run(pickle.loads(Path(split).read_bytes()), int(threads)))
Path(results).write_bytes(pickle.dumps(done))
