"""The default model on Apache Spark.

Ratings are partitioned by user (`intake`, `blocks`). The driver holds only the items' side of the
model (`fitted`), and a user's belief is solved from her ratings wherever it is needed (`users`).
`start` and `sweeps` fit that side, a pass over the partitions at a time (`cluster`).
"""

from foldin.errors import require

for _module in ("pyspark", "pyarrow", "pandas"):
    require(_module, "spark")

from foldin.spark.recommender import SparkRecommender, fit, load  # noqa: E402

__all__ = ["SparkRecommender", "fit", "load"]
