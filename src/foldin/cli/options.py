"""Arguments and options that several commands share, each declared once.

A command takes a whole group of options through one keyword-only parameter: `reading: Reading`.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from foldin.errors import InputError, shown
from foldin.models import DEFAULT_MODEL, MODELS, PAPER_SUFFIX, model_named
lazy from foldin.models.protocol import Model
lazy from foldin.recommender import Recommender


def in_panel(panel: str) -> Any:
    """Declares options that the help lists under one heading."""

    def option(flag: str, metavar: str | None, help: str) -> Any:
        return Option(flag, metavar=metavar, help=help, rich_help_panel=panel)

    return option


_model = in_panel("Model")

ModelArgument = Annotated[
    str, Argument(metavar="MODEL", help="A model file, or a postgresql:// URL.")
]
RatingsArgument = Annotated[
    str,
    Argument(
        metavar="RATINGS",
        help="A file of ratings or events, a data set's name, or - for standard input.",
    ),
]
UserArgument = Annotated[str, Argument(metavar="USER", help="A user's id.")]
ItemArgument = Annotated[str, Argument(metavar="ITEM", help="An item's id.")]

CountOption = Annotated[int, Option("-n", metavar="N", help="How many to list.")]
ForceOption = Annotated[bool, Option("--force", help="Replace the model if it exists.")]
FormatOption = Annotated[
    Literal["table", "csv", "json"], Option("--format", help="How to print the results.")
]
OutputOption = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Write a file: .csv, .tsv, .json, .jsonl or .parquet.",
    ),
]
ModelOption = Annotated[
    str,
    _model(
        "--model",
        "NAME",
        f"One of {', '.join(MODELS)}. A name such as kmr{PAPER_SUFFIX} gives the published method.",
    ),
]
SetOption = Annotated[
    list[str] | None, _model("--set", "KEY=VALUE", "A setting of the model. Repeat it for more.")
]
WeightOption = Annotated[
    list[str] | None,
    Option("--weight", metavar="KIND=N", help="What a kind of event says. Repeat it for more."),
]
SeedOption = Annotated[int, _model("--seed", "N", "The same seed gives the same results.")]
ThreadsOption = Annotated[int | None, _model("--threads", "N", "By default, one for each core.")]
ScaleOption = Annotated[
    tuple[float, float] | None,
    _model("--scale", "LOW HIGH", "Declare the rating scale. Ratings off it are refused."),
]
NewScaleOption = Annotated[
    tuple[float, float] | None,
    Option("--scale", metavar="LOW HIGH", help="Declare or widen the scale, with this change."),
]


@dataclass(frozen=True)
class ModelChoice:
    """Which model to fit, and how."""

    name: ModelOption = DEFAULT_MODEL
    assignments: SetOption = None
    scale: ScaleOption = None
    seed: SeedOption = 0
    threads: ThreadsOption = None

    def model(self) -> Model:
        return model_named(self.name, settings_from(self.assignments))

    def recommender(
        self, auto_refresh: bool = True, weights: dict[str, Any] | None = None
    ) -> Recommender:
        return Recommender(
            self.model(),
            scale=self.scale,
            events=weights,
            seed=self.seed,
            threads=self.threads,
            auto_refresh=auto_refresh,
        )


def assignment(text: str, flag: str, example: str, last: bool = False) -> tuple[str, str]:
    """KEY=VALUE, split at the first equals sign, or at the last."""
    key, equals, value = text.rpartition("=") if last else text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"{flag} takes a pair such as {example}, not {shown(text)}.")
    return key.strip(), value.strip()


def weights_from(texts: list[str] | None) -> dict[str, Any]:
    return dict(assignment(text, "A weight", "wishlist=2", last=True) for text in texts or ())


def settings_from(assignments: list[str] | None) -> dict[str, Any]:
    pairs = (assignment(each, "--set", "rank=32") for each in assignments or ())
    return {key.replace("-", "_"): _setting_value(value) for key, value in pairs}


def _setting_value(text: str) -> object:
    words = {"true": True, "false": False, "none": None, "null": None}
    for convert in (int, float):
        try:
            return convert(text)
        except ValueError:
            continue
    return words.get(text.lower(), text)
