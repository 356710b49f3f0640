"""A model as Parquet, on any file system that Spark can write.

Each save makes a folder `version-N`, with `events` and then `model`. Earlier versions go only
once it is whole, so a failed save loses nothing. No file holds code, so loading runs none.
"""

import io
import json
import re
from dataclasses import astuple
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from foldin.data.scale import Scale
from foldin.errors import DamagedFileError, ModelFileError, OverwriteError
from foldin.models.bayesian import BayesianSVD
from foldin.models.bayesian.beliefs import ITEMS, USERS, Beliefs
from foldin.models.bayesian.prior import Prior
from foldin.numerics.arrays import Arrays, prefixed, under
from foldin.ranking import Ranker
from foldin.spark.fitted import ClusterSetup, ItemModel
from foldin.spark.ranking import ItemRanking

Saved = tuple[ClusterSetup, ItemModel | None, ItemRanking | None]

_FORMAT = 2  # release 0.1.0 named none
_VERSION = re.compile(r"version-(\d+)")
_GLOB = re.compile(r"[][{}*?\\]")
_PIECE_BYTES = 1 << 20  # a cell that Spark's default buffers take
_BELIEFS = "mean", "trust", "spread", "covariance"
_BY_ITEM = "seen", "pattern_sum", "pattern_vector", "in_basis"


class Folder:
    def __init__(self, spark: SparkSession, path: str) -> None:
        context: Any = spark.sparkContext
        self._spark, self._path_type = spark, context._jvm.org.apache.hadoop.fs.Path
        if not path:
            raise ModelFileError("The path of the model is empty.")
        given = self._path_type(path)
        self._files = given.getFileSystem(context._jsc.hadoopConfiguration())
        self._root = self._files.makeQualified(given)
        self.path: str = self._root.toString()
        listed = self._files.listStatus(self._root) if self._files.exists(self._root) else ()
        self._names = [status.getPath().getName() for status in listed]
        self._versions = sorted(int(m[1]) for m in map(_VERSION.fullmatch, self._names) if m)

    def check_writable(self, overwrite: bool) -> None:
        if len(self._names) > len(self._versions) and self._latest() is None:
            raise OverwriteError(f"{self.path} holds something other than a foldin model.")
        if self._latest() is not None and not overwrite:
            raise OverwriteError(f"{self.path} holds a model. To replace it, give overwrite=True.")

    def write(self, events: DataFrame, *saved: Any) -> None:
        number = max(self._versions, default=0) + 1
        events.write.parquet(self._part(number, "events"))
        pieces = [
            {"name": name, "first": first, "bytes": content[first : first + _PIECE_BYTES]}
            for name, content in _encoded(*saved).items()
            for first in range(0, len(content), _PIECE_BYTES)
        ]
        model = self._spark.createDataFrame(pa.Table.from_pylist(pieces))
        model.write.parquet(self._part(number, "model"))
        self._files.create(self._path_type(self._part(number, "_WHOLE"))).close()
        for earlier in self._versions:
            self._files.delete(self._path_type(self._part(earlier, "")), True)
        self._versions = [number]

    def events(self) -> DataFrame:
        if self._files.exists(self._path_type(self._part(self._latest() or 0, "ratings"))):
            return self._read("ratings").withColumnRenamed("rating", "value")  # as 0.1.0 wrote them
        return self._read("events")

    def model(self) -> Saved:
        pieces: dict[str, list[bytes]] = {}
        for row in sorted(self._read("model").collect(), key=lambda row: row["first"]):
            pieces.setdefault(row["name"], []).append(row["bytes"])
        try:
            return _decoded({name: b"".join(parts) for name, parts in pieces.items()})
        except (KeyError, ValueError, TypeError, EOFError) as error:
            raise self.damaged() from error

    def damaged(self) -> DamagedFileError:
        return DamagedFileError(f"The model in {self.path} is damaged, or some of it is missing.")

    def _read(self, part: str) -> DataFrame:
        if (number := self._latest()) is None:
            raise ModelFileError(f"{self.path} holds no model that foldin.spark saved.")
        try:
            return self._spark.read.parquet(_GLOB.sub(r"\\\g<0>", self._part(number, part)))
        except AnalysisException as error:
            raise self.damaged() from error

    def _latest(self) -> int | None:
        marks = (
            (number, self._path_type(self._part(number, "_WHOLE"))) for number in self._versions
        )
        return max((number for number, mark in marks if self._files.exists(mark)), default=None)

    def _part(self, number: int, name: str) -> str:
        return f"{self.path}/version-{number}/{name}"


def _encoded(
    setup: ClusterSetup, items: ItemModel | None, ranking: ItemRanking
) -> dict[str, bytes]:
    facts = {
        name: getattr(setup, name) for name in ("seed", "partitions", "text_users", "text_items")
    }
    arrays = prefixed("ranking", ranking.shared) | {"marks": ranking.marks}
    if items:
        facts |= zip(("mean", "deviation"), items.standardiser, strict=True)
        facts |= {
            n: getattr(items.user_prior, n) for n in ("size", "noise_precision", "weigh_noise")
        }
        by_item = items.count, items.pattern_sums, items.pattern_vectors, items.in_basis
        named = dict(zip((*_BELIEFS, *_BY_ITEM), (*items.beliefs[:4], *by_item), strict=True))
        arrays |= prefixed("model.users", items.user_population)
        arrays |= prefixed("model.items", items.item_population | named)
    manifest = {
        "format": _FORMAT,
        "layouts": {"ranking": Ranker.layout},
        "settings": setup.model.settings(),
        "facts": facts,
        "scale": astuple(setup.scale),
        **{name: getattr(setup, name) for name in ("catalogue", "kinds", "weights")},
    }
    contents = {"manifest": json.dumps(manifest).encode()}
    for name, array in arrays.items():
        np.save(file := io.BytesIO(), array, allow_pickle=False)
        contents[name] = file.getvalue()
    return contents


def _decoded(contents: dict[str, bytes]) -> Saved:
    """A ranking of another layout is left out, to be fitted again from the events."""
    manifest = json.loads(contents.pop("manifest"))
    if manifest.get("format", 1) > _FORMAT:
        raise ModelFileError("A later release of foldin saved this model. Upgrade to load it.")
    arrays: Arrays = {name: np.load(io.BytesIO(content)) for name, content in contents.items()}
    facts, ranking = manifest["facts"], None
    setup = ClusterSetup(
        BayesianSVD(**manifest["settings"]),
        facts["seed"],
        facts["partitions"],
        manifest.get("weights", {}),
        manifest.get("kinds", []),
        manifest["catalogue"],
        Scale(*manifest["scale"]),
        facts["text_users"],
        facts["text_items"],
    )
    if manifest["layouts"]["ranking"] == Ranker.layout:
        ranking = ItemRanking(under("ranking", arrays), arrays["marks"])
    return setup, _item_model(facts, under("model", arrays)) if "size" in facts else None, ranking


def _item_model(facts: dict[str, Any], arrays: Arrays) -> ItemModel:
    users, items, priors = under("users", arrays), under("items", arrays), []
    for side, name, own in (USERS, "users", users), (ITEMS, "items", items):
        if (fitted := arrays.get(f"precision.{name}")) is not None:  # 0.1.0 kept two precisions
            own["newcomer_share"] = np.array([own["precision"].trace() / fitted.trace()])
            own["precision"] = fitted
        noise = facts["noise_precision"], facts["weigh_noise"]
        priors.append(Prior(side, facts["size"], own["weights"], own["precision"], *noise))
    beliefs = Beliefs(*(items.pop(name) for name in _BELIEFS))  # type: ignore[arg-type]
    by_item = [items.pop(name) for name in _BY_ITEM]
    standardiser = facts["mean"], facts["deviation"]
    return ItemModel(standardiser, priors[0], priors[1], users, items, beliefs, *by_item)
