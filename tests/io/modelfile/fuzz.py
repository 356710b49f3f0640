"""Feed the loader damaged and forged files: only a FoldinError may come out, and nothing crash.

Run as `NUMBA_BOUNDSCHECK=1 python -m tests.io.modelfile.fuzz SECONDS [FIRST_SEED]`.
"""

import faulthandler
import itertools
import random
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np

from foldin import FoldinError, Recommender
from foldin.io import modelfile
from foldin.io.modelfile.plain import from_json, to_json
from tests.contract.samples import EVERY_MODEL
from tests.io.modelfile.make_formats import checkpointed, journalled
from tests.io.modelfile.tampering import forge_entry, forged, sql

NUMBERS = [0, 1, -1, 2, 17, 1000, 2**31 - 1, -(2**31), 2**62, 1e300, 0.5, np.nan, np.inf]
VALUES = [*NUMBERS, 10**400, None, True, "", "x", "\ud800", [], [0], [[]], {}, {"x": 1}]


def altered(value, rng):
    """A JSON value with one part replaced, dropped or repeated."""
    if not isinstance(value, dict | list) or not value or rng.random() < 0.1:
        return rng.choice(VALUES)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.85:
        value[key] = altered(value[key], rng)
    elif isinstance(value, list) and rng.random() < 0.5:
        value.append(value[key])
    else:
        del value[key]
    return value


def damage_bytes(path, rng):
    raw = bytearray(path.read_bytes())
    for _ in range(rng.choice([1, 1, 3, 20])):
        # Most of a file is payload, so aim at the headers of pages too.
        page = rng.randrange(0, rng.choice([len(raw), 8 * 4096]), 4096)
        at = min(page + rng.randrange(rng.choice([16, 128, 4096])), len(raw) - 1)
        raw[at] = rng.choice([0, 255, raw[at] ^ 1 << rng.randrange(8), rng.randrange(256)])
    path.write_bytes(raw[: rng.randrange(len(raw))] if rng.random() < 0.1 else raw)


def damage_rows(path, rng):
    table, column = rng.choice(
        [
            *[
                ("manifest", "bytes"),
                ("manifest", "checksum"),
                ("tip", "position"),
                ("tip", "stamp"),
            ],
            *[("log", "more"), ("log", "bytes"), ("chunks", "bytes"), ("tip", "removed")],
        ]
    )
    value = rng.choice([None, "x", b"", b"\xff", 0, -1, 0.5, 2**62])
    [row] = rng.choice(sql(path, f"SELECT rowid FROM {table}"))
    sql(path, f"UPDATE {table} SET {column} = ? WHERE rowid = ?", value, row)


def forge_manifest(path, rng):
    [(raw,)] = sql(path, "SELECT bytes FROM manifest")
    key = rng.choice([*from_json(raw), "arrays", "arrays", "settings"])
    with forged(path) as (manifest, _):
        manifest[key] = altered(from_json(raw)[key], rng)


def forge_text(path, rng):
    with forged(path) as (_, arrays):
        side = rng.choice(["users.text", "items.text"])
        text = to_json(altered(from_json(arrays[side].tobytes()), rng))
        arrays[side] = np.frombuffer(text, np.uint8)


def forge_array(path, rng):
    with forged(path) as (_, arrays):
        name = rng.choice(list(arrays))
        array = np.atleast_1d(arrays.pop(name))
        if array.size and rng.random() < 0.6:
            place = rng.choice([rng.randrange(array.size), slice(None)])
            array.reshape(-1)[place] = np.array(rng.choice(NUMBERS)).astype(array.dtype)
            arrays[name] = array
        elif rng.random() < 0.95:
            shapes = [array[:-1], array[..., :1], array[None], array.T, array.ravel(), array[:0]]
            types = [array.astype(kind) for kind in "?Bifd"]
            arrays[name] = rng.choice([*shapes, *types, np.concatenate([array, array])])


def forge_change(path, rng):
    [raw] = rng.choice(sql(path, "SELECT bytes FROM log"))
    line, _, columns = raw.partition(b"\n")
    if columns and rng.random() < 0.4:
        at = rng.randrange(0, len(columns), 8)
        columns = columns[:at] + np.float64(rng.choice(NUMBERS)).tobytes() + columns[at + 8 :]
    else:
        line = to_json(altered(from_json(line), rng))
    forge_entry(path, line + b"\n" + columns)


HARMS = [damage_bytes, damage_rows, forge_manifest, forge_text, forge_change, *[forge_array] * 3]


def use(rec):
    calls = [
        lambda: rec.recommend(0, where={"genres": "Drama"}),
        lambda: rec.recommend_for({1: 5, 2: 1}),
        lambda: rec.predict_interval(0, 1),
        lambda: (rec.similar_items(1), rec.similar_users(1), rec.explain(1, 2)),
        lambda: rec.update([(u, i, 1 + u % 5) for u in range(0, 40, 3) for i in (1, u)]),
        lambda: (rec.rate("new", 1, 3), rec.rate(0, "new", 3), rec.forget(user=1)),
        lambda: rec.update(items=[{"item": 1, "year": 1999}]),
        lambda: (rec.recommend_many(), rec.ratings(), rec.info()),
    ]
    for call in calls:
        with suppress(FoldinError):
            call()


def specimens(folder, models):
    files = []
    for model in models:
        checkpointed(model).save(folder / "specimen", overwrite=True)
        with Recommender.open(folder / "specimen") as opened:
            journalled(opened)
            modelfile.backup(folder / "specimen", folder / "copy", overwrite=True)  # with its log
        files.append((folder / "copy").read_bytes())
    return files


def attempt(folder, files, seed):
    """Returns whether the harmed file was loaded or refused."""
    rng, path = random.Random(seed), folder / "harmed"
    path.write_bytes(rng.choice(files))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # NumPy has much to say about forged numbers
        rng.choice(HARMS)(path, rng)
        try:
            use(Recommender.load(path, threads=1))
            outcome = "loaded"
        except FoldinError:
            outcome = "refused"
        with suppress(FoldinError):
            rng.choice([modelfile.check, modelfile.repair, _back_up, _open])(path)
    return outcome


def _back_up(path):
    modelfile.backup(path, path.with_name("copy"), overwrite=True)


def _open(path):
    with Recommender.open(path, threads=1) as rec:
        rec.rate(0, 1, 3)
        rec.checkpoint()


if __name__ == "__main__":
    faulthandler.enable()
    outcomes = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        files = specimens(Path(scratch), EVERY_MODEL.values())
        end = time.monotonic() + float(sys.argv[1])
        for seed in itertools.count(int(sys.argv[2]) if sys.argv[2:] else 0):
            if time.monotonic() > end:
                break
            print(seed, end="\r", file=sys.stderr)  # names the case, should it crash
            try:
                outcomes[attempt(Path(scratch), files, seed)] += 1
            except Exception as error:
                where = traceback.extract_tb(error.__traceback__)[-1]
                finding = f"{type(error).__name__} at {Path(where.filename).name}:{where.lineno}"
                outcomes[finding] += 1
                if outcomes[finding] == 1:
                    print(f"Seed {seed}: {traceback.format_exc(-4)}", flush=True)
    print(dict(outcomes))
    sys.exit(len(outcomes.keys() - {"loaded", "refused"}))
