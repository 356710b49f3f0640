"""Lists in time order, beside what `benchmarks.tuning` recorded of the peers."""

import time

from benchmarks.contenders.ours import frame
from benchmarks.logs import TESTS_OF, TITLES, public_log
from benchmarks.report import Tables, duration, times
from benchmarks.running import TINY, Row, synthetic, tuned
from foldin import Recommender
from foldin.data.tables import EventTable
from foldin.evaluation import Popularity, judge_lists
from foldin.evaluation.splitting import in_time_order
from foldin.io.tables import rating_table

PEERS = {"trending": "Trending", "sasrec": "SASRec", "rtrec": "rtrec"}


def tables(tiny: bool) -> Tables:
    quality, fits, headline = [], [], []
    for data, tests in {"ml-100k": TESTS_OF["ml-100k"]}.items() if tiny else TESTS_OF.items():
        print(f"  {data}", flush=True)
        log = rating_table(frame(synthetic(TINY)) if tiny else public_log(data))
        recorded = {
            (name, result["work"]): result
            for peer, name in PEERS.items()
            for result in tuned(peer).get(data, {}).get("results", [])
        }
        for test in tests:
            ours = judge_lists(log, None, test, threads=1)
            theirs = {
                name: recorded[name, test] for name in PEERS.values() if (name, test) in recorded
            }
            quality.append(
                {
                    "Test": test.replace("_", " ").capitalize(),
                    "Log": TITLES[data],
                    "foldin": f"{ours['ndcg']:.3f} ± {ours['ndcg_se']:.3f}",
                    "Its hit rate": f"{ours['hit_rate']:.3f}",
                    "Its MRR": f"{ours['mrr']:.3f}",
                    "Popularity": f"{judge_lists(log, Popularity(), test)['ndcg']:.3f}",
                }
                | {name: f"{result['ndcg']:.3f}" for name, result in theirs.items()}
            )
            if test == "replay" and "SASRec" in theirs:
                fits.append({"Log": TITLES[data]} | _fit_ratios(log, theirs))
                headline.append(
                    {"Log": TITLES[data], "foldin": f"{ours['ndcg']:.3f}"}
                    | {name: quality[-1][name] for name in ("SASRec", "rtrec", "Trending")}
                    | {"foldin's fit, against SASRec's": fits[-1]["Against SASRec"] + " as fast"}
                )
    order = ["Replay", "Period", "Last out"]
    quality.sort(key=lambda row: order.index(row["Test"]))
    return {"lists": quality, "list-fits": fits, "headline-lists": headline}


def _fit_ratios(log: EventTable, theirs: dict[str, Row]) -> Row:
    """In CPU seconds, as the peers' fits were recorded."""
    train = in_time_order(log, 0).take(slice(len(log) * 4 // 5))
    start = time.process_time()
    Recommender(threads=1).fit(train).recommend(train.users.distinct[0])
    seconds = time.process_time() - start
    row: Row = {"foldin": duration(seconds)}
    for name in ("SASRec", "rtrec"):
        row[name] = duration(theirs[name]["seconds"])
        row[f"Against {name}"] = times(theirs[name]["seconds"] / seconds)
    return row
