"""Measure foldin beside its peers, print every figure, and write the tables of the docs."""

import argparse
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path

from benchmarks import (
    catalogue,
    features,
    lists,
    online,
    scale,
    search,
    service,
    shop,
    side_by_side,
    startup,
)
from benchmarks.processes import WORK
from benchmarks.report import Tables, machine, markdown, publish
from benchmarks.tuning import BUDGETS, keep, summary, tune
from foldin.models import MODELS
lazy from benchmarks import spark

SECTIONS: dict[str, Callable[[bool], Tables]] = {
    "lists": lists.tables,
    "shop": shop.tables,
    "peers": side_by_side.tables,
    "list-fits": lists.fit_tables,
    "models": online.model_tables,
    "online": online.tables,
    "catalogue": catalogue.tables,
    "startup": startup.tables,
    "scale": scale.tables,
    "search": search.tables,
    "features": features.tables,
    "service": lambda tiny, beside=None: {"service": service.table(tiny, beside=beside)},
    "spark": lambda tiny: {"spark": spark.measure(tiny=tiny)},
}
LONG_SECTIONS: dict[str, Callable[[bool], Tables]] = {
    "two-threads": lambda tiny: side_by_side.tables(tiny, threads=2),
    "scale-100m": scale.largest_table,
    "features-all": lambda tiny: features.model_tables(tiny, list(MODELS)),
}


def main() -> None:
    sections = SECTIONS | LONG_SECTIONS
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=sections, default=list(SECTIONS))
    parser.add_argument("--tune", nargs="*", choices=BUDGETS, help="search peers' settings again")
    parser.add_argument("--tiny", action="store_true", help="a check on a few synthetic ratings")
    parser.add_argument("--beside", type=Path, help="another version's src folder, for `service`")
    options = parser.parse_args()
    WORK.mkdir(exist_ok=True)
    if options.tune is not None:
        _tune(options.tune or list(BUDGETS), options.tiny)
        return
    sections["service"] = lambda tiny: SECTIONS["service"](tiny, options.beside)
    if failed := [name for name in options.only if not _ran(name, sections[name], options.tiny)]:
        raise SystemExit(f"Failed: {', '.join(failed)}.")


def _ran(name: str, section: Callable[[bool], Tables], tiny: bool) -> bool:
    """A section that fails does not cost the others their run."""
    print(name, flush=True)
    began = time.perf_counter()
    try:
        tables = section(tiny)
    except SystemExit as refusal:  # something that it needs is missing
        print(refusal, file=sys.stderr)
        return False
    except Exception:
        traceback.print_exc()
        return False
    for title, rows in tables.items():
        print(f"\n{title}\n{markdown(rows)}\n")
    print(f"{name} took {time.perf_counter() - began:.0f} s", flush=True)
    if not tiny:
        publish(tables | {"machine": machine()})
    return True


def _tune(peers: list[str], tiny: bool) -> None:
    for peer in peers:
        for data, budget in ({"tiny": 0} if tiny else BUDGETS[peer]).items():
            print(peer, data, flush=True)
            found = tune(peer, data, budget)
            print(markdown(found["results"]), flush=True)
            if not tiny:
                keep(peer, data, found)
                publish({"tuning": summary()})


if __name__ == "__main__":
    main()
