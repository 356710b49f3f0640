"""Measure foldin beside its peers, and write the tables and the plot of docs/performance.md."""

import argparse
from collections.abc import Callable

from benchmarks import features, online, scale, search, service, side_by_side, spark, startup
from benchmarks.report import Tables, machine, markdown, publish
from benchmarks.running import WORK, peers_python

SECTIONS: dict[str, Callable[[bool], Tables]] = {
    "peers": side_by_side.tables,
    "online": online.tables,
    "startup": startup.tables,
    "features": features.tables,
    "scale": scale.tables,
    "search": search.tables,
    "service": lambda tiny: {"service": service.table(tiny)},
    "spark": lambda tiny: {"spark": spark.measure(tiny=tiny)},
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--tiny", action="store_true", help="a check with no peers; only prints")
    options = parser.parse_args()
    WORK.mkdir(exist_ok=True)
    for section in options.only:
        print(section, flush=True)
        tables = SECTIONS[section](options.tiny)
        if section == "peers":
            tables["machine"] = machine(None if options.tiny else peers_python())
        for name, rows in tables.items():
            print(f"\n{name}\n{markdown(rows)}\n", flush=True)
        if not options.tiny:
            publish(tables)


if __name__ == "__main__":
    main()
