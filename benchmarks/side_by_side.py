"""Speed and accuracy beside the peers, on fold 0 of MovieLens 100K and 1M."""

import json
from collections.abc import Sequence

import numpy as np

from benchmarks.report import Tables, duration
from benchmarks.running import CHECKOUT, TINY, WORK, Row, real, run_job, split_at, synthetic

DATA = {"ml-100k": "100K", "ml-1m": "1M"}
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
    "peers.river": "River BiasedMF",
    "peers.vowpal_wabbit": "Vowpal Wabbit",
}
THREADED = "ours.default", "ours.quick", "peers.cmfrec", "peers.implicit"

# What is compared: its label, our job, the work, and the peers whose times are added up.
RACES = [
    ("Fit to cmfrec's RMSE", "ours.quick", "fit", ["peers.cmfrec"]),
    ("Default fit, to the first list", "ours.default", "fit", ["peers.cmfrec", "peers.implicit"]),
    ("Default fit, to the first list", "ours.default", "fit", ["peers.myfm"]),
    ("`predict`, then `rate`", "ours.default", "stream", ["peers.river"]),
    ("`predict`, then `rate`", "ours.default", "stream", ["peers.vowpal_wabbit"]),
    ("`update`, each rating", "ours.default", "update", ["peers.river"]),
    ("`recommend`, top 10", "ours.default", "recommend", ["peers.implicit"]),
    ("A new user's rating, then top 10", "ours.default", "newcomer", ["peers.implicit"]),
    ("`recommend_many`, each user", "ours.default", "recommend_many", ["peers.implicit"]),
    ("`predict_many`, each pair", "ours.default", "predict_many", ["peers.cmfrec"]),
    ("`KMR`: fit, and predict the fold", "ours.kmr", "fold", ["peers.surprise_knn"]),
]


def tables(tiny: bool) -> Tables:
    if tiny:
        whole = synthetic(TINY)
        split = split_at(whole, np.arange(len(whole)) % 5 == 0)
        return summary(
            [row | {"data": "tiny"} for job in THREADED[:2] for row in run_job(job, split, 1)]
        )
    rows = []
    for name, label in DATA.items():
        split = real(name)[1]
        for job, threads in [*((job, 1) for job in NAMES), *((job, 2) for job in THREADED)]:
            rows += [row | {"data": label} for row in run_job(job, split, threads)]
    (WORK / "side_by_side.json").write_text(json.dumps(rows))
    plot(rows)
    return summary(rows)


def summary(rows: list[Row]) -> Tables:
    found = {(r["data"], r["threads"], r["job"], r["work"]): r for r in rows}
    sets = list(dict.fromkeys(row["data"] for row in rows))
    races: Tables = {"one-thread": [], "two-threads": []}
    for threads, lines in enumerate(races.values(), 1):
        for label, job, work, peers in RACES:
            for data in sets:
                ours, *theirs = (found.get((data, threads, name, work)) for name in (job, *peers))
                if ours and all(theirs):
                    lines.append({"Work": label, "Data": data} | _race(ours, theirs))
    fits = []
    for job, name in NAMES.items():
        line: Row = {"Library": name}
        for data in sets:
            if fit := found.get((data, 1, job, "fit")):
                line[f"{data}: fit"] = duration(fit["seconds"])
                line |= {
                    f"{data}: {m.upper()}": f"{fit[m]:.4f}"
                    for m in ("rmse", "mae", "ndcg")
                    if m in fit
                }
        fits += [line] if len(line) > 1 else []
    return {**races, "accuracy": fits}


def _race(ours: Row, theirs: Sequence[Row]) -> Row:
    seconds = sum(row["seconds"] for row in theirs)
    scores = [
        f"{metric.upper()} {ours[metric]:.3f} / {row[metric]:.3f}"
        for row in theirs
        for metric in ("rmse", "ndcg")
        if metric in row and metric in ours
    ]
    return {
        "foldin": duration(ours["seconds"]),
        "Peer": " + ".join(NAMES[row["job"]] for row in theirs),
        "Its time": duration(seconds),
        "Ratio": f"**{seconds / ours['seconds']:.1f}×**",
        "Accuracy, foldin / peer": "; ".join(scores),
    }


def plot(rows: list[Row]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.6), layout="constrained")
    for axes, data in zip(figure.subplots(1, 2), DATA.values(), strict=True):
        for row in rows:
            if (row["data"], row["threads"], row["work"]) == (data, 1, "fit") and "rmse" in row:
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
