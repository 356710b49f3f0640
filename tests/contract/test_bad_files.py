"""A file of any model is refused if its learned arrays are not what the compiled loops expect."""

import shutil

import numpy as np
import pytest

from foldin import Recommender
from foldin.errors import DamagedFileError
from tests.io.modelfile.tampering import forged


def misshapen(array):
    if array.size:
        yield "a row short", array[:-1]
    if array.size and array.ndim > 1:
        yield "a column short", array[..., :-1]
    yield "another type", array.astype(np.int32 if array.dtype == np.int16 else np.int16)


def test_a_noise_whose_square_would_overflow(tmp_path):
    path = tmp_path / "model"
    Recommender("baseline").fit([("ann", "tea", 5)]).save(path)
    with forged(path) as (_, stored):
        stored["learned.model.moments"][1] = 1e300
    with pytest.raises(DamagedFileError, match="foldin repair"):
        Recommender.load(path)


def test_a_learned_array_of_the_wrong_shape_or_type(rec, tmp_path):
    whole, path, accepted = tmp_path / "whole", tmp_path / "forged", []
    rec.save(whole)
    with rec._writer.reading() as engine:
        arrays = engine.learned()
    # The ranking's and the features' arrays are the same for every model.
    for name in [n for n in arrays if n.startswith("model.") or rec.model.name == "baseline"]:
        for fault, array in misshapen(arrays[name]):
            shutil.copy(whole, path)
            with forged(path) as (_, stored):
                stored[f"learned.{name}"] = array
            try:
                Recommender.load(path)
                accepted.append(f"{name}: {fault}")
            except DamagedFileError as error:
                assert "foldin repair" in str(error)  # noqa: PT017
    assert not accepted, "\n".join(accepted)
