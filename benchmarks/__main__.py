"""Measure foldin beside its peers, print every figure, and write the tables of the docs."""

import argparse
import subprocess
from collections.abc import Callable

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
    spark,
    startup,
)
from benchmarks.report import Tables, machine, markdown, publish
from benchmarks.running import CHECKOUT, SIZES, WORK, environment, peers_python
from benchmarks.tuning import BUDGETS, summary
from foldin.models import MODELS

SECTIONS: dict[str, Callable[[bool], Tables]] = {
    "lists": lists.tables,
    "shop": shop.tables,
    "peers": side_by_side.tables,
    "models": online.model_tables,
    "online": online.tables,
    "catalogue": catalogue.tables,
    "startup": startup.tables,
    "scale": scale.tables,
    "search": search.tables,
    "features": features.tables,
    "service": lambda tiny: {"service": service.table(tiny)},
    "spark": lambda tiny: {"spark": spark.measure(tiny=tiny)},
}
LONG_SECTIONS: dict[str, Callable[[bool], Tables]] = {
    "two-threads": lambda tiny: side_by_side.tables(tiny, threads=2),
    "scale-100m": lambda tiny: scale.tables(tiny, list(SIZES)),
    "features-all": lambda tiny: features.tables(tiny, list(MODELS)),
}
# Else PyTorch spends a third of its time on having the system map its tensors afresh.
_KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**33)}


def main() -> None:
    sections = SECTIONS | LONG_SECTIONS
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=sections, default=list(SECTIONS))
    parser.add_argument("--tiny", action="store_true", help="a check with no peers; only prints")
    parser.add_argument("--tune", nargs="*", choices=BUDGETS, help="search peers' settings again")
    options = parser.parse_args()
    WORK.mkdir(exist_ok=True)
    if options.tune is not None:
        for peer in options.tune or BUDGETS:
            for data in BUDGETS[peer]:
                print(peer, data, flush=True)
                command = [peers_python(peer), "-m", "benchmarks.tuning", peer, data]
                subprocess.run(command, cwd=CHECKOUT, env=environment(1) | _KEEP_MEMORY, check=True)
        return
    for section in options.only:
        print(section, flush=True)
        tables = sections[section](options.tiny)
        for name, rows in tables.items():
            print(f"\n{name}\n{markdown(rows)}\n", flush=True)
        if not options.tiny:
            publish(tables | {"machine": machine(), "tuning": summary()})


if __name__ == "__main__":
    main()
