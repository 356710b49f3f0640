"""One protocol, and a package for each model: its class beside its compiled loops."""

from collections.abc import Mapping
from dataclasses import fields
from importlib import import_module
from typing import Any

from foldin.errors import InputError, shown
lazy from foldin.models.protocol import Model

DEFAULT_MODEL = "bayesian-svd"
PAPER_SUFFIX = "-paper"

MODELS = {
    "bayesian-svd": "BayesianSVD",
    "blend": "Blend",
    "kmr": "KMR",
    "perceptron": "PerceptronKMR",
    "svd": "FoldInSVD",
    "baseline": "Baseline",
}


def model_named(name: str, settings: Mapping[str, Any] | None = None) -> Model:
    """A model by its command-line name. "kmr-paper" gives `KMR.paper()`, and so on."""
    plain = name.removesuffix(PAPER_SUFFIX)
    kind = getattr(import_module("foldin"), MODELS[plain]) if plain in MODELS else None
    make = kind if name == plain else getattr(kind, "paper", None)
    if kind is None or make is None:
        raise InputError(f"There is no model named {shown(name)}. Choose from {', '.join(MODELS)}.")
    known = [each.name for each in fields(kind)]
    for key in settings or {}:
        if key not in known:
            raise InputError(f"{plain} has no setting {shown(key)}. It has: {', '.join(known)}.")
    model: Model = make(**(settings or {}))
    return model
