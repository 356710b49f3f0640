"""Write a small synthetic model file of the current format for each model.

Run `python -m tests.io.modelfile.make_formats` when the format's version rises, and keep the
files of every released version.
"""

from pathlib import Path

from foldin import Recommender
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


if __name__ == "__main__":
    for name in MODELS:
        path = FOLDER / f"{FORMAT}-{name}.foldin"
        checkpointed(name).save(path, overwrite=True)
        with Recommender.open(path) as opened:
            journalled(opened)
        path.chmod(0o644)
