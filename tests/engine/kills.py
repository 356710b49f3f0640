"""Four processes write and read one model while some are killed and the database restarts.

No acknowledged event may be lost, no read may miss one that was acknowledged before it began, and
all survivors must give the same lists. `python -m tests.engine.kills 200` runs a long round on
SQLite and on PostgreSQL.
"""

import itertools
import json
import logging
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import nullcontext, suppress
from pathlib import Path

from foldin import Recommender
from foldin.errors import UnavailableError
from foldin.io import modelfile
from tests.contract.samples import ITEMS, two_camps
from tests.postgres import running_postgres
from tests.processes import exit_code, start_child

WORKERS = 4
_ODDS = {"rate": 30, "record": 20, "update": 10, "group": 5, "forget": 3, "checkpoint": 2}
_ODDS |= {"refresh": 1, "read": 70}
_BATCH = 8
_KILLS_TO_A_RESTART = 10
_HANG_SECONDS = 300


def items_of(step, user):
    """Each step writes the events of a new user, so each can be looked for on its own."""
    return random.Random(user).sample(range(ITEMS), 1 if step in ("rate", "record") else _BATCH)


def write(rec, step, user):
    items = items_of(step, user)
    if step == "record":
        rec.record(user, items[0], "purchase")
    elif step in ("rate", "group"):
        with rec.group_commit() if step == "group" else nullcontext():
            for item in items:
                rec.rate(user, item, 1 + item % 5)
    else:
        rec.update([(user, item, 1 + item % 5) for item in items])
        if step == "forget":
            rec.forget(user=user)


def require(rec, step, user):
    held = sorted(each["item"] for each in rec.history(user))
    assert held == ([] if step == "forget" else sorted(items_of(step, user))), (step, user, held)


def lists(rec):
    return [[[each.item, each.score] for each in rec.recommend(user)] for user in range(10)]


class Diary:
    """What all processes have begun and acknowledged, as lines that a kill cannot split."""

    def __init__(self, folder):
        self.folder, self._path, self._read = folder, folder / "diary", 0
        self._path.touch()

    def note(self, *words):
        with open(self._path, "ab", buffering=0) as file:
            file.write(" ".join(map(str, words)).encode() + b"\n")

    def news(self):
        with open(self._path, "rb") as file:
            file.seek(self._read)
            whole = file.read().rpartition(b"\n")[0]
        self._read += len(whole) + bool(whole)
        return [line.split() for line in whole.decode().splitlines()]


def work(place, diary, seed):
    logging.disable(logging.WARNING)  # upkeep that meets a stopped database says so
    rng, rec, unchecked = random.Random(seed), None, []
    while rec is None:
        with suppress(UnavailableError):
            rec = Recommender.open(place, background=seed % 2, threads=1)
    diary.news()
    for number in itertools.count():
        [step], user = rng.choices(list(_ODDS), list(_ODDS.values())), f"<{seed}-{number}>"
        try:
            if (diary.folder / "end").exists():
                with rec.consistent():
                    state = rec.position, rec.info()["refreshing"], lists(rec)
                (draft := diary.folder / f"draft-{seed}").write_text(json.dumps(state))
                draft.replace(diary.folder / f"state-{seed}")
                time.sleep(0.05)
                continue
            diary.note("began", step, user, seed)
            if step == "read":
                unchecked += [line for line in diary.news() if line[0] == "stored"]
                while unchecked:  # the latest first
                    require(rec, *unchecked[-1][1:3])
                    diary.note("checked", *unchecked.pop()[1:3], "-")
            elif step == "refresh":
                rec.refresh(wait=not seed % 2)
            elif step == "checkpoint":
                rec.checkpoint()
            else:
                write(rec, step, user)
                diary.note("stored", step, user, seed)
        except UnavailableError:
            time.sleep(0.05)


def wait_until(condition, workers):
    deadline = time.monotonic() + _HANG_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "the workers hang"
        for child in workers.values():
            assert not os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT), (
                "one failed"
            )
        time.sleep(0.01)


def survive_kills(folder, kills, postgres=None):
    """Returns what was counted. SQLite restarts by a kill of all its processes at once."""
    place = postgres.url() if postgres else folder / "model"
    rng, diary, seeds, workers = random.Random(0), Diary(folder), itertools.count(), {}
    lines, doing, counts = [], {}, Counter()
    rec = Recommender(threads=1).fit(two_camps())
    rec.save(place)
    for step in ("rate", "record", "update", "forget"):  # compiles for the children
        write(rec, step, step), require(rec.refresh(), step, step), lists(rec)
    with Recommender.open(place) as rec:
        write(rec, "forget", "first"), write(rec.refresh(), "record", "second"), lists(rec)

    def all_at_work():
        lines.extend(news := diary.news())
        doing.update({seed: step for word, step, _, seed in news if word == "began"})
        return all(str(seed) in doing for seed in workers)

    def start_workers():
        while len(workers) < WORKERS:
            seed = next(seeds)
            workers[seed] = start_child(lambda seed=seed: work(place, Diary(folder), seed))
        wait_until(all_at_work, workers)

    def kill(seed):
        os.kill(workers[seed], signal.SIGKILL)
        assert exit_code(workers.pop(seed)) == -signal.SIGKILL, "a worker failed"

    def all_agree():
        files = [folder / f"state-{seed}" for seed in workers]
        states[:] = [json.loads(file.read_text()) for file in files if file.exists()]
        return [state[:2] for state in states] == [[rec.position, False]] * WORKERS

    try:
        for number in range(1, kills + 1):
            start_workers()
            time.sleep(rng.uniform(0, 0.3))
            restarts = number % _KILLS_TO_A_RESTART == _KILLS_TO_A_RESTART // 2
            for seed in list(workers) if restarts and not postgres else [rng.choice(list(workers))]:
                kill(seed)
                all_at_work()
                counts.update(["kills", f"kills in {doing[str(seed)]}"])
            if restarts and postgres:
                postgres.stop(), postgres.start()
            counts["restarts"] += restarts
        start_workers()
        (folder / "end").touch()
        with Recommender.open(place, read_only=True) as rec:
            states = []
            wait_until(all_agree, workers)
            assert [state[2] for state in states] == [lists(rec)] * WORKERS
    finally:
        for seed in list(workers):
            kill(seed)

    all_at_work()
    modelfile.check(place)
    rec, raw = Recommender.load(place), b"".join(map(Path.read_bytes, folder.glob("model*")))
    for word, step, user, _ in lines:
        counts[word] += word != "began"
        if word == "stored":
            require(rec, step, user)
            assert step != "forget" or user.encode() not in raw
        elif word == "began" and rec.knows(user=user):
            require(rec, "update" if step == "forget" else step, user)  # never by half
    return +counts


if __name__ == "__main__":
    with running_postgres() as server:
        for name, database in (("SQLite", None), ("PostgreSQL", server)):
            with tempfile.TemporaryDirectory() as scratch:
                counted = survive_kills(Path(scratch), int(sys.argv[1]), database)
            print(
                f"{name}: nothing was lost or missed. {dict(sorted(counted.items()))}", flush=True
            )
