"""Lists in time order, and of play counts, beside what the search recorded of the peers."""

from benchmarks.contenders.job import LIST_LENGTH, Result, timed
from benchmarks.contenders.ours import frame
from benchmarks.logs import TESTS_OF, TITLES, public_log
from benchmarks.report import Tables, duration, times
from benchmarks.running import Row, accuracy, data_set, first_fold, tuned
from foldin import Recommender
from foldin.data.tables import EventTable
from foldin.evaluation import Popularity, judge_lists
from foldin.evaluation.splitting import in_time_order
from foldin.io.tables import rating_table

PEERS = {"trending": "Trending", "sasrec": "SASRec", "rtrec": "rtrec"}


def tables(tiny: bool) -> Tables:
    """Accuracy alone: nothing here is timed."""
    quality = []
    for data in ["ml-100k"] if tiny else TESTS_OF:
        print(f"  {data}", flush=True)
        log = _log(data, tiny)
        for test in TESTS_OF[data]:
            ours = judge_lists(log, None, test, threads=1)
            theirs = {name: f"{each['ndcg']:.3f}" for name, each in _recorded(data, test).items()}
            quality.append(
                {
                    "Test": test.replace("_", " ").capitalize(),
                    "Log": TITLES[data],
                    "foldin": f"{ours['ndcg']:.3f} ± {ours['ndcg_se']:.3f}",
                    "Its hit rate": f"{ours['hit_rate']:.3f}",
                    "Its MRR": f"{ours['mrr']:.3f}",
                    "Popularity": f"{judge_lists(log, Popularity(), test)['ndcg']:.3f}",
                }
                | theirs
            )
    order = ["Replay", "Period", "Last out"]
    quality.sort(key=lambda row: order.index(row["Test"]))
    return {"lists": quality, "plays": [_plays(tiny)]}


def fit_tables(tiny: bool) -> Tables:
    """The fit's time, and the README's table, which sets that beside the lists' accuracy."""
    lines, headline = [], []
    for data in ["ml-100k"] if tiny else tuned("sasrec"):
        log = _log(data, tiny)
        ndcg = judge_lists(log, None, "replay", threads=1)["ndcg"]  # which also compiles
        train = in_time_order(log, 0).take(slice(len(log) * 4 // 5))

        def fit(_: None, train: EventTable = train) -> None:
            Recommender(threads=1).fit(train).recommend(train.users.distinct[0])

        seconds, theirs = timed(fit)[0], _recorded(data, "replay")
        line: Row = {"Log": TITLES[data], "foldin": duration(seconds)}
        for name in ("SASRec", "rtrec"):
            line[name] = duration(theirs[name]["seconds"])
            line[f"Against {name}"] = times(theirs[name]["seconds"] / seconds)
        lines.append(line)
        headline.append(
            {"Log": TITLES[data], "foldin": f"{ndcg:.3f}"}
            | {name: f"{theirs[name]['ndcg']:.3f}" for name in ("SASRec", "rtrec", "Trending")}
            | {"foldin's fit, against SASRec's": f"{line['Against SASRec']} as fast"}
        )
    return {"list-fits": lines, "headline-lists": headline}


def _log(data: str, tiny: bool) -> EventTable:
    return rating_table(frame(data_set("tiny")) if tiny else public_log(data))


def _recorded(data: str, test: str) -> dict[str, Row]:
    return {
        name: result
        for peer, name in PEERS.items()
        for result in tuned(peer).get(data, {}).get("results", [])
        if result["work"] == test
    }


def _plays(tiny: bool) -> Row:
    split = first_fold(data_set("tiny" if tiny else "lastfm"))
    lists = Recommender(threads=1).fit(frame(split.train)).recommend_many(n=LIST_LENGTH)
    ours = Result("fit", 0, lists=(lists["user"].to_numpy(), lists["item"].to_numpy()))
    return {
        "Log": "Last.fm",
        "foldin": f"{accuracy(ours, split)['ndcg']:.3f}",
        "implicit ALS": f"{tuned('implicit')['lastfm']['results'][0]['ndcg']:.3f}",
    }
