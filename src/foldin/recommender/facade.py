"""`Recommender`: making one, changing it, and keeping it."""

import math
import pickle
from dataclasses import replace
from typing import Any, Self

from foldin import limits, progress
from foldin.data.changes import Forget, Hide, Rescale, Update
from foldin.data.dataset import Contents, Dataset
from foldin.data.ids import Id, clean_id
from foldin.data.scale import Scale, clean_scale
from foldin.data.values import MILLISECONDS_FROM, clean_rating, clean_time
from foldin.engine import Config, Engine
from foldin.errors import InputError
from foldin.io.modelfile.database import PathLike, resolved
from foldin.io.tables import detail_table, rating_table
from foldin.io.tables.datasets import default_items
from foldin.models.protocol import Model
from foldin.numerics.threads import Workers
from foldin.recommender.answers import Answers
from foldin.recommender.arguments import as_model, clean_seed, clean_threads
from foldin.writer import DurableWriter, Writer

_NOT_GIVEN: Any = object()


class Recommender(Answers):
    """Learns each rating at once, and recommends. Safe to call from many threads.

    `model` is a model such as `KMR()`, or its name; the default is `BayesianSVD()`.
    `scale` is (lowest, highest), and is enforced; without it, the range seen is used.
    `tune_lists=False` skips the trial that suits lists to the data: for a quicker fit where only
    predicted ratings matter.

    >>> rec = Recommender().fit([("ann", "tea", 5), ("bo", "tea", 4), ("bo", "jam", 5)])
    >>> [each.item for each in rec.recommend("ann")]
    ['jam']
    """

    def __init__(
        self,
        model: Model | str | None = None,
        *,
        scale: tuple[float, float] | None = None,
        seed: int = 0,
        threads: int | None = None,
        auto_refresh: bool = True,
        tune_lists: bool = True,
    ) -> None:
        config = Config(
            as_model(model), clean_seed(seed), bool(auto_refresh), tune_lists=bool(tune_lists)
        )
        declared = clean_scale(scale)
        empty = Contents(scale=Scale(*declared, declared=True) if declared else Scale())
        self._writer = Writer(Engine(config, Dataset.of(empty), _workers(threads)))

    @classmethod
    def around(cls, writer: Writer) -> Self:
        """For foldin's own layers, which build an engine in other ways."""
        recommender = cls.__new__(cls)
        recommender._writer = writer
        return recommender

    @classmethod
    def load(cls, path: PathLike, *, threads: int | None = None) -> Self:
        """Read a model file into memory. Later changes reach the file only through `save`."""
        return cls.around(Writer.load(resolved(path), _workers(threads)))

    @classmethod
    def open(
        cls,
        path: PathLike,
        *,
        create: bool = False,
        background: bool = False,
        threads: int | None = None,
    ) -> Self:
        """Become a model file's one writer: each change is on disk before its call returns.

        Use it in a `with` block, or call `close`. `create` starts an empty model where there is
        no file. `background` moves automatic refreshes and checkpoints to another thread.
        """
        blank = (lambda: cls(threads=threads)._writer.engine) if create else None
        return cls.around(DurableWriter(resolved(path), _workers(threads), blank, bool(background)))

    @property
    def model(self) -> Model:
        return self._writer.engine.config.model

    @property
    def scale(self) -> tuple[float, float] | None:
        """The declared scale, or else the range seen so far. Assign to it to declare one."""
        scale = self._writer.engine.data.scale
        return (scale.low, scale.high) if scale.known else None

    @scale.setter
    def scale(self, scale: tuple[float, float] | None) -> None:
        self._writer.apply(Rescale(clean_scale(scale)))

    def fit(
        self, ratings: Any, items: Any = None, users: Any = None, *, overwrite: bool = False
    ) -> Self:
        """Learn from scratch, dropping all that was known.

        Each argument is a path, a pandas, Polars or Arrow table, or rows (tuples or dicts).
        `ratings` may also be a SciPy sparse matrix, or the name of a public data set.
        A model from `open` drops the ratings in its file only with `overwrite`.
        """
        if ratings is None:
            raise InputError("fit needs ratings: a path, a table or rows.")
        scale = self._writer.engine.data.scale
        tables = _read(ratings, default_items(ratings) if items is None else items, users)
        data = Dataset.of(
            Contents(
                tables.ratings, tables.items, tables.users, [], scale if scale.declared else Scale()
            )
        )
        del tables  # the store has its own copy, and the fit needs the memory
        self._writer.fit(data, overwrite)
        return self

    def update(
        self,
        ratings: Any = None,
        items: Any = None,
        users: Any = None,
        *,
        scale: tuple[float, float] | None = None,
    ) -> Self:
        """Add to what is known: all of the batch, or none of it. Takes what `fit` takes.

        `scale` declares a new scale as part of the same change.
        """
        self._writer.apply(replace(_read(ratings, items, users), scale=clean_scale(scale)))
        return self

    def rate(self, user: Id, item: Id, rating: float | None = None, timestamp: Any = None) -> None:
        """Learn one rating; or, with no rating, one click or purchase."""
        # The checks that common types need are inline: each call here is a tenth of the cost.
        if type(user) is not int and type(user) is not str:
            user = clean_id(user, "user")
        if type(item) is not int and type(item) is not str:
            item = clean_id(item, "item")
        if type(rating) is not float and rating is not None:
            small = type(rating) is int and abs(rating) <= limits.RATING_SIZE
            rating = float(rating) if small else clean_rating(rating)
        if timestamp is None:
            timestamp = math.nan
        elif type(timestamp) in (int, float) and 0 <= timestamp < MILLISECONDS_FROM:
            timestamp = float(timestamp)
        else:
            timestamp = clean_time(timestamp)
        self._writer.rate(user, item, rating, timestamp)

    def forget(self, user: Id = _NOT_GIVEN, item: Id = _NOT_GIVEN) -> int:
        """Erase a user, an item or, given both, one rating. Returns how many ratings went."""
        if user is _NOT_GIVEN and item is _NOT_GIVEN:
            raise InputError("Say what to forget: a user, an item, or both for one rating.")
        return self._writer.apply(
            Forget(
                None if user is _NOT_GIVEN else clean_id(user, "user"),
                None if item is _NOT_GIVEN else clean_id(item, "item"),
            )
        )

    def hide(self, item: Id) -> None:
        """Keep an item out of every list. Its ratings stay."""
        self._writer.apply(Hide(clean_id(item, "item")))

    def unhide(self, item: Id) -> None:
        self._writer.apply(Hide(clean_id(item, "item"), hidden=False))

    def refresh(self, *, wait: bool = True) -> Self:
        """Fit again from the stored ratings. This is automatic unless `auto_refresh` is off.

        With `wait=False` it runs on another thread, unless one is running already.
        """
        if wait:
            self._writer.refresh()
        else:
            self._writer.start_refresh()
        return self

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the whole model to one file, all of it or none.

        Without `overwrite`, the only file it replaces is the one that this model was loaded from
        or last saved to, and only if nobody has changed that since.
        """
        self._writer.save(resolved(path), overwrite)

    def checkpoint(self) -> None:
        """Fold an open file's journal into its checkpoint. This is automatic when it is due."""
        self._writer.checkpoint()

    def close(self) -> None:
        """Wait for background work, and let go of the file. The model still answers."""
        self._writer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        info = self.info()
        counts = ", ".join(f"{info[name]:,} {name}" for name in ("ratings", "users", "items"))
        return f"<Recommender {info['model']}: {counts}>"

    def __getstate__(self) -> bytes:
        # As bytes, so that the copy is of one moment, and joblib cannot make it read-only.
        with self.reading() as engine:
            parts = engine.config, engine.data, engine.workers, engine.learned()
            return pickle.dumps(parts, protocol=4)

    def __setstate__(self, state: bytes) -> None:
        self._writer = Writer(Engine(*pickle.loads(state)))


def _workers(threads: int | None) -> Workers:
    return Workers(clean_threads(threads))


def _read(ratings: Any, items: Any, users: Any) -> Update:
    progress.report("Reading")
    return Update(
        None if ratings is None else rating_table(ratings),
        None if items is None else detail_table(items, "item"),
        None if users is None else detail_table(users, "user"),
    )
