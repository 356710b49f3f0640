"""Kill a writer at random moments, and see that every acknowledged change is in the file.

Run as `python -m tests.io.modelfile.kills 200` for a long round.
"""

import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from itertools import islice
from pathlib import Path

from foldin import Recommender
from foldin.io import modelfile
from tests.contract.samples import stored, two_camps
from tests.processes import exit_code, start_child

_ODDS = {"rate": 30, "update": 10, "checkpoint": 4, "save": 4, "forget": 1, "refresh": 1}


def steps(seed):
    """An endless list of (kind, rows)."""
    rng = random.Random(seed)
    while True:
        [kind] = rng.choices(list(_ODDS), list(_ODDS.values()))
        count = 20 if kind == "update" else 1
        rows = [(rng.randrange(900), rng.randrange(90), rng.randint(1, 5)) for _ in range(count)]
        yield kind, rows


def follow(truth, kind, rows):
    if kind == "forget":
        return {pair: rating for pair, rating in truth.items() if pair[0] != rows[0][0]}
    if kind in ("rate", "update", "save"):
        return truth | {(user, item): rating for user, item, rating in rows}
    return truth


def perform(path, history, acknowledge, background):
    rec = Recommender.open(path, background=background, threads=1)
    for kind, rows in history:
        acknowledge()  # the step before, or the opening
        if kind == "rate":
            rec.rate(*rows[0])
        elif kind == "update":
            rec.update(rows)
        elif kind == "forget":
            rec.forget(user=rows[0][0])
        elif kind == "refresh":
            rec.refresh(wait=not background)
        elif kind == "checkpoint":
            rec.checkpoint()
        else:
            rec.close()
            Recommender.load(path, threads=1).update(rows).save(path)
            rec = Recommender.open(path, background=background, threads=1)
    rec.close()


def survive_kills(folder, kills):
    """Returns how many kills fell in each kind of step, and how many steps were acknowledged."""
    path, rng, killed_in, acknowledged = folder / "model", random.Random(0), Counter(), 0
    Recommender(threads=1).fit(two_camps(users=300, items=80)).save(path)
    perform(path, [(kind, [(1, 1, 1)]) for kind in _ODDS], int, False)  # compiles for the children
    truth = stored(Recommender.load(path))
    for seed in range(kills):
        receiving, sending = os.pipe()

        def write(seed=seed, sending=sending):
            perform(path, steps(seed), lambda: os.write(sending, b"."), background=seed % 2)

        child = start_child(write)
        os.close(sending)
        with open(receiving, "rb", buffering=0) as pipe:
            pipe.read(1)
            time.sleep(rng.uniform(0, 0.25))
            os.kill(child, signal.SIGKILL)
            assert exit_code(child) == -signal.SIGKILL
            *done, cut_short = islice(steps(seed), len(pipe.readall()) + 1)
        for step in done:
            truth = follow(truth, *step)
        modelfile.check(path)
        found = stored(Recommender.load(path))
        assert found in (truth, follow(truth, *cut_short)), f"kill {seed} lost or split a change"
        truth = found
        killed_in[cut_short[0]] += 1
        acknowledged += len(done)
    return killed_in, acknowledged


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        killed_in, acknowledged = survive_kills(Path(scratch), int(sys.argv[1]))
    print(f"None of {acknowledged} acknowledged steps was lost. Killed in: {dict(killed_in)}")
