"""Speed and accuracy beside the peers, on MovieLens 100K and 1M, with no times and with them."""

from collections.abc import Iterable

import polars as pl

from benchmarks.contenders.job import Part, Split
from benchmarks.contenders.versions import versions
from benchmarks.logs import LOGS, data_folder
from benchmarks.processes import CHECKOUT, peer_process
from benchmarks.report import Tables, duration, times
from benchmarks.running import (
    MOST_FACTORS,
    Row,
    data_set,
    first_fold,
    in_time_order,
    run_job,
    run_peer,
    tuned,
)

DATA = {"ml-100k": "100K", "ml-1m": "1M"}
TIMED = " in time order"
NAMES = {
    "ours.default": "foldin",
    "ours.quick": "foldin, quick fit",
    "ours.blend": "foldin Blend",
    "ours.kmr": "foldin KMR",
    "peers.cmfrec": "cmfrec",
    "peers.myfm": "myFM",
    "peers.surprise_svd": "Surprise SVD",
    "peers.surprise_knn": "Surprise KNNBaseline",
    "peers.implicit": "implicit ALS",
    "peers.ease": "EASE",
    "peers.river": "River",
    "peers.vowpal_wabbit": "Vowpal Wabbit",
}
# On 1M these take minutes, so their results are those that the search recorded, where it ran.
RECORDED = "peers.myfm", "peers.surprise_svd", "peers.surprise_knn", "peers.ease"
PACKAGES = "cmfrec", "implicit", "myfm", "river", "scikit-surprise", "vowpalwabbit"
IN_TIME_ORDER = "ours.default", "peers.cmfrec", "peers.implicit", "peers.river"
THREADED = "ours.default", "ours.quick", "peers.cmfrec", "peers.implicit"

# What is compared: its label, our job, the work, and the peers whose times are added up.
RACES = [
    ("Fit, to the first list", "ours.default", "fit", ["peers.cmfrec", "peers.implicit"]),
    ("Fit, to the first list", "ours.default", "fit", ["peers.myfm"]),
    ("Quick fit", "ours.quick", "fit", ["peers.cmfrec"]),
    ("`predict`, then `rate`", "ours.default", "stream", ["peers.river"]),
    ("`predict`, then `rate`", "ours.default", "stream", ["peers.vowpal_wabbit"]),
    ("`update`", "ours.default", "update", ["peers.river"]),
    ("`recommend`, top 10", "ours.default", "recommend", ["peers.implicit"]),
    ("A new user's rating, then top 10", "ours.default", "newcomer", ["peers.implicit"]),
    ("`recommend_many`", "ours.default", "recommend_many", ["peers.implicit"]),
    ("`similar_items`", "ours.default", "similar_items", ["peers.implicit"]),
    ("`predict_many`", "ours.default", "predict_many", ["peers.cmfrec"]),
    ("`KMR`: fit, and predict the fold", "ours.kmr", "fold", ["peers.surprise_knn"]),
]
HEADLINES = "Fit, to the first list", "`predict`, then `rate`", "`recommend`, top 10"


def tables(tiny: bool, threads: int = 1) -> Tables:
    rows = []
    for data, label in {"tiny": "tiny"}.items() if tiny else DATA.items():
        whole = data_set(data)
        jobs = THREADED[:2] if tiny else NAMES if threads == 1 else THREADED
        rows += _measured(jobs, data, label, first_fold(whole), threads)
        if threads == 1 and not tiny:
            timed = in_time_order(_sequences() if data == "ml-1m" else whole)
            rows += _measured(IN_TIME_ORDER, data, label + TIMED, timed, threads)
    found = {(row["data"], row["job"], row["work"]): row for row in rows}
    sets = list(dict.fromkeys(row["data"] for row in rows))
    races = [line for race in RACES if len(line := _race(found, sets, *race)) > 2]
    if threads > 1:
        return {"two-threads": races}
    headline = [
        {"Work": line["Work"], "Beside": line["Beside"]}
        | {"No times": line["1M"], "With times": line.get("1M" + TIMED)}
        for line in races
        if line["Work"] in HEADLINES and "1M" in line
    ]
    tables = {"speed": races, "accuracy": _accuracy(found, sets), "headline-speed": headline}
    if not tiny:
        plot(rows)
        with peer_process("peers") as call:
            tables["peer-versions"] = [{"The peers were timed on": call(versions, *PACKAGES)}]
    return tables


def _sequences() -> Part:
    """MovieLens 1M in each user's own order, with the times that Last out gives it."""
    log = pl.read_csv(data_folder() / "ml-1m" / LOGS["ml-1m"])
    later = pl.max("order").over("user") - pl.col("order")
    log = log.select("user", "item", pl.col("rating").cast(float), time=1e9 - later)
    return Part(*(column.to_numpy() for column in log.sample(fraction=1, shuffle=True, seed=0)))


def _measured(jobs: Iterable[str], data: str, label: str, split: Split, threads: int) -> list[Row]:
    rows = []
    for job in jobs:
        side, name = job.split(".")
        if job in RECORDED and data == "ml-1m":
            results = tuned(name).get(data, {}).get("results", [])
        elif side == "peers":
            results = run_peer(name, data, split, threads)
            # A fit may be timed with fewer factors, but is credited with its best accuracy.
            if name in MOST_FACTORS and results[0]["work"] == "fit":
                results[0] = tuned(name)[data]["results"][0] | {"seconds": results[0]["seconds"]}
        else:
            results = run_job(job, split, threads)
        rows += [result | {"job": job, "data": label} for result in results]
    return rows


def _race(
    found: dict[tuple[str, str, str], Row],
    sets: list[str],
    label: str,
    job: str,
    work: str,
    peers: list[str],
) -> Row:
    """How many times as fast foldin is, on each data set."""
    ratios, raw = {}, {}
    for data in sets:
        ours, *theirs = (found.get((data, name, work)) for name in (job, *peers))
        if ours and all(theirs):
            seconds = sum(row["seconds"] for row in theirs)
            ratios[data] = times(seconds / ours["seconds"])
            raw |= {
                f"{data}: ours": duration(ours["seconds"]),
                f"{data}: theirs": duration(seconds),
            }
    return {"Work": label, "Beside": " + ".join(NAMES[name] for name in peers)} | ratios | raw


def _accuracy(found: dict[tuple[str, str, str], Row], sets: list[str]) -> list[Row]:
    lines = []
    for job, name in NAMES.items():
        line: Row = {"Library": name}
        for data in sets:
            if not data.endswith(TIMED) and (fit := found.get((data, job, "fit"))):
                metrics = (metric for metric in ("rmse", "mae", "ndcg") if metric in fit)
                line |= {f"{data}: {metric.upper()}": f"{fit[metric]:.3f}" for metric in metrics}
                line[f"{data}: fit"] = duration(fit["seconds"])
        lines += [line] if len(line) > 1 else []
    return lines


def plot(rows: list[Row]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.6), layout="constrained")
    for axes, data in zip(figure.subplots(1, 2), DATA.values(), strict=True):
        for row in rows:
            if (row["data"], row["work"]) == (data, "fit") and "rmse" in row:
                point, ours = (row["seconds"], row["rmse"]), row["job"].startswith("ours.")
                colour = "#0b6bcb" if ours else "#555555"
                axes.plot(*point, "o" if ours else "s", color=colour)
                left = row["job"] == "ours.kmr"  # it lies close to Surprise's
                place = {"xytext": (-6 if left else 6, -3), "textcoords": "offset points"}
                place["ha"] = "right" if left else "left"
                axes.annotate(NAMES[row["job"]], point, color=colour, fontsize=8, **place)
        axes.set(xscale="log", xlabel="Seconds to fit, one core", title=f"MovieLens {data}, fold 0")
        axes.set_ylabel("RMSE (lower is better)")
        axes.set_xlim(right=axes.get_xlim()[1] * 5)
        axes.margins(y=0.1)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(CHECKOUT / "docs" / "images" / "accuracy-against-time.png", dpi=110)
