"""A model as Parquet, on any file system that Spark can write.

Each save makes a folder `version-N`, with `ratings` and then `model`. Earlier versions go only
once it is whole, so a failed save loses nothing. No file holds code, so loading runs none.
"""

import io
import json
import re
from dataclasses import asdict, astuple
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from foldin.data.scale import Scale
from foldin.engine import layouts
from foldin.errors import DamagedFileError, ModelFileError, OverwriteError
from foldin.models.bayesian import BayesianSVD
from foldin.numerics.arrays import Arrays, prefixed, under
from foldin.ranking.catalogue import Mix, Tables
from foldin.spark.fitted import Facts, Fitted

_VERSION = re.compile(r"version-(\d+)")
_PIECE_BYTES = 1 << 20
_RANKING_ARRAYS = "count", "vectors", "squares", "near", "nearness"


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

    def write(self, ratings: DataFrame, fitted: Fitted, tables: Tables) -> None:
        number = max(self._versions, default=0) + 1
        ratings.write.parquet(self._part(number, "ratings"))
        pieces = [
            {"name": name, "first": first, "bytes": content[first : first + _PIECE_BYTES]}
            for name, content in _encoded(fitted, tables).items()
            for first in range(0, len(content), _PIECE_BYTES)
        ]
        model = self._spark.createDataFrame(pa.Table.from_pylist(pieces))
        model.write.parquet(self._part(number, "model"))
        self._files.create(self._path_type(self._part(number, "_WHOLE"))).close()
        for earlier in self._versions:
            self._files.delete(self._path_type(self._part(earlier, "")), True)
        self._versions = [number]

    def ratings(self) -> DataFrame:
        return self._read("ratings")

    def model(self) -> tuple[Fitted, Tables]:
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
            return self._spark.read.parquet(self._part(number, part))
        except AnalysisException as error:
            raise self.damaged() from error

    def _latest(self) -> int | None:
        marks = (
            (number, self._path_type(self._part(number, "_WHOLE"))) for number in self._versions
        )
        return max((number for number, mark in marks if self._files.exists(mark)), default=None)

    def _part(self, number: int, name: str) -> str:
        return f"{self.path}/version-{number}/{name}"


def _encoded(fitted: Fitted, tables: Tables) -> dict[str, bytes]:
    manifest = {
        "layouts": layouts(fitted.model),
        "settings": fitted.model.settings(),
        "facts": asdict(fitted.facts),
        "scale": astuple(fitted.scale),
        "catalogue": fitted.catalogue,
        "mix": tables.mix,
    }
    contents = {"manifest": json.dumps(manifest).encode()}
    ranking = {name: getattr(tables, name) for name in _RANKING_ARRAYS}
    for name, array in (prefixed("model", fitted.arrays) | prefixed("ranking", ranking)).items():
        np.save(file := io.BytesIO(), array, allow_pickle=False)
        contents[name] = file.getvalue()
    return contents


def _decoded(contents: dict[str, bytes]) -> tuple[Fitted, Tables]:
    manifest = json.loads(contents.pop("manifest"))
    model, facts = BayesianSVD(**manifest["settings"]), Facts(**manifest["facts"])
    if manifest["layouts"] != layouts(model):
        raise ModelFileError(
            "Another version of foldin saved this model. Fit again from its folder of ratings."
        )
    arrays: Arrays = {name: np.load(io.BytesIO(content)) for name, content in contents.items()}
    scale, ranking = Scale(*manifest["scale"]), under("ranking", arrays)
    return (
        Fitted(model, facts, scale, manifest["catalogue"], under("model", arrays)),
        Tables(**ranking, mix=Mix(*manifest["mix"]), mean=facts.mean, deviation=facts.deviation),
    )
