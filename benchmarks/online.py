"""Predict then learn: every incremental model beside online matrix factorisation."""

from benchmarks.report import Tables, duration, times
from benchmarks.running import Row, data_set, from_empty, in_time_order, run_job, run_peer
from foldin.models import DEFAULT_MODEL

MODELS = {
    DEFAULT_MODEL: "The default",
    "svd": "`FoldInSVD`",
    "perceptron": "`PerceptronKMR`",
    "kmr": "`KMR`",
    "blend": "`Blend`",
}
PEERS = {"river": "River `BiasedMF`", "vowpal_wabbit": "Vowpal Wabbit"}
STREAMS = {"ml-100k": "100K", "ml-latest-small": "Latest small"}


def tables(tiny: bool) -> Tables:
    """Every learner starts empty, and foldin pays for its refreshes."""
    lines: dict[str, Row] = {}
    for data, title in {"tiny": "tiny"}.items() if tiny else STREAMS.items():
        split = from_empty(data_set(data))
        runs = {
            MODELS[model]: run_job("ours.online", split, 1, model=model)
            for model in ([DEFAULT_MODEL] if tiny else [DEFAULT_MODEL, "perceptron", "kmr"])
        } | {name: run_peer(peer, data, split) for peer, name in ({} if tiny else PEERS).items()}
        river = runs.get(PEERS["river"], runs["The default"])[0]["seconds"]
        for name, (stream, *pause) in runs.items():
            lines.setdefault(name, {"Learner": name}).update(
                {
                    f"{title}: RMSE": f"{stream['rmse']:.3f}",
                    f"{title}: time over River's": times(stream["seconds"] / river),
                    f"{title}: each event": duration(stream["seconds"]),
                }
                | {f"{title}: longest pause": duration(each["seconds"]) for each in pause}
            )
    headline = [
        line | {"Learner": "foldin"} if name == MODELS[DEFAULT_MODEL] else line
        for name, line in lines.items()
        if name in (MODELS[DEFAULT_MODEL], *PEERS.values())
    ]
    return {"online": list(lines.values()), "headline-online": headline}


def model_tables(tiny: bool) -> Tables:
    """Each model's calls after a fit, as multiples of the quickest way to do the like."""
    split = in_time_order(data_set("tiny" if tiny else "ml-100k"))
    seconds = {
        model: {row["work"]: row["seconds"] for row in run_job("ours.calls", split, 1, model=model)}
        for model in ([DEFAULT_MODEL] if tiny else MODELS)
    }
    default = seconds[DEFAULT_MODEL]
    river = default["stream"] if tiny else run_peer("river", "ml-100k", split)[0]["seconds"]
    lines = [
        {
            "Model": MODELS[model],
            "`predict` then `rate`, over River's": times(its["stream"] / river),
            "`recommend`, over the default's": times(its["recommend"] / default["recommend"]),
            "`recommend_for`, over `recommend`": times(its["recommend_for"] / its["recommend"]),
            "`predict_interval`, over `predict`": times(its["predict_interval"] / its["predict"]),
        }
        | {work: duration(each) for work, each in its.items()}
        for model, its in seconds.items()
    ]
    return {"models": lines}
