"""Commands that measure models: evaluate, replay, tune and reproduce."""

import pkgutil
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from foldin.cli.options import (
    FormatOption,
    ModelChoice,
    RatingsArgument,
    ScaleOption,
    SeedOption,
    SetOption,
    ThreadsOption,
    WeightOption,
    settings_from,
    weights_from,
)
from foldin.cli.output import counted, notice, progress_bars, show_record, show_rows
from foldin.cli.reading import DetailFiles, Reading
from foldin.errors import InputError
from foldin.models import DEFAULT_MODEL, MODELS, model_named
lazy from foldin import evaluation
lazy from foldin.cli import score_tables
lazy from foldin.cli.files import check_output
lazy from foldin.data.tables import EventTable
lazy from foldin.evaluation import reproduction
lazy from foldin.evaluation.drawing import check_plot
lazy from foldin.io.tables.datasets import locate

PlotOption = Annotated[
    Path | None, Option("--plot", metavar="FILE", help="Also draw the result: PNG, SVG or PDF.")
]
LengthOption = Annotated[int, Option("-n", metavar="N", help="The length of the lists judged.")]
SplitOption = Annotated[
    Literal["folds", "time"],
    Option("--split", help="Hold out folds of each user's ratings, or the latest ratings."),
]
ModelsOption = Annotated[
    list[str] | None,
    Option(
        "--model",
        metavar="NAME",
        help=f"Any of {', '.join(MODELS)}, with commas between or repeated; or all; or a class of "
        "your own with fit and recommend, as MODULE:NAME.",
        rich_help_panel="Model",
    ),
]
MetricsOption = Annotated[
    str | None,
    Option(
        "--metrics",
        metavar="NAMES",
        help="Any of mae, rmse, sensitivity, precision, recall, f1, ndcg, hit_rate, mrr, "
        "list_recall and coverage, with commas between. By default, all.",
    ),
]
LikedOption = Annotated[
    float | None,
    Option(
        "--liked",
        metavar="RATING",
        help="The lowest rating that lists should find; by default, the scale's top quarter.",
    ),
]


def evaluate(
    ratings: RatingsArgument,
    models: ModelsOption = None,
    assignments: SetOption = None,
    split: Annotated[
        Literal["folds", "time"] | None,
        Option("--split", help="By default, ratings are judged on folds, and lists in time order."),
    ] = None,
    tests: Annotated[
        str | None,
        Option(
            "--tests", metavar="NAMES", help="Of lists in time order: replay, period, last-out."
        ),
    ] = None,
    folds: Annotated[
        int | None, Option("--folds", metavar="K", help="Judge on this many folds.")
    ] = None,
    test_share: Annotated[
        float | None,
        Option("--test-share", metavar="SHARE", help="The share tested by time; by default, 0.2."),
    ] = None,
    test: Annotated[
        str | None, Option("--test", metavar="FILE", help="Test on these ratings.")
    ] = None,
    metrics: MetricsOption = None,
    n: LengthOption = 10,
    liked: LikedOption = None,
    weights: WeightOption = None,
    plot: PlotOption = None,
    format: FormatOption = "table",
    scale: ScaleOption = None,
    seed: SeedOption = 0,
    threads: ThreadsOption = None,
    *,
    reading: Reading,
    details: DetailFiles,
) -> None:
    """Compare models on held-out events, beside the baseline, popularity and trending.

    Examples:
      foldin evaluate ml-100k
      foldin evaluate ratings.csv --model all --metrics rmse,ndcg --plot models.png
      foldin evaluate orders.csv --tests replay --model bayesian-svd,mine:Model
    """

    if test_share is not None and (split == "folds" or folds is not None or test is not None):
        raise InputError("--test-share goes with a split by time, and not with folds or --test.")
    if folds is not None and (split == "time" or test is not None):
        raise InputError("--folds goes with neither --split time nor --test.")
    chosen = _models(models, assignments)
    _check_plot(plot, ratings, test)
    with progress_bars():
        table = reading.ratings(ratings, scale)
        items, users = details.tables(reading, ratings)
        result = evaluation.evaluate(
            table,
            chosen,
            split=split,
            folds=folds,
            test_share=0.2 if test_share is None else test_share,
            test=None if test is None else reading.ratings(test, scale),
            tests=tests,
            metrics=metrics,
            n=n,
            liked=liked,
            items=items,
            users=users,
            events=weights_from(weights),
            scale=scale,
            seed=seed,
            threads=threads,
        )
    if format == "table":
        score_tables.show_evaluation(result)
    else:
        show_rows(result.to_dicts(), format)
    if "affinity" in result["model"]:
        notice("With no ratings, every model gives the same lists: the row named affinity.")
    if table.times is None and tests is None and test is None and folds is None and not split:
        notice("There are no timestamps, so all is judged on random folds.")
    if plot:
        evaluation.plot_evaluation(result, plot)


def replay(
    ratings: RatingsArgument,
    start: Annotated[
        float, Option("--start", metavar="SHARE", help="The earliest share, fitted first.")
    ] = 0.2,
    refits: Annotated[
        int, Option("--refits", metavar="N", help="How often the periodic refit fits again.")
    ] = 10,
    metrics: Annotated[
        str | None,
        Option("--metrics", metavar="NAMES", help="Any of mae, rmse, ndcg, hit_rate and mrr."),
    ] = None,
    n: LengthOption = 10,
    liked: LikedOption = None,
    weights: WeightOption = None,
    plot: PlotOption = None,
    format: FormatOption = "table",
    *,
    choice: ModelChoice,
    reading: Reading,
    details: DetailFiles,
) -> None:
    """Foretell each event, then learn it, in time order.

    Beside it stand a periodic refit, a frozen model, popularity and trending.

    Examples:
      foldin replay ml-100k --plot replay.png
      foldin replay ratings.csv --model perceptron --start 0.5
    """

    model = _model(choice.name, settings_from(choice.assignments))
    _check_plot(plot, ratings)
    with progress_bars():
        table, shared = _inputs(ratings, choice, reading, details)
        if table.times is None:
            notice("There are no timestamps, so the rows are replayed in the order given.")
        shared |= {"events": weights_from(weights)}
        result = evaluation.replay(
            table, model, start=start, refits=refits, metrics=metrics, n=n, liked=liked, **shared
        )
    if format == "table":
        score_tables.show_replay(result)
    else:
        show_rows(result.to_dicts(), format)
    if plot:
        evaluation.plot_replay(result, plot)


def tune(
    ratings: RatingsArgument,
    trials: Annotated[int, Option("--trials", metavar="N", help="How many to try.")] = 30,
    metric: Annotated[
        str, Option("--metric", metavar="NAME", help="What to improve, such as mae or ndcg.")
    ] = "rmse",
    split: SplitOption = "folds",
    plot: PlotOption = None,
    format: FormatOption = "table",
    *,
    choice: ModelChoice,
    reading: Reading,
    details: DetailFiles,
) -> None:
    """Search for a model's best settings, and score them on ratings that the search never saw.

    A setting given with --set stays as it is.

    Examples:
      foldin tune ml-100k
      foldin tune ratings.csv --model kmr --set basis=user --trials 50 --plot search.png
    """

    model, kept = choice.model(), settings_from(choice.assignments)
    _check_plot(plot, ratings)
    with progress_bars():
        table, shared = _inputs(ratings, choice, reading, details)
        result = evaluation.tune(
            table, model, trials=trials, metric=metric, split=split, keep=kept, **shared
        )
    best, start = result.row(0, named=True), result.filter(trial=0).row(0, named=True)
    changed = {k: v for k, v in best["settings"].items() if v != start["settings"][k]}
    options = [f"--set {key}={str(value).lower()}" for key, value in (kept | changed).items()]
    record = {
        "options": " ".join([f"--model {choice.name}", *options]),
        "metric": best["metric"],
        "validation_before": start["validation"],
        "validation_after": best["validation"],
        "test_before": start["test"],
        "test_after": best["test"],
    }
    show_record(record, format, score_tables.DECIMALS)
    gains = best["validation"] - start["validation"], best["test"] - start["test"]
    if not changed:
        notice(f"The starting settings were not beaten in {counted(trials, 'trial')}.")
    elif not gains[0] * gains[1] > 0:
        notice("The gain did not hold on the test ratings, so the starting settings will do.")
    if plot:
        evaluation.plot_tuning(result, plot)


def reproduce(
    output: Annotated[
        Path, Option("--output", "-o", metavar="FOLDER", help="Where the report and its plots go.")
    ] = Path("reproduction"),
    quick: Annotated[bool, Option("--quick", help="One fold, and fewer sizes.")] = False,
    format: FormatOption = "table",
    threads: ThreadsOption = None,
) -> None:
    """Run both papers' experiments, and write a report with their figures beside ours.

    Examples:
      foldin reproduce --quick
      foldin reproduce -o docs
    """

    report = output / reproduction.REPORT
    if output.is_dir():
        check_output(report)
    with progress_bars():
        notice(*(locate(name).notice for name in reproduction.DATA_SETS))
        result = reproduction.reproduce(output, quick=quick, threads=threads)
    brief = ["table", "dataset", "basis", "method", "mae", "paper_mae", "plain_means_mae"]
    show_rows(result.to_dicts(), format, brief if format == "table" else None)
    notice(f"The whole report is in {report}.")


def _models(names: list[str] | None, assignments: list[str] | None) -> list[Any]:
    """Each setting goes to those of the models that have it."""
    listed = [name.strip() for each in names or [DEFAULT_MODEL] for name in each.split(",")]
    listed = [name for each in listed for name in (MODELS if each == "all" else [each])]
    settings = settings_from(assignments)
    known = {name: set() if ":" in name else set(model_named(name).settings()) for name in listed}
    unknown = set(settings).difference(*known.values())  # passed on, to be refused
    return [
        _model(name, {k: v for k, v in settings.items() if k in known[name] | unknown})
        for name in listed
    ]


def _model(name: str, settings: dict[str, Any]) -> Any:
    """One of foldin's, or MODULE:NAME for the user's own, sought in the current folder too."""
    if ":" not in name:
        return model_named(name, settings)
    sys.path.append(str(Path.cwd()))
    try:
        found = pkgutil.resolve_name(name)
        return found(**settings) if callable(found) or settings else found
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise InputError(f"Cannot make the model {name}: {error}.") from error
    finally:
        sys.path.pop()


def _inputs(
    ratings: str, choice: ModelChoice, reading: Reading, details: DetailFiles
) -> tuple[EventTable, dict[str, Any]]:
    table = reading.ratings(ratings, choice.scale)
    items, users = details.tables(reading, ratings)
    fitting = {"scale": choice.scale, "seed": choice.seed, "threads": choice.threads}
    return table, {"items": items, "users": users, **fitting}


def _check_plot(plot: Path | None, *inputs: str | None) -> None:
    if plot:
        check_output(check_plot(plot), *inputs)
