"""Write a small synthetic model file of the current format for each model.

Run `python -m tests.io.modelfile.make_formats` when the format's version rises, and keep the
files of every released version. 1-clicks and 1-future hold the same users and items: as clicks, and
with a rating of 2099 in the checkpoint and a later one in the journal.
"""

import tempfile
from pathlib import Path

from foldin import Recommender
from foldin.io import modelfile
from foldin.io.modelfile.database import FORMAT
from foldin.models import MODELS
from tests.contract.samples import item_details, two_camps

FOLDER = Path(__file__).parent / "formats"


def checkpointed(model):
    rec = Recommender(model).fit(two_camps(users=16, items=12, each=9), item_details(12))
    rec.forget(user=3)
    rec.hide(5)
    return rec


def journalled(rec):
    """One of each kind of entry."""
    rec.rate("Zoë", "007", 4.5, 1.1e9)
    rec.update([(0, "007", 2)], [{"item": "007", "title": "Dr. No", "genres": ["Spy", "Drama"]}])
    rec.forget(item=7)
    rec.hide(6)
    rec.scale = (0, 5)
    return rec


def with_events(rec):
    """The kinds of entry that came with format 2."""
    rec.weigh({"wish": 2})
    rec.record("guest", 1, "wish", 2, 1.2e9)
    rec.update([{"user": 1, "item": 2, "event": "return", "timestamp": 1.3e9}])
    rec.merge_users("guest", into=2)
    rec.forget(before=1e9 + 200)
    return rec


if __name__ == "__main__":
    for name in [*MODELS, "events"]:
        with tempfile.TemporaryDirectory() as scratch:
            path, kept = Path(scratch, "model"), FOLDER / f"{FORMAT}-{name}.foldin"
            checkpointed(name if name in MODELS else "baseline").save(path)
            with Recommender.open(path) as opened:
                (journalled if name in MODELS else with_events)(opened)
                kept.unlink(missing_ok=True)
                modelfile.backup(path, kept)  # closing would fold the log into the checkpoint
        kept.chmod(0o644)
