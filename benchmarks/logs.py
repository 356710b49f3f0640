"""The public logs on which lists are judged in time order, from a folder that holds them."""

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
