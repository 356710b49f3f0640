"""The public logs on which lists are judged in time order, from a folder that holds them."""

import os
from pathlib import Path

import polars as pl

from foldin.io.tables import rating_table
from foldin.io.tables.export import ratings_frame

LOGS = {
    "ml-100k": "u.data",
    "ml-latest-small": "ratings.csv",
    "movietweetings": "ratings.dat",
    "amazon-music": "ratings.csv",
    "online-retail": "orders.csv.gz",
    "deskdrop": "events.csv.gz",
    "ml-1m": "sequences.csv.gz",  # these two hold only each user's order: for Last out
    "beauty": "sequences.csv.gz",
    "lastfm": "plays.csv.gz",  # no times: for folds
}
TITLES = {
    "ml-100k": "MovieLens 100K",
    "ml-latest-small": "MovieLens latest small",
    "movietweetings": "MovieTweetings",
    "amazon-music": "Amazon music",
    "online-retail": "Online Retail",
    "deskdrop": "Deskdrop",
    "ml-1m": "MovieLens 1M",
    "beauty": "Amazon Beauty",
}

_BOTH, _ALL = ["replay", "period"], ["replay", "period", "last_out"]
TESTS_OF = {
    "ml-100k": _ALL,
    "ml-latest-small": _BOTH,
    "movietweetings": _BOTH,
    "amazon-music": _BOTH,
    "online-retail": _BOTH,
    "deskdrop": _BOTH,
    "ml-1m": ["last_out"],
    "beauty": ["last_out"],
}


def data_folder() -> Path:
    if not os.environ.get("FOLDIN_DATA"):
        raise SystemExit("Set FOLDIN_DATA to a folder of logs, as docs/performance.md lists them.")
    return Path(os.environ["FOLDIN_DATA"])


def public_log(name: str) -> pl.DataFrame:
    return read_log(data_folder(), name)


def read_log(folder: Path, name: str) -> pl.DataFrame:
    """The rows that published comparisons use, in the file's order."""
    path = folder / name / LOGS[name]
    match name:
        case "online-retail":
            lines = pl.read_csv(path, infer_schema=False).drop_nulls("CustomerID")
            bought = lines.filter(pl.col("Quantity").cast(int) > 0)
            return bought.unique(
                ["InvoiceNo", "StockCode"], keep="first", maintain_order=True
            ).select(
                user=pl.col("CustomerID").cast(float).cast(int),
                item="StockCode",
                timestamp=pl.col("InvoiceDate").str.to_datetime().dt.epoch("s"),
            )
        case "deskdrop":
            return pl.read_csv(path).select("user", "item", "timestamp")
        case "ml-1m" | "beauty":
            return pl.read_csv(path).sort("user", "order").select("user", "item")
        case "lastfm":
            return pl.read_csv(path)
        case _:
            return ratings_frame(rating_table(path))
