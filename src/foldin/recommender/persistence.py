"""Keeping a model: in a file or a database, or in a pickle."""

from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import Any, Self
lazy from multiprocessing.reduction import ForkingPickler

from foldin.data.values import clean_number
from foldin.engine.caretaker import Caretaker
from foldin.engine.follower import Follower
from foldin.engine.writer import Writer
from foldin.errors import InputError, OverwriteError
from foldin.io.modelfile.locations import Location, database_at
from foldin.models.protocol import Model
from foldin.numerics.threads import Workers
from foldin.recommender.arguments import clean_threads
from foldin.recommender.base import Part


class Persistence(Part):
    @classmethod
    def around(cls, writer: Writer) -> Self:
        """For foldin's own layers, which build an engine in other ways."""
        recommender = cls.__new__(cls)
        recommender._writer = writer
        return recommender

    @classmethod
    def load(cls, path: Location, *, threads: int | None = None, learned: bool = True) -> Self:
        """Read a stored model into memory. Later changes reach the store only through `save`.

        `path` names a file, or is a postgresql:// URL. With `learned=False` only the events and
        details are read, which works whatever has become of the rest.
        """
        workers = Workers(clean_threads(threads))
        return cls.around(Writer.load(database_at(path), workers, bool(learned)))

    @classmethod
    def open(
        cls,
        path: Location,
        *,
        create: bool = False,
        read_only: bool = False,
        background: bool = False,
        refresh_every: float | None = None,
        threads: int | None = None,
    ) -> Self:
        """Work on a stored model, beside any number of other processes.

        Each change is on disk before its call returns, and is in every process's next answer.
        Use it in a `with` block, or call `close`. `create` starts an empty model where there is
        none. `background` moves automatic refreshes and checkpoints to another thread, as does
        `refresh_every`, the seconds from one refresh to the next.
        """
        db, workers = database_at(path), Workers(clean_threads(threads))
        if refresh_every is not None:
            refresh_every = clean_number(refresh_every, "time between refreshes", 1e12)
            if refresh_every <= 0:
                raise InputError(
                    f"The time between refreshes must be above 0, not {refresh_every:g}."
                )
        ForkingPickler.register(cls, _sent_to_a_process)
        if read_only:
            if create or refresh_every:
                raise InputError("A model that is opened read-only cannot be created or refreshed.")
            return cls.around(Follower(db, workers, bool(background)))
        with db:
            if create and not db.exists():
                with suppress(OverwriteError):  # another process was quicker
                    cls().save(path)
            in_background = bool(background or refresh_every)
            return cls.around(Caretaker(db, workers, in_background, refresh_every))

    @property
    def position(self) -> int:
        """A number that grows with each change stored by any process; 0 for a model in memory."""
        return self._writer.position

    def group_commit(self) -> AbstractContextManager[object]:
        """A block whose changes share one sync of the disk. Each is still all or nothing.

        All are stored when the block ends, or it raises, and nobody else sees any before that.
        Other writes wait until then, and so may other threads' reads.
        """
        return self._writer.group_commit()

    def check_writable(self) -> None:
        """Raise a ModelFileError if a change could not be stored now."""
        self._writer.check_writable()

    def save(self, path: Location, *, overwrite: bool = False) -> int:
        """Write the whole model, all of it or none, also in place of one that is being served.

        Without `overwrite`, it replaces only the model that this one was loaded from or last
        saved to, and only if nobody has changed that since. With it, the result is how many
        events the replaced model held.
        """
        return self._writer.save(database_at(path), bool(overwrite))

    def checkpoint(self) -> None:
        """Fold an opened model's log into its checkpoint. This is automatic when it is due."""
        self._writer.checkpoint()

    def close(self) -> None:
        """Wait for background work, and let go of the store. The model still answers."""
        self._writer.close()

    def copy_as(self, model: Model) -> Self:
        """For experiments: a copy of this fit, under settings that only update differently."""
        return self.around(Writer.unpickled(self._writer.pickled(), model))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> bytes:
        # As bytes, so that the copy is of one moment, and joblib cannot make it read-only.
        return self._writer.pickled()

    def __setstate__(self, state: bytes) -> None:
        self._writer = Writer.unpickled(state)


def _sent_to_a_process(recommender: Persistence) -> Any:
    """An opened model stays tied to its store, as after a fork: a copy would lose its changes."""
    writer = recommender._writer
    if isinstance(writer, Follower) and (arguments := writer.opening):
        return partial(type(recommender).open, **arguments), ()
    return recommender.__reduce_ex__(2)
