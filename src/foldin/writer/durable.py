"""Writing to a model that is tied to its file: each change is on disk before it is applied."""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from foldin.data.changes import Change, Forget, Update
from foldin.data.dataset import Dataset
from foldin.engine import Engine
from foldin.errors import ModelFileError, OverwriteError
from foldin.interrupts import uninterrupted
from foldin.io import modelfile
from foldin.io.modelfile.chunks import Manifest
from foldin.io.modelfile.image import Image
from foldin.numerics.threads import Workers
from foldin.writer.jobs import Job
from foldin.writer.memory import Writer

# Replaying is counted in ratings, plus a fixed cost for each change. A checkpoint is due when
# that reaches a share of the model's size, so checkpoints cost a constant amount for each rating.
_COST_OF_A_CHANGE = 10
_FREE_REPLAY = 10_000
_REPLAY_SHARE = 1 / 20

_CATCH_UP_ROUNDS = 10


class DurableWriter(Writer):
    """Locks are taken in the order `_refitting_turn`, `_checkpointing`, `_writing`, `lock`.

    A refresh or a background checkpoint holds `_writing` only to take a copy and to switch.
    """

    # During a refresh: the changes that it has yet to apply, each with its journal position.
    _backlog: deque[tuple[Change, int]] | None

    def __init__(
        self, path: Path, workers: Workers, blank: Callable[[], Engine] | None, background: bool
    ) -> None:
        self._file, loaded = modelfile.OpenFile.open(path, workers, blank)
        self._background = background
        self._closing = False
        self._replay_cost = sum(map(_replay_cost, loaded.replayed))  # of all changes so far
        self._covered_cost = 0  # of those that the checkpoint includes
        self._outdated = loaded.rebuilt
        super().__init__(loaded.engine)
        try:  # the last writer may have died at any step of erasing a user
            if any(map(_erases, loaded.replayed)):
                self._checkpoint_job.start(self._erase, background=False)
            else:
                self._tidy()
        except BaseException:
            self._file.close()
            raise

    def apply(self, change: Change) -> int:
        if _erases(change):
            # No checkpoint may be under way: it would put the user back on disk.
            with self._checkpointing:
                changed = self._write(change)
                self._erase()
        else:
            changed = self._write(change)
        self._keep_up()
        return changed

    def fit(self, data: Dataset, overwrite: bool = False) -> None:
        with self._refitting_turn, self._checkpointing, self._writing:
            self._file.require_open()
            if (held := len(self.engine.data.store)) and not overwrite:
                raise OverwriteError(
                    f"fit would drop the {held:,} ratings in {self._file.path}. Use update to add "
                    "to them, refresh to learn them again, or fit(..., overwrite=True)."
                )
            fitted = self._fitted(data)
            manifest = self._file.stage(Image.of(fitted), self._file.tip.position)
            self._switch(manifest, self._replay_cost, fitted)
            self._tidy()

    def refresh(self) -> None:
        self._require_refreshable()
        with self._refitting_turn:
            try:
                with self._writing:
                    self._refitting, self._backlog = True, deque()
                    contents = self.engine.data.snapshot()
                    position, cost = self._file.tip.position, self._replay_cost
                data = Dataset.of(contents())
                del contents  # the fit needs the memory
                self._adopt(self._fitted(data), position, cost)
            finally:
                with self._writing:
                    self._refitting, self._backlog = False, None

    def save(self, path: Path, overwrite: bool) -> None:
        if path == self._file.path and not self._file.closed:
            self.checkpoint()
        else:
            super().save(path, overwrite)

    def checkpoint(self) -> None:
        with self._checkpointing:
            self._file.require_open()
            if self._replay_cost > self._covered_cost or self._outdated:
                self._write_checkpoint()
                self._tidy()

    def close(self) -> None:
        if self._file.closed:
            return
        self._closing = True
        try:
            self._refresh_job.wait()
            self._checkpoint_job.wait()
            with self._refitting_turn, self._checkpointing:
                if self._background or (self._checkpoint_due and not self._checkpoint_job.resting):
                    self._checkpoint_job.start(self.checkpoint, background=False)
        finally:
            with self._writing:
                self._file.close()
                self._source = self._file.path
                self._stamps[self._file.path] = self._file.tip.stamp

    def before_fork(self) -> None:
        self._file.before_fork()
        super().before_fork()

    def after_fork(self, in_child: bool) -> None:
        super().after_fork(in_child)
        self._file.after_fork(in_child)

    def _start_unlocked(self) -> None:
        super()._start_unlocked()
        self._refitting_turn = threading.RLock()
        self._checkpointing = threading.RLock()
        self._checkpoint_job = Job("checkpoint")
        self._backlog = None

    def _require_refreshable(self) -> None:
        self._file.require_open()
        super()._require_refreshable()

    @property
    def _checkpoint_due(self) -> bool:
        allowed = _FREE_REPLAY + _REPLAY_SHARE * len(self.engine.data.store)
        return self._outdated or self._replay_cost - self._covered_cost >= allowed

    def _write(self, change: Change) -> int:
        with self._writing:
            self._file.require_open()
            with self.lock:
                change = self.engine.admit(change)
                commit = self.engine.prepare(change)
            with uninterrupted():
                before = self._file.tip
                self._file.append(change)
                try:
                    with self.lock:
                        changed = commit()
                except Exception:  # out of memory, say: go back to what the file held
                    self._file.retract(before)
                    self._swap(modelfile.load(self._file.path, self.engine.workers).engine)
                    raise
                self._replay_cost += _replay_cost(change)
                if self._backlog is not None:
                    self._backlog.append((change, self._file.tip.position))
            return changed

    def _keep_up(self) -> None:
        if self._closing or self.refreshing:  # a refresh ends in a checkpoint
            return
        if self.engine.refresh_due and not self._refresh_job.resting:
            self._refresh_job.start(self._refresh_if_due, self._background)
        elif self._checkpoint_due and not self._checkpoint_job.resting:
            self._checkpoint_job.start(self.checkpoint, self._background)

    def _refresh_if_due(self) -> None:
        with self._refitting_turn:
            if self.engine.refresh_due:
                self.refresh()

    def _adopt(self, fitted: Engine, position: int, cost: int) -> None:
        """Bring an engine fitted at `position` up to date, checkpoint it, and let it answer."""
        backlog = self._backlog
        assert backlog is not None

        def catch_up() -> None:
            nonlocal position, cost
            for _ in range(len(backlog)):
                change, position = backlog.popleft()
                fitted.replay(change)
                cost += _replay_cost(change)

        catch_up()
        with self._checkpointing:
            catch_up()  # now past every forgotten user, and no other can come
            manifest, covered = self._file.stage(Image.of(fitted), position), cost
            for _ in range(_CATCH_UP_ROUNDS):
                catch_up()
            with self._writing:
                catch_up()
                old = self._switch(manifest, covered, fitted)
                self._backlog = None
                self.refreshes += 1
            del old  # freed only now, with no writer waiting
            self._tidy()

    def _write_checkpoint(self) -> None:
        def stage(image: Image) -> Manifest:
            return self._file.stage(image, position)

        with self._writing:
            position, cost = self._file.tip.position, self._replay_cost
            if not self._background:  # other writes wait, and nothing needs copying
                self._switch(stage(Image.of(self.engine)), cost)
                return
            image = Image.of(self.engine).copied()
        manifest = stage(image)
        with self._writing:
            self._switch(manifest, cost)

    def _switch(self, manifest: Manifest, covered: int, fitted: Engine | None = None) -> Engine:
        """Move the file, and with it the memory, to a staged checkpoint. Returns the old engine."""
        with uninterrupted():
            self._file.switch(manifest, refitted=fitted is not None)
            self._covered_cost, self._outdated = covered, False
            return self._swap(fitted or self.engine)

    def _tidy(self) -> None:
        with suppress(ModelFileError):  # the next checkpoint clears what is left
            self._file.clear_spare()
            self._file.empty_log(wait=False)

    def _erase(self) -> None:
        """Leave in the file and its side files only what the model holds now."""
        try:
            with self._checkpointing:
                self._write_checkpoint()
                self._file.clear_spare()
                self._file.empty_log(wait=True)
        except ModelFileError as error:
            raise ModelFileError(
                f"{error} The user is gone from the model, but not yet erased from the disk: "
                "forget them again."
            ) from error


def _erases(change: Change) -> bool:
    return isinstance(change, Forget) and change.erases_users


def _replay_cost(change: Change) -> int:
    if not isinstance(change, Update):
        return _COST_OF_A_CHANGE
    described = sum(len(table.ids) for table in (change.items, change.users) if table)
    return _COST_OF_A_CHANGE + len(change.events or ()) + described
